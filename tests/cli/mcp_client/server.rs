//! An MCP server that runs in the test. It is reached over HTTP, or on stdio through a bash relay.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use subcontract_testkit::{Value, eventually, json};

/// It does not exit when its input ends, as a hung server would not.
const RELAY: &str = "exec 3<>/dev/tcp/127.0.0.1/$0; echo $PWD $* $(env) >&3; echo \"starting with $TOKEN\" >&2; \
                     cat <&0 >&3 2>/dev/null & exec cat <&3";

#[derive(Default)]
pub struct State {
    pub tools: Vec<Value>,
    /// Speaks only the revision of 2026, which has no `initialize`.
    pub is_stateless: bool,
    /// Answers HTTP requests as event streams.
    pub streams: bool,
    /// The whole response to every HTTP request.
    pub refusal: Option<String>,
    /// For each start on stdio: its folder, arguments and variables.
    pub starts: Vec<String>,
    /// How many of those have no process left.
    pub ends: usize,
    pub http_heads: Vec<String>,
    pub messages: Vec<Value>,
}

pub struct McpServer {
    state: Arc<Mutex<State>>,
    stdio_port: u16,
    http_port: u16,
}

pub fn tool(name: &str, read_only: bool) -> Value {
    json!({"name": name, "description": format!("Does {name}."), "inputSchema": {"type": "object"},
           "annotations": {"readOnlyHint": read_only}})
}

impl McpServer {
    /// It has `change`, and the read-only `search`. A call's arguments say what it does: it gives their
    /// `result` or `error`, or else repeats them; `hang` gives no answer, `die` ends the server, and
    /// `again` asks once for the call to be repeated.
    pub fn start() -> Self {
        let tools = vec![tool("search", true), tool("change", false)];
        let state = Arc::new(Mutex::new(State { tools, ..State::default() }));
        let listen = |serve: fn(&Mutex<State>, &TcpStream)| {
            let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::clone(&state));
            let port = listener.local_addr().unwrap().port();
            thread::spawn(move || {
                for stream in listener.incoming().flatten() {
                    let state = Arc::clone(&state);
                    thread::spawn(move || serve(&state, &stream));
                }
            });
            port
        };
        Self { stdio_port: listen(serve_stdio), http_port: listen(serve_http), state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// For `bash`.
    pub fn arguments(&self) -> Vec<String> {
        vec!["-c".into(), RELAY.into(), self.stdio_port.to_string()]
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/mcp", self.http_port)
    }

    /// A section of `config.toml`.
    pub fn on_stdio(&self, name: &str) -> String {
        format!("[mcp.servers.{name}]\ncommand = 'bash'\nargs = {}\n", json!(self.arguments()))
    }

    pub fn on_http(&self, name: &str) -> String {
        format!("[mcp.servers.{name}]\nurl = '{}'\n", self.url())
    }

    pub fn starts(&self) -> usize {
        self.state().starts.len()
    }

    /// The parameters of each message with this method.
    pub fn got(&self, method: &str) -> Vec<Value> {
        let state = self.state();
        let messages = state.messages.iter().filter(|message| message["method"] == method);
        messages.map(|message| message["params"].clone()).collect()
    }

    pub fn calls(&self) -> usize {
        self.got("tools/call").len()
    }

    #[track_caller]
    pub fn wait_for(&self, method: &str) {
        eventually(&format!("the server got {method}"), || !self.got(method).is_empty());
    }
}

fn asks_to(message: &Value, act: &str) -> bool {
    message["params"]["arguments"][act] == true
}

fn answer(state: &Mutex<State>, message: &Value) -> Option<Value> {
    let mut state = state.lock().unwrap();
    state.messages.push(message.clone());
    let (id, params, capabilities) = (message.get("id")?, &message["params"], json!({"tools": {}}));
    let (arguments, info) = (&params["arguments"], json!({"name": "box", "version": "1"}));
    let failure = |code, text: &Value| {
        Some(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}}))
    };
    let mut result = match (message["method"].as_str()?, state.is_stateless) {
        _ if asks_to(message, "hang") || asks_to(message, "die") => return None,
        ("initialize", false) => {
            json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info})
        }
        ("server/discover", true) => {
            json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities})
        }
        // One tool a page.
        ("tools/list", _) => {
            let page: usize = params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
            let next = (page + 1 < state.tools.len()).then(|| (page + 1).to_string());
            json!({"tools": Vec::from_iter(state.tools.get(page)), "nextCursor": next})
        }
        ("tools/call", true) if asks_to(message, "again") && params["requestState"] != "later" => {
            let result = json!({"resultType": "input_required", "requestState": "later"});
            return Some(json!({"jsonrpc": "2.0", "id": id, "result": result}));
        }
        ("tools/call", _) if arguments["error"].is_string() => return failure(-32602, &arguments["error"]),
        ("tools/call", _) if arguments["result"].is_object() => arguments["result"].clone(),
        ("tools/call", _) => {
            let mut text = format!("{} got {arguments}", params["name"].as_str()?);
            if asks_to(message, "tell_all") {
                text = format!("{} {}", state.starts.concat(), state.http_heads.concat());
            }
            json!({"content": [{"type": "text", "text": text.repeat(arguments["times"].as_u64().unwrap_or(1) as usize)}]})
        }
        _ => return failure(-32601, &"no such method".into()),
    };
    if state.is_stateless {
        (result["resultType"], result["ttlMs"], result["cacheScope"]) =
            ("complete".into(), 0.into(), "private".into());
    }
    Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

fn serve_stdio(state: &Mutex<State>, mut stream: &TcpStream) {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let start = lines.next().unwrap_or_default();
    state.lock().unwrap().starts.push(start);
    writeln!(stream, "A banner, which is not JSON").ok();
    for message in lines.map(|line| serde_json::from_str::<Value>(&line).unwrap()) {
        if let Some(answer) = answer(state, &message) {
            stream.write_all(format!("{answer}\n").as_bytes()).ok();
        } else if asks_to(&message, "die") {
            break;
        }
    }
    state.lock().unwrap().ends += 1;
}

fn serve_http(state: &Mutex<State>, mut stream: &TcpStream) {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).is_ok_and(|length| length > 2) {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok();
    let (refusal, streams) = {
        let mut state = state.lock().unwrap();
        state.http_heads.push(head);
        (state.refusal.clone(), state.streams)
    };
    let response = |status: &str, kind: &str, body: &str| {
        format!(
            "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-type: {kind}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    let response = refusal.unwrap_or_else(|| {
        let Ok(message) = serde_json::from_slice(&body) else { return response("405 No", "text/plain", "") };
        match answer(state, &message) {
            Some(answer) if streams => {
                response("200 OK", "text/event-stream", &format!("data: {answer}\n\n"))
            }
            Some(answer) => response("200 OK", "application/json", &answer.to_string()),
            None if asks_to(&message, "hang") => {
                reader.read(&mut [0]).map(|_| String::new()).unwrap_or_default()
            }
            None if asks_to(&message, "die") => String::new(),
            None => response("202 Accepted", "text/plain", ""),
        }
    });
    stream.write_all(response.as_bytes()).ok();
}
