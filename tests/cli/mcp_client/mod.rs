//! Agents that use MCP servers, skills and an embedder's tools.

mod approvals;
mod authority;
mod calls;
mod configuration;
mod embedding;
mod failures;
pub mod server;
mod skills;
mod workflows;

use subcontract_testkit::{Answer, Cli, Request, ScriptedModel, Server, ToolResult, Value};

use self::server::McpServer;

const ALLOW_ALL: &str = "[mcp]\nallow = ['mcp__*']";

/// With the server as `box`, on stdio, and no need for approval.
fn cli_with(model: &Server, server: &McpServer) -> Cli {
    crate::cli(model).config(&server.on_stdio("box")).config(ALLOW_ALL)
}

/// Makes these calls, one a step, and is done.
fn calling<const N: usize>(calls: [(&str, Value); N]) -> ScriptedModel {
    let calls = calls.into_iter().map(|(tool, arguments)| Answer::call(tool, arguments));
    ScriptedModel::steps(calls.chain([Answer::text("Done.")]))
}

fn results(model: &ScriptedModel) -> Vec<ToolResult> {
    model.last_request().results.clone()
}

/// The outside tools on offer, without `mcp__box__`.
fn offered(request: &Request) -> Vec<String> {
    let outside = request.tools.iter().filter(|name| name.contains("__"));
    outside.map(|name| name.trim_start_matches("mcp__box__").to_owned()).collect()
}

fn role(cli: &Cli, name: &str, header: &str) {
    cli.project.write(format!(".subcontract/agents/{name}.md"), format!("---\n{header}\n---\nWork."));
}

#[track_caller]
fn assert_fails(result: &ToolResult, words: &str) {
    assert!(result.failed && result.text.contains(words), "expected a failure with {words:?}: {result:?}");
}
