//! `--lock`: one agent at a time, and no deadlock.

use super::*;
use crate::cli;

#[test]
fn a_lock_serialises_agents_across_processes_and_a_kill_frees_it() {
    let gate = Gate::new();
    let model = cast([("First", vec![held(&gate)]), ("Second", vec![done()])]);
    let cli = cli(&model);
    let first = cli.start(["run", "--lock", "db", "First"]);
    gate.wait_for(1);
    let second = spawn(&cli, "--lock db", "Second");
    until_shown(&cli, &second, "reason", "lock");
    cli.run(["run", "--lock", "other", "Second"]).success();
    assert_eq!(model.request_count(), 2);
    first.kill();
    cli.run(["wait", &second]).success();
}

#[test]
fn an_ancestors_lock_is_refused() {
    let model = cast([
        ("Root", vec![task("Child"), done()]),
        ("Child", vec![task_with("Leaf", json!({"lock": "db"})), done()]),
    ]);
    cli(&model).run(["run", "--lock", "db", "Root"]).success();
    assert_has(&results_of(&model, "Child")[0], "held by the ancestor");
}

#[test]
fn locks_that_would_wait_for_each_other_are_refused() {
    let gate = Gate::new();
    let needing = |lock| vec![task_with("Child", json!({"lock": lock})).held_midway(&gate), done()];
    let model = cast([("Has a", needing("b")), ("Has b", needing("a")), ("Child", vec![done()])]);
    let cli = cli(&model);
    let (one, other) = (spawn(&cli, "--lock a", "Has a"), spawn(&cli, "--lock b", "Has b"));
    gate.wait_for(2);
    gate.open();
    cli.run(["wait", &one, &other]).success();
    assert_eq!(statuses(&cli), ["completed"; 3]);
}

#[test]
fn a_queued_root_does_not_hold_the_lock_that_a_running_tree_needs() {
    let gate = Gate::new();
    let model = cast([
        ("Root", vec![task_with("Child", json!({"lock": "db"})).held(&gate), done()]),
        ("", vec![done()]),
    ]);
    let cli = cli(&model).local_store().config("[limits]\nroots = 1");
    let root = spawn(&cli, "", "Root");
    gate.wait_for(1);
    let queued = spawn(&cli, "--lock db", "Queued");
    eventually("it has tried the lock", || cli.state.join("locks").read_dir().unwrap().count() > 1);
    gate.open();
    cli.run(["wait", &root, &queued]).success();
}
