use subcontract_testkit::{Answer, Gate, ScriptedModel, eventually, json};

use super::client::{Client, has};
use super::{held_model, write};
use crate::{bare, cli};

fn writing_then_resolving(gate: &Gate) -> [Answer; 4] {
    let resolve = Answer::call("bash", json!({"command": "echo both > a.txt"})).held(gate);
    [write("a.txt", "theirs\n"), Answer::text("Written."), resolve, Answer::text("Resolved.")]
}

#[test]
fn changes_are_read_then_integrated_or_discarded() {
    let model = ScriptedModel::new(|request| {
        let name = request.prompt.rsplit(' ').next().unwrap();
        request.by_step([write(name, "one\n"), Answer::text("Written.")])
    });
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let [kept, dropped] =
        ["Write a.txt", "Write b.txt"].map(|prompt| client.call("task", json!({"prompt": prompt})));
    assert!(has(&kept["next"], "`integrate`") && !cli.project.has("a.txt"));
    assert!(has(&client.call("diff", json!({"id": kept["id"]})), "+one"));
    assert!(has(&client.call("log", json!({"id": kept["id"]})), "Written."));
    client.refused("integrate", json!({"ids": [kept["id"]], "check": "false"}), "check `false` failed");
    assert!(!cli.project.has("a.txt"));
    assert_eq!(
        client.call("integrate", json!({"ids": [kept["id"]], "check": "test -f a.txt"}))["integrated"],
        true
    );
    assert_eq!(cli.project.read("a.txt"), "one\n");
    client.call("discard", json!({"id": dropped["id"]}));
    client.refused("integrate", json!({"id": dropped["id"]}), "discarded");
}

#[test]
fn a_conflict_is_handed_back_on_request() {
    let model = ScriptedModel::steps([
        write("a.txt", "theirs\n"),
        Answer::text("Written."),
        Answer::call("bash", json!({"command": "echo both > a.txt"})),
        Answer::text("Resolved."),
    ]);
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let id = client.call("task", json!({"prompt": "Write"}))["id"].take();
    cli.project.write("a.txt", "mine\n");
    client.refused("integrate", json!({"id": id}), "conflict");
    client.call("integrate", json!({"id": id, "resolve": true}));
    assert_eq!(cli.project.read("a.txt"), "both\n");
}

#[test]
fn a_change_that_outlasts_its_call_is_taken_up_by_the_same_call() {
    let gate = Gate::new();
    let model = ScriptedModel::steps(writing_then_resolving(&gate));
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let integrate = json!({"id": client.call("task", json!({"prompt": "Write"}))["id"], "resolve": true});
    cli.project.write("a.txt", "mine\n");
    let mut client = Client::start(&cli, &["--max-wait", "1"]);
    assert!(has(&client.call("integrate", integrate.clone())["next"], "same call"));
    gate.open();
    assert_eq!(client.see_through("integrate", integrate)["integrated"], true);
    assert_eq!((cli.project.read("a.txt").as_str(), model.request_count()), ("both\n", 4));
}

#[test]
fn an_agent_is_steered_cancelled_and_resumed() {
    let (model, gate) = held_model();
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let id = client.call("task", json!({"prompt": "Look", "background": true}))["id"].take();
    gate.wait_for(1);
    client.call("send", json!({"to": id, "text": "Mind the tests"}));
    assert_eq!(client.call("cancel", json!({"ids": [id]}))["status"], "cancelled");
    gate.open();
    assert_eq!(client.call("resume", json!({"id": id}))["status"], "completed");
    assert!(model.last_request().mentions("Mind the tests"));
}

#[test]
fn an_agent_is_continued_and_forked() {
    let model =
        ScriptedModel::steps([Answer::text("First."), Answer::text("Second."), Answer::text("Third.")]);
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let id = client.call("task", json!({"prompt": "Look", "role": "explore"}))["id"].take();
    let continued = client.call("task", json!({"prompt": "More", "continue_from": id}));
    assert_eq!((&continued["id"], &continued["report"]), (&id, &json!("Second.")));
    let fork = client.call("task", json!({"prompt": "Else", "continue_from": id, "fork": true}));
    assert_eq!(
        (&fork["forked_from"], &fork["report"], &fork["role"]),
        (&id, &json!("Third."), &json!("explore"))
    );
}

#[test]
fn a_schema_gives_output_and_a_failure_is_an_error() {
    let model = ScriptedModel::steps([Answer::call("report", json!({"count": 3}))]);
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let schema =
        json!({"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]});
    assert_eq!(
        client.call("task", json!({"prompt": "Count", "schema": schema}))["output"],
        json!({"count": 3})
    );
    model.set_script(|_| Answer::error(401, "no such key"));
    client.refused("task", json!({"prompt": "Count"}), r#""status":"failed""#);
}

#[test]
fn a_question_goes_to_the_calling_model() {
    let model = ScriptedModel::steps([
        Answer::call("ask", json!({"question": "Which colour?"})),
        Answer::text("Done."),
    ]);
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let asking = client.call("task", json!({"prompt": "Paint"}));
    assert!(has(&asking["asks"], "Which colour?"), "{asking}");
    client.call("answer", json!({"item": asking["waiting_on"], "text": "Teal"}));
    assert_eq!(client.wait(&asking["id"])["status"], "completed");
    assert!(model.last_request().mentions("Teal"));
}

#[test]
fn workflows_are_listed_planned_and_run() {
    let model = ScriptedModel::steps([Answer::text("Seen.")]);
    let cli = cli(&model);
    let script = "export const meta = {name: 'pair', description: 'Two looks'};\n\
                  return await parallel(args.map(name => () => agent(`Look at ${name}`)));";
    cli.project.write(".subcontract/workflows/pair.js", script);
    let mut client = Client::start(&cli, &[]);
    let listed = client.call("workflow", json!({}));
    assert!(listed["workflows"].to_string().contains("Two looks") && has(&listed["api"], "function agent"));
    assert_eq!(
        client.call("workflow", json!({"script": "pair", "args": ["a", "b"], "dry_run": true}))["agents"],
        2
    );
    assert_eq!(client.call("workflow", json!({"script": "pair", "args": []}))["output"], json!([]));
    assert_eq!(model.request_count(), 0);
    let run = client.call("workflow", json!({"script": "pair", "args": ["a", "b"]}));
    assert_eq!(run["output"], json!(["Seen.", "Seen."]));
    assert_eq!(client.call("list", json!({"parent": run["id"]}))["agents"].as_array().unwrap().len(), 2);
}

#[test]
fn a_council_shares_notes_with_the_command_line() {
    let cli = bare();
    let mut client = Client::start(&cli, &[]);
    assert_eq!(
        client.call("council", json!({"action": "join", "name": "plan", "seat": "host"}))["chair"],
        "host"
    );
    client.call("council", json!({"action": "note", "name": "plan", "seat": "host", "text": "Mine"}));
    let waiting =
        client.begin_call("council", json!({"action": "notes", "name": "plan", "after": 1, "timeout_s": 45}));
    cli.run(["council", "join", "plan", "--seat", "person"]).success();
    cli.run(["council", "note", "plan", "--seat", "person", "Theirs"]).success();
    assert_eq!(client.response(waiting)["result"]["structuredContent"]["notes"][0]["text"], "Theirs");
    assert_eq!(
        client.call("council", json!({"action": "leave", "name": "plan", "seat": "host"}))["chair"],
        "person"
    );
}

#[test]
fn a_result_that_nobody_came_for_does_not_stand_in_for_a_later_change() {
    let gate = Gate::new();
    let model = ScriptedModel::steps(
        writing_then_resolving(&gate).into_iter().chain([write("b.txt", "more\n"), Answer::text("Written.")]),
    );
    let cli = cli(&model);
    let id = cli.run(["run", "--json", "Write"]).success().id();
    cli.project.write("a.txt", "mine\n");
    let (mut client, integrate) =
        (Client::start(&cli, &["--max-wait", "1"]), json!({"id": id, "resolve": true}));
    assert!(has(&client.call("integrate", integrate.clone())["next"], "same call"));
    gate.open();
    eventually("it has landed", || cli.run(["show", "--json", &id]).json()["integrated"] == true);
    cli.run(["continue", &id, "More"]).success();
    client.see_through("integrate", integrate);
    assert_eq!(cli.project.read("b.txt"), "more\n");
}

#[test]
fn wait_finds_work_behind_any_number_of_newer_agents() {
    let (model, gate) = held_model();
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let id = client.call("task", json!({"prompt": "Look", "background": true}))["id"].take();
    gate.wait_for(1);
    let newer = (0..50).map(|_| cli.run(["context", "init", "--json", "--title", "Newer"]).success().id());
    client.call("cancel", json!({"ids": Vec::from_iter(newer)}));
    assert_eq!(client.call("wait", json!({"timeout_s": 0}))["agents"][0]["id"], id);
}
