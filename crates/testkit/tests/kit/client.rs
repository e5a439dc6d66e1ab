//! A small client for all three APIs, whose request a test can tamper with.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use subcontract_testkit::{Api, Server, TIMEOUT, Value, json};

#[derive(Clone)]
pub struct Client {
    pub api: Api,
    pub body: Value,
    address: SocketAddr,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Client {
    pub fn new(server: &Server, api: Api, prompt: &str) -> Self {
        Self::at(server.address(), api, prompt)
    }

    pub fn at(address: SocketAddr, api: Api, prompt: &str) -> Self {
        let (schema, user) = (json!({"type": "object"}), json!({"role": "user", "content": prompt}));
        let mut body = match api {
            Api::Anthropic => json!({
                "system": "Be brief.", "tools": [{"name": "read", "input_schema": schema}], "messages": [user],
            }),
            Api::Responses => json!({
                "instructions": "Be brief.", "input": [user],
                "tools": [{"type": "function", "name": "read", "parameters": schema}],
            }),
            Api::Chat => json!({
                "messages": [{"role": "system", "content": "Be brief."}, user],
                "tools": [{"type": "function", "function": {"name": "read", "parameters": schema}}],
                "stream_options": {"include_usage": true},
            }),
        };
        body["model"] = json!("model");
        body["stream"] = json!(true);
        Self { api, body, address }.cap(1000)
    }

    pub fn cap(mut self, tokens: u64) -> Self {
        self.body[if self.api == Api::Responses { "max_output_tokens" } else { "max_tokens" }] =
            json!(tokens);
        self
    }

    pub fn history(&mut self) -> &mut Vec<Value> {
        self.body[if self.api == Api::Responses { "input" } else { "messages" }].as_array_mut().unwrap()
    }

    pub fn say(&mut self, text: &str) {
        self.history().push(json!({"role": "user", "content": text}));
    }

    pub fn give_result(&mut self, id: &str, text: &str) {
        let result = match self.api {
            Api::Anthropic => {
                json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": text}]})
            }
            Api::Responses => json!({"type": "function_call_output", "call_id": id, "output": text}),
            Api::Chat => json!({"role": "tool", "tool_call_id": id, "content": text}),
        };
        self.history().push(result);
    }

    /// Changes some text wherever it stands in the request.
    pub fn replace(&mut self, from: &str, to: &str) {
        let text = self.body.to_string();
        assert!(text.contains(from), "no {from:?} in {text}");
        self.body = text.replace(from, to).parse().unwrap();
    }

    pub fn drop_reasoning(&mut self) {
        self.history().retain(|item| item["type"] != "reasoning");
        for message in self.history() {
            message.as_object_mut().unwrap().remove("reasoning_content");
            if let Some(Value::Array(blocks)) = message.get_mut("content") {
                blocks.retain(|block| block["type"] != "thinking");
            }
        }
    }

    /// Over HTTP/1.0 a body comes without chunk framing.
    pub fn open(&self, version: &str) -> TcpStream {
        let (path, body) = (self.api.path(), self.body.to_string());
        let request = format!(
            "POST /v1{path} HTTP/{version}\r\nconnection: close\r\nanthropic-version: 2023-06-01\r\n\
             x-api-key: dummy\r\nauthorization: Bearer dummy\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut connection = TcpStream::connect(self.address).unwrap();
        connection.set_read_timeout(Some(TIMEOUT)).unwrap();
        connection.write_all(request.as_bytes()).unwrap();
        connection
    }

    pub fn send(&self) -> Response {
        Response::read(self.open("1.0"))
    }

    /// Sends the request, and adds the streamed reply to the history.
    pub fn step(&mut self) -> Response {
        let response = self.send();
        assert_eq!(response.status, 200, "{}", response.body);
        let events = response.events();
        let turn = match self.api {
            Api::Anthropic => vec![anthropic_message(&events)],
            Api::Chat => vec![chat_message(&events)],
            Api::Responses => {
                let done = events.iter().filter(|event| event["type"] == "response.output_item.done");
                done.map(|event| event["item"].clone()).collect()
            }
        };
        self.history().extend(turn);
        response
    }
}

impl Response {
    pub fn read(mut connection: TcpStream) -> Self {
        let mut text = String::new();
        connection.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Self { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }

    pub fn events(&self) -> Vec<Value> {
        let data = self.body.lines().filter_map(|line| line.strip_prefix("data: "));
        data.filter(|data| *data != "[DONE]").map(|data| data.parse().unwrap()).collect()
    }
}

fn append(target: &mut Value, piece: &Value) {
    if let Some(piece) = piece.as_str() {
        *target = json!(format!("{}{piece}", target.as_str().unwrap_or_default()));
    }
}

fn anthropic_message(events: &[Value]) -> Value {
    let mut blocks: Vec<Value> = Vec::new();
    for event in events {
        let Some(index) = event["index"].as_u64().map(|index| index as usize) else { continue };
        match event["type"].as_str().unwrap() {
            "content_block_start" => blocks.push(event["content_block"].clone()),
            "content_block_delta" => {
                let (field, piece) =
                    event["delta"].as_object().unwrap().iter().find(|(key, _)| *key != "type").unwrap();
                append(&mut blocks[index][field.replace("partial_json", "input")], piece);
            }
            _ => {
                if let Some(input) = blocks[index]["input"].as_str() {
                    blocks[index]["input"] = input.parse().unwrap_or(json!({}));
                }
            }
        }
    }
    json!({"role": "assistant", "content": blocks})
}

fn chat_message(events: &[Value]) -> Value {
    let (mut message, mut calls) = (json!({"role": "assistant"}), Vec::<Value>::new());
    for delta in events.iter().map(|event| &event["choices"][0]["delta"]) {
        append(&mut message["content"], &delta["content"]);
        append(&mut message["reasoning_content"], &delta["reasoning_content"]);
        let call = &delta["tool_calls"][0];
        if call["id"].is_string() {
            calls.push(call.clone());
        } else if let Some(index) = call["index"].as_u64() {
            append(&mut calls[index as usize]["function"]["arguments"], &call["function"]["arguments"]);
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = json!(calls);
    }
    message
}

/// Reads until these words have come `times` times.
pub fn read_until(connection: &mut TcpStream, words: &str, times: usize) -> String {
    let (mut text, mut buffer) = (String::new(), [0; 4096]);
    while text.matches(words).count() < times {
        let length = connection.read(&mut buffer).unwrap();
        assert!(length > 0, "the stream ended before {words:?}: {text}");
        text.push_str(&String::from_utf8_lossy(&buffer[..length]));
    }
    text
}
