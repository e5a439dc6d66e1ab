use subcontract_testkit::{Gate, Output};

use super::*;
use crate::{bare, cli};

fn council(cli: &Cli, verb: &str, seat: &str) -> Output {
    cli.run(["council", verb, "design", "--seat", seat, "--json"])
}

fn note(cli: &Cli, seat: &str, text: &str) -> Output {
    cli.run(["council", "note", "design", "--seat", seat, text])
}

#[test]
fn the_first_seat_is_the_chair_until_it_leaves() {
    let cli = bare();
    council(&cli, "join", "ann").json_has("/chair", "ann").json_has("/name", "design");
    council(&cli, "join", "ben").json_has("/chair", "ann");
    council(&cli, "join", "ben").json_has("/seats", json!(["ann", "ben"]));
    council(&cli, "join", "ann").json_has("/seats", json!(["ann", "ben"]));
    council(&cli, "leave", "ann").json_has("/chair", "ben");
    council(&cli, "join", "ann").json_has("/chair", "ben").json_has("/seats", json!(["ben", "ann"]));
}

#[test]
fn a_note_needs_a_seat_and_is_pushed_to_followers() {
    let cli = bare();
    note(&cli, "ann", "Too early").exits(4).stderr_has("council join");
    council(&cli, "join", "a b").exits(2);
    council(&cli, "join", "ann").success();
    note(&cli, "ann", &"x".repeat(33_000)).exits(2);
    note(&cli, "ann", "First").success();
    let follower = cli.start(["council", "notes", "design", "--follow"]);
    follower.wait_for_output("First");
    note(&cli, "ann", "Second").success();
    follower.wait_for_output("Second");
    cli.run(["council", "notes", "design", "--after", "1"]).stdout_has("Second").lacks("First");
}

#[test]
fn an_agent_gets_earlier_and_later_notes_once_across_a_kill() {
    let model = ScriptedModel::steps([
        send("council", "From the agent").and_call("peers", json!({})),
        wait_for_mail(),
        done(),
    ]);
    let cli = cli(&model);
    council(&cli, "join", "ann").success();
    note(&cli, "ann", "Earlier").success();
    let id = spawn(&cli, &["agent", "--council", "design"]);
    until(&cli, "agent", "message");
    council(&cli, "join", "ann").json_has("/seats", json!(["ann", id]));
    note(&cli, &id, "Forged").exits(4);
    cli.kill_workers();
    note(&cli, "ann", "Later").success();
    cli.run(["wait", &id]).success();
    assert_eq!(heard(&model.request(0), "seat=\"ann\">\nEarlier"), 1);
    let last = model.last_request();
    assert_eq!(["Earlier", "Later", "From the agent"].map(|text| heard(&last, text)), [1, 1, 0]);
    assert!(last.results[1].text.contains("seat ann: the chair"), "{:?}", last.results);
    cli.run(["council", "notes", "design", "--json"]).json_has("/1/seat", &*id);
    council(&cli, "join", "ann").json_has("/seats", json!(["ann"]));
}

#[test]
fn a_seated_agent_cannot_delegate() {
    let model = ScriptedModel::steps([tasks(&["child"]), done()]);
    let cli = cli(&model);
    cli.run(["run", "agent", "--council", "design"]).success();
    assert!(model.request(1).last_text.contains("work with your peers instead of delegating"));
    assert_eq!(list(&cli, &["--all"]).len(), 1);
}

#[test]
fn a_resumed_agent_gets_its_seat_and_the_notes_it_missed_but_not_the_chair() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([done().held(&gate)]);
    let cli = cli(&model);
    let id = spawn(&cli, &["agent", "--council", "design"]);
    gate.wait_for(1);
    council(&cli, "join", "ann").json_has("/chair", &*id);
    cli.run(["cancel", &id]).success();
    note(&cli, "ann", "Missed").success();
    cli.run(["resume", "--detach", &id]).success();
    gate.wait_for(2);
    council(&cli, "join", "ann").json_has("/seats", json!(["ann", id]));
    assert_eq!(heard(&model.request(1), "Missed"), 1);
}

#[test]
fn seated_agents_that_all_wait_are_told_once_the_person_has_left() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([wait_for_mail(), done().held(&gate)]);
    let cli = cli(&model);
    council(&cli, "join", "ann").success();
    for name in ["one", "two"] {
        spawn(&cli, &[name, "--council", "design"]);
        until(&cli, name, "message");
    }
    council(&cli, "leave", "ann").success();
    gate.wait_for(2);
    assert!(["one", "two"].iter().all(|name| last_of(&model, name).last_text.contains("deadlock")));
}

#[test]
fn a_late_agent_is_told_how_many_old_notes_are_left_out() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    council(&cli, "join", "ann").success();
    for _ in 0..6 {
        note(&cli, "ann", &"x".repeat(30_000)).success();
    }
    cli.run(["run", "agent", "--council", "design"]).success();
    assert_eq!((heard(&model.request(0), "<message"), heard(&model.request(0), "2 older notes")), (4, 1));
}

#[test]
fn notes_that_a_full_mailbox_holds_back_arrive_once_it_is_read() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([Answer::call("peers", json!({})).held(&gate), done()]);
    let cli = cli(&model).context(1_000_000);
    let id = spawn(&cli, &["agent", "--council", "design"]);
    gate.wait_for(1);
    council(&cli, "join", "ann").success();
    // Nine fill the mailbox. Of the five that wait, the newest four fit a backlog.
    for number in 1..=14 {
        note(&cli, "ann", &format!("Note {number}. {}", "x".repeat(30_000))).success();
    }
    gate.open();
    cli.run(["wait", &id]).success();
    let last = model.last_request();
    for number in 1..=14 {
        assert_eq!(heard(&last, &format!("Note {number}.")), usize::from(number != 10), "{number}");
    }
    assert_eq!(heard(&last, "1 older notes"), 1);
}
