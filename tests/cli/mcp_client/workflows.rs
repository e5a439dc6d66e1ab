//! A run's tools are its calls' defaults, and their ceiling.

use subcontract_testkit::{Answer, ScriptedModel, json};

use super::server::{McpServer, tool};
use super::{calling, cli_with, offered, role};

const RESEARCH: [&str; 6] = ["workflow", "run", "deep-research", "--json", "--args", r#""Why?""#];

#[test]
fn deep_research_finds_the_search_tool_and_its_agents_use_it() {
    let model = ScriptedModel::new(|request| {
        let claim = json!({"claim": "So.", "sources": ["a.example", "b.example"], "against": []});
        if request.prompt.contains("Split this question") {
            Answer::call("report", json!({"angles": ["one", "two"]}))
        } else if request.offers("report") {
            let report = Answer::call("report", json!({"claims": [claim]}));
            request.by_step([Answer::call("mcp__box__search", json!({})), report])
        } else {
            Answer::text("Because.")
        }
    });
    let server = McpServer::start();
    let cli = cli_with(&model, &server);
    cli.run(RESEARCH.into_iter().chain(["--dry-run"])).success();
    assert_eq!(server.starts(), 0);

    cli.run(RESEARCH).success().json_has("/output/summary", "2 of 2 claims are supported.");
    assert!(model.requests().iter().all(|request| offered(request) == ["search"]));
    assert_eq!((server.starts(), server.calls()), (1, 4));
}

#[test]
fn deep_research_does_not_start_without_a_search_tool_that_it_may_use() {
    let (server, model) = (McpServer::start(), calling([]));
    let cli = cli_with(&model, &server);
    for terms in [["--deny-tools", "mcp__box__search"], ["--tools", "read"], ["--role", "explore"]] {
        cli.run(RESEARCH.into_iter().chain(terms)).exits(2).stdout_has("needs a search tool");
    }
    server.state().tools = vec![tool("change", false)];
    cli.run(RESEARCH).exits(2).stdout_has("needs a search tool");
    cli.config("[mcp.servers.box]\ncommand = 'false'")
        .run(RESEARCH)
        .exits(2)
        .stdout_has("`box` did not start");
    assert_eq!(model.request_count(), 0);
}

#[test]
fn no_call_gets_more_than_the_tools_that_its_run_was_given() {
    let model = calling([]);
    let cli = cli_with(&model, &McpServer::start()).config("[toolsets]\nall = ['mcp__box']");
    role(&cli, "keeper", "tools: mcp__box");
    let script = "export const meta = {name: 'w', description: 'd'};\n\
                  await agent('Plain'); await agent('Role', {agentType: 'keeper'}); await agent('Set', {toolset: 'all'});\n\
                  await agent('Less', {toolset: 'all', excludeTools: ['mcp__box__search']});";
    cli.project.write("w.js", script);
    let gets = |terms: &[&str]| {
        let before = model.request_count();
        cli.run(["workflow", "run", "w.js"].iter().chain(terms)).success();
        Vec::from_iter(model.requests()[before..].iter().map(|request| offered(request).join(" ")))
    };
    assert_eq!(gets(&[]), ["", "change search", "change search", "change"]);
    assert_eq!(gets(&["--tools", "read,mcp__box__search"]), ["search", "search", "search", ""]);
    assert_eq!(gets(&["--tools", "read"]), ["", "", "", ""]);
}
