//! Dry runs, and the live tree.

use subcontract_testkit::{Answer, json, skipped};

use super::lab::{Lab, SCRIPT};
use crate::bare;

const PLAN: &str = "export const meta = {name: 'plan', phases: [{title: 'Find', model: 'haiku'}, {title: 'Fix'}]};
    const {bugs} = await agent('find', {schema: {type: 'object', properties: {bugs: {type: 'array', minItems: 2}}}});
    phase('Fix');
    await pipeline(bugs, () => agent('fix'));
    if (await checkpoint('Go?')) await exec(`touch ${cwd}/ran`)";

#[test]
fn a_dry_run_calls_no_model_runs_no_command_and_prints_calls_by_phase_and_model() {
    let lab = Lab::new(PLAN).with(|cli| cli.config("[tiers]\nsmall = 'scripted/small'"));
    let calls = json!([
        {"phase": "Find", "model": "scripted/small", "calls": 1},
        {"phase": "Fix", "model": "scripted/model", "calls": 2},
    ]);
    let plan = lab.run(&["--dry-run", "--no-sandbox", "--in-place"]).success().json_has("/calls", calls);
    plan.json_has("/commands/0", format!("touch {}/ran", lab.cli.project.path.display()));
    lab.cli
        .run(["workflow", "run", SCRIPT, "--dry-run"])
        .success()
        .stdout_has("Fix    scripted/model  2")
        .stdout_has("touch ");
    lab.asked_nothing();
    assert!(!lab.cli.project.has("ran"));
    lab.cli.run(["list", "--json"]).json_has("", json!([]));
}

#[test]
fn a_dry_run_needs_no_model() {
    let cli = bare();
    cli.scratch.write("flow.js", PLAN);
    cli.run(["workflow", "run", SCRIPT, "--dry-run", "--json"]).success().json_has("/calls/0/model", "haiku");
}

#[test]
fn a_dry_run_finds_an_unknown_role_and_a_throw() {
    Lab::new("await agent('a', {agentType: 'nobody'})").run(&["--dry-run"]).exits(1).stderr_has("nobody");
    Lab::new("\n(await agent('a')).no.such").run(&["--dry-run"]).exits(1).stderr_has("flow.js:2:");
}

#[test]
fn a_terminal_shows_phases_and_agents_with_tokens_and_cost() {
    let lab = Lab::new(
        "export const meta = {name: 'tree', phases: [{title: 'Find'}, {title: 'Fix'}, {title: 'Later'}]};
         await agent('a'); phase('Fix'); log('on to \\x1b]0;fixing');
         await parallel([() => agent('b', {label: 'broken'}), () => agent('read README.md', {label: 'reader'})])",
    );
    if lab.cli.scratch.program("sh", ["-c", "script -qec true /dev/null"]).run().code != Some(0) {
        return skipped("there is no `script` of util-linux to make a terminal");
    }
    lab.answer("a", 0, Answer::text("A").input_tokens(9000).output_tokens(1000));
    lab.fail("b", 0);
    let gate = lab.hold("read README.md", 1);
    let command = format!("stty cols 80 rows 24; '{}' workflow run {SCRIPT}", lab.cli.binary.display());
    let terminal =
        lab.cli.project.program("script", ["-qec", &command, "/dev/null"]).variable("TERM", "xterm").start();
    for words in [
        "1/1  10.0k   $0.04",
        "▸ Fix",
        "✗ broken",
        "1 failed",
        "thinking after read",
        "· Later",
        r"> on to \u{1b}]0;",
    ] {
        terminal.wait_for_output(words);
    }
    gate.open();
    terminal.wait().exits(1).lacks("\x1b]0;");
}

#[test]
fn the_log_of_a_run_names_its_calls_and_how_they_ended() {
    let lab = Lab::new("await agent('write a 1', {label: 'writer'}); await agent('b'); log('done')");
    lab.fail("b", 0);
    let run = lab.run(&[]).exits(1);
    let failed =
        format!("failed (agent {}):\n    HTTP 400", run.json()["failures"][0]["agent"].as_str().unwrap());
    let log = lab.cli.run(["log", &run.id()]).success().lacks("{");
    log.stdout_has("agent:\n    writer")
        .stdout_has("merged its edits")
        .stdout_has(&failed)
        .stdout_has("done");
}
