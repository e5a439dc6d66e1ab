//! Real Codex and Claude Code delegate through what `setup` registers. Opt-in: see docs/mcp.md.

use subcontract_testkit::{Answer, Cli, Invocation, Request, ScriptedModel, Server, json};

use crate::cli;
use crate::isolation::isolated;
use crate::real_hosts::{HOSTS, call_in_namespace, claude_code, codex};

const REPORT: &str = "The heron is in the reeds.";

/// The host's own model: it delegates, and repeats what comes back. A request that it refuses does
/// not fail the test, since a host tries newer features first and then falls back.
fn host_model(delegate: Answer) -> Server {
    let script = move |request: &Request| {
        let answer = match request.results.last() {
            None if request.mentions("Delegate the search") => delegate.clone(),
            None => Answer::text("Nothing to do."),
            Some(result) => Answer::text(format!("It said: {}", result.text)),
        };
        answer.without_reasoning()
    };
    Server::start(script).unwrap()
}

fn assert_delegates(cli: &Cli, child: &ScriptedModel, host: Invocation) {
    host.run().success().stdout_has(REPORT);
    let request = child.last_request();
    assert!(request.key() == Some(Cli::KEY) && request.offers("read") && !request.offers("write"));
    assert!(cli.home.files_with(Cli::KEY).is_empty());
    cli.run(["list", "--json"]).json_has("/0/report", REPORT);
}

#[test]
fn claude_code_delegates() {
    let Some(modules) = isolated(HOSTS) else { return };
    let child = ScriptedModel::steps([Answer::text(REPORT)]);
    let model = host_model(Answer::call("mcp__subcontract__task", json!({"prompt": "Find the heron"})));
    let cli = cli(&child);
    cli.run(["setup", "claude-code", "--read-only"]).success();
    let host = claude_code(&cli, &modules, &model, "mcp__subcontract", "Delegate the search");
    assert_delegates(&cli, &child, host);
}

#[test]
fn codex_delegates() {
    let Some(modules) = isolated(HOSTS) else { return };
    let child = ScriptedModel::steps([Answer::text(REPORT)]);
    let model =
        host_model(call_in_namespace("mcp__subcontract", "task", json!({"prompt": "Find the heron"})));
    let cli = cli(&child);
    let host = codex(&cli, &modules, &model, &["exec", "Delegate the search"]);
    cli.run(["setup", "codex", "--read-only"]).success();
    assert_delegates(&cli, &child, host);
}
