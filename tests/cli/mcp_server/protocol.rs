use subcontract_testkit::{Answer, ScriptedModel, Value, json};

use super::client::{Client, NEW, has};
use super::held_model;
use crate::{bare, cli};

#[test]
fn every_revision_can_delegate() {
    let model = ScriptedModel::steps([Answer::text("Found it.")]);
    let cli = cli(&model);
    for revision in ["2025-03-26", "2025-06-18", "2025-11-25", NEW] {
        let mut client = Client::speaking(&cli, &[], revision, json!({}));
        assert!(client.greeting.to_string().contains(revision), "{}", client.greeting);
        let result = client.result("task", json!({"prompt": "Look", "role": "explore"}));
        assert_eq!(result["structuredContent"]["report"], "Found it.");
        assert!(has(&result["content"][0]["text"], "Found it."));
        assert_eq!(result["resultType"] == "complete", revision == NEW);
        client.close();
    }
}

#[test]
fn the_tools_have_plain_schemas_and_hints_that_follow_the_terms() {
    let cli = bare();
    let list = |terms| Client::start(&cli, terms).request("tools/list", json!({}))["tools"].take();
    let with = |tools: &Value, hint: &str| {
        let hinted = tools.as_array().unwrap().iter().filter(|tool| tool["annotations"][hint] == true);
        Vec::from_iter(hinted.map(|tool| tool["name"].as_str().unwrap())).join(" ")
    };
    let tools = list(&[]);
    assert_eq!(tools.as_array().unwrap().len(), 13);
    assert_eq!(with(&tools, "readOnlyHint"), "list log diff");
    assert_eq!(with(&tools, "destructiveHint"), "integrate discard");
    assert_eq!(with(&tools, "openWorldHint"), "");
    assert!(has(&tools[0]["description"], "- explore: "));
    let text = tools.to_string();
    assert!(text.len() < 10_000, "the tools take {} bytes of every request", text.len());
    for unportable in ["$ref", "anyOf", "oneOf", "null", "\"format\""] {
        assert!(!text.contains(unportable), "{unportable} in {text}");
    }
    let loose = list(&["--in-place", "--network"]);
    assert!(
        with(&loose, "destructiveHint").starts_with("task")
            && with(&loose, "openWorldHint").starts_with("task")
    );
}

#[test]
fn bad_calls_name_their_cause_and_the_server_goes_on() {
    let cli = bare();
    let mut client = Client::start(&cli, &[]);
    client.write_line("this is not JSON");
    client.refused("task", json!({}), "missing field `prompt`");
    client.refused("task", json!({"prompt": "Go", "max_steps": "many"}), "max_steps");
    client.refused("task", json!({"prompt": "Go", "no_sandbox": true}), "unknown field `no_sandbox`");
    client.refused("task", json!({"prompt": "Go", "role": "nobody"}), "nobody");
    client.refused("task", json!({"prompt": "Go", "fork": true}), "continue_from");
    client.refused("wait", json!({"ids": ["zzzzzzzz"]}), "no agent or run");
    client.refused("wait", json!({"timeout_s": -1}), "negative");
    client.refused("discard", json!({"ids": []}), "missing field `ids`");
    let unknown = client.begin_call("approve", json!({}));
    assert_eq!(client.response(unknown)["error"]["code"], -32602);
    let paged = client.begin("tools/list", json!({"cursor": "2"}));
    assert_eq!(client.response(paged)["error"]["code"], -32602);
    assert_eq!(client.call("list", json!({"parent": "", "before": null})), json!({"agents": []}));
}

#[test]
fn terms_that_cannot_hold_stop_the_server_at_once() {
    let cli = bare();
    cli.run(["mcp", "--role", "nobody"]).exits(2).stderr_has("nobody");
    cli.run(["mcp", "--key", "one"]).exits(2).stderr_has("--key");
    cli.run(["mcp", "--max-wait", "46s"]).exits(2).stderr_has("1 to 45 seconds");
    assert_eq!(cli.run(["mcp"]).success().stdout, "");
}

#[test]
fn a_long_agent_gives_its_id_before_a_client_gives_up() {
    let (model, gate) = held_model();
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let mut hasty = Client::start(&cli, &["--max-wait", "1s"]);
    for (client, words) in [(&mut client, "after 45 s"), (&mut hasty, "after 1 s")] {
        assert!(has(&client.request("tools/list", json!({}))["tools"][0]["description"], words));
    }
    let task = hasty.see_through("task", json!({"prompt": "Look"}));
    assert!(task["id"].is_string() && has(&task["next"], "`wait`"), "{task}");
    gate.wait_for(1);
    for timeout in [Value::Null, json!(600)] {
        let waited = hasty.call("wait", json!({"ids": [task["id"]], "timeout_s": timeout}));
        assert_eq!(waited["agents"][0]["status"], "running");
    }
    gate.open();
    assert_eq!(client.wait(&task["id"])["report"], "Found it.");
}

#[test]
fn a_cancelled_request_leaves_its_agent_at_work() {
    let (model, gate) = held_model();
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let call = client.begin_call("task", json!({"prompt": "Look"}));
    gate.wait_for(1);
    client.write(json!({"method": "notifications/cancelled", "params": {"requestId": call}}));
    let agent = client.call("wait", json!({"timeout_s": 0}))["agents"][0].take();
    assert_eq!(agent["status"], "running");
    gate.open();
    assert_eq!(client.wait(&agent["id"])["status"], "completed");
    assert!(!client.has_heard("notifications/progress"));
}

#[test]
fn progress_comes_to_a_call_that_asks_for_it() {
    let (model, gate) = held_model();
    let cli = cli(&model);
    let mut client = Client::speaking(&cli, &[], NEW, json!({}));
    let params = json!({"name": "task", "arguments": {"prompt": "Look"}, "_meta": {"progressToken": "mine"}});
    let call = client.begin("tools/call", params);
    let [first, second] = [(); 2].map(|()| client.hear("notifications/progress")["params"].take());
    assert_eq!(second["progressToken"], "mine");
    assert!(second["progress"].as_f64() > first["progress"].as_f64());
    gate.open();
    let done = client.response(call)["result"]["structuredContent"].take();
    assert!(has(&first["message"], done["id"].as_str().unwrap()));
}

#[test]
fn agents_outlive_the_host_and_are_found_again() {
    let (model, gate) = held_model();
    let cli = cli(&model);
    let task = json!({"prompt": "Look", "key": "once"});
    let mut killed = Client::start(&cli, &[]);
    killed.begin_call("task", task.clone());
    gate.wait_for(1);
    drop(killed);
    let mut quits = Client::start(&cli, &[]);
    let id = quits.call("list", json!({}))["agents"][0]["id"].take();
    quits.begin_call("wait", json!({}));
    quits.close();
    gate.open();
    let again = Client::start(&cli, &[]).call("task", task);
    assert_eq!((&again["id"], &again["report"], model.request_count()), (&id, &json!("Found it."), 1));
}

#[test]
fn a_command_that_reads_stdin_does_not_get_the_hosts_messages() {
    let model = ScriptedModel::steps([
        Answer::call("bash", json!({"command": "cat; echo end"})),
        Answer::text("Done."),
    ]);
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    assert_eq!(client.call("task", json!({"prompt": "Read"}))["status"], "completed");
    assert!(model.last_request().results[0].text.starts_with("end"));
    // This check runs below the server itself, and not in a worker.
    model.set_script(|request| request.by_step([super::write("a.txt", "one"), Answer::text("Done.")]));
    let id = client.call("task", json!({"prompt": "Write"}))["id"].take();
    assert_eq!(client.call("integrate", json!({"id": id, "check": "cat"}))["integrated"], true);
    assert_eq!(client.request("ping", json!({})), json!({}));
}
