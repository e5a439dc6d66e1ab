//! Mistakes on the command line and in the configuration.

use subcontract_testkit::{Answer, ScriptedModel, Value};

use super::newest;
use crate::cli;

#[test]
fn a_bad_command_line_names_its_fault_and_starts_nothing() {
    let model = ScriptedModel::steps([Answer::text("Never.")]);
    let cli = cli(&model);
    let cases: &[(&[&str], &str)] = &[
        (&["run"], "PROMPT"),
        (&["run", " "], "empty"),
        (&["run", "-"], "empty"),
        (&["run", "Go", "--frobnicate"], "--frobnicate"),
        (&["run", "Go", "--max-steps", "0"], "steps"),
        (&["run", "Go", "--max-steps", "many"], "whole number"),
        (&["run", "Go", "--max-cost", "NaN"], "dollars"),
        (&["run", "Go", "--max-cost", "1,50"], "dollars"),
        (&["run", "Go", "--max-time", "soon"], "30s"),
        (&["run", "Go", "--effort", "heroic"], "xhigh"),
        (&["run", "Go", "--model", "nowhere/model"], "nowhere"),
        (&["run", "Go", "--tools", "read,teleport"], "teleport"),
        (&["run", "Go", "--schema", "absent.json"], "absent.json"),
        (&["run", "Go", "--allow-read", "absent"], "absent"),
        (&["show", "zzzz"], "zzzz"),
        (&["show", ""], "id"),
        (&["log", "../%"], "../%"),
        (&["resume", "zzzz"], "zzzz"),
        (&["continue", "zzzz", "Go"], "zzzz"),
    ];
    for (arguments, words) in cases {
        assert_eq!(cli.run(*arguments).exits(2).stderr_has(words).stdout, "");
        cli.run([*arguments, &["--json"]].concat()).exits(2).json_has("/error_kind", "usage");
    }
    for long in [b"x".repeat(5 << 20), [&b"\xff\xfe"[..], &b"x\0".repeat(5 << 20)].concat()] {
        cli.command(["run", "-"]).stdin(long).run().exits(2).stderr_has("4 MiB");
    }
    assert_eq!((model.request_count(), newest(&cli)), (0, Value::Null));
}

#[test]
fn a_bad_configuration_is_named_with_its_line_and_hides_no_result() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    let id = cli.run(["run", "Go", "--json"]).success().id();
    for bad in
        ["model = ", "modle = 'a/b'", "limits.max_steps = -1", "providers.openai.api_key = 'sk-private'"]
    {
        cli.state.write("config.toml", format!("# Mine\n{bad}\n"));
        cli.run(["run", "Go"]).exits(2).stderr_has("config.toml:2").lacks("sk-private");
        cli.run(["show", &id]).success().stdout_has("Done.");
    }
}

#[test]
fn a_bad_configuration_does_not_end_an_interrupted_agent() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    assert!(cli.command(["run", "Go"]).crash_at("commit-after", 1).run().crashed());
    cli.state.write("config.toml", "model = ");
    cli.run(["resume"]).exits(2).stderr_has("config.toml:1");
    assert_eq!(newest(&cli)["status"], "interrupted");
}
