use subcontract_testkit::{Cli, Value, eventually, json};

use super::client::{Client, NEW};
use super::{held_model, model_that_needs_approval};
use crate::cli;

fn connect(cli: &Cli) -> Client {
    Client::speaking(
        cli,
        &[],
        NEW,
        json!({"extensions": {"io.modelcontextprotocol/tasks": {}}, "elicitation": {}}),
    )
}

#[track_caller]
fn poll_until(client: &mut Client, task: &Value, status: &str) -> Value {
    let mut state = Value::Null;
    eventually(status, || {
        state = client.request("tasks/get", json!({"taskId": task["taskId"]}));
        state["status"] == status
    });
    state
}

#[test]
fn a_task_outlives_both_the_server_and_the_worker() {
    let (model, gate) = held_model();
    let cli = cli(&model);
    let task = connect(&cli).result("task", json!({"prompt": "Look"}));
    assert_eq!((&task["resultType"], &task["status"]), (&json!("task"), &json!("working")));
    gate.wait_for(1);
    cli.kill_workers();
    gate.open();
    let mut client = connect(&cli);
    let done = poll_until(&mut client, &task, "completed")["result"]["structuredContent"].take();
    assert_eq!(done["report"], "Found it.");
    let further = client.result("task", json!({"prompt": "More", "continue_from": done["id"]}));
    assert!(further["taskId"].is_string() && further["taskId"] != task["taskId"]);
}

#[test]
fn cancelling_a_task_cancels_its_agent() {
    let (model, gate) = held_model();
    let cli = cli(&model);
    let mut client = connect(&cli);
    let task = client.result("task", json!({"prompt": "Look"}));
    gate.wait_for(1);
    client.request("tasks/cancel", json!({"taskId": task["taskId"]}));
    poll_until(&mut client, &task, "cancelled");
    cli.run(["list", "--json"]).json_has("/0/status", "cancelled");
    let unknown = client.begin("tasks/get", json!({"taskId": "zzzzzzzz-1"}));
    assert_eq!(client.response(unknown)["error"]["code"], -32602);
}

#[test]
fn a_task_asks_for_an_approval_as_its_input() {
    let model = model_that_needs_approval();
    let cli = cli(&model);
    let mut client = connect(&cli);
    let task = client.result("task", json!({"prompt": "Run"}));
    let asking = poll_until(&mut client, &task, "input_required");
    let item = asking["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let responses = json!({item: {"action": "accept", "content": {"allow": true}}});
    client.request("tasks/update", json!({"taskId": task["taskId"], "inputResponses": responses}));
    assert_eq!(poll_until(&mut client, &task, "completed")["result"]["structuredContent"]["report"], "Ran.");
}
