//! Real ACP agents from npm, against the scripted model. `docs/executors.md` says how to run these.

use subcontract_testkit::{Answer, Cli, Request, Server, json};

use crate::bare;
use crate::isolation::isolated;

fn with_real_agents() -> Option<Cli> {
    let modules = isolated("SUBCONTRACT_ACP_AGENTS")?;
    let inherited = std::env::var_os("PATH").unwrap();
    let node = std::env::split_paths(&inherited).find(|folder| folder.join("node").is_file()).unwrap();
    let path = std::env::join_paths([modules.join(".bin"), node, "/usr/bin".into(), "/bin".into()]);
    Some(bare().variable("PATH", path.unwrap()))
}

/// Makes the call once. These agents also ask for titles, in forms that the model refuses, to no harm.
fn painter(call: impl Fn(&Request) -> Option<Answer> + Send + Sync + 'static) -> Server {
    let script = move |request: &Request| match call(request).filter(|_| request.results.is_empty()) {
        _ if request.mentions("Which colour") && !request.results.is_empty() => Answer::text("Red."),
        Some(call) => call,
        None => Answer::text("Painted."),
    };
    Server::start(move |request| script(request).without_reasoning()).unwrap()
}

fn paints_and_remembers(cli: &Cli, executor: &str) {
    let run = cli.run(["run", "--json", "--executor", executor, "Paint the shed"]);
    let id = run.success().stdout_has("Painted.").json_has("/changes", json!(["shed.txt"])).id();
    assert!(!cli.project.has("shed.txt"));
    cli.run(["log", &id]).stdout_has("shed.txt");
    cli.run(["continue", "--json", &id, "Which colour?"])
        .success()
        .stdout_has("Red.")
        .lacks("could not load");
    cli.run(["integrate", &id]).success();
    assert_eq!(cli.project.read("shed.txt").trim(), "red");
}

#[test]
fn claude_code_edits_a_file_that_integrate_lands() {
    let Some(cli) = with_real_agents() else { return };
    let file = cli.project.join("shed.txt");
    let model = painter(move |request| {
        request.offers("Write").then(|| Answer::call("Write", json!({"file_path": file, "content": "red\n"})))
    });
    let cli = cli
        .variable("ANTHROPIC_BASE_URL", model.url().trim_end_matches("/v1"))
        .variable("ANTHROPIC_MODEL", "claude-haiku-4-5")
        .variable("ANTHROPIC_API_KEY", Cli::KEY)
        .variable("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    paints_and_remembers(&cli, "claude-code");
}

fn codex_on(cli: Cli, model: &Server) -> Cli {
    let features = "apps plugins remote_plugin daemon_auto_start daemon_updates in_app_updates api_key_model_discovery model_catalog_lookup";
    let features = String::from_iter(features.split(' ').map(|feature| format!("{feature} = false\n")));
    let config = format!(
        "model = 'scripted'\nmodel_provider = 'scripted'\nweb_search = 'disabled'\ncheck_for_update_on_startup = false\n\
         analytics.enabled = false\n\
         model_providers.scripted = {{ name = 'scripted', base_url = '{}', env_key = 'OPENAI_API_KEY', wire_api = 'responses', request_max_retries = 0, stream_max_retries = 0 }}\n\
         [features]\n{features}",
        model.url()
    );
    cli.home.write(".codex/config.toml", config);
    cli.variable("OPENAI_API_KEY", Cli::KEY)
}

#[test]
fn codex_edits_a_file_that_integrate_lands() {
    let Some(cli) = with_real_agents() else { return };
    let model = painter(|request| {
        request
            .offers("exec_command")
            .then(|| Answer::call("exec_command", json!({"cmd": "echo red > shed.txt"})))
    });
    paints_and_remembers(&codex_on(cli, &model), "codex");
}

#[test]
fn codex_fails_when_its_provider_does() {
    let Some(cli) = with_real_agents() else { return };
    let model = Server::start(|_| Answer::error(500, "The paint is dry")).unwrap();
    codex_on(cli, &model)
        .run(["run", "--json", "--executor", "codex", "Paint"])
        .exits(1)
        .json_has("/reason", "executor");
    assert!(model.request_count() > 0, "it failed before it reached its provider");
}
