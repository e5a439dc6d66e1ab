//! Servers that die or hang, and agents that are cancelled or killed in a call.

use subcontract_testkit::{Signal, eventually, json};

use super::server::McpServer;
use super::{ALLOW_ALL, assert_fails, calling, cli_with, results, role};
use crate::cli;

const RUN: [&str; 5] = ["run", "--json", "--tools", "mcp__box", "Go"];

#[test]
fn a_server_that_dies_or_hangs_is_a_tool_error_and_the_next_call_connects_afresh() {
    for on in [McpServer::on_stdio, McpServer::on_http] {
        for (act, timeout, words) in
            [("die", "60s", "the MCP server `box`"), ("hang", "3s", "no answer in 3s")]
        {
            let model = calling([("mcp__box__change", json!({act: true})), ("mcp__box__search", json!({}))]);
            let server = McpServer::start();
            let cli =
                cli(&model).config(&format!("{}timeout = '{timeout}'", on(&server, "box"))).config(ALLOW_ALL);
            cli.run(RUN).success();
            let results = results(&model);
            assert_fails(&results[0], words);
            assert_fails(&results[0], "may have taken effect");
            assert_eq!(results[1].text, "search got {}");
            assert_eq!((server.calls(), server.got("initialize").len()), (2, 2));
        }
    }
}

#[test]
fn a_server_that_does_not_start_is_named_with_the_cause() {
    let model = calling([]);
    for (definition, cause) in [
        ("command = 'no-such-server'", "cannot run `no-such-server`"),
        ("command = ['sh', '-c', 'echo No licence >&2']", "its last words: No licence"),
        ("command = ['sleep', '600']\nstartup_timeout = '100ms'", "no answer in 100ms"),
        ("command = 'npx -y server'", "put the arguments in `args`"),
        ("command = 'sh'\nenv = { TOKEN = '${BOX_TOKEN}' }", "BOX_TOKEN is not set"),
    ] {
        let cli = cli(&model).config(&format!("[mcp.servers.box]\n{definition}"));
        cli.run(["run", "--tools", "mcp__box", "Go"]).exits(2).stderr_has("`box`").stderr_has(cause);
        role(&cli, "keeper", "tools: mcp__box");
        cli.run(["run", "--role", "keeper", "Go"]).success().stderr_has(cause);
    }
}

#[test]
fn a_server_that_is_gone_when_it_is_called_is_a_tool_error() {
    let (server, model) = (McpServer::start(), calling([("mcp__box__change", json!({}))]));
    let cli = cli_with(&model, &server);
    let id = cli.run(RUN).success().id();
    let cli = cli.config("[mcp.servers.box]\ncommand = 'false'");
    cli.run(["fork", &id, "--at", "0", "Again"]).success();
    assert_fails(&results(&model)[0], "The call was not sent");
}

#[test]
fn cancel_ends_the_call_and_tells_the_server() {
    let (server, model) = (McpServer::start(), calling([("mcp__box__change", json!({"hang": true}))]));
    let cli = cli_with(&model, &server);
    let id = cli.run(["spawn", "--tools", "mcp__box", "Go"]).success().id();
    server.wait_for("tools/call");
    cli.run(["cancel", &id]).success();
    cli.run(["wait", &id]).exits(130);
    server.wait_for("notifications/cancelled");
}

#[test]
fn a_killed_process_takes_its_server_along_and_its_call_is_not_repeated() {
    let (server, model) = (McpServer::start(), calling([("mcp__box__change", json!({"hang": true}))]));
    let cli = cli_with(&model, &server);
    let running = cli.start(RUN);
    server.wait_for("tools/call");
    running.signal(Signal::KILL);
    assert!(running.wait().crashed());
    eventually("the server has ended", || server.state().ends == 1);
    cli.run(["resume"]).success();
    assert_fails(&results(&model)[0], "outcome is unknown");
    assert_eq!((server.calls(), server.starts()), (1, 1));
}

#[test]
fn a_crash_at_any_commit_makes_the_call_at_most_once() {
    let mut unknown = 0;
    for point in ["commit-before", "commit-after"] {
        for nth in 1.. {
            let (server, model) = (McpServer::start(), calling([("mcp__box__change", json!({}))]));
            let cli = cli(&model).config(&server.on_http("box")).config(ALLOW_ALL);
            let run = || cli.command(["run", "--key", "k", "--tools", "mcp__box", "Go"]);
            if !run().crash_at(point, nth).run().crashed() {
                break;
            }
            run().run().success();
            let is_unknown = results(&model)[0].text.contains("outcome is unknown");
            assert!(server.calls() == 1 || server.calls() == 0 && is_unknown, "{point}:{nth}");
            unknown += usize::from(is_unknown);
        }
    }
    assert_eq!(unknown, 2, "once just before the call, and once just after");
}
