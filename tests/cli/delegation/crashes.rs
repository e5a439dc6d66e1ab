//! A tree survives a crash at any commit, and an agent that kills its workers is found out.

use rustix::process::{Pid, Signal, kill_process};
use subcontract_testkit::sweep;

use super::*;
use crate::cli;

/// Spares the workers that a `wait` starts in their place.
fn kill_once(cli: &Cli) {
    for worker in cli.workers() {
        kill_process(Pid::from_raw(worker.pid as i32).unwrap(), Signal::KILL).ok();
    }
}

/// Returns whether there was an `nth` commit.
fn survives(point: &str, nth: usize) -> bool {
    let start = task("Writer").and_call("task", json!({"prompt": "Reader", "background": true}));
    let integrate = Answer::call("integrate", json!({"id": "Writer"}));
    let model = cast([
        ("Root", vec![start, integrate, Answer::call("wait", json!({})), done()]),
        ("Writer", vec![write("a.txt", "one\n"), Answer::text("Written.")]),
        ("Reader", vec![task("Leaf"), Answer::text("Read.")]),
        ("Leaf", vec![done()]),
    ]);
    let cli = cli(&model);
    let run = || cli.command(["run", "--json", "--key", "k", "Root"]);
    if !run().crash_at(point, nth).run().crashed() {
        return false;
    }
    eprintln!("after a crash at {point} {nth}");
    let root = run().run().success().json_has("/changes", json!(["a.txt"])).json();
    assert_eq!(statuses(&cli), ["completed"; 4]);
    assert_eq!(model.request_count() - model.repeats(), 9);
    assert!(model.repeats() <= 2 && root["usage"]["requests"].as_u64() >= Some(model.request_count() as u64));
    let results = results_of(&model, "Root");
    for (result, words) in results.iter().zip(["Written.", "has started", "a.txt", "Read."]) {
        assert_has(result, words);
    }
    true
}

#[test]
fn a_tree_survives_a_crash_before_any_commit() {
    sweep(16, |nth| survives("commit-before", nth));
}

#[test]
fn a_tree_survives_a_crash_after_any_commit() {
    sweep(16, |nth| survives("commit-after", nth));
}

#[test]
fn a_cancel_that_was_recorded_is_finished_after_a_crash() {
    let gate = Gate::new();
    let model = cast([("Root", vec![tasks("Child", 2)]), ("Child", vec![held(&gate)])]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    gate.wait_for(2);
    cli.kill_workers();
    assert!(cli.command(["cancel", &id]).crash_at("commit-after", 1).run().crashed());
    cli.run(["wait", &id]).exits(130);
    assert_eq!((statuses(&cli), model.request_count()), (vec!["cancelled".to_owned(); 3], 3));
}

#[test]
fn an_agent_that_kills_its_worker_fails_and_its_sibling_does_not() {
    let (gate, innocent) = (Gate::new(), Gate::new());
    let both = task("Guilty").and_call("task", json!({"prompt": "Innocent"}));
    let model = cast([
        ("Root", vec![both, done()]),
        ("Guilty", vec![held(&gate)]),
        ("Innocent", vec![held(&innocent)]),
    ]);
    let cli = cli(&model);
    let id = spawn(&cli, "--read-only", "Root");
    let wait = cli.start(["wait", &id]);
    for crashes in 0..6 {
        gate.wait_for(crashes + 1);
        // Kept apart from the third crash on, the sibling can finish.
        innocent.wait_for(crashes.min(3) + 1);
        if crashes == 3 {
            innocent.open();
            until_shown(&cli, &id_of(&cli, "Innocent"), "status", "completed");
        }
        kill_once(&cli);
    }
    wait.wait().success();
    assert_eq!(
        (statuses(&cli), gate.arrivals()),
        (["completed", "failed", "completed"].map(String::from).into(), 6)
    );
    assert_has(&results_of(&model, "Root")[0], "failed (crash)");
}

#[test]
fn agents_that_only_died_together_are_not_blamed() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([held(&gate)]);
    let cli = cli(&model);
    let ids = ["One", "Other"].map(|prompt| spawn(&cli, "--read-only", prompt));
    for round in 1..=3 {
        gate.wait_for(2 * round);
        cli.kill_workers();
        if round < 3 {
            cli.run(["resume", "--detach"]).success();
        }
    }
    let resume = cli.start(["resume", &ids[0], &ids[1]]);
    gate.wait_for(8);
    assert_eq!(cli.workers().len(), 2);
    gate.open();
    resume.wait().success();
}

#[test]
fn an_agent_that_gets_on_between_kills_is_never_failed() {
    let gate = Gate::new();
    let steps = (0..28).map(|step| if step % 2 == 1 { look().held(&gate).then(look()) } else { look() });
    let model = cast([("Root", vec![task("Child"), done()]), ("Child", steps.chain([done()]).collect())]);
    let cli = cli(&model);
    let id = spawn(&cli, "--read-only", "Root");
    let wait = cli.start(["wait", &id]);
    for kills in 0..14 {
        gate.wait_for(kills + 1);
        kill_once(&cli);
    }
    wait.wait().success();
    assert_eq!(statuses(&cli), ["completed"; 2]);
}

#[test]
fn a_run_whose_call_gets_on_between_kills_is_never_failed() {
    let gate = Gate::new();
    let steps = (0..30).map(|step| if step % 3 == 2 { look().held(&gate).then(look()) } else { look() });
    let model = ScriptedModel::steps(steps.chain([done()]));
    let cli = cli(&model);
    cli.scratch.write("flow.js", "return agent('Look')");
    let id = cli.run(["workflow", "run", "../flow.js", "--read-only", "--detach"]).success().id();
    let wait = cli.start(["wait", &id]);
    for kills in 0..10 {
        eventually("the call gets on", || gate.arrivals() > kills || wait.has_exited());
        kill_once(&cli);
    }
    wait.wait().success();
    assert_eq!(statuses(&cli), ["completed"; 2]);
}

#[test]
fn an_agent_that_cannot_even_be_stopped_in_good_order_fails_and_is_charged() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    let run = || cli.command(["run", "--json", "--read-only", "--key", "k", "Root"]);
    // The first commit takes the agent up, and the second is its driver's first.
    for point in ["commit-after"; 6].into_iter().chain(["commit-before"]) {
        assert!(run().crash_at(point, 2).run().crashed());
    }
    run().run().exits(1).json_has("/reason", "crash").json_has("/usage/requests", 6).stdout_has("died again");
    run().run().exits(1);
    cli.run(["resume", &id_of(&cli, "Root")]).success();
}
