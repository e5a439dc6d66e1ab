//! Real Codex and Claude Code delegate through what `setup` registers. Opt-in: see docs/mcp.md.

use std::time::Duration;

use subcontract_testkit::{Answer, Cli, Invocation, Request, ScriptedModel, Server, json};

use crate::cli;
use crate::isolation::isolated;

const HOSTS: &str = "SUBCONTRACT_MCP_HOSTS";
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

/// Codex shows a server's tools as a namespace, which a call must name.
fn call_in_namespace() -> Answer {
    let call = json!({
        "type": "function_call", "call_id": "call_1", "namespace": "mcp__subcontract", "name": "task",
        "arguments": json!({"prompt": "Find the heron"}).to_string(),
    });
    let events = [
        json!({"type": "response.output_item.done", "item": call}),
        json!({"type": "response.completed", "response": {"id": "resp_1"}}),
    ];
    Answer::raw(200, String::from_iter(events.map(|event| format!("data: {event}\n\n"))))
}

fn assert_delegates(cli: &Cli, child: &ScriptedModel, host: Invocation) {
    host.timeout(Duration::from_secs(180)).run().success().stdout_has(REPORT);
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
    let arguments =
        ["--permission-mode", "dontAsk", "--allowedTools", "mcp__subcontract", "-p", "Delegate the search"];
    let mut host =
        (cli.project.program(modules.join("@anthropic-ai/claude-code-linux-x64/claude"), arguments))
            .variable("ANTHROPIC_BASE_URL", model.url().trim_end_matches("/v1"))
            .variable("ANTHROPIC_API_KEY", "dummy")
            .variable("ENABLE_TOOL_SEARCH", "false");
    for switch in [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_TELEMETRY",
    ] {
        host = host.variable(switch, "1");
    }
    assert_delegates(&cli, &child, host);
}

#[test]
fn codex_delegates() {
    let Some(modules) = isolated(HOSTS) else { return };
    let child = ScriptedModel::steps([Answer::text(REPORT)]);
    let model = host_model(call_in_namespace());
    let cli = cli(&child);
    let calling_home = "apps plugins remote_plugin daemon_auto_start daemon_updates in_app_updates \
                        api_key_model_discovery model_catalog_lookup shell_snapshot";
    let features = String::from_iter(calling_home.split(' ').map(|feature| format!("{feature} = false\n")));
    let settings = format!(
        "model = 'scripted'\nmodel_provider = 'scripted'\nweb_search = 'disabled'\n\
         check_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false\n\
         otel = {{ exporter = 'none', metrics_exporter = 'none', trace_exporter = 'none' }}\n\
         [model_providers.scripted]\nname = 'scripted'\nbase_url = '{}'\nenv_key = 'HOST_KEY'\nwire_api = 'responses'\n\
         [features]\n{features}",
        model.url()
    );
    cli.home.write(".codex/config.toml", settings);
    cli.run(["setup", "codex", "--read-only"]).success();
    let codex = modules.join("@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex");
    let host = cli.project.program(codex, ["exec", "Delegate the search"]).variable("HOST_KEY", "dummy");
    assert_delegates(&cli, &child, host);
}
