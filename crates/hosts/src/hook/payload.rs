//! A hook's input, in the form that Claude Code and Codex share and that our OpenCode plugin sends.

use serde_json::{Map, Value};

/// A field that names the context, for a program that calls the hook itself.
pub const CONTEXT_FIELD: &str = "subcontract_context";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    SessionStart,
    UserPromptSubmit,
    SubagentStart,
    PreToolUse,
    SubagentStop,
    Stop,
    Other,
}

impl Event {
    pub const HANDLED: [(&str, Self); 6] = [
        ("SessionStart", Self::SessionStart),
        ("UserPromptSubmit", Self::UserPromptSubmit),
        ("SubagentStart", Self::SubagentStart),
        ("PreToolUse", Self::PreToolUse),
        ("SubagentStop", Self::SubagentStop),
        ("Stop", Self::Stop),
    ];
}

pub struct Payload {
    pub fields: Value,
    pub event: Option<Event>,
    pub event_name: String,
    /// It parsed, and names its event and its session.
    pub is_whole: bool,
    /// The text of one that did not parse.
    pub wreck: String,
}

impl Payload {
    pub fn read(input: &str) -> Self {
        let (fields, wreck) = match parse(input) {
            Some(fields) => (fields, String::new()),
            None => (salvage(input), input.replace("\\n", "\n").replace('"', "\n")),
        };
        let event_name = fields["hook_event_name"].as_str().unwrap_or_default().to_owned();
        let handled = Event::HANDLED.into_iter().find(|(name, _)| *name == event_name);
        let event = (!event_name.is_empty()).then(|| handled.map_or(Event::Other, |(_, event)| event));
        let is_whole = wreck.is_empty() && event.is_some() && fields["session_id"].is_string();
        Self { fields, event, event_name, is_whole, wreck }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.fields[name].as_str().filter(|text| !text.is_empty())
    }

    /// The first of these arguments that the tool has. A list is a program and its arguments.
    pub fn argument(&self, names: &[&str]) -> Option<String> {
        let input = &self.fields["tool_input"];
        names.iter().map(|name| &input[name]).chain([input]).find_map(|value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Array(words) => {
                let words = words.iter().filter_map(Value::as_str);
                Some(Vec::from_iter(words.map(super::quoted)).join(" "))
            }
            _ => None,
        })
    }
}

/// JavaScript escapes half a surrogate pair, which Rust refuses; it becomes some other letter.
pub fn parse(text: &str) -> Option<Value> {
    let object =
        |text: &str| serde_json::from_str(text.trim_start_matches('\u{feff}')).ok().filter(Value::is_object);
    object(text).or_else(|| object(&text.replace("\\ud", "\\u0")))
}

/// The fields that say who is asking, so that a child is refused and nobody else is.
fn salvage(input: &str) -> Value {
    let field = |name: &str| {
        let after = input.split_once(&format!("\"{name}\""))?.1.trim_start().strip_prefix(':')?;
        Some((name.to_owned(), after.trim_start().strip_prefix('"')?.split('"').next()?.into()))
    };
    let names = ["hook_event_name", "session_id", "agent_id", "transcript_path", CONTEXT_FIELD];
    Map::from_iter(names.into_iter().filter_map(field)).into()
}
