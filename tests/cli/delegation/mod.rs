//! Trees of agents: workers, keys, budgets, lineage and approvals.

mod approvals;
mod authority;
mod budgets;
mod crashes;
mod fan_out;
mod keys;
mod lineage;
mod locks;
mod sessions;
mod stopping;
mod tasks;
mod terminal;
mod workers;

use subcontract_testkit::{Answer, Cli, Gate, Request, ScriptedModel, Value, eventually, json};

use crate::shorthand::{assert_has, bash, done, show, write};

/// Gives each agent the steps of the first part whose name starts the last line of its prompt.
fn cast<const N: usize>(parts: [(&'static str, Vec<Answer>); N]) -> ScriptedModel {
    ScriptedModel::new(move |request| {
        let part = parts.iter().find(|(name, _)| assignment(request).starts_with(name));
        request.by_step(part.expect("no part has this prompt").1.iter().cloned())
    })
}

/// A child's prompt follows what it is told of its parent's.
fn assignment(request: &Request) -> &str {
    request.prompt.lines().last().unwrap_or_default()
}

fn requests_of(model: &ScriptedModel, name: &str) -> Vec<Request> {
    model.requests().into_iter().filter(|request| assignment(request).starts_with(name)).collect()
}

/// The tool results in the last request of the agent with this prompt.
#[track_caller]
fn results_of(model: &ScriptedModel, name: &str) -> Vec<String> {
    let last = requests_of(model, name).pop().expect("the agent made no request");
    last.results.into_iter().map(|result| result.text).collect()
}

/// A child that is named as it is prompted.
fn task(prompt: &str) -> Answer {
    task_with(prompt, json!({}))
}

fn task_with(prompt: &str, mut arguments: Value) -> Answer {
    (arguments["prompt"], arguments["name"]) = (prompt.into(), prompt.into());
    Answer::call("task", arguments)
}

fn tasks(prompt: &str, count: usize) -> Answer {
    Answer::calls((0..count).map(|number| ("task", json!({"prompt": format!("{prompt} {number}")}))))
}

/// The response has begun, so that siblings do not wait for it to warm their cache.
fn held(gate: &Gate) -> Answer {
    done().held_midway(gate)
}

fn look() -> Answer {
    Answer::call("read", json!({"path": "README.md"}))
}

/// `words` is split at spaces, and the prompt follows it.
#[track_caller]
fn spawn(cli: &Cli, words: &str, prompt: &str) -> String {
    cli.run(["spawn"].into_iter().chain(words.split_whitespace()).chain([prompt])).success().id()
}

/// Oldest first.
#[track_caller]
fn agents(cli: &Cli) -> Vec<Value> {
    let listed = cli.run(["list", "--all", "--json"]).success().json();
    listed.as_array().unwrap().iter().rev().cloned().collect()
}

#[track_caller]
fn statuses(cli: &Cli) -> Vec<String> {
    agents(cli).iter().map(|agent| agent["status"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn id_of(cli: &Cli, title: &str) -> String {
    let agent = agents(cli).into_iter().find(|agent| agent["title"] == title);
    agent.expect("no agent has this title")["id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn until_shown(cli: &Cli, id: &str, field: &str, value: &str) {
    eventually(&format!("{field} is {value}"), || show(cli, id)[field] == value);
}
