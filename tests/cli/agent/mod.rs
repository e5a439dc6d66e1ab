//! One agent, from `run` to its report.

mod bad_input;
mod compaction;
mod crashes;
mod files;
mod keys;
mod local_model;
mod pauses;
mod results;
mod roles;
mod schema;
mod setup;
mod store;
mod streams;
mod terminal;

use subcontract_testkit::{Answer, Cli, Value, json};

fn read(path: &str) -> Answer {
    Answer::call("read", json!({"path": path}))
}

fn edit(path: &str, old: &str, new: &str) -> Answer {
    Answer::call("edit", json!({"path": path, "old_string": old, "new_string": new}))
}

/// The summary of the project's newest agent.
fn newest(cli: &Cli) -> Value {
    cli.run(["list", "--json"]).success().json()[0].clone()
}

/// An answer over Chat Completions that ignores the request's output cap.
fn unbounded(text: &str) -> Answer {
    let usage = json!({"prompt_tokens": 1, "completion_tokens": 1});
    let event = json!({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}], "usage": usage});
    Answer::raw(200, format!("data: {event}\n\ndata: [DONE]\n\n")).header("content-type", "text/event-stream")
}

fn newest_id(cli: &Cli) -> String {
    newest(cli)["id"].as_str().expect("there is no agent").to_owned()
}

/// The log's events of one type.
fn events(cli: &Cli, id: &str, kind: &str) -> Vec<Value> {
    let all = cli.run(["log", id, "--json"]).success().json_lines();
    all.into_iter().filter(|event| event["type"] == kind).collect()
}
