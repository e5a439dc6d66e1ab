//! Pausing and cancelling a tree.

use super::*;
use crate::cli;

fn three_levels(leaf: Answer) -> ScriptedModel {
    cast([
        ("Root", vec![tasks("Child", 2), done()]),
        ("Child", vec![tasks("Leaf", 2), done()]),
        ("Leaf", vec![write("a.txt", "partial\n"), leaf, done()]),
    ])
}

#[test]
fn cancel_quiets_a_whole_tree_and_keeps_its_work_whether_its_worker_lives_or_not() {
    for is_killed in [false, true] {
        let gate = Gate::new();
        let model = three_levels(look().held_midway(&gate));
        let cli = cli(&model);
        let id = spawn(&cli, "", "Root");
        gate.wait_for(4);
        if is_killed {
            cli.kill_workers();
        }
        cli.run(["cancel", &id]).success();
        assert_eq!(statuses(&cli), ["cancelled"; 7]);
        eventually("the requests are abandoned", || model.in_flight() == 0);
        gate.open();
        cli.run(["wait", &id]).exits(130);
        cli.run(["diff", &id_of(&cli, "Leaf 0")]).success().stdout_has("+partial");
        assert_eq!(model.request_count(), 11);
    }
}

#[test]
fn cancel_and_a_kill_end_processes_that_left_their_group() {
    for is_killed in [false, true] {
        let model = ScriptedModel::steps([done()]);
        let cli = cli(&model);
        let shared = cli.scratch.folder("shared");
        // The pipe has a reader for as long as the process lives, in whichever namespace.
        shared.program("mkfifo", ["pipe"]).run().success();
        let pipe = shared.join("pipe");
        let path = pipe.display();
        let command =
            format!("exec 3<> {path}; setsid nohup sleep 300 & exec 3<&-; touch {path}.up; sleep 300");
        model.set_script(move |request| match assignment(request) {
            "Root" => task("Child"),
            _ => bash(&command),
        });
        let id = spawn(&cli, "--allow-write ../shared", "Root");
        eventually("the command runs", || shared.has("pipe.up"));
        let nonblocking = rustix::fs::OFlags::WRONLY | rustix::fs::OFlags::NONBLOCK;
        let lives = || rustix::fs::open(&pipe, nonblocking, rustix::fs::Mode::empty()).is_ok();
        assert!(lives());
        if is_killed {
            cli.kill_workers();
            eventually("the process is gone", || !lives());
        }
        cli.run(["cancel", &id]).success();
        assert!(!lives());
    }
}

#[test]
fn a_cancelled_agent_keeps_its_steps_and_can_be_continued() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([look().and_text("First."), look().and_text("Second."), held(&gate)]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    gate.wait_for(1);
    cli.run(["cancel", "--json", &id]).success().json_has("/0/status", "cancelled");
    cli.run(["log", &id]).success().stdout_has("First.").stdout_has("Second.");
    gate.open();
    cli.run(["continue", &id, "Finish"]).success();
    assert!(model.last_request().extends(&model.request(2)));
}

#[test]
fn a_pause_waits_for_the_requests_in_flight_and_resume_repeats_none() {
    let gate = Gate::new();
    let model = three_levels(look().held_midway(&gate));
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    gate.wait_for(4);
    let pause = cli.start(["pause", "--json", &id]);
    until_shown(&cli, &id, "status", "running");
    assert!(!pause.has_exited());
    gate.open();
    pause.wait().success().json_has("/0/reason", "user");
    assert_eq!((statuses(&cli), model.request_count()), (vec!["paused".to_owned(); 7], 11));
    cli.run(["wait", &id]).exits(3);
    cli.run(["resume", &id]).success();
    assert_eq!((statuses(&cli), model.request_count()), (vec!["completed".to_owned(); 7], 18));
}

#[test]
fn a_pause_ends_a_command_that_does_not_finish_and_it_is_not_run_again() {
    let model = ScriptedModel::steps([bash("echo once >> log.txt; sleep 300"), done()]);
    let cli = cli(&model);
    let id = spawn(&cli, "--in-place", "Root");
    eventually("the command runs", || cli.project.has("log.txt"));
    cli.run(["pause", &id]).success();
    cli.run(["resume", &id]).success();
    assert_eq!(cli.project.read("log.txt"), "once\n");
}

#[test]
fn a_parent_goes_on_when_the_user_cancels_its_child() {
    let gate = Gate::new();
    let model = cast([("Root", vec![task("Child"), done()]), ("Child", vec![held(&gate)])]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    gate.wait_for(1);
    cli.run(["cancel", &id_of(&cli, "Child")]).success();
    cli.run(["wait", &id]).success();
    assert_has(&results_of(&model, "Root")[0], "cancelled");
}

#[test]
fn children_of_an_assignment_that_was_given_up_stay_paused_until_they_are_cancelled() {
    let ask = Answer::call("bash", json!({"command": "true", "network": true}));
    let model = cast([("Root", vec![task("Child"), look(), done()]), ("Child", vec![ask])]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    cli.run(["wait", &id]).exits(3);
    cli.run(["pause", &id]).success();
    cli.run(["continue", &id, "--max-steps", "1", "Never mind"]).exits(3);
    cli.run(["resume", &id, "--max-steps", "9"]).success();
    assert_eq!(statuses(&cli), ["completed", "paused"]);
    cli.run(["cancel", &id]).success();
    assert_eq!(statuses(&cli), ["completed", "cancelled"]);
}

#[test]
fn a_child_that_the_user_paused_stays_paused_when_its_tree_is_resumed() {
    let model = cast([("Root", vec![task("Child"), done()]), ("Child", vec![Answer::quota()])]);
    let cli = cli(&model);
    let root = cli.run(["run", "--json", "Root"]).exits(3).json_has("/reason", "quota").id();
    let child = id_of(&cli, "Child");
    cli.run(["pause", &child]).success();
    cli.run(["resume", &root]).success();
    assert_eq!((&show(&cli, &child)["reason"], requests_of(&model, "Child").len()), (&json!("user"), 1));
}

#[test]
fn a_question_is_declined_when_the_parent_that_was_asked_ends() {
    let gate = Gate::new();
    let ask = Answer::call("ask", json!({"question": "Which?"}));
    let model = cast([
        ("Root", vec![task("Child"), held(&gate), done()]),
        ("Child", vec![Answer::error(400, "No.").then(ask), done()]),
    ]);
    let cli = cli(&model);
    let root = spawn(&cli, "--read-only", "Root");
    gate.wait_for(1);
    let child = id_of(&cli, "Child");
    cli.run(["resume", "--detach", &child]).success();
    until_shown(&cli, &child, "reason", "question");
    gate.open();
    cli.run(["wait", &root, &child]).success();
    assert_has(&results_of(&model, "Child")[0], "Nobody can answer");
}

#[test]
fn a_fork_of_a_step_from_before_a_change_of_role_sends_no_stale_reasoning() {
    let model = ScriptedModel::steps([look(), done()]);
    let cli = cli(&model);
    let first = cli.run(["run", "--json", "Root"]).success().id();
    let second = cli.run(["fork", "--json", "--role", "explore", &first, "Again"]).success().id();
    let before = model.request_count();
    cli.run(["fork", "--at", "1", &second, "Once more"]).success();
    assert_eq!(model.request_count(), before + 1);
}

#[test]
fn resume_takes_up_an_interrupted_tree_once_however_its_parts_lie() {
    let gate = Gate::new();
    let model = cast([
        ("Root", vec![task("Child"), held(&gate)]),
        ("Child", vec![task("Leaf"), done()]),
        ("Leaf", vec![Answer::error(400, "No.").then(held(&gate))]),
    ]);
    let cli = cli(&model);
    let root = spawn(&cli, "--read-only", "Root");
    gate.wait_for(1);
    cli.run(["resume", "--detach", &id_of(&cli, "Leaf")]).success();
    gate.wait_for(2);
    cli.kill_workers();
    gate.open();
    let resumed = cli.run(["resume", "--json"]).success().json_has("/0/id", root).json();
    assert_eq!(resumed.as_array().unwrap().len(), 1);
    assert_eq!(show(&cli, &id_of(&cli, "Leaf"))["status"], "completed");
}

#[test]
fn a_root_that_waits_for_its_child_to_pause_does_not_show_as_queued() {
    let gate = Gate::new();
    let model = cast([("Root", vec![task("Child"), done()]), ("Child", vec![look().held_midway(&gate)])]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    gate.wait_for(1);
    until_shown(&cli, &id, "status", "waiting");
    let pausing = cli.start(["pause", &id]);
    until_shown(&cli, &id, "status", "running");
    gate.open();
    pausing.wait().success();
    assert_eq!(statuses(&cli), ["paused"; 2]);
}

#[test]
fn gc_frees_an_ended_tree_but_for_its_paused_child_which_can_still_go_on() {
    let model = ScriptedModel::new(|request| match request.mentions("your parent's task") {
        true => request.by_step([look(), Answer::call("read", json!({"path": "a.txt"})), done()]),
        false => request.by_step([
            write("a.txt", "the root's\n"),
            task_with("Child", json!({"max_steps": 1})),
            write("b.txt", "later\n"),
            done(),
        ]),
    });
    let cli = cli(&model);
    let root = cli.run(["run", "--json", "--integrate", "Root"]).success().id();
    let child = id_of(&cli, "Child");
    cli.run(["gc", "--json"]).success().json_has("/paused", json!([child]));
    cli.run(["diff", &root]).exits(4).stderr_has("freed");
    cli.run(["resume", &child, "--max-steps", "5"]).success();
    assert_has(&model.last_request().results[1].text, "the root's");
    cli.run(["gc", "--json"]).success().json_has("/paused", json!([]));
}
