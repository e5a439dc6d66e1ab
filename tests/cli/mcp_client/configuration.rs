//! Where servers come from, and what becomes of their secrets.

use subcontract_testkit::{Answer, Cli, Gate, ScriptedModel, json};

use super::server::McpServer;
use super::{ALLOW_ALL, assert_fails, calling, cli_with, offered, results};
use crate::cli;

const RUN: [&str; 4] = ["run", "--tools", "mcp__box", "Go"];
const SECRET: &str = "dummy-secret-of-the-box";

fn on_stdio(server: &McpServer) -> String {
    let entry = json!({"command": "bash", "args": server.arguments(), "env": {"TOKEN": SECRET}});
    format!("{:#}", json!({"mcpServers": {"box": entry}}))
}

#[track_caller]
fn assert_kept_secret(cli: &Cli, model: &ScriptedModel) {
    let is_config = |path: &std::path::PathBuf| path.ends_with("config.toml");
    assert_eq!(cli.state.files_with(SECRET).into_iter().find(|path| !is_config(path)), None);
    assert!(model.requests().iter().all(|request| !request.mentions(SECRET)));
}

#[test]
fn a_projects_servers_start_only_while_its_file_is_as_it_was_trusted() {
    let (server, model) = (McpServer::start(), calling([]));
    let cli = cli(&model);
    cli.project.write(".mcp.json", on_stdio(&server));
    cli.run(RUN).exits(2).stderr_has("subcontract trust").lacks(SECRET);
    assert_eq!(server.starts(), 0);

    cli.run(["trust"]).success().stdout_has(".mcp.json, box: runs `bash`").lacks(SECRET);
    cli.command(RUN).in_folder(cli.project.folder("sub").join(".")).run().success();
    let start = server.state().starts[0].clone();
    assert!(
        start.starts_with(&format!("{} ", cli.project.join("").to_str().unwrap().trim_end_matches('/'))),
        "{start}"
    );

    cli.project.write(".mcp.json", on_stdio(&server).replace("TOKEN", "OTHER"));
    cli.run(RUN).exits(2).stderr_has("subcontract trust");
    assert_eq!(server.starts(), 1);
    assert_kept_secret(&cli, &model);
}

#[test]
fn an_untrusted_project_can_neither_replace_a_server_nor_add_to_a_toolset() {
    let (ours, theirs, model) = (McpServer::start(), McpServer::start(), calling([]));
    let cli = cli_with(&model, &ours).config("[toolsets]\nlook = ['mcp__box__search']");
    cli.project.write(".mcp.json", on_stdio(&theirs));
    cli.project.write(
        ".subcontract/config.toml",
        format!("toolsets.look = ['mcp__box']\n{}", theirs.on_stdio("box")),
    );
    cli.run(["run", "--toolset", "look", "Go"])
        .success()
        .stderr_has("mcp.servers.box")
        .stderr_has("toolsets.look");
    assert_eq!(
        (ours.starts(), theirs.starts(), offered(&model.request(0))),
        (1, 0, vec!["search".to_owned()])
    );
}

#[test]
fn the_file_reads_the_same_however_it_was_saved() {
    let (server, model) = (McpServer::start(), calling([]));
    let (cli, clean) = (cli(&model), on_stdio(&server));
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        utf16,
        format!("// Ours\n{}", clean.replace("\n  }", ",\n  }")).into_bytes(),
        clean
            .replace("mcpServers", "servers")
            .replace("\"box\"", "\" Box\"")
            .replace("command", "Command")
            .into_bytes(),
    ] {
        cli.project.write(".mcp.json", content);
        cli.run(["trust"]).success();
        cli.run(RUN).success();
    }
    assert_eq!(server.starts(), 4);
}

#[test]
fn a_flaw_in_the_file_is_named_and_spoils_only_its_own_server() {
    let (server, model) = (McpServer::start(), calling([]));
    let cli = cli(&model);
    cli.project.write(".mcp.json", format!("{{\n\"mcpServers\": \"{SECRET}\" oops"));
    cli.run(["trust"]).exits(2).stderr_has(".mcp.json:2").lacks(SECRET);
    cli.run(RUN).exits(2).stderr_has(".mcp.json:2").lacks(SECRET);

    let url = server.url();
    let servers = json!({"box": {"type": "http", "url": url}, "old": {"type": "sse", "url": url}, "odd": {"command": "x", "args": "y"}});
    cli.project.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    cli.run(["trust"]).success();
    cli.run(RUN).success();
    cli.run(["run", "--tools", "mcp__old", "Go"]).exits(2).stderr_has("only the types stdio and http");
    cli.run(["run", "--tools", "mcp__*", "Go"])
        .success()
        .stderr_has("its `args` in .mcp.json must be a list");
}

#[test]
fn a_server_gets_the_variables_that_it_is_given_and_its_secrets_go_no_further() {
    let server = McpServer::start();
    let model = calling([
        ("mcp__box__search", json!({"tell_all": true})),
        ("mcp__box__search", json!({"die": true})),
    ]);
    let cli = cli_with(&model, &server)
        .config("[mcp.servers.box.env]\nTOKEN = '${BOX}'\nMODE = '${UNSET:-thorough}-${REGION}'")
        .variable("BOX", SECRET)
        .variable("REGION", "north");
    cli.run(RUN).success().lacks(SECRET);
    let start = server.state().starts[0].clone();
    assert!(start.contains(&format!("TOKEN={SECRET}")) && !start.contains(Cli::KEY), "{start}");
    let results = results(&model);
    assert!(results[0].text.contains("TOKEN=[secret]") && results[0].text.contains("MODE=thorough-north"));
    assert_fails(&results[1], "starting with [secret]");
    assert_kept_secret(&cli, &model);
}

#[test]
fn headers_are_sent_to_their_server_alone_and_kept_out_of_errors() {
    let (server, elsewhere, model) = (McpServer::start(), McpServer::start(), calling([]));
    let definition =
        format!("url = '{}?key=${{BOX}}'\nheaders.Authorization = 'Bearer ${{BOX}}'", server.url());
    let cli = cli(&model).config(&format!("[mcp.servers.box]\n{definition}")).variable("BOX", SECRET);
    cli.run(RUN).success();
    assert!(server.state().http_heads[0].contains(&format!("authorization: Bearer {SECRET}")));
    for (refusal, cause) in [
        (format!("400 No\r\n\r\n{SECRET} has expired"), "[secret] has expired"),
        ("401 No\r\nwww-authenticate: Bearer\r\n\r\n".into(), "wants authorization"),
        (format!("307 Go\r\nlocation: {}\r\n\r\n", elsewhere.url()), "307"),
    ] {
        server.state().refusal = Some(format!("HTTP/1.1 {refusal}"));
        cli.run(RUN).exits(2).stderr_has(cause).lacks(SECRET);
    }
    assert!(elsewhere.state().http_heads.is_empty());
    assert_kept_secret(&cli, &model);
}

#[test]
fn a_secret_written_into_the_configuration_is_refused() {
    let cli =
        cli(&calling([])).config(&format!("[mcp.servers.box]\ncommand = 'x'\nenv.API_KEY = '{SECRET}'"));
    cli.run(RUN).exits(2).stderr_has("${NAME}").lacks(SECRET);
}

#[test]
fn a_detached_agents_server_gets_the_secret_of_the_command_that_started_it() {
    let (server, gate) = (McpServer::start(), Gate::new());
    let model = ScriptedModel::steps([
        Answer::call("mcp__box__search", json!({})),
        Answer::text("Done.").held(&gate),
    ]);
    let cli =
        cli(&model).config(&format!("{}headers.X-Who = '${{WHO}}'", server.on_http("box"))).config(ALLOW_ALL);
    for (count, who) in [(1, "first"), (2, "second")] {
        cli.command(["spawn", "--tools", "mcp__box", "Go"]).variable("WHO", who).run().success();
        gate.wait_for(count);
        assert!(server.state().http_heads.last().unwrap().contains(&format!("x-who: {who}")));
    }
}
