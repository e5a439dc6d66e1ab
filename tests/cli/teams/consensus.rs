use subcontract_testkit::Gate;

use super::*;
use crate::cli;

const PREDICTION: &str = "I expect to change";

fn with_flow(name: &str) -> (&'static str, Value) {
    task(name, json!({"flow": "nine-phase"}))
}

#[test]
fn an_objection_comes_back_across_a_kill_and_the_lessons_reach_the_parent() {
    let gate = Gate::new();
    let objection = send("planner", "Leave src/a.rs to me").and_call("peers", json!({})).held(&gate);
    let model = ScriptedModel::new(move |request| match who(request) {
        "root" => request.by_step([Answer::calls([task("critic", json!({})), with_flow("planner")]), done()]),
        "planner" => follow_flow(request, "src/a.rs"),
        _ if heard(request, PREDICTION) == 0 => wait_for_mail(),
        _ if request.mentions("Sent to") => done(),
        _ => objection.clone(),
    });
    let cli = cli(&model);
    let root = spawn(&cli, &["root"]);
    gate.wait_for(1);
    let planner = until(&cli, "planner", "message");
    cli.kill_workers();
    cli.run(["show", "--json", &planner]).json_has("/phases/4/status", "in_progress");
    gate.open();
    cli.run(["resume", "--detach", &root]).success();
    assert!(decide(&cli, "approve")["text"].as_str().unwrap().contains("Leave src/a.rs to me"));
    cli.run(["wait", &root]).success();
    let critic = last_of(&model, "critic");
    assert!(heard(&critic, PREDICTION) == 1 && critic.mentions("phase: CONSENSUS_CHECK"), "{critic:?}");
    assert_eq!(heard(&last_of(&model, "planner"), "Leave src/a.rs to me"), 1);
    assert!(last_of(&model, "root").mentions("Lessons: output of LEARNING"));
}

#[test]
fn siblings_learn_where_their_predictions_overlap() {
    let model = ScriptedModel::new(|request| match who(request) {
        "root" => request.by_step([Answer::calls([with_flow("one"), with_flow("two")]), done()]),
        "one" => follow_flow(request, "`src/parse/lexer.rs`, ./README.md and one.txt. Risk: none."),
        _ => follow_flow(request, "- **README.md**\n- src/parse/\n- two.txt"),
    });
    let cli = cli(&model);
    spawn(&cli, &["root"]);
    let (one, two) = (until(&cli, "one", "approval"), until(&cli, "two", "approval"));
    for (id, other) in [(&one, &two), (&two, &one)] {
        let found = format!("peers asked: 1; overlap with {other} in README.md, src/parse/lexer.rs");
        cli.run(["show", "--json", id]).json_has("/phases/4/output", found);
    }
}

#[test]
fn a_sibling_with_nothing_to_say_pays_no_request() {
    let gate = Gate::new();
    let end = done().held_midway(&gate);
    let start = Gate::new();
    let first = start.clone();
    let model = ScriptedModel::new(move |request| match who(request) {
        "root" => request.by_step([Answer::calls([task("plain", json!({})), with_flow("planner")]), done()]),
        "planner" => follow_flow(request, "a.txt").held(&first),
        _ => end.clone(),
    });
    let cli = cli(&model);
    spawn(&cli, &["root"]);
    gate.wait_for(1);
    start.open();
    until(&cli, "planner", "message");
    gate.open();
    until(&cli, "planner", "approval");
    let plain = show(&cli, &until(&cli, "plain", "completed"));
    assert_eq!((&plain["usage"]["requests"], &plain["warnings"]), (&json!(1), &json!([])));
}

#[test]
fn the_wait_for_a_sibling_that_never_answers_is_bounded() {
    let model = ScriptedModel::new(|request| match who(request) {
        "root" => request.by_step([Answer::calls([task("stuck", json!({})), with_flow("planner")]), done()]),
        "planner" => follow_flow(request, "a.txt"),
        _ => done().stalls(),
    });
    let cli = cli(&model);
    let root = spawn(&cli, &["root"]);
    cli.run(["wait", "--json", &root]).exits(3).json_has("/0/reason", "approval");
    until(&cli, "stuck", "running");
}

#[test]
fn a_seated_agents_prediction_goes_to_its_council() {
    let model = ScriptedModel::new(|request| follow_flow(request, "a.txt"));
    let cli = cli(&model);
    let [first, second] = ["first", "second"].map(|name| {
        spawn(&cli, &[name, "--flow", "nine-phase", "--council", "design"]);
        until(&cli, name, "approval")
    });
    cli.run(["council", "notes", "design"]).stdout_has(PREDICTION);
    let output = show(&cli, &second)["phases"][4]["output"].to_string();
    assert!(output.contains(&format!("overlap with {first} in a.txt")), "{output}");
}
