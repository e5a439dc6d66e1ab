//! A call acts outside the sandbox, so someone must have allowed it.

use subcontract_testkit::{Answer, Cli, Gate, ScriptedModel, Value, json};

use super::server::McpServer;
use super::{assert_fails, calling, cli_with, results};
use crate::cli;

fn open_item(cli: &Cli, id: &str) -> (String, Value) {
    cli.run(["wait", "--json", id]).exits(3).json_has("/0/reason", "approval");
    let item = cli.run(["inbox", "--json"]).json()[0].clone();
    (item["id"].as_str().unwrap().to_owned(), item["text"].clone())
}

#[test]
fn a_call_waits_for_approval_and_a_denied_one_is_never_sent() {
    let change = |row: u32| ("mcp__box__change", json!({"row": row}));
    let (server, model) =
        (McpServer::start(), calling([change(1), change(2), change(3), ("mcp__box__search", json!({}))]));
    let cli = cli(&model).config(&server.on_http("box"));
    let id = cli.run(["spawn", "--tools", "mcp__box", "Go"]).success().id();
    let (item, text) = open_item(&cli, &id);
    assert_eq!(text, r#"Call mcp__box__change, outside the sandbox: {"row":1}"#);
    cli.run(["deny", &item]).success();
    let (item, _) = open_item(&cli, &id);
    assert_eq!(server.calls(), 0);

    // For the tree means for this tool, and not for the server's others.
    cli.run(["approve", "--tree", &item]).success();
    let (item, text) = open_item(&cli, &id);
    assert_eq!((server.calls(), text), (2, "Call mcp__box__search, outside the sandbox: {}".into()));
    cli.run(["approve", &item]).success();
    cli.run(["wait", &id]).success();
    assert_fails(&results(&model)[0], "was denied");
    assert_eq!(server.calls(), 3);
}

#[test]
fn with_nobody_to_ask_only_what_the_user_allows_is_sent() {
    let server = McpServer::start();
    let model = calling([("mcp__box__search", json!({})), ("mcp__box__change", json!({}))]);
    let cli = cli(&model).config(&server.on_stdio("box")).config("[mcp]\nallow = ['mcp__box__search']");
    cli.project.write(".subcontract/config.toml", "[mcp]\nallow = ['mcp__box']");
    cli.run(["run", "--tools", "mcp__box", "Go"])
        .stderr_has("`allow` under [mcp]")
        .stderr_has("subcontract trust");
    assert_eq!(server.calls(), 1);
    assert_fails(&results(&model)[1], "was denied");

    cli.run(["trust"]).success().stdout_has("asks for no approval of mcp__box__*");
    cli.run(["run", "--tools", "mcp__box", "Go"]).success();
    assert_eq!(server.calls(), 3);
}

#[test]
fn a_permission_that_is_taken_back_counts_for_an_agent_at_work() {
    let (server, gate) = (McpServer::start(), Gate::new());
    let call = || Answer::call("mcp__box__change", json!({}));
    let model = ScriptedModel::steps([call(), call().held(&gate), Answer::text("Done.")]);
    let cli = cli_with(&model, &server);
    let running = cli.start(["run", "--tools", "mcp__box", "Go"]);
    gate.wait_for(1);
    let _cli = cli.config("[mcp]\nallow = []");
    gate.open();
    running.wait();
    assert_eq!(server.calls(), 1);
    assert_fails(&results(&model)[1], "was denied");
}
