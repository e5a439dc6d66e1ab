use subcontract_testkit::Gate;

use super::*;
use crate::cli;

#[test]
fn a_wait_for_mail_holds_no_slot_and_survives_a_kill() {
    let gate = Gate::new();
    let answer = send("bob", "wake up").held(&gate);
    let model = ScriptedModel::new(move |request| match who(request) {
        "root" => request.by_step([
            Answer::calls([task("bob", json!({"background": true}))]),
            tasks(&["alice"]),
            Answer::call("wait", json!({})),
            done(),
        ]),
        "alice" => request.by_step([answer.clone(), done()]),
        _ => request.by_step([wait_for_mail(), done()]),
    });
    let cli = cli(&model);
    let root = spawn(&cli, &["root", "--concurrency", "1"]);
    gate.wait_for(1);
    until(&cli, "bob", "message");
    cli.kill_workers();
    gate.open();
    cli.run(["wait", &root]).success();
    let bob = last_of(&model, "bob");
    assert!(bob.results[0].text.contains("You have mail") && heard(&bob, "wake up") == 1, "{bob:?}");
}

#[test]
fn agents_that_all_wait_for_each_other_are_all_woken_and_told() {
    let gate = Gate::new();
    let end = done().held(&gate);
    let model = ScriptedModel::new(move |request| match who(request) {
        "root" => request.by_step([tasks(&["a", "b", "c"]), done()]),
        _ => request.by_step([wait_for_mail(), end.clone()]),
    });
    let cli = cli(&model);
    let root = spawn(&cli, &["root"]);
    gate.wait_for(3);
    gate.open();
    cli.run(["wait", &root]).success();
    for name in ["a", "b", "c"] {
        assert!(last_of(&model, name).last_text.contains("deadlock"));
    }
}

#[test]
fn a_waiter_is_told_when_the_last_who_could_write_has_ended() {
    let gate = Gate::new();
    let end = done().held_midway(&gate);
    let model = ScriptedModel::new(move |request| match who(request) {
        "root" => request.by_step([tasks(&["waiter", "silent"]), done()]),
        "waiter" => request.by_step([wait_for_mail(), done()]),
        _ => end.clone(),
    });
    let cli = cli(&model);
    let root = spawn(&cli, &["root"]);
    until(&cli, "waiter", "message");
    gate.open();
    cli.run(["wait", &root]).success();
    assert!(last_of(&model, "waiter").last_text.contains("deadlock"));
}

#[test]
fn a_sibling_that_waits_for_a_lock_held_elsewhere_is_no_deadlock() {
    let gate = Gate::new();
    let end = done().held_midway(&gate);
    let model = ScriptedModel::new(move |request| match who(request) {
        "holder" => end.clone(),
        "root" => request.by_step([
            Answer::calls([task("waiter", json!({})), task("next", json!({"lock": "db"}))]),
            done(),
        ]),
        "waiter" => request.by_step([wait_for_mail(), done()]),
        _ => request.by_step([send("waiter", "migrated"), done()]),
    });
    let cli = cli(&model);
    spawn(&cli, &["holder", "--lock", "db"]);
    gate.wait_for(1);
    let root = spawn(&cli, &["root"]);
    until(&cli, "next", "lock");
    until(&cli, "waiter", "message");
    gate.open();
    cli.run(["wait", &root]).success();
    assert!(last_of(&model, "waiter").results[0].text.contains("You have mail"));
}

#[test]
fn an_agent_on_its_own_can_wait_for_the_user() {
    let wait = |seconds: f64| Answer::call("wait", json!({"mail": true, "timeout_s": seconds}));
    let model = ScriptedModel::steps([wait(600.0), wait(0.01), done()]);
    let cli = cli(&model);
    let root = spawn(&cli, &["root"]);
    until(&cli, "root", "message");
    cli.run(["send", &root, "Go on"]).success();
    cli.run(["wait", &root]).success();
    assert_eq!(model.request(1).last_text, "Go on");
    assert!(model.request(2).last_text.contains("timed out"));
}
