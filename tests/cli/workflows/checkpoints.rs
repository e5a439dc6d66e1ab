//! Questions that a script puts to a person.

use subcontract_testkit::json;

use super::lab::{Lab, lists};

/// The id of the one item in the inbox, once the run waits on it.
#[track_caller]
fn question(lab: &Lab, words: &str) -> String {
    let waiting = lab.on_run("wait", &[]).run().exits(3).json_has("/0/status", "waiting").json();
    let inbox = lab
        .cli
        .run(["inbox", "--json"])
        .json_has("/0/id", waiting[0]["waiting_on"].clone())
        .stdout_has(words)
        .json();
    assert_eq!(inbox.as_array().unwrap().len(), 1);
    inbox[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn a_checkpoint_waits_in_the_inbox_across_a_kill_and_is_asked_once() {
    let lab = Lab::new("await agent('a'); return await checkpoint('Go on?', {default: true}) && agent('b')");
    lab.run(&["--detach"]).success();
    let item = question(&lab, "Go on?");
    lab.cli.kill_workers();
    assert_eq!(question(&lab, "Go on?"), item);
    assert_eq!(lab.asked(), ["a#0"]);
    lab.cli.run(["approve", &item]).success();
    lab.on_run("wait", &[]).run().success().json_has("/0/output", "B");
    lab.resume(&[]).success().json_has("/output", "B");
    assert_eq!(lab.asked(), ["b#0"]);
}

#[test]
fn an_answer_that_does_not_fit_is_asked_for_again() {
    let lab = Lab::new("return checkpoint('Where?', {choices: ['test', 'live']})");
    lab.run(&["--detach"]).success();
    lab.cli.run(["answer", &question(&lab, "one of: test, live"), "moon"]).success();
    subcontract_testkit::eventually("it asks again", || {
        lab.cli.run(["inbox", "--json"]).stdout.contains("Where?")
    });
    lab.cli.run(["answer", &question(&lab, "Where?"), " Live"]).success();
    lab.on_run("wait", &[]).run().success().json_has("/0/output", "live");
}

#[test]
fn unattended_it_takes_the_scripts_default_and_never_approves_by_itself() {
    let lab = Lab::new(
        "return [await checkpoint('A?', {default: true}), await checkpoint('B?'),
                 await checkpoint('C?', {headless: 'abort', default: true}).catch((error) => error.code)]",
    );
    let run = lab.run(&[]).success().json_has("/output", json!([true, false, "WORKFLOW_ABORTED"])).json();
    assert!(lists(&run["warnings"], "nobody answered the checkpoint `B?`"), "{run}");
}

#[test]
fn a_checkpoint_whose_time_has_passed_leaves_the_inbox() {
    let lab = Lab::new("return checkpoint('Name?', {kind: 'input', default: 'none', timeoutMs: 1})");
    lab.run(&["--approvals", "ask"]).success().json_has("/output", "none");
    lab.cli.run(["inbox", "--json"]).json_has("", json!([]));
}

#[test]
fn a_paused_run_asks_its_question_again_when_it_is_resumed() {
    let lab = Lab::new("return checkpoint('Go on?')");
    lab.run(&["--detach"]).success();
    question(&lab, "Go on?");
    lab.on_run("pause", &[]).run().success();
    lab.resume(&["--detach"]).success();
    lab.cli.run(["deny", &question(&lab, "Go on?")]).success();
    lab.on_run("wait", &[]).run().success().json_has("/0/output", false);
}
