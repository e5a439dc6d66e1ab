//! A JSON-RPC client over the stdio of `subcontract mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};

use subcontract_testkit::{Cli, TIMEOUT, Value, eventually, json};

pub const OLD: &str = "2025-06-18";
pub const NEW: &str = "2026-07-28";

pub struct Client {
    child: Child,
    lines: Receiver<String>,
    /// Messages that came while another was awaited.
    early: Vec<Value>,
    /// What each request carries, in the revision that has no handshake.
    meta: Value,
    sent: u64,
    /// The answer to `initialize` or `server/discover`.
    pub greeting: Value,
}

impl Client {
    pub fn start(cli: &Cli, terms: &[&str]) -> Self {
        Self::speaking(cli, terms, OLD, json!({}))
    }

    pub fn speaking(cli: &Cli, terms: &[&str], revision: &str, capabilities: Value) -> Self {
        let mut command = cli.command([&["mcp"], terms].concat()).into_command();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let mut client =
            Self { child, lines, early: Vec::new(), meta: json!({}), sent: 0, greeting: Value::Null };
        let info = json!({"name": "test", "version": "1"});
        if revision == NEW {
            client.meta = json!({
                "io.modelcontextprotocol/protocolVersion": revision,
                "io.modelcontextprotocol/clientInfo": info,
                "io.modelcontextprotocol/clientCapabilities": capabilities,
            });
            client.greeting = client.request("server/discover", json!({}));
        } else {
            let hello =
                json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": info});
            client.greeting = client.request("initialize", hello);
            client.write(json!({"method": "notifications/initialized"}));
        }
        client
    }

    pub fn write_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write_line(&message.to_string());
    }

    pub fn begin(&mut self, method: &str, mut params: Value) -> u64 {
        for (name, value) in self.meta.as_object().unwrap() {
            params["_meta"][name] = value.clone();
        }
        self.sent += 1;
        self.write(json!({"id": self.sent, "method": method, "params": params}));
        self.sent
    }

    #[track_caller]
    fn receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.early.iter().position(&is_wanted) {
                return self.early.remove(index);
            }
            let line =
                self.lines.recv_timeout(TIMEOUT).unwrap_or_else(|error| panic!("{error}: {:?}", self.early));
            self.early.push(serde_json::from_str(&line).expect("stdout holds only JSON"));
        }
    }

    /// The next request or notification of the server's with this method.
    #[track_caller]
    pub fn hear(&mut self, method: &str) -> Value {
        self.receive(|message| message["method"] == method)
    }

    pub fn has_heard(&self, method: &str) -> bool {
        self.early.iter().any(|message| message["method"] == method)
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.receive(|message| message["id"] == id && message["method"].is_null())
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        let mut response = self.response(id);
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    pub fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// The whole result.
    #[track_caller]
    pub fn result(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// The structured result of a call that succeeds, or else its text.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.result(tool, arguments);
        assert_eq!(result["isError"], false, "{result}");
        result
            .get_mut("structuredContent")
            .map(Value::take)
            .unwrap_or_else(|| result["content"][0]["text"].take())
    }

    /// Makes the call again for as long as the server asks for that.
    #[track_caller]
    pub fn see_through(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = Value::Null;
        eventually("the call has its result", || {
            result = self.call(tool, arguments.clone());
            !has(&result["next"], "same call")
        });
        result
    }

    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value, words: &str) {
        let result = self.result(tool, arguments);
        assert!(result["isError"] == true && has(&result["content"][0]["text"], words), "{result}");
    }

    #[track_caller]
    pub fn wait(&mut self, id: &Value) -> Value {
        self.call("wait", json!({"ids": [id]}))["agents"][0].take()
    }

    /// As a host that quits in good order.
    #[track_caller]
    pub fn close(mut self) {
        self.child.stdin.take();
        eventually("the server exits", || self.child.try_wait().unwrap().is_some());
        assert!(self.child.wait().unwrap().success());
    }
}

/// As a host that is killed, and its servers with it.
impl Drop for Client {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub fn has(text: &Value, words: &str) -> bool {
    text.as_str().is_some_and(|text| text.contains(words))
}
