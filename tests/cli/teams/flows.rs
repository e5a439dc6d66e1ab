use subcontract_testkit::Gate;

use super::*;
use crate::cli;

const FLOW: [&str; 3] = ["agent", "--flow", "nine-phase"];

/// The first letter of each phase's status.
fn statuses(cli: &Cli, id: &str) -> String {
    let phases = show(cli, id)["phases"].take();
    phases.as_array().unwrap().iter().map(|phase| &phase["status"].as_str().unwrap()[..1]).collect()
}

fn has_just_begun(request: &Request) -> bool {
    request.last_text.starts_with("The phase ")
}

/// Tries to write a file named for each phase, and after the last.
fn eager_writer(request: &Request) -> Answer {
    match open_phase(request) {
        "" if request.last_text.contains("It was the last") => write("after.txt"),
        phase if has_just_begun(request) => write(&format!("{phase}.txt")),
        _ => follow_flow(request, "EXECUTING.txt"),
    }
}

#[test]
fn nine_phases_go_in_order_and_only_executing_writes() {
    let model = ScriptedModel::new(eager_writer);
    let cli = cli(&model);
    let id = spawn(&cli, &FLOW);
    cli.run(["wait", "--json", &id]).exits(3).json_has("/0/reason", "approval");
    assert_eq!(statuses(&cli, &id), "cccccippp");
    assert!(decide(&cli, "approve")["text"].as_str().unwrap().contains("It predicts: EXECUTING.txt"));
    cli.run(["wait", "--json", &id])
        .success()
        .json_has("/0/changes", json!(["EXECUTING.txt"]))
        .json_has("/0/report", "Done.\n\nLessons: output of LEARNING")
        .json_has("/0/usage/requests", 12);
    let phases = show(&cli, &id)["phases"].as_array().unwrap().clone();
    let names = Vec::from_iter(phases.iter().map(|phase| phase["name"].as_str().unwrap())).join(" ");
    let expected = "CONTEXT_PREP RECEIVED PREDICTING ANALYZING CONSENSUS_CHECK AWAITING_APPROVAL \
                    STRATEGIZING EXECUTING LEARNING";
    assert_eq!((&*names, &*statuses(&cli, &id)), (expected, "ccccccccc"));
    assert!(phases.iter().all(|phase| phase["duration_ms"].is_u64() && phase["output"].is_string()));
    assert_eq!(open_phase(&model.request(0)), "PREDICTING");
    assert!(model.requests().windows(2).all(|pair| pair[1].extends(&pair[0])));
    cli.run(["show", &id]).stdout_has("STRATEGIZING");
    cli.run(["log", &id]).stdout_has("CONSENSUS_CHECK");
}

#[test]
fn a_denial_ends_the_agent_with_nothing_written_and_a_resume_asks_again() {
    let model = ScriptedModel::new(|request| match has_just_begun(request) {
        true => Answer::call("bash", json!({"command": "echo x > by-shell.txt"}))
            .and_call("write", json!({"path": "by-tool.txt", "content": ""})),
        false => follow_flow(request, "nothing"),
    });
    let cli = cli(&model);
    let id = spawn(&cli, &["agent", "--flow", "nine-phase", "--in-place"]);
    while deny_command(&cli) {}
    decide(&cli, "deny");
    cli.run(["wait", "--json", &id])
        .exits(1)
        .json_has("/0/reason", "denied")
        .json_has("/0/changes", json!([]));
    assert_eq!(cli.project.git(["status", "--porcelain"]).trim(), "");
    assert_eq!(statuses(&cli, &id), "cccccfsss");
    assert!(show(&cli, &id)["phases"][5]["error"].as_str().unwrap().contains("denied"));
    cli.run(["resume", "--detach", &id]).success();
    next_item(&cli);
    assert_eq!(statuses(&cli, &id), "cccccippp");
}

/// On a machine with no sandbox a command asks first. Returns whether it has denied such an item.
fn deny_command(cli: &Cli) -> bool {
    let is_command = next_item(cli)["text"].as_str().unwrap().starts_with("Run this command");
    is_command.then(|| decide(cli, "deny")).is_some()
}

#[test]
fn with_nobody_to_ask_the_error_says_so() {
    let model = ScriptedModel::new(eager_writer);
    cli(&model).run(["run"].iter().chain(&FLOW)).exits(1).stderr_has("--approvals");
}

#[test]
fn phases_cannot_be_skipped_and_an_agent_cannot_end_with_one_open() {
    let jump = Answer::call("phase", json!({"name": "EXECUTING", "output": "done"}));
    let model = ScriptedModel::steps([jump, done()]);
    let cli = cli(&model);
    let output = cli.run(["run", "--json"].iter().chain(&FLOW)).exits(1).json_has("/reason", "check");
    assert!(model.request(1).last_text.contains("the open one is PREDICTING"));
    assert!(model.request(2).last_text.contains("PREDICTING is still open"));
    assert_eq!(statuses(&cli, &output.id()), "ccfssssss");
}

#[test]
fn a_model_that_needs_a_reminder_in_every_phase_still_finishes() {
    let model = ScriptedModel::new(|request| match has_just_begun(request) {
        true => Answer::text("Here is my output."),
        false => follow_flow(request, "nothing"),
    });
    let cli = cli(&model);
    let id = spawn(&cli, &FLOW);
    decide(&cli, "approve");
    cli.run(["wait", &id]).success();
}

#[test]
fn a_failed_check_opens_executing_again() {
    let model = ScriptedModel::new(|request| match open_phase(request) {
        "EXECUTING" if has_just_begun(request) && heard(request, "You are not done") > 0 => {
            write("needed.txt")
        }
        _ => follow_flow(request, "needed.txt"),
    });
    let cli = cli(&model);
    let id = spawn(&cli, &["agent", "--flow", "nine-phase", "--no-sandbox", "--check", "test -f needed.txt"]);
    decide(&cli, "approve");
    cli.run(["wait", "--json", &id]).success().json_has("/0/changes", json!(["needed.txt"]));
    assert_eq!(statuses(&cli, &id), "ccccccccc");
}

#[test]
fn no_child_writes_outside_executing() {
    let model = ScriptedModel::new(|request| match (who(request), open_phase(request)) {
        ("agent", "ANALYZING") if has_just_begun(request) => tasks(&["early"]),
        ("agent", "EXECUTING") if has_just_begun(request) => {
            Answer::calls([task("timely", json!({"background": true}))])
        }
        ("agent", "EXECUTING") if request.last_text.contains("stays open") => Answer::call("wait", json!({})),
        ("agent", "LEARNING") if has_just_begun(request) => {
            Answer::call("task", json!({"prompt": "Write more", "continue_from": "timely"}))
        }
        ("agent", _) => follow_flow(request, "timely.txt"),
        (name, _) => request.by_step([write(&format!("{name}.txt")), done()]),
    });
    let cli = cli(&model);
    let id = spawn(&cli, &FLOW);
    decide(&cli, "approve");
    cli.run(["wait", &id]).success();
    let changes = |name| show(&cli, &until(&cli, name, "completed"))["changes"].take();
    assert_eq!((changes("early"), changes("timely")), (json!([]), json!(["timely.txt"])));
    let last = model.last_request();
    assert!(last.mentions("EXECUTING stays open") && last.mentions("which this phase forbids"));
}

#[test]
fn a_kill_inside_each_of_the_agents_phases_and_the_approval_repeats_none() {
    let gate = Gate::new();
    let held = gate.clone();
    let model = ScriptedModel::new(move |request| match eager_writer(request) {
        answer if has_just_begun(request) || request.attempt > 0 => answer,
        answer if open_phase(request).is_empty() => answer,
        answer => answer.held(&held),
    });
    let cli = cli(&model);
    let id = spawn(&cli, &FLOW);
    let kill_in = |expected: &str| {
        cli.kill_workers();
        assert_eq!(statuses(&cli, &id), expected);
        cli.run(["resume", "--detach", &id]).success();
    };
    for (number, expected) in (1..).zip(["ccipppppp", "cccippppp", "ccccccipp", "cccccccip", "cccccccci"]) {
        if number == 3 {
            let item = next_item(&cli);
            kill_in("cccccippp");
            assert_eq!(decide(&cli, "approve"), item);
        }
        gate.wait_for(number);
        kill_in(expected);
    }
    cli.run(["wait", "--json", &id]).success().json_has("/0/changes", json!(["EXECUTING.txt"]));
    assert_eq!((heard(&model.last_request(), "The phase "), model.repeats()), (5, 5));
}

#[test]
fn a_crash_around_the_runtimes_own_phases_completes_each_once() {
    let model = ScriptedModel::new(|request| follow_flow(request, "nothing"));
    let cli = cli(&model);
    for nth in 2..=4 {
        let key = format!("attempt-{nth}");
        let run = || cli.command(["run", "--json", "--read-only", "--key", &key].iter().chain(&FLOW));
        assert!(run().crash_at("commit-before", nth).run().crashed());
        let id = run().run().exits(1).json_has("/reason", "denied").id();
        let log = cli.run(["log", "--json", &id]).json_lines();
        let completed = log.iter().filter(|event| event["type"] == "phase" && event["status"] == "completed");
        assert_eq!((completed.count(), &*statuses(&cli, &id)), (5, "cccccfsss"));
    }
}

#[test]
fn a_cancel_shows_no_phase_as_completed_that_did_not_happen() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([done().held(&gate)]);
    let cli = cli(&model);
    let id = spawn(&cli, &FLOW);
    gate.wait_for(1);
    cli.run(["cancel", &id]).success();
    assert_eq!(statuses(&cli, &id), "ccfssssss");
}
