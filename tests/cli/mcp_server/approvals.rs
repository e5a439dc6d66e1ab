use subcontract_testkit::{Value, json};

use super::client::{Client, NEW, OLD, has};
use super::model_that_needs_approval;
use crate::cli;

fn answers() -> [(Value, Value); 5] {
    [
        (json!({"action": "accept", "content": {"allow": true}}), json!("Ran.")),
        (json!({"action": "accept", "content": {"allow": false}}), json!("Denied.")),
        (json!({"action": "decline"}), json!("Denied.")),
        // These leave it in the inbox, with no report.
        (json!({"action": "accept", "content": {}}), Value::Null),
        (json!({"action": "cancel"}), Value::Null),
    ]
}

#[test]
fn the_person_is_asked_within_the_call_in_2025() {
    let model = model_that_needs_approval();
    let cli = cli(&model);
    let mut client = Client::speaking(&cli, &[], OLD, json!({"elicitation": {}}));
    for (answer, report) in answers() {
        let call = client.begin_call("task", json!({"prompt": "Run"}));
        let asked = client.hear("elicitation/create");
        assert!(has(&asked["params"]["message"], "echo it-"), "{asked}");
        client.write(json!({"id": asked["id"], "result": answer}));
        assert_eq!(client.response(call)["result"]["structuredContent"]["report"], report, "{answer}");
    }
    assert_eq!(cli.run(["inbox", "--json"]).json().as_array().unwrap().len(), 2);
    assert!(!client.has_heard("elicitation/create"));
}

#[test]
fn an_answer_counts_after_its_call_has_returned_and_one_from_the_terminal_ends_the_wait() {
    let model = model_that_needs_approval();
    let cli = cli(&model);
    let mut client = Client::speaking(&cli, &[], OLD, json!({"elicitation": {}}));
    let call = client.begin_call("task", json!({"prompt": "Run"}));
    client.hear("elicitation/create");
    cli.run(["deny", cli.run(["inbox", "--json"]).json()[0]["id"].as_str().unwrap()]).success();
    assert_eq!(client.response(call)["result"]["structuredContent"]["report"], "Denied.");

    let id = client.call("task", json!({"prompt": "Run", "background": true}))["id"].take();
    cli.run(["wait", id.as_str().unwrap()]).exits(3);
    assert_eq!(client.call("wait", json!({"ids": [id], "timeout_s": 0.2}))["agents"][0]["status"], "waiting");
    let asked = client.hear("elicitation/create");
    client.write(json!({"id": asked["id"], "result": {"action": "accept", "content": {"allow": true}}}));
    assert_eq!(client.wait(&id)["report"], "Ran.");
    assert!(!client.has_heard("elicitation/create"));
}

#[test]
fn the_person_is_asked_by_a_retry_in_2026_which_starts_nothing_again() {
    let model = model_that_needs_approval();
    let cli = cli(&model);
    let connect = || Client::speaking(&cli, &[], NEW, json!({"elicitation": {"form": {}}}));
    for (answer, report) in answers() {
        let asked = connect().result("task", json!({"prompt": "Run"}));
        assert_eq!(asked["resultType"], "input_required");
        let item = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
        let retry = json!({
            "name": "task", "arguments": {"prompt": "Run"},
            "requestState": asked["requestState"], "inputResponses": {item: answer},
        });
        let (mut other, mut client) = (retry.clone(), connect());
        other["arguments"]["prompt"] = "Something else".into();
        let refused = client.begin("tools/call", other);
        assert_eq!(client.response(refused)["error"]["code"], -32602);
        let result = client.request("tools/call", retry);
        assert_eq!(
            (&result["resultType"], &result["structuredContent"]["report"]),
            (&json!("complete"), &report)
        );
    }
    assert_eq!(cli.run(["list", "--json"]).json().as_array().unwrap().len(), answers().len());
}

#[test]
fn without_elicitation_it_stays_in_the_inbox_and_the_model_cannot_give_it() {
    let model = model_that_needs_approval();
    let cli = cli(&model);
    let mut client = Client::start(&cli, &[]);
    let waiting = client.call("task", json!({"prompt": "Run"}));
    assert!(waiting["reason"] == "approval" && has(&waiting["next"], "only the user"), "{waiting}");
    client.refused("answer", json!({"item": waiting["waiting_on"], "text": "yes"}), "only a person");
    cli.run(["approve", waiting["waiting_on"].as_str().unwrap()]).success();
    subcontract_testkit::eventually("it has run", || client.wait(&waiting["id"])["report"] == "Ran.");
}
