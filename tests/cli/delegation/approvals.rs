//! Approvals and questions.

use super::*;
use crate::cli;

fn needs_approval(word: &str) -> (&'static str, Value) {
    ("bash", json!({"command": format!("echo ran-{word}"), "network": true}))
}

fn asks_once() -> Vec<Answer> {
    vec![Answer::calls([needs_approval("it")]), done()]
}

fn question() -> Vec<Answer> {
    vec![Answer::call("ask", json!({"question": "Which port?"})), done()]
}

/// Waits until there are `count`.
fn items(cli: &Cli, count: usize) -> Vec<String> {
    let mut items = Vec::new();
    eventually("the inbox has its items", || {
        items.clone_from(cli.run(["inbox", "--json"]).success().json().as_array().unwrap());
        items.len() == count
    });
    items.iter().map(|item| item["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_grandchilds_request_is_a_durable_item_and_the_others_go_on() {
    let start = task("Child").and_call("task", json!({"prompt": "Other"}));
    let model = cast([
        ("Root", vec![start, done()]),
        ("Child", vec![task("Leaf"), done()]),
        ("Leaf", asks_once()),
        ("Other", vec![look(), look(), look(), done()]),
    ]);
    let cli = cli(&model);
    let id = spawn(&cli, "--concurrency 1", "Root");
    let (item, leaf) = (items(&cli, 1).remove(0), id_of(&cli, "Leaf"));
    until_shown(&cli, &id_of(&cli, "Other"), "status", "completed");
    cli.run(["inbox"]).stdout_has(&format!("{leaf} (general)")).stdout_has("echo ran-it");
    cli.run(["show", "--json", &leaf]).json_has("/status", "waiting").json_has("/reason", "approval");
    cli.kill_workers();
    cli.run(["wait", "--json", &id]).exits(3).json_has("/0/waiting_on", &*item);
    cli.run(["answer", &item, "yes"]).exits(2);
    cli.kill_workers();
    cli.run(["approve", &item]).success();
    cli.run(["deny", &item]).exits(4);
    cli.run(["wait", &id]).success();
    assert_has(&results_of(&model, "Leaf")[0], "ran-it");
}

#[test]
fn one_approval_covers_one_call_even_with_one_call_id() {
    let (tool, second) = needs_approval("second");
    let twins =
        Answer::calls([needs_approval("first")]).call_id("same").and_call(tool, second).call_id("same");
    let model = ScriptedModel::steps([twins, done()]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    for verb in ["approve", "deny"] {
        let waiting = cli.run(["wait", "--json", &id]).exits(3).json();
        cli.run([verb, waiting[0]["waiting_on"].as_str().unwrap()]).success();
    }
    cli.run(["wait", &id]).success();
    let results = results_of(&model, "Root");
    assert_has(&results[0], "ran-first");
    assert_has(&results[1], "denied");
}

#[test]
fn an_approval_for_the_tree_covers_that_tree_alone() {
    let model = cast([("Root", vec![tasks("Child", 2), task("Child late"), done()]), ("Child", asks_once())]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    cli.run(["approve", "--tree", &items(&cli, 2)[0]]).success();
    cli.run(["wait", &id]).success();
    let other = spawn(&cli, "", "Child alone");
    cli.run(["wait", &other]).exits(3);
    cli.run(["cancel", &other]).success();
    assert_eq!(cli.run(["inbox", "--json"]).json(), json!([]));
}

#[test]
fn with_nobody_to_ask_a_child_is_told_no_at_once() {
    let model = cast([("Root", vec![task("Child"), done()]), ("Child", asks_once()), ("Asker", question())]);
    let cli = cli(&model);
    cli.run(["run", "Root"]).success();
    assert_has(&results_of(&model, "Child")[0], "denied");
    cli.run(["wait", &spawn(&cli, "--approvals deny", "Root")]).success();
    cli.run(["run", "Asker"]).success();
    assert_has(&results_of(&model, "Asker")[0], "Nobody can answer");
}

#[test]
fn a_roots_question_goes_to_the_user() {
    let model = cast([("Root", question())]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    cli.run(["wait", "--json", &id]).exits(3).json_has("/0/reason", "question");
    cli.run(["answer", &items(&cli, 1)[0], "8080"]).success();
    cli.run(["wait", &id]).success();
    assert_eq!(results_of(&model, "Root"), ["8080"]);
}

#[test]
fn a_childs_question_goes_to_its_parent() {
    let answer = Answer::call("send", json!({"to": "Child", "text": "8080"}));
    let model = cast([("Root", vec![task("Child"), answer, done()]), ("Child", question())]);
    cli(&model).run(["run", "--concurrency", "1", "Root"]).success();
    assert_has(&requests_of(&model, "Root")[1].last_text, "Which port?");
    assert_eq!(results_of(&model, "Child"), ["8080"]);
}

#[test]
fn a_question_that_the_parent_ignores_does_not_hang_the_tree() {
    let model = cast([("Root", vec![task("Child"), done()]), ("Child", question())]);
    cli(&model).run(["run", "Root"]).success();
    assert_has(&results_of(&model, "Child")[0], "Nobody can answer");
}

#[test]
fn a_child_that_is_resumed_without_its_parent_asks_the_user() {
    let model = cast([("Root", vec![task("Child"), look()]), ("Child", question())]);
    let cli = cli(&model);
    cli.run(["wait", &spawn(&cli, "--max-steps 2", "Root")]).exits(3);
    let child = id_of(&cli, "Child");
    cli.run(["resume", "--detach", &child, "--max-steps", "5"]).success();
    cli.run(["answer", &items(&cli, 1)[0], "8080"]).success();
    cli.run(["wait", &child]).success();
}

#[test]
fn a_parent_cannot_approve() {
    let gate = Gate::new();
    let yes = Answer::call("send", json!({"to": "Child", "text": "Approved."})).held(&gate);
    let model = cast([
        ("Root", vec![task_with("Child", json!({"background": true})), yes, done()]),
        ("Child", asks_once()),
    ]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    let item = items(&cli, 1).remove(0);
    gate.open();
    cli.run(["wait", "--json", &id]).exits(3).json_has("/0/waiting_on", item);
    assert_has(&results_of(&model, "Root")[1], "Sent to");
}

#[test]
fn a_sandboxed_agent_cannot_reach_the_inbox() {
    let binary = env!("CARGO_BIN_EXE_subcontract");
    let model = cast([("Asker", asks_once())]);
    let cli = cli(&model);
    let asker = spawn(&cli, "", "Asker");
    let item = items(&cli, 1).remove(0);
    let state = cli.state.path.display();
    let command = format!("SUBCONTRACT_AGENT= SUBCONTRACT_HOME={state} {binary} approve {item}");
    model.set_script(move |request| request.by_step([bash(&command), done()]));
    cli.run(["run", "--allow-read", binary, "Root"]).success();
    assert_has(&model.last_request().last_text, "error: ");
    assert_eq!(show(&cli, &asker)["waiting_on"], item);
}
