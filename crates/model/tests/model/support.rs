//! A loopback server that says what it is told to, and contracts that point at it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use subcontract_core::{
    Api, Call, Contract, Endpoint, Environment, Failure, Model, Reply, Stop, ToolDefinition,
};
use subcontract_model::{Attempt, Client, History};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone, Default)]
pub enum Ending {
    #[default]
    Whole,
    Cut,
    Silence,
    /// Sends this again and again.
    Repeat(String),
}

#[derive(Clone, Default)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub pieces: Vec<Vec<u8>>,
    pub ending: Ending,
}

impl Answer {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, pieces: vec![body.into()], ..Self::default() }
    }

    pub fn events(events: &[Value]) -> Self {
        Self::new(200, events.iter().map(event).collect::<String>())
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}

pub fn event(data: &Value) -> String {
    format!("data: {data}\n\n")
}

/// A chunk of Chat Completions.
pub fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

pub fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

#[derive(Clone, Default)]
pub struct Request {
    pub head: String,
    pub body: String,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect("the body is JSON")
    }
}

#[derive(Default)]
pub struct Log {
    answer: Answer,
    pub requests: Vec<Request>,
    pub connections: usize,
}

pub struct Server {
    pub url: String,
    pub log: Arc<Mutex<Log>>,
    pub client: Client,
}

impl Server {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let log = Arc::<Mutex<Log>>::default();
        let shared = log.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                shared.lock().unwrap().connections += 1;
                tokio::spawn(serve(socket, shared.clone()));
            }
        });
        let server = Self { url, log, client: client(&[]) };
        server.will_answer(Answer::new(400, "no answer was set"));
        server
    }

    pub fn contract(&self, api: Api, name: &str) -> Contract {
        let mut contract = contract(api, name);
        contract.model.endpoint.base_url = self.url.clone();
        contract
    }

    pub fn history(&self, api: Api, name: &str) -> History {
        started(&self.contract(api, name))
    }

    pub fn will_answer(&self, answer: Answer) {
        self.log.lock().unwrap().answer = answer;
    }

    pub async fn exchange(&self, history: &History, answer: Answer) -> Attempt {
        self.will_answer(answer);
        self.client.send(history, Some(KEY), 16_000, || ()).await
    }

    pub async fn failure(&self, history: &History, answer: Answer) -> Failure {
        self.exchange(history, answer).await.outcome.unwrap_err()
    }

    /// What a request with this history looks like.
    pub async fn request(&self, history: &History) -> Request {
        self.exchange(history, Answer::new(400, "")).await;
        self.log.lock().unwrap().requests.pop().unwrap()
    }
}

async fn serve(socket: TcpStream, log: Arc<Mutex<Log>>) -> std::io::Result<()> {
    socket.set_nodelay(true)?;
    let mut socket = BufReader::new(socket);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if socket.read_line(&mut head).await? == 0 {
                return Ok(());
            }
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.unwrap().parse().unwrap()];
        socket.read_exact(&mut body).await?;
        log.lock().unwrap().requests.push(Request { head, body: String::from_utf8(body).unwrap() });
        let answer = log.lock().unwrap().answer.clone();

        let headers: String =
            answer.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("HTTP/1.1 {} X\r\ntransfer-encoding: chunked\r\n{headers}\r\n", answer.status);
        let chunk = |piece: &[u8]| [format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat();
        let pieces = answer.pieces.iter().filter(|piece| !piece.is_empty()).map(|piece| chunk(piece));
        socket.write_all(&[head.into_bytes()].into_iter().chain(pieces).collect::<Vec<_>>().concat()).await?;
        match answer.ending {
            Ending::Whole => socket.write_all(&chunk(b"")).await?,
            Ending::Cut => return Ok(()),
            Ending::Silence => std::future::pending().await,
            Ending::Repeat(text) => loop {
                socket.write_all(&chunk(text.as_bytes())).await?;
                tokio::time::sleep(Duration::from_millis(1)).await;
            },
        }
    }
}

pub const KEY: &str = "sk-dummy-0123456789";

pub fn client(variables: &[(&str, &str)]) -> Client {
    Client::new(&Environment {
        variables: variables.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        home: "home".into(),
        config_folder: "config".into(),
        state_folder: "state".into(),
        helper: "helper".into(),
    })
}

pub fn started(contract: &Contract) -> History {
    let mut history = History::new(contract, "tree");
    history.push_user("Begin.");
    history
}

pub fn call(id: &str, arguments: Option<&str>) -> Call {
    Call { id: id.into(), name: "read".into(), arguments: arguments.map(String::from) }
}

pub fn reply(text: &str, calls: &[Call]) -> Reply {
    let stop = if calls.is_empty() { Stop::End } else { Stop::ToolCalls };
    Reply { text: text.into(), calls: calls.into(), stop, native: None }
}

/// `name` is `PROVIDER/ID`.
pub fn contract(api: Api, name: &str) -> Contract {
    let (provider, id) = name.split_once('/').unwrap();
    let endpoint = Endpoint {
        provider: provider.into(),
        api,
        base_url: String::new(),
        key_env: Some("TEST_KEY".into()),
        idle_timeout: Duration::from_secs(60),
        max_completion_tokens: provider == "openai",
    };
    let model: Model = serde_json::from_value(json!({"endpoint": endpoint, "id": id})).unwrap();
    let read = ToolDefinition {
        name: "read".into(),
        description: "Reads a file.".into(),
        parameters: json!({"type": "object"}),
    };
    let authority = json!({
        "tools": [], "read_only": true, "scope": [], "in_place": false, "network": false,
        "no_sandbox": false, "allow_read": [], "allow_write": [], "approvals": "deny",
    });
    let terms = json!({
        "role": "general", "system": "Be brief.", "definitions": [read], "tools": [], "model": model,
        "authority": authority, "integrate": false, "project": "project", "folder": "", "workspace": {},
    });
    serde_json::from_value(terms).unwrap()
}
