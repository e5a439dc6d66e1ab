//! The wire formats, written from the providers' documents and not from the product's clients.

mod anthropic;
mod chat;
mod openai;
mod responses;

use hyper::HeaderMap;
use serde_json::{Value, json};

use super::Request;
use super::answer::Problem;
use super::reply::Reply;
use super::request::{Block, Prompt};

const MAX_DELTA_BYTES: usize = 4096;
const STALE_REASONING: &str =
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    Anthropic,
    Responses,
    Chat,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::Responses, Self::Chat];

    /// As `config.toml` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Responses => "responses",
            Self::Chat => "chat",
        }
    }

    /// What follows the base URL.
    pub fn path(self) -> &'static str {
        match self {
            Self::Anthropic => "/messages",
            Self::Responses => "/responses",
            Self::Chat => "/chat/completions",
        }
    }

    pub(super) fn at(path: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|api| path.strip_prefix("/v1") == Some(api.path()))
    }

    pub(super) fn wire(self) -> &'static dyn Wire {
        match self {
            Self::Anthropic => &anthropic::Anthropic,
            Self::Responses => &responses::Responses,
            Self::Chat => &chat::Chat,
        }
    }
}

pub(super) trait Wire: Sync {
    fn read(&self, body: &Value, headers: &HeaderMap, prompt: &mut Prompt);
    fn write(&self, request: &Request, reply: &Reply, events: &mut Events);
    fn error(&self, problem: &Problem) -> (u16, Value);
    fn error_event(&self, problem: &Problem) -> String;
    /// One more delta of spaces for a reply that is a lone call.
    fn whitespace(&self) -> String;

    fn ping(&self) -> String {
        ": keep-alive\n\n".to_owned()
    }
}

/// A stream of server-sent events.
#[derive(Default)]
pub(super) struct Events {
    text: String,
    count: usize,
    /// Where faults strike: after the first delta of text or arguments, else after the first event.
    first_delta_end: Option<usize>,
}

impl Events {
    fn push(&mut self, data: &Value) {
        self.text.push_str(&event(data));
        self.count += 1;
    }

    fn mark_delta(&mut self) {
        self.first_delta_end.get_or_insert(self.text.len());
    }

    pub fn split(mut self) -> (String, String) {
        let first_event_end = || self.text.find("\n\n").map_or(0, |end| end + 2);
        let rest = self.text.split_off(self.first_delta_end.unwrap_or_else(first_event_end));
        (self.text, rest)
    }
}

/// Data with a `type` is sent under that name.
fn event(data: &Value) -> String {
    match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    }
}

/// At least two pieces where the text allows it, so that every client has to join them.
fn deltas(mut text: &str) -> Vec<&str> {
    let size = text.len().div_ceil(2).min(MAX_DELTA_BYTES);
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.ceil_char_boundary(size));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Content as a list of parts: a plain string is short for one text part.
fn parts(content: &Value, text_type: &str) -> Vec<Value> {
    match content {
        Value::String(text) => vec![json!({"type": text_type, "text": text})],
        other => list(other).to_vec(),
    }
}

fn read_tool(tool: &Value, prompt: &mut Prompt) {
    let mut definition = tool.as_object().cloned().unwrap_or_default();
    definition.retain(|field, _| field != "cache_control");
    prompt
        .blocks
        .push(Block::Tool { name: string(&tool["name"]), definition: Value::from(definition).to_string() });
}

fn read_text(role: &str, text: String, prompt: &mut Prompt) {
    match role {
        "system" | "developer" => prompt.blocks.push(Block::System(text)),
        "user" => prompt.blocks.push(Block::User(text)),
        "assistant" => prompt.blocks.push(Block::Said(text)),
        other => prompt.faults.push(format!("{other:?} is not a role")),
    }
}
