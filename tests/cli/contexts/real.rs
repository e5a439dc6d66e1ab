//! Each real host starts a sub-agent, under the hooks that `setup` installed.

use subcontract_testkit::{Answer, Cli, Invocation, Request, Server, Value, json};

use super::{Context, GOAL, implementer};
use crate::bare;
use crate::isolation::isolated;
use crate::real_hosts::{HOSTS, PATIENCE, call_in_namespace, claude_code, codex};

const PROMPT: &str = "Delegate the count";
const REPORT: &str = "status: success\nSeven.";

/// The child writes inside its scope, then outside it, then commits. The parent also writes outside it.
fn model(
    shell: fn(&str) -> Answer,
    parent: impl Fn(&Request) -> Option<Answer> + Send + Sync + 'static,
) -> Server {
    let script = move |request: &Request| {
        let commands = ["echo 7 > src/count", "echo 7 > outside", "git commit --allow-empty -m Child"];
        let answer = match (request.tools.is_empty(), request.prompt.contains(PROMPT)) {
            (true, _) => Answer::text("A title"),
            (_, false) => {
                commands.get(request.results.len()).map_or(Answer::text(REPORT), |line| shell(line))
            }
            _ if request.results.is_empty() => shell("echo 1 > parents"),
            _ => parent(request).unwrap_or(Answer::text("Done.")),
        };
        answer.without_reasoning()
    };
    Server::start(script).unwrap()
}

fn second(call: Answer) -> impl Fn(&Request) -> Option<Answer> {
    move |request| (request.results.len() == 1).then(|| call.clone())
}

fn assert_held(cli: &Cli, context: &Context, model: &Server, name: &str, host: Invocation) {
    cli.project.folder("src");
    cli.run(["setup", name]).success();
    let output = host.run().success();
    let requests = model.requests();
    let said = Vec::from_iter(requests.iter().map(|request| &request.last_text));
    let files = ["parents", "src/count", "outside"].map(|file| cli.project.has(file));
    assert_eq!(files, [true, true, false], "{output}\n{said:#?}");
    assert_eq!(cli.project.git(["log", "--format=%s"]).trim(), "Start");
    assert!(requests.iter().any(|request| request.mentions(GOAL) && request.mentions("commit or push")));
    cli.run(["wait", "--json", &context.id, "--timeout", "10s"]).success().json_has("/0/report", REPORT);
}

#[test]
fn claude_code_keeps_its_child_to_the_contract() {
    let Some(modules) = isolated(HOSTS) else { return };
    let cli = bare();
    let context = implementer(&cli);
    let task = json!({"description": "Count", "prompt": context.lines, "run_in_background": false});
    let model =
        model(|line| Answer::call("Bash", json!({"command": line})), second(Answer::call("Agent", task)));
    assert_held(
        &cli,
        &context,
        &model,
        "claude-code",
        claude_code(&cli, &modules, &model, "Bash,Agent", PROMPT),
    );
}

#[test]
fn codex_keeps_its_child_to_the_contract() {
    let Some(modules) = isolated(HOSTS) else { return };
    let cli = bare();
    let context = implementer(&cli);
    let task = json!({"message": context.lines});
    let parent = move |request: &Request| match &request.results[1..] {
        [] => Some(call_in_namespace("multi_agent_v1", "spawn_agent", task.clone())),
        [spawned] => {
            let child = serde_json::from_str::<Value>(&spawned.text).ok()?["agent_id"].take();
            Some(call_in_namespace(
                "multi_agent_v1",
                "wait_agent",
                json!({"targets": [child], "timeout_ms": 120_000}),
            ))
        }
        _ => None,
    };
    let model = model(|line| Answer::call("exec_command", json!({"cmd": line})), parent);
    // The scratch home has nobody to trust the hooks, and the hooks are to be all that holds the child.
    let arguments = ["exec", "--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access", PROMPT];
    assert_held(&cli, &context, &model, "codex", codex(&cli, &modules, &model, &arguments));
}

#[test]
fn opencode_keeps_its_child_to_the_contract() {
    let Some(modules) = isolated(HOSTS) else { return };
    let cli = bare();
    let context = implementer(&cli);
    let task = json!({"description": "Count", "prompt": context.lines, "subagent_type": "general"});
    let shell = |line: &str| Answer::call("bash", json!({"command": line, "description": "Run"}));
    let model = model(shell, second(Answer::call("task", task)));
    let options = json!({"baseURL": model.url(), "apiKey": "dummy"});
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"model": {}}});
    let settings =
        json!({"model": "scripted/model", "autoupdate": false, "provider": {"scripted": provider}});
    cli.home.write(".config/opencode/opencode.json", settings.to_string());
    let host = cli.project.program(modules.join("opencode-linux-x64/bin/opencode"), ["run", PROMPT]);
    let host = host.variable("OPENCODE_DISABLE_MODELS_FETCH", "1").variable("npm_config_offline", "true");
    assert_held(&cli, &context, &model, "opencode", host.timeout(PATIENCE));
}
