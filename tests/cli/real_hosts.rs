//! Real Claude Code and Codex, kept from calling home, on a scripted model. Opt-in: see docs/mcp.md.

use std::path::Path;
use std::time::Duration;

use subcontract_testkit::{Answer, Cli, Invocation, Server, Value, json};

/// Names the folder in which they are installed.
pub const HOSTS: &str = "SUBCONTRACT_MCP_HOSTS";
pub const PATIENCE: Duration = Duration::from_secs(180);

pub fn claude_code(cli: &Cli, modules: &Path, model: &Server, tools: &str, prompt: &str) -> Invocation {
    let arguments = ["--permission-mode", "dontAsk", "--allowedTools", tools, "-p", prompt];
    let host = (cli.project.program(modules.join("@anthropic-ai/claude-code-linux-x64/claude"), arguments))
        .variable("ANTHROPIC_BASE_URL", model.url().trim_end_matches("/v1"))
        .variable("ANTHROPIC_API_KEY", "dummy")
        .variable("ENABLE_TOOL_SEARCH", "false");
    let switches = [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_TELEMETRY",
    ];
    switches.into_iter().fold(host, |host, switch| host.variable(switch, "1")).timeout(PATIENCE)
}

/// It writes Codex's configuration, so it comes before `setup`.
pub fn codex(cli: &Cli, modules: &Path, model: &Server, arguments: &[&str]) -> Invocation {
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
    let codex = modules.join("@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex");
    cli.project.program(codex, arguments).variable("HOST_KEY", "dummy").timeout(PATIENCE)
}

/// Codex shows some tools as a namespace, which a call must name.
pub fn call_in_namespace(namespace: &str, tool: &str, arguments: Value) -> Answer {
    let call = json!({
        "type": "function_call", "call_id": format!("call_{tool}"), "namespace": namespace, "name": tool,
        "arguments": arguments.to_string(),
    });
    let events = [
        json!({"type": "response.output_item.done", "item": call}),
        json!({"type": "response.completed", "response": {"id": "resp_1"}}),
    ];
    Answer::raw(200, String::from_iter(events.map(|event| format!("data: {event}\n\n"))))
}
