//! Background work: workers on demand, and what a dead one leaves.

use subcontract_testkit::Signal;

use super::*;
use crate::cli;

#[test]
fn spawns_in_a_loop_share_one_worker_and_queue_when_it_is_full() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([held(&gate)]);
    let cli = cli(&model).config("[limits]\nroots = 4");
    let ids = Vec::from_iter((0..200).map(|number| spawn(&cli, "--read-only", &format!("Job {number}"))));
    gate.wait_for(4);
    assert_eq!((cli.workers().len(), gate.arrivals()), (1, 4));
    assert_eq!(show(&cli, &ids[199])["status"], "queued");
    gate.open();
    cli.run(["wait".to_owned()].iter().chain(&ids)).success();
    assert_eq!(model.request_count(), 200);
    eventually("the idle worker exits", || cli.workers().is_empty());
}

#[test]
fn an_agent_runs_with_the_key_of_the_command_that_started_it() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([held(&gate)]);
    let cli = cli(&model);
    spawn(&cli, "", "First");
    cli.command(["spawn", "Second"]).variable(Cli::KEY_VARIABLE, "another-key").run().success();
    gate.wait_for(2);
    assert_eq!(requests_of(&model, "First")[0].key(), Some(Cli::KEY));
    assert_eq!(requests_of(&model, "Second")[0].key(), Some("another-key"));
}

#[test]
fn an_agent_runs_with_the_certificates_and_toolchains_of_the_command_that_started_it() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([held(&gate)]);
    let cli = cli(&model);
    spawn(&cli, "", "First");
    for variable in ["SSL_CERT_FILE", "JAVA_HOME"] {
        cli.command(["spawn", "Another"]).variable(variable, cli.scratch.join("other")).run().success();
    }
    gate.wait_for(3);
    assert_eq!(cli.workers().len(), 3);
}

#[test]
fn wait_times_out_or_returns_with_the_first() {
    let gate = Gate::new();
    let model = cast([("Slow", vec![held(&gate)]), ("Quick", vec![done()])]);
    let cli = cli(&model);
    let (slow, quick) = (spawn(&cli, "", "Slow"), spawn(&cli, "", "Quick"));
    gate.wait_for(1);
    cli.run(["wait", "--json", "--timeout", "10ms", &slow]).exits(3).json_has("/0/status", "running");
    cli.run(["wait", "--json", "--any", &slow, &quick]).success().json_has("/1/report", "Done.");
}

#[test]
fn a_message_arrives_before_the_next_step_even_if_the_agent_was_about_to_end() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([held(&gate), Answer::text("Steered.")]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    gate.wait_for(1);
    cli.run(["send", &id, "Turn left"]).success();
    gate.open();
    cli.run(["wait", &id]).success().stdout_has("Steered.");
    assert_eq!(model.last_request().last_text, "Turn left");
    cli.run(["send", &id, "Too late"]).exits(4).stderr_has("continue");
}

#[test]
fn wait_and_resume_restart_a_dead_workers_tree_and_looking_does_not() {
    for restart in ["wait", "resume"] {
        let gate = Gate::new();
        let model =
            cast([("Root", vec![tasks("Child", 2), done()]), ("Child", vec![held(&gate).then(done())])]);
        let cli = cli(&model);
        let id = spawn(&cli, "", "Root");
        gate.wait_for(2);
        cli.kill_workers();
        for look in ["show", "log", "diff"] {
            cli.run([look, &id]).success();
        }
        assert_eq!(statuses(&cli), ["interrupted"; 3]);
        cli.run([restart].into_iter().chain((restart == "wait").then_some(&*id))).success();
        assert_eq!(statuses(&cli), ["completed"; 3]);
        assert_eq!(requests_of(&model, "Root").len(), 2);
    }
}

#[test]
fn a_caller_without_the_key_leaves_the_agent_interrupted() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([held(&gate)]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    gate.wait_for(1);
    cli.kill_workers();
    let without_key = |verb| cli.command([verb, id.as_str()]).without_variable(Cli::KEY_VARIABLE).run();
    without_key("wait").exits(3).stderr_has(Cli::KEY_VARIABLE);
    without_key("resume").exits(2).stderr_has(Cli::KEY_VARIABLE);
    assert_eq!(statuses(&cli), ["interrupted"]);
    without_key("cancel").success().stdout_has("cancelled");
}

#[test]
fn an_agent_whose_worker_lives_is_never_taken_over() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([held(&gate)]);
    let cli = cli(&model);
    let run = cli.start(["run", "--read-only", "Root"]);
    gate.wait_for(1);
    let id = id_of(&cli, "Root");
    run.signal(Signal::STOP);
    cli.run(["wait", "--json", "--timeout", "100ms", &id]).exits(3).json_has("/0/status", "running");
    cli.run(["resume", "--json", "--detach", &id]).success().json_has("/status", "running");
    cli.run(["resume", "--max-cost", "1", &id]).exits(4);
    let attached = cli.start(["resume", &id]);
    run.signal(Signal::CONT);
    gate.open();
    attached.wait().success().stdout_has("Done.");
    run.wait().success();
    assert_eq!(model.request_count(), 1);
}
