//! Work that was started at the command line, and calls that cover a whole project.

use subcontract_testkit::{Answer, Gate, ScriptedModel, json};

use super::{Served, each, write};
use crate::cli;

#[test]
fn a_plain_server_steers_the_users_agent_under_that_agents_own_terms() {
    let ask = Answer::call("ask", json!({"question": "Which?"}));
    let model = ScriptedModel::steps([ask, write("a.txt", "one"), Answer::text("Done.")]);
    let cli = cli(&model);
    let id = cli.run(["spawn", "--json", "--network", "--max-cost", "50", "Go."]).success().id();
    let served = Served::start(&cli, &[]);
    let item = served.wait(&id)["waiting_on"].as_str().unwrap().to_owned();
    served.act(&id, "send", json!({"message": "Mind the tests."})).ok();
    served.post(&format!("/v1/inbox/{item}/answer"), json!({"text": "The first."})).ok();
    served.wait(&id);
    assert!(model.last_request().mentions("Mind the tests.") && model.last_request().mentions("The first."));
    served.act(&id, "integrate", json!({"check": "test -f a.txt"})).ok();
    served.act(&id, "continue", json!({"prompt": "More.", "max_cost": 51})).fails(409, "max_cost");
    served.act(&id, "continue", json!({"prompt": "More."})).ok();
    assert_eq!(served.wait(&id)["status"], "completed");
    served.post("/v1/agents", json!({"prompt": "Go.", "network": true})).fails(409, "--network");
}

#[test]
fn what_a_server_was_told_binds_the_users_agents_too_and_so_does_the_sandbox() {
    let model = ScriptedModel::steps([write("a.txt", "one"), Answer::text("Done.")]);
    let cli = cli(&model);
    let run = |term| cli.run(["run", "--json", term, "Go."]).success().id();
    let [online, unconfined, in_place] = ["--network", "--no-sandbox", "--in-place"].map(run);
    for (terms, id, words) in [
        (&["--read-only"][..], &online, "it may write"),
        (&["--approvals", "deny"], &online, "--network"),
        (&["--deny-tools", "fetch"], &online, "its tools"),
        (&["--max-cost", "1"], &online, "higher max_cost"),
        (&["--check", "true"], &in_place, "--in-place"),
        (&[], &unconfined, "--no-sandbox"),
    ] {
        Served::start(&cli, terms).act(id, "continue", json!({"prompt": "More."})).fails(409, words);
    }
    let served = Served::start(&cli, &[]);
    served.act(&unconfined, "integrate", json!({"check": "true"})).fails(409, "--no-sandbox");
    assert_eq!(served.act(&unconfined, "integrate", json!({})).ok()["integrated"], true);
    served.act(&in_place, "continue", json!({"prompt": "More."})).ok();
    served.wait(&in_place);
}

#[test]
fn all_interrupted_work_is_resumed_and_what_cannot_be_is_named() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([Answer::text("Done.").held(&gate)]);
    let cli = cli(&model);
    let spawn = |term| cli.run(["spawn", "--json", term, "Go."]).success().id();
    let [unconfined, reader] = ["--no-sandbox", "--read-only"].map(spawn);
    gate.wait_for(2);
    cli.kill_workers();
    gate.open();
    let resumed = Served::start(&cli, &[]).post("/v1/resume", json!({})).ok();
    assert_eq!(each(&resumed["agents"], "id"), json!([reader]));
    assert_ne!(resumed["agents"][0]["status"], "interrupted");
    assert_eq!(each(&resumed["refused"], "id"), json!([unconfined]));
    assert_eq!(resumed["refused"][0]["error_kind"], "conflict");
}

#[test]
fn gc_keeps_pending_changes_and_leaves_other_projects_alone() {
    let model = ScriptedModel::new(|request| match request.prompt.ends_with("Write.") {
        true => request.by_step([write("a.txt", "one"), Answer::text("Done.")]),
        false => Answer::text("Seen."),
    });
    let cli = cli(&model);
    let other = cli.scratch.folder("other");
    let look = cli.command(["run", "--json", "--read-only", "Look."]);
    let elsewhere = look.in_folder(&other.path).run().success().id();
    let served = Served::start(&cli, &[]);
    let [writer, _] = ["Write.", "Look."].map(|prompt| served.complete(json!({"prompt": prompt})));
    let collected = served.post("/v1/gc", json!({"older_than": 0})).ok();
    assert_eq!((&collected["removed_transcripts"], &collected["kept"]), (&json!(1), &json!([writer])));
    cli.run(["log", &elsewhere]).success().stdout_has("Seen.");
    assert_eq!(served.act(&writer, "integrate", json!({})).ok()["integrated"], true);
}

#[test]
fn a_client_can_turn_the_servers_network_off() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    let served = Served::start(&cli, &["--network"]);
    for (body, is_online) in
        [(json!({"prompt": "Go."}), true), (json!({"prompt": "Go.", "network": false}), false)]
    {
        let id = served.complete(body);
        assert_eq!(served.get(&format!("/v1/agents/{id}")).ok()["contract"]["network"], is_online);
    }
}
