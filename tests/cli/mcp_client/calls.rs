//! Calls that go well.

use subcontract_testkit::{Answer, Api, ScriptedModel, Value, eventually, json};

use super::server::{McpServer, tool};
use super::{ALLOW_ALL, assert_fails, calling, cli_with, offered, results};
use crate::cli;

const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn giving(result: Value) -> (&'static str, Value) {
    ("mcp__box__search", json!({"result": result}))
}

#[test]
fn a_call_reaches_the_server_on_each_transport_and_in_each_revision() {
    for (transport, is_stateless) in
        [("stdio", false), ("stdio", true), ("json", false), ("json", true), ("events", false)]
    {
        let (server, model) = (McpServer::start(), calling([("mcp__box__search", json!({"q": "é"}))]));
        server.state().is_stateless = is_stateless;
        server.state().streams = transport == "events";
        let config = if transport == "stdio" { server.on_stdio("box") } else { server.on_http("box") };
        cli(&model)
            .config(&config)
            .config(ALLOW_ALL)
            .run(["run", "--tools", "read,mcp__box", "Go"])
            .success();
        assert_eq!(model.request(0).tools, ["read", "mcp__box__change", "mcp__box__search"]);
        assert_eq!(results(&model)[0].text, r#"search got {"q":"é"}"#, "{transport} {is_stateless}");
        assert_eq!(server.calls(), 1);
    }
}

#[test]
fn an_agent_that_names_no_mcp_tool_starts_no_server_and_sends_no_more_bytes() {
    let (server, model) = (McpServer::start(), calling([]));
    let cli = cli(&model);
    cli.run(["run", "Go"]).success();
    let cli = cli.config(&server.on_stdio("box")).config(&server.on_http("web"));
    cli.project.write(".mcp.json", "not JSON");
    cli.run(["run", "--json", "Go"]).success().json_has("/warnings", json!([]));
    assert_eq!(model.repeats(), 1);
    assert!(server.starts() == 0 && server.state().http_heads.is_empty());
}

#[test]
fn only_the_server_that_is_named_is_started() {
    let (server, other, model) = (McpServer::start(), McpServer::start(), calling([]));
    let cli = cli_with(&model, &server).config(&other.on_stdio("box_two"));
    cli.run(["run", "--tools", "mcp__box__*", "Go"]).success();
    assert_eq!((server.starts(), other.starts()), (1, 0));
}

#[test]
fn a_tree_shares_one_server_which_ends_with_the_process() {
    let server = McpServer::start();
    let model = ScriptedModel::new(|request| {
        let first = match request.prompt.ends_with("Part") {
            true => Answer::call("mcp__box__change", json!({})),
            false => Answer::calls([(); 3].map(|()| ("task", json!({"prompt": "Part"})))),
        };
        request.by_step([first, Answer::text("Done.")])
    });
    let cli = cli_with(&model, &server);
    cli.run(["run", "--tools", "task,mcp__box", "Go"]).success();
    assert_eq!((server.starts(), server.calls()), (1, 3));
    eventually("the server has ended", || server.state().ends == 1);
}

#[test]
fn definitions_stay_as_they_were_at_the_spawn() {
    let (server, model) = (McpServer::start(), calling([]));
    let cli = cli_with(&model, &server);
    let id = cli.run(["run", "--json", "--tools", "mcp__box", "Go"]).success().id();
    server.state().tools = vec![tool("other", true)];
    cli.run(["continue", &id, "More"]).success();
    cli.run(["fork", &id, "Else"]).success();
    assert!(model.request(1).extends(&model.request(0)) && model.request(2).extends(&model.request(1)));
    assert_eq!(server.starts(), 1);
    cli.run(["show", "--json", &id])
        .json_has("/contract/tools", json!(["mcp__box__change", "mcp__box__search"]));
}

#[test]
fn images_reach_the_model_in_each_api_unless_a_provider_would_refuse_them() {
    let image = |data: &str| json!({"type": "image", "mimeType": "image/jpeg", "data": data});
    for api in [Api::Anthropic, Api::Chat, Api::Responses] {
        let model = calling([giving(json!({"content": [image(PNG), image("QUJD"), image(PNG)]}))]);
        let cli =
            cli_with(&model, &McpServer::start()).api(api).config("[models.'scripted/model']\nimages = true");
        cli.run(["run", "--tools", "mcp__box", "Go"]).success();
        let images = model.last_request().images.clone();
        let images = Vec::from_iter(images.iter().map(|image| (&*image.media_type, &*image.base64)));
        assert_eq!(images, [("image/png", PNG); 2]);
        assert!(results(&model)[0].text.contains("left out: it is not a PNG"));
    }
}

#[test]
fn each_kind_of_result_becomes_bounded_text() {
    let resource = json!({"type": "resource", "resource": {"uri": "db://a", "text": "rows"}});
    let model = calling([
        giving(json!({"content": [], "structuredContent": {"rows": 2}})),
        giving(json!({"content": [resource, {"type": "audio", "mimeType": "audio/wav", "data": "QUJD"}]})),
        giving(json!({"content": [{"type": "text", "text": "No such table."}], "isError": true})),
        ("mcp__box__search", json!({"error": "q is missing"})),
        ("mcp__box__search", json!({"times": 100_000})),
    ]);
    let server = McpServer::start();
    cli_with(&model, &server).run(["run", "--tools", "mcp__box", "Go"]).success();
    let results = results(&model);
    assert_eq!(results[0].text, r#"{"rows":2}"#);
    assert_eq!(results[1].text, "[db://a]\nrows\n[Content other than text and images is left out.]");
    assert_fails(&results[2], "No such table.");
    assert_fails(&results[3], "q is missing");
    assert!(results[4].text.len() < 41_000 && results[4].text.contains("bytes left out"));
    assert_eq!(server.starts(), 1);
}

#[test]
fn structured_content_is_shown_unless_the_text_repeats_it() {
    let rows = json!({"rows": ["the first row", "the second row"]});
    let saying =
        |text: &str| giving(json!({"content": [{"type": "text", "text": text}], "structuredContent": rows}));
    let (server, model) = (McpServer::start(), calling([saying("2 rows"), saying(&rows.to_string())]));
    cli_with(&model, &server).run(["run", "--tools", "mcp__box", "Go"]).success();
    assert_eq!(results(&model)[0].text, format!("2 rows\n{rows}"));
    assert_eq!(results(&model)[1].text, rows.to_string());
}

#[test]
fn a_server_that_hands_back_its_state_gets_the_call_again() {
    let (server, model) = (McpServer::start(), calling([("mcp__box__search", json!({"again": true}))]));
    server.state().is_stateless = true;
    cli_with(&model, &server).run(["run", "--tools", "mcp__box", "Go"]).success();
    assert_eq!((results(&model)[0].text.as_str(), server.calls()), (r#"search got {"again":true}"#, 2));
}

#[test]
fn names_and_schemas_that_providers_refuse_are_made_acceptable() {
    let (server, long) = (McpServer::start(), "very_long_".repeat(9));
    let either = json!({"anyOf": [{"properties": {"id": {"type": "string"}}}, {"properties": {"url": {}}}]});
    server.state().tools =
        vec![tool("a.b", true), tool("a_b", true), json!({"name": long, "inputSchema": either})];
    let model = ScriptedModel::new(|request| {
        let calls = request.tools.iter().map(|tool| (tool.as_str(), json!({})));
        request.by_step([Answer::calls(calls), Answer::text("Done.")])
    });
    cli_with(&model, &server).run(["run", "--tools", "mcp__box", "Go"]).success();
    let request = model.request(0);
    assert!(
        offered(&request).len() == 3
            && request.tools.iter().all(|name| name.len() <= 64 && !name.contains('.'))
    );
    let called = Vec::from_iter(server.got("tools/call").iter().map(|call| call["name"].clone()));
    assert_eq!(called, ["a.b", "a_b", &long]);
    let plain = json!({"type": "object", "properties": {"id": {"type": "string"}, "url": {}}});
    assert_eq!(request.json["tools"][2]["input_schema"], plain);
}
