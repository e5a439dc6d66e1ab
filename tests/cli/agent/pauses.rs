//! The step limit, Ctrl-C and SIGTERM.

use subcontract_testkit::{Answer, Api, Gate, ScriptedModel, Signal, eventually};

use super::{edit, newest, newest_id, read};
use crate::cli;

#[test]
fn the_last_step_is_a_wrap_up_and_its_report_is_a_pause() {
    for api in Api::ALL {
        let model = ScriptedModel::new(|request| match &request.last_text {
            text if text.contains("last step") => Answer::text("Half done."),
            text if text.contains("more steps") => Answer::text("All done."),
            _ => read("README.md"),
        });
        let cli = cli(&model).api(api);
        let output = cli.run(["run", "Look", "--max-steps", "3"]).exits(3).stderr_has("paused (steps)");
        let id = newest_id(&cli);
        assert_eq!(output.stderr_has(&format!("subcontract resume {id}")).stdout, "Half done.\n");
        assert_eq!(model.request_count(), 3);
        cli.run(["resume", &id, "--json"]).success().json_has("/report", "All done.");
    }
}

#[test]
fn resume_grants_as_many_steps_again_or_a_new_total() {
    let model = ScriptedModel::steps([read("README.md")]);
    let cli = cli(&model);
    let id = cli.run(["run", "Look", "--max-steps=2", "--json"]).exits(3).stdout_has("Partial").id();
    cli.run(["resume", &id, "--json"]).exits(3).json_has("/reason", "steps").json_has("/steps", 4);
    cli.run(["resume", &id, "--max-steps=5", "--json"]).exits(3).json_has("/steps", 5);
    cli.run(["continue", &id, "More", "--max-steps=1", "--json"]).exits(3).json_has("/steps", 6);
    assert!(model.last_request().last_text.contains("last step"));
}

#[test]
fn a_signal_pauses_once_the_request_is_in_and_starts_no_edit() {
    for signal in [Signal::INT, Signal::TERM] {
        let gate = Gate::new();
        let model = ScriptedModel::steps([edit("README.md", "#", "##").held(&gate), Answer::text("Done.")]);
        let cli = cli(&model).local_store();
        let running = cli.start(["run", "Edit", "--in-place"]);
        gate.wait_for(1);
        running.signal(signal);
        let (id, store) = (newest_id(&cli), super::store::open(&cli));
        let is_demanded = || store.query_row("SELECT halt IS NOT NULL FROM agents", [], |row| row.get(0));
        eventually("the pause is demanded", || is_demanded().unwrap());
        gate.open();

        running.wait().exits(130).stderr_has("paused (user)").stderr_has(&format!("subcontract resume {id}"));

        assert_eq!(cli.project.read("README.md"), "# Project\n");
        cli.run(["resume", &id]).success();
        assert_eq!((cli.project.read("README.md").as_str(), model.request_count()), ("## Project\n", 2));
    }
}

#[test]
fn a_second_signal_stops_at_once_and_still_prints_the_result() {
    for signal in [Signal::INT, Signal::TERM] {
        let gate = Gate::new();
        let model = ScriptedModel::steps([Answer::text("Done.").held(&gate)]);
        let cli = cli(&model);
        let running = cli.start(["run", "Go", "--json"]);
        gate.wait_for(1);
        running.signal(signal);
        running.wait_for_output("Pausing");
        running.signal(signal);

        let output = running.wait().exits(130).stderr_has("subcontract resume");

        let id = output.json_has("/status", "interrupted").id();
        assert_eq!(newest(&cli)["status"], "interrupted");
        gate.open();
        cli.run(["resume", &id]).success().stdout_has("Done.");
    }
}

#[test]
fn a_signal_ends_the_wait_for_a_retry() {
    let limited = Answer::rate_limited(std::time::Duration::from_secs(200));
    let model = ScriptedModel::in_order([limited, Answer::text("Done.")]);
    let cli = cli(&model);
    let running = cli.start(["run", "Go", "--json"]);
    eventually("the request was made", || model.request_count() == 1);
    running.signal(Signal::INT);
    running.wait().exits(130).json_has("/reason", "user");
}
