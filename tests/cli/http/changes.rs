//! Diffs, integrating and discarding.

use subcontract_testkit::{Answer, Gate, ScriptedModel, eventually, json};

use super::{Served, each, write};
use crate::cli;

/// Writes the file that its prompt ends with. Handed a conflict, it writes the README anew.
fn writer(resolving: &Gate) -> ScriptedModel {
    let resolving = resolving.clone();
    ScriptedModel::new(move |request| match request.step {
        0 => write(request.prompt.split_whitespace().last().unwrap(), "From the agent.\n"),
        2 => write("README.md", "From both.\n").held(&resolving),
        _ => Answer::text("Done."),
    })
}

#[test]
fn changes_are_shown_checked_integrated_and_discarded() {
    let model = writer(&Gate::new());
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let [kept, dropped] =
        ["Write a.txt", "Write b.txt"].map(|prompt| served.complete(json!({"prompt": prompt})));
    assert_eq!(
        served.get(&format!("/v1/agents/{kept}/diff")).ok(),
        cli.run(["diff", "--json", &kept]).json()
    );
    assert_eq!(
        served.get(&format!("/v1/agents/{kept}/patch")).bytes(),
        cli.run(["diff", &kept]).stdout.as_bytes()
    );

    assert_eq!(
        served.act(&kept, "integrate", json!({"check": "false"})).fails(409, "check")["error_kind"],
        "check"
    );
    assert!(!cli.project.has("a.txt"));
    assert_eq!(served.act(&kept, "integrate", json!({"check": "test -f a.txt"})).ok()["integrated"], true);
    assert_eq!(cli.project.read("a.txt"), "From the agent.\n");

    assert_eq!(served.act(&dropped, "discard", json!({})).ok()["changes"], json!([]));
    served.act(&dropped, "integrate", json!({})).fails(409, "discarded");
}

#[test]
fn several_land_in_order_and_a_conflict_can_be_handed_back() {
    let gate = Gate::new();
    gate.open();
    let model = writer(&gate);
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let ids = ["Write a.txt", "Write README.md"].map(|prompt| served.complete(json!({"prompt": prompt})));
    cli.project.write("README.md", "From the user.\n");
    served.post("/v1/integrate", json!({"ids": ids})).fails(409, &format!("{} landed, but", ids[0]));
    assert_eq!(cli.project.read("README.md"), "From the user.\n");
    let landed = served.post("/v1/integrate", json!({"ids": ids, "resolve": true})).ok();
    assert_eq!(each(&landed["agents"], "integrated"), json!([true, true]));
    assert_eq!(cli.project.read("README.md"), "From both.\n");
}

#[test]
fn an_integration_is_carried_through_when_its_client_hangs_up() {
    let gate = Gate::new();
    let model = writer(&gate);
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let id = served.complete(json!({"prompt": "Write README.md"}));
    cli.project.write("README.md", "From the user.\n");
    let connection =
        served.call("POST", &format!("/v1/agents/{id}/integrate")).body(r#"{"resolve": true}"#).open();
    gate.wait_for(1);
    drop(connection);
    served.get("/health").ok();
    gate.open();
    // A landing moves the old file aside first, so for a moment there is none.
    let content = || std::fs::read(cli.project.join("README.md")).unwrap_or_default();
    eventually("the resolved file lands", || content() == b"From both.\n");
}
