//! Authority only narrows, and a tree cannot grow past its limits.

use super::*;
use crate::cli;

const EDITOR: &str = "---\nname: editor\ndescription: Edits\ntools: Read, Write\n---\nEdit.";

#[test]
fn nothing_below_a_read_only_root_writes() {
    let model = ScriptedModel::new(|request| {
        let is_new = request.last_results().is_empty();
        match request.last_text.lines().last().unwrap_or_default() {
            "Root" if is_new => task_with("Write", json!({"role": "editor"}))
                .and_call("task", json!({"prompt": "Write", "fork": true}))
                .and_call("task", json!({"prompt": "Write", "fork": true, "role": "editor"})),
            "Write" if is_new => write("a.txt", "x"),
            _ => done(),
        }
    });
    let cli = cli(&model);
    cli.project.write(".claude/agents/editor.md", EDITOR);
    let id = cli.run(["run", "--json", "--read-only", "Root"]).success().id();
    cli.run(["continue", &id, "Write"]).success();
    cli.run(["fork", &id, "--role", "editor", "--tools", "write", "Write"]).success();
    let script = "export const meta = { name: 'w', description: 'w' }\nreturn await agent('Write')";
    cli.scratch.write("w.js", script);
    cli.run(["workflow", "run", "--read-only", "../w.js"]).success();
    let refusals = model.requests().into_iter().filter(|request| {
        request.last_text.contains("You are read-only, so") && request.last_results().len() == 1
    });
    assert_eq!(refusals.count(), 6);
    assert!(agents(&cli).iter().all(|agent| agent["changes"] == json!([])));
}

#[test]
fn a_tool_denied_at_the_root_is_denied_to_a_grandchild_and_to_a_check() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    let touch = format!("touch {}", cli.scratch.join("marker").display());
    model.set_script(move |request| match assignment(request) {
        "Root" => request.by_step([task("Child"), task_with("Checked", json!({"check": touch})), done()]),
        "Child" => request.by_step([task("Leaf"), done()]),
        "Leaf" => request.by_step([bash(&touch), done()]),
        _ => done(),
    });
    cli.run(["run", "--no-sandbox", "--deny-tools", "bash", "Root"]).success();
    assert_has(&results_of(&model, "Leaf")[0], "`bash` is not allowed");
    assert!(!cli.scratch.has("marker"));
    assert_has(&results_of(&model, "Root")[1], "`check` runs a command");
}

#[test]
fn a_childs_scope_lies_within_its_parents() {
    let writes = write("docs/a.md", "x").and_call("write", json!({"path": "src/a.rs", "content": "x"}));
    let model = cast([
        ("Root", vec![task_with("Child", json!({"scope": ["**"]})), done()]),
        ("Child", vec![writes, done()]),
    ]);
    let cli = cli(&model);
    cli.run(["run", "--scope", "src/", "Root"]).success();
    assert_eq!(show(&cli, &id_of(&cli, "Child"))["changes"], json!(["src/a.rs"]));
}

#[test]
fn a_fork_cannot_loosen_a_guard() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model);
    let id = cli.run(["run", "--json", "Root"]).success().id();
    for flag in ["--network", "--in-place", "--no-sandbox", "--allow-read=..", "--allow-write=.."] {
        cli.run(["fork", &id, flag, "More"]).exits(4).stderr_has("authority");
    }
    assert_eq!(model.request_count(), 1);
}

#[test]
fn agents_that_always_delegate_stop_at_the_depth_limit() {
    let model = ScriptedModel::steps([task("Again"), done()]);
    let cli = cli(&model);
    cli.run(["run", "Root"]).success();
    assert_eq!(agents(&cli).len(), 3);
    assert!(!model.request(2).offers("task"));
    assert_has(&model.request(3).last_text, "--max-depth");
}

#[test]
fn agents_that_each_start_five_stop_at_the_limit_on_agents() {
    let model = ScriptedModel::steps([tasks("Again", 5), done()]);
    let cli = cli(&model);
    cli.run(["run", "--max-agents", "10", "--max-depth", "9", "Root"]).success();
    assert_eq!(statuses(&cli), ["completed"; 11]);
}

#[test]
fn the_command_line_refuses_an_agents_shell_and_points_to_task() {
    let binary = env!("CARGO_BIN_EXE_subcontract");
    let model = ScriptedModel::steps([bash(format!("{binary} spawn Again; {binary} approve x")), done()]);
    let cli = cli(&model);
    cli.run(["run", "--no-sandbox", "Root"]).success();
    assert_eq!(model.last_request().last_text.matches("use the `task` tool").count(), 2);
    assert_eq!(agents(&cli).len(), 1);
}

#[test]
fn an_orchestrator_only_reads_and_delegates() {
    let integrate = Answer::call("integrate", json!({"id": "Child"}));
    let model = cast([
        ("Root", vec![write("b.txt", "x"), task("Child"), integrate, done()]),
        ("Child", vec![write("a.txt", "x"), done()]),
    ]);
    let cli = cli(&model).config("orchestrate = true");
    cli.project.write(".claude/agents/editor.md", EDITOR);
    let id = cli.run(["run", "--json", "Root"]).success().json_has("/changes", json!(["a.txt"])).id();
    let only_delegates = |request: Request| {
        request.offers("task") && ["edit", "write", "bash"].iter().all(|tool| !request.offers(tool))
    };
    assert!(only_delegates(model.request(0)));
    cli.run(["fork", &id, "--role", "editor", "More"]).success();
    assert!(only_delegates(model.last_request()));
}
