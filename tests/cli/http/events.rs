//! The event streams.

use subcontract_testkit::{Answer, Gate, ScriptedModel, Value, json};

use super::client::Event;
use super::{Served, each};
use crate::cli;

fn is(event: &Event, id: &str, status: &str) -> bool {
    event.name == "agent" && event.data["id"] == id && event.data["status"] == status
}

#[test]
fn a_transcript_is_followed_and_taken_up_where_it_broke_off() {
    let gate = Gate::new();
    let read = Answer::call("read", json!({"path": "README.md"}));
    let model = ScriptedModel::steps([read, Answer::text("Two\n\nlines.").held(&gate)]);
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let path = format!("/v1/agents/{}/events", served.spawn(json!({"prompt": "Go."})));
    let last = served.get(&path).event_with(|event| event.data["type"] == "result").id.unwrap();
    let rest = served.call("GET", &path).header("Last-Event-ID", &last).send();
    gate.open();
    let rest = Vec::from_iter(rest);
    assert_eq!(Vec::from_iter(rest.iter().map(|event| &*event.name)), ["log", "log", "end"]);
    assert_eq!(
        (&rest[0].data["text"], &rest[2].data["status"]),
        (&json!("Two\n\nlines."), &json!("completed"))
    );
    served.call("GET", &path).header("Last-Event-ID", "x").send().fails(400, "Last-Event-ID");
}

#[test]
fn the_project_stream_misses_nothing_across_a_restart_of_the_server() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    cli.run(["run", "Before."]).success();
    let served = Served::start(&cli, &[]);
    let mut stream = served.get("/v1/events");
    assert_eq!(stream.next().unwrap().name, "inbox");
    let seen = cli.run(["run", "--json", "Seen."]).success().id();
    let last = stream.event_with(|event| is(event, &seen, "completed")).id.unwrap();
    drop(served);

    let missed = cli.run(["run", "--json", "Missed."]).success().id();
    cli.command(["run", "--read-only", "Elsewhere."]).in_folder(&cli.home.path).run().success();
    let served = Served::start(&cli, &[]);
    let resumed = served.call("GET", "/v1/events").header("Last-Event-ID", &last).send();
    let agents = Value::from_iter(resumed.take_while(|event| event.name == "agent").map(|event| event.data));
    assert_eq!((each(&agents, "id"), each(&agents, "status")), (json!([missed]), json!(["completed"])));
}

#[test]
fn the_project_stream_tells_of_spend_the_inbox_and_a_dead_worker() {
    let gate = Gate::new();
    let held = gate.clone();
    let model = ScriptedModel::new(move |request| match request.prompt.contains("Child") {
        true => request.by_step([
            Answer::call("read", json!({"path": "README.md"})),
            Answer::call("bash", json!({"command": "true", "network": true})).held(&held),
        ]),
        false => Answer::call("task", json!({"prompt": "Child.", "description": "child"})),
    });
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let mut stream = served.get("/v1/events");
    let root = served.spawn(json!({"prompt": "Go."}));
    stream.event_with(|event| event.data["id"] == root && event.data["usage"]["requests"] == 2);
    gate.open();
    let inbox = stream.event_with(|event| event.name == "inbox" && event.data != json!([]));
    assert_eq!(each(&inbox.data, "kind"), json!(["approval"]));
    cli.kill_workers();
    stream.event_with(|event| is(event, &root, "interrupted"));
    assert!(cli.workers().is_empty(), "looking restarted the work");
}
