//! What a person sees, on a terminal that `script` provides.

use subcontract_testkit::{Answer, Cli, Gate, Running, ScriptedModel, json, skipped};

use super::read;
use crate::cli;

fn on_terminal(cli: &Cli, arguments: &str) -> Option<Running> {
    if !cfg!(target_os = "linux") || !std::path::Path::new("/usr/bin/script").exists() {
        skipped("util-linux's `script` is not installed");
        return None;
    }
    let command = format!("stty cols 80 rows 24; exec '{}' {arguments}", cli.binary.display());
    Some(cli.project.program("script", ["-qefc", &command, "/dev/null"]).variable("TERM", "xterm").start())
}

#[test]
fn progress_shows_the_step_tokens_cost_and_tool_in_eighty_columns() {
    let command = Answer::call("bash", json!({"command": "until [ -e go ]; do sleep 0.05; done"}));
    let first = read("README.md").input_tokens(50_000).output_tokens(1000);
    let model = ScriptedModel::steps([
        first,
        command.input_tokens(60_000).output_tokens(1000),
        Answer::text("Done."),
    ]);
    let cli = cli(&model);
    let Some(running) = on_terminal(&cli, "run --in-place 'Find out why the build is slow'") else { return };
    for words in ["112,000 tokens, $0.36", "step 2: bash until"] {
        running.wait_for_output(words);
    }
    cli.project.write("go", "");
    running.wait().success().stdout_has("Done.");
}

#[test]
fn a_models_text_cannot_steer_the_terminal() {
    let (gate, title) = (Gate::new(), "\u{1b}]0;taken\u{7}");
    let model = ScriptedModel::steps([Answer::call(title, json!({})), Answer::text(title).held(&gate)]);
    let cli = cli(&model);
    let Some(running) = on_terminal(&cli, "run Go") else { return };
    running.wait_for_output("after ");
    gate.open();
    running.wait().success().stdout_has("taken").lacks("\u{1b}]0;");
}

#[test]
fn without_a_terminal_there_is_no_progress_and_no_colour() {
    let model = ScriptedModel::steps([read("README.md"), Answer::error(400, "Bad.")]);
    cli(&model).variable("TERM", "xterm").run(["run", "Go"]).exits(1).lacks("\u{1b}").lacks("step 1");
}

#[test]
fn messages_and_lists_fit_eighty_columns_with_their_commands_whole() {
    let model = ScriptedModel::steps([Answer::error(400, "The model is out of order today. ".repeat(4))]);
    let cli = cli(&model);
    let id = cli.run(["run", "--json", &"Find out why the build is slow. ".repeat(3)]).exits(1).id();
    for command in [format!("wait {id}"), format!("show {id}"), "list".into(), "workflow list".into()] {
        let Some(running) = on_terminal(&cli, &command) else { return };
        let shown = anstream::adapter::strip_str(&running.wait().stdout).to_string();
        // A path is never broken, and progress ends its lines with no line feed.
        let mut lines = shown.split(['\r', '\n']).filter(|line| !line.starts_with("project"));
        assert!(
            lines.all(|line| line.chars().count() <= 80 && line.matches('`').count() % 2 == 0),
            "{shown}"
        );
        assert!(shown.contains(if command.starts_with("workflow") { "code-review" } else { &id }), "{shown}");
    }
}
