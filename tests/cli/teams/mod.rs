mod consensus;
mod context;
mod councils;
mod flows;
mod mail;
mod waiting;
mod writers;

use subcontract_testkit::{Answer, Cli, Request, ScriptedModel, Value, eventually, json};

use crate::shorthand::{done, show};

/// The prompt of the request's first assignment, which these tests keep to one word.
fn who(request: &Request) -> &str {
    let opening = request.user_texts.iter().find(|text| !text.ends_with("</context>"));
    opening.and_then(|text| text.lines().last()).unwrap_or_default()
}

fn requests_of(model: &ScriptedModel, name: &str) -> Vec<Request> {
    model.requests().into_iter().filter(|request| who(request) == name).collect()
}

#[track_caller]
fn last_of(model: &ScriptedModel, name: &str) -> Request {
    requests_of(model, name).pop().expect("the agent sent no request")
}

/// How many messages in the request hold these words.
fn heard(request: &Request, words: &str) -> usize {
    request.user_texts.iter().filter(|text| text.contains(words)).count()
}

/// A child whose prompt is its name.
fn task(name: &str, mut more: Value) -> (&'static str, Value) {
    (more["prompt"], more["name"]) = (name.into(), name.into());
    ("task", more)
}

fn tasks(names: &[&str]) -> Answer {
    Answer::calls(names.iter().map(|name| task(name, json!({}))))
}

fn send(to: &str, text: &str) -> Answer {
    Answer::call("send", json!({"to": to, "text": text}))
}

fn wait_for_mail() -> Answer {
    Answer::call("wait", json!({"mail": true}))
}

fn write(path: &str) -> Answer {
    Answer::call("write", json!({"path": path, "content": "text\n"}))
}

/// Closes the phase that began last, with `prediction` as its output if it is the first.
fn close_phase(request: &Request, prediction: &str) -> Answer {
    let phase = open_phase(request);
    let output = if phase == "PREDICTING" { prediction.to_owned() } else { format!("output of {phase}") };
    Answer::call("phase", json!({"name": phase, "output": output}))
}

/// Empty once the last one has been closed.
fn open_phase(request: &Request) -> &str {
    let begun = request.user_texts.iter().filter_map(|text| text.strip_prefix("The phase "));
    let last = begun.filter_map(|text| text.split(' ').next()).next_back().unwrap_or_default();
    let closed = request.results.iter().filter(|result| result.text.contains("It was the last")).count();
    if last == "LEARNING" && closed == heard(request, "The phase LEARNING") { "" } else { last }
}

fn follow_flow(request: &Request, prediction: &str) -> Answer {
    if open_phase(request).is_empty() { done() } else { close_phase(request, prediction) }
}

fn spawn(cli: &Cli, arguments: &[&str]) -> String {
    cli.run(["spawn"].iter().chain(arguments)).success().id()
}

fn list(cli: &Cli, filters: &[&str]) -> Vec<Value> {
    cli.run(["list", "--json"].iter().chain(filters)).success().json().as_array().unwrap().clone()
}

/// Waits until the agent with this prompt has this status or reason, and gives its id.
fn until(cli: &Cli, name: &str, state: &str) -> String {
    let mut found = None;
    eventually(&format!("{name} is {state}"), || {
        let is_it =
            |agent: &Value| agent["title"] == name && (agent["status"] == state || agent["reason"] == state);
        found = list(cli, &["--all"]).into_iter().find(is_it);
        found.is_some()
    });
    found.unwrap()["id"].as_str().unwrap().to_owned()
}

/// Waits for an inbox item.
fn next_item(cli: &Cli) -> Value {
    let mut item = Value::Null;
    eventually("an inbox item", || {
        item = cli.run(["inbox", "--json"]).success().json()[0].clone();
        !item.is_null()
    });
    item
}

fn decide(cli: &Cli, verb: &str) -> Value {
    let item = next_item(cli);
    cli.run([verb, item["id"].as_str().unwrap()]).success();
    item
}
