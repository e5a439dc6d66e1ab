//! Keys and owners.

use subcontract_testkit::Signal;

use super::*;
use crate::cli;

#[test]
fn sixteen_processes_racing_on_one_key_get_one_agent() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    let racers =
        ["run", "spawn"].repeat(8).into_iter().map(|verb| cli.start([verb, "--json", "--key", "k", "Job"]));
    let mut ids = Vec::from_iter(Vec::from_iter(racers).into_iter().map(|racer| racer.wait().success().id()));
    ids.dedup();
    assert_eq!((ids.len(), agents(&cli).len(), model.request_count()), (1, 1, 1));
}

#[test]
fn other_terms_are_a_conflict_that_names_them_and_other_limits_are_not() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    let id = cli.run(["run", "--json", "--key", "k", "Job"]).success().id();
    cli.run(["run", "--key", "k", "--role", "explore", "Other"])
        .exits(4)
        .stderr_has("prompt, role")
        .stderr_has(&id);
    cli.run(["run", "--json", "--key", "k", "--max-cost", "1", "Job"]).success().json_has("/id", &*id);
    assert_eq!(model.request_count(), 1);
}

#[test]
fn a_key_is_of_one_project_and_session() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    spawn(&cli, "--key k", "Job");
    let in_session = spawn(&cli, "--key k --session s", "Job");
    cli.command(["spawn", "--key", "k", "Job"]).in_folder(cli.scratch.folder("other").path).run().success();
    assert_eq!(agents(&cli).len(), 3);
    cli.run(["show", "--json", "--session", "s", "--key", "k"]).success().json_has("/id", in_session);
    cli.run(["show", "--key", "unused"]).exits(2);
}

#[test]
fn a_spawn_whose_reply_was_lost_is_found_and_taken_up_by_its_key() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    let job = ["--json", "--key", "k", "--owner", "ci/7", "Job"];
    assert!(cli.command(["spawn"].iter().chain(&job)).crash_at("commit-before", 1).run().crashed());
    cli.run(["show", "--key", "k"]).exits(2);
    assert!(cli.command(["spawn"].iter().chain(&job)).crash_at("commit-after", 1).run().crashed());
    let id = cli.run(["show", "--json", "--key", "k"]).success().json_has("/status", "interrupted").id();
    assert_eq!(model.request_count(), 0);
    cli.run(["run"].iter().chain(&job)).success().json_has("/id", id).json_has("/owner", "ci/7");
}

#[test]
fn a_key_outlives_gc_with_the_final_status() {
    let model = cast([("Bad", vec![Answer::error(400, "no")]), ("Good", vec![done()])]);
    let cli = cli(&model);
    let bad = cli.run(["run", "--json", "--key", "bad", "Bad"]).exits(1).id();
    let good = cli.run(["run", "--json", "Good"]).success().id();
    let fork = |at| cli.run(["fork", "--json", &good, "--key", "fork", "--at", at, "More"]);
    let forked = fork("1").success().id();
    fork("0").exits(4).stderr_has("step");
    cli.run(["gc", "--json", "--older-than", "0"]).success().json_has("/removed_transcripts", 3);
    cli.run(["run", "--json", "--key", "bad", "Bad"]).exits(1).json_has("/id", &*bad);
    fork("1").success().json_has("/id", forked);
    cli.run(["continue", &good, "More"]).exits(4).stderr_has("removed");
    assert_eq!(model.request_count(), 3);
}

#[test]
fn an_owner_stops_only_what_it_owns() {
    let gate = Gate::new();
    let model = cast([("Root", vec![task("Child")]), ("Child", vec![held(&gate)])]);
    let cli = cli(&model);
    let owners = ["ci/1/build/1", "ci/1/test/1", "ci/10/build/1", "ci/1-b"];
    let ids = owners.map(|owner| spawn(&cli, &format!("--owner {owner}"), "Root"));
    gate.wait_for(4);
    cli.run(["cancel", "--owner", "ci/1", &ids[2]]).exits(4);
    let quiesced = cli.run(["cancel", "--owner", "ci/1"]).success().json();
    assert_eq!(quiesced, json!({"settled": ids[..2], "pending": []}));
    assert_eq!(statuses(&cli).iter().filter(|status| *status == "cancelled").count(), 4);
    cli.run(["cancel", "--owner", "ci//1"]).exits(2);
}

#[test]
fn what_is_not_quiet_within_the_timeout_is_pending_and_still_stops() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([held(&gate)]);
    let cli = cli(&model);
    let run = cli.start(["run", "--read-only", "--owner", "ci/1", "Job"]);
    gate.wait_for(1);
    run.signal(Signal::STOP);
    let pending = json!([id_of(&cli, "Job")]);
    cli.run(["cancel", "--owner", "ci", "--timeout", "50ms"]).exits(3).json_has("/pending", pending);
    run.signal(Signal::CONT);
    run.wait().exits(130);
}

#[test]
fn doctor_is_the_ping() {
    let ping =
        crate::bare().run(["doctor", "--json"]).success().json_has("/version", env!("CARGO_PKG_VERSION"));
    assert!(ping.json()["capabilities"].as_array().unwrap().contains(&json!("quiesce")));
}
