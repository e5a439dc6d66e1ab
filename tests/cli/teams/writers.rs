use subcontract_testkit::Gate;

use super::*;
use crate::cli;

const NOTICE: &str = "has also changed";

fn look() -> Answer {
    Answer::call("glob", json!({"pattern": "*.txt"}))
}

#[test]
fn two_live_writers_of_one_file_are_both_told_once() {
    let gate = Gate::new();
    let again = Answer::call("write", json!({"path": "same.txt", "content": "more\n"})).held(&gate);
    let model = ScriptedModel::new(move |request| match who(request) {
        "root" => request.by_step([tasks(&["alice", "bob"]), done()]),
        name => request.by_step([
            write("same.txt").and_call("write", json!({"path": format!("{name}.txt"), "content": ""})),
            look(),
            again.clone(),
            look(),
            done(),
        ]),
    });
    let cli = cli(&model);
    let root = spawn(&cli, &["root"]);
    gate.wait_for(2);
    cli.kill_workers();
    gate.open();
    cli.run(["wait", &root]).success();
    for (name, other) in [("alice", "bob"), ("bob", "alice")] {
        let (request, other) = (last_of(&model, name), until(&cli, other, "completed"));
        assert_eq!(heard(&request, NOTICE), 1, "{:?}", request.user_texts);
        assert_eq!(heard(&request, &format!("Agent {other} {NOTICE} same.txt,")), 1);
        assert_eq!(request.step, 4);
    }
}

#[test]
fn a_child_that_builds_on_its_parents_change_is_no_rival() {
    let model = ScriptedModel::new(|request| match who(request) {
        "root" => request.by_step([write("same.txt"), tasks(&["child"]), look(), done()]),
        _ => request.by_step([
            Answer::call("edit", json!({"path": "same.txt", "old_string": "text", "new_string": "more"})),
            look(),
            look(),
            done(),
        ]),
    });
    let cli = cli(&model);
    cli.run(["run", "root"]).success();
    assert_eq!(show(&cli, &until(&cli, "child", "completed"))["changes"], json!(["same.txt"]));
    assert!(model.requests().iter().all(|request| !request.mentions(NOTICE)));
}

#[test]
fn a_notice_that_comes_too_late_is_a_warning_and_costs_no_request() {
    let gate = Gate::new();
    let end = done().held(&gate);
    let model = ScriptedModel::new(move |request| match who(request) {
        "slow" => request.by_step([write("same.txt"), look(), end.clone()]),
        _ => request.by_step([write("same.txt"), done()]),
    });
    let cli = cli(&model);
    let slow = spawn(&cli, &["slow"]);
    gate.wait_for(1);
    cli.run(["run", "--json", "quick"]).success().stdout_has(NOTICE).json_has("/usage/requests", 2);
    gate.open();
    cli.run(["wait", "--json", &slow]).success().stdout_has(NOTICE).json_has("/0/usage/requests", 3);
}
