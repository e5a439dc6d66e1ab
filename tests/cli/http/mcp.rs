//! MCP at `/mcp`.

use subcontract_testkit::{Answer, ScriptedModel, Value, json};

use super::{Response, Served, write};
use crate::cli;

struct Session<'a> {
    served: &'a Served,
    id: String,
}

impl<'a> Session<'a> {
    fn open(served: &'a Served, capabilities: Value) -> Self {
        let client = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": client});
        let mut session = Self { served, id: String::new() };
        let greeting = session.send(json!({"id": 1, "method": "initialize", "params": hello}));
        session.id = greeting.header("mcp-session-id").to_owned();
        assert_eq!(session.send(json!({"method": "notifications/initialized"})).status, 202);
        session
    }

    fn send(&self, mut message: Value) -> Response {
        message["jsonrpc"] = "2.0".into();
        let call = self.served.call("POST", "/mcp").header("Accept", "application/json, text/event-stream");
        let call = if self.id.is_empty() { call } else { call.header("Mcp-Session-Id", &self.id) };
        call.body(message.to_string()).send()
    }

    fn begin(&self, tool: &str, arguments: Value) -> Response {
        self.send(json!({"id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}))
    }

    fn call(&self, tool: &str, arguments: Value) -> Value {
        self.begin(tool, arguments).message()["result"]["structuredContent"].take()
    }
}

#[test]
fn a_task_is_done_and_landed_and_the_api_sees_it() {
    let model = ScriptedModel::steps([write("a.txt", "one"), Answer::text("Done.")]);
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let id = Session::open(&served, json!({})).call("task", json!({"prompt": "Write"}))["id"].take();
    assert_eq!(served.wait(id.as_str().unwrap())["report"], "Done.");
    Session::open(&served, json!({})).call("integrate", json!({"id": id}));
    assert_eq!(cli.project.read("a.txt"), "one");
}

#[test]
fn a_model_gets_no_more_than_the_terms_though_it_shares_the_token() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    let online = cli.run(["run", "--json", "--network", "Look"]).success().id();
    let served = Served::start(&cli, &[]);
    let refusal =
        Session::open(&served, json!({})).call("task", json!({"prompt": "More", "continue_from": online}));
    assert!(refusal["error"].as_str().unwrap().contains("--network"), "{refusal}");
}

#[test]
fn an_approval_goes_to_the_person_and_never_to_the_model() {
    let command = Answer::call("bash", json!({"command": "echo it-$((1 + 1))", "network": true}));
    let model = ScriptedModel::steps([command, Answer::text("Done.")]);
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let plain = Session::open(&served, json!({}));
    let asking = plain.call("task", json!({"prompt": "Run"}));
    let refusal = plain.call("answer", json!({"item": asking["waiting_on"], "text": "approve"}));
    assert!(refusal["error"].as_str().unwrap().contains("only a person"), "{refusal}");

    let attended = Session::open(&served, json!({"elicitation": {}}));
    let mut waiting = attended.begin("wait", json!({"id": asking["id"]}));
    let form = waiting.message();
    assert_eq!(form["method"], "elicitation/create");
    attended.send(json!({"id": form["id"], "result": {"action": "accept", "content": {"allow": true}}}));
    assert_eq!(waiting.message()["result"]["structuredContent"]["agents"][0]["status"], "completed");
    assert!(model.last_request().mentions("it-2"));
}
