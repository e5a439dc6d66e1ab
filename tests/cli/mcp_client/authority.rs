//! Who gets which tools.

use subcontract_testkit::{Answer, Cli, ScriptedModel, Value, json};

use super::server::McpServer;
use super::{assert_fails, calling, cli_with, offered, results, role};

#[track_caller]
fn gets(cli: &Cli, model: &ScriptedModel, command: &str) -> Vec<String> {
    cli.run(command.split(' ').chain(["Go"])).success();
    offered(&model.last_request())
}

/// What the child of this `task` gets.
#[track_caller]
fn child_gets(terms: &str, mut task: Value) -> Vec<String> {
    task["prompt"] = "Part".into();
    let is_child = |texts: &[String]| texts.iter().any(|text| text.ends_with("Part"));
    let model =
        ScriptedModel::new(move |request| match request.step == 0 && !is_child(&request.user_texts) {
            true => Answer::call("task", task.clone()),
            false => Answer::text("Done."),
        });
    let cli = cli_with(&model, &McpServer::start());
    role(&cli, "keeper", "tools: mcp__box");
    cli.run(["run"].into_iter().chain(terms.split_whitespace()).chain(["Go"])).success();
    offered(&model.requests().into_iter().find(|request| is_child(&request.user_texts)).unwrap())
}

#[test]
fn roles_lists_and_toolsets_name_tools_and_denials_take_them_away() {
    let (server, model) = (McpServer::start(), calling([]));
    let cli = cli_with(&model, &server).config("[toolsets]\nlook = ['read', 'mcp__box__search']");
    role(&cli, "keeper", "tools: read, mcp__box");
    role(&cli, "careful", "tools: mcp__*\ndisallowedTools: mcp__box__change");
    for (terms, expected) in [
        ("--role keeper", &["change", "search"][..]),
        ("--role careful", &["search"]),
        ("--role careful --tools mcp__box", &["search"]),
        ("--role keeper --tools read", &[]),
        ("--role keeper --deny-tools MCP__Box__Search", &["change"]),
        ("--toolset look", &["search"]),
        ("--toolset look --tools box/change", &["change", "search"]),
    ] {
        assert_eq!(gets(&cli, &model, &format!("run {terms}")), expected, "{terms}");
    }
    let starts = server.starts();
    for denial in ["mcp__box", "mcp__*", "*"] {
        assert!(gets(&cli, &model, &format!("run --role keeper --deny-tools {denial}")).is_empty());
    }
    assert_eq!(server.starts(), starts);
    cli.run(["roles", "--json", "keeper"]).json_has("/0/tools", json!(["read", "mcp__box__*"]));
}

#[test]
fn other_hosts_roles_name_and_deny_tools_in_their_own_ways() {
    let model = calling([]);
    let cli = cli_with(&model, &McpServer::start());
    for (file, header) in [
        (".claude/agents/a.md", "name: a\nmcpServers: [box]\ndisallowedTools: mcp__box__change"),
        (".gemini/agents/b.md", "name: b\ntools: [mcp_box_search]"),
        (".github/agents/c.agent.md", "tools: ['box/search']"),
        (".opencode/agents/d.md", "tools:\n  box_*: true\n  box_change: false"),
        (".pi/agents/e.md", "name: e\ntools: mcp:box\nexcludeTools: mcp:box/change"),
    ] {
        cli.project.write(file, format!("---\n{header}\n---\nWork."));
    }
    for role in ["a", "b", "c", "d", "e"] {
        assert_eq!(gets(&cli, &model, &format!("run --role {role}")), ["search"], "{role}");
    }
}

#[test]
fn a_read_only_agent_gets_only_tools_that_change_nothing() {
    let (server, model) = (McpServer::start(), calling([("mcp__box__change", json!({}))]));
    let cli = cli_with(&model, &server);
    cli.run(["run", "--read-only", "--tools", "mcp__box", "Go"]).stderr_has("goes without mcp__box__change");
    assert_eq!((offered(&model.request(0)), server.calls()), (vec!["search".to_owned()], 0));
    assert_fails(&results(&model)[0], "Yours are: mcp__box__search");

    let cli = cli.config("[mcp]\nread_only = ['mcp__box__change']");
    assert_eq!(gets(&cli, &model, "run --read-only --tools mcp__box"), ["change", "search"]);
}

#[test]
fn a_phase_that_may_not_write_calls_only_tools_that_change_nothing() {
    let server = McpServer::start();
    let model = calling([("mcp__box__change", json!({})), ("mcp__box__search", json!({}))]);
    cli_with(&model, &server).run([
        "run",
        "--flow",
        "nine-phase",
        "--max-steps",
        "3",
        "--tools",
        "mcp__box",
        "Go",
    ]);
    assert_fails(&results(&model)[0], "phase");
    assert_eq!(Vec::from_iter(server.got("tools/call").iter().map(|call| call["name"].clone())), ["search"]);
}

#[test]
fn a_child_gets_its_roles_tools_or_its_parents_within_the_parents_authority() {
    let keeper = || json!({"role": "keeper"});
    assert_eq!(child_gets("", keeper()), ["change", "search"]);
    assert_eq!(child_gets("--deny-tools mcp__box__search", keeper()), ["change"]);
    assert_eq!(child_gets("--read-only", keeper()), ["search"]);
    assert_eq!(child_gets("--tools task,mcp__box__search", json!({})), ["search"]);
    assert_eq!(child_gets("--tools task,mcp__box__search", json!({"fork": true})), ["search"]);
    assert!(child_gets("--tools task,mcp__box", json!({"role": "explore"})).is_empty());
    assert!(child_gets("", json!({})).is_empty());
}

#[test]
fn neither_a_fork_nor_a_further_assignment_regains_a_denied_tool() {
    let model = calling([]);
    let cli = cli_with(&model, &McpServer::start());
    let id = cli.run(["run", "--json", "--tools", "mcp__box", "--deny-tools", "mcp__box__change", "Go"]).id();
    assert_eq!(gets(&cli, &model, &format!("continue {id} --tools mcp__box__search")), ["search"]);
    cli.run(["continue", &id, "--tools", "read,mcp__box", "More"]).exits(4);
    cli.run(["fork", &id, "--tools", "mcp__box__change", "Else"]).stderr_has("beyond this agent's authority");
    assert!(!offered(&model.last_request()).contains(&"change".to_owned()));
}

#[test]
fn a_narrower_fork_keeps_the_prefix_and_cannot_call_what_it_lost() {
    let server = McpServer::start();
    let model = ScriptedModel::steps([
        Answer::text("Done."),
        Answer::call("mcp__box__change", json!({})),
        Answer::text("Done."),
    ]);
    let cli = cli_with(&model, &server);
    let id = cli.run(["run", "--json", "--tools", "mcp__box", "Go"]).id();
    cli.run(["fork", &id, "--read-only", "Else"]);
    assert!(model.request(1).extends(&model.request(0)));
    assert!(model.request(1).mentions("no longer call: mcp__box__change"));
    assert_fails(&results(&model)[0], "not allowed by your contract");
    assert_eq!(server.calls(), 0);
}

#[test]
fn an_unknown_name_is_an_error_in_the_terms_and_a_warning_in_a_role() {
    let model = calling([]);
    let cli = cli_with(&model, &McpServer::start());
    cli.run(["run", "--tools", "mcp__bx", "Go"]).exits(2).stderr_has("the MCP servers are: box");
    cli.run(["run", "--tools", "mcp__box__serch", "Go"]).exits(2).stderr_has("mcp__box__search");
    assert_eq!(model.request_count(), 0);
    role(&cli, "abroad", "tools: read, mcp__jira");
    cli.run(["run", "--role", "abroad", "Go"]).success().stderr_has("no tool here matches mcp__jira__*");
    cli.run(["run", "--deny-tools", "mcp__bx", "Go"]).success().stderr_has("names no MCP server");
}
