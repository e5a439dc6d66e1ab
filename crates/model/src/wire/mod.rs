//! The wire formats, and what they have in common.

pub(crate) mod anthropic;
mod chat;
mod openai_usage;
mod responses;
mod schema;

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::value::RawValue;
use serde_json::{Map, Value};
use subcontract_core::{Api, Call, Contract, Image, Model, Reply, Stop, ToolResult, Usage, text};

use crate::History;
use crate::prefix::Prefix;

/// Providers refuse an assistant message with nothing in it.
const EMPTY_REPLY: &str = "(no reply)";
const LONGEST_TOOL_NAME: usize = 64;

/// Messages are returned as JSON values with commas between, to go into the request's one list.
pub(crate) trait Wire: Sync {
    /// Added to the base URL.
    fn path(&self) -> &'static [&'static str];
    /// The body up to and into the list of messages, which is left open.
    fn head(&self, contract: &Contract) -> String;
    fn user(&self, text: &str) -> String;
    fn reply(&self, model: &Model, text: &str, calls: &[Call]) -> String;
    /// The messages in a reply's `native`.
    fn replay<'a>(&self, native: &'a str) -> &'a str {
        native
    }
    fn results(&self, answers: &[Answer<'_>]) -> String;
    /// An object of the fields that follow the messages.
    fn settings(&self, prefix: &Prefix, cache_key: &str, max_output: u64) -> Value;
    fn reader(&self) -> Box<dyn Reader>;
}

pub(crate) fn of(model: &Model) -> &'static dyn Wire {
    match model.endpoint.api {
        Api::Anthropic => &anthropic::Anthropic,
        Api::Responses => &responses::Responses,
        Api::Chat => &chat::Chat,
    }
}

/// Gathers one reply from the events of a stream.
pub(crate) trait Reader: Send {
    fn read(&mut self, data: &str) -> serde_json::Result<Signal>;
    fn usage(&self) -> Usage;
    /// `None` unless the provider said that the reply was whole.
    fn finish(self: Box<Self>, history: &History, max_output: u64) -> Option<Reply>;
}

/// In one reply. A reader may stop at one more, which shows that there were too many.
pub(crate) const MOST_CALLS: usize = 1000;

/// What an event means for the request.
pub(crate) enum Signal {
    Nothing,
    Progress,
    Done,
    /// An error in the stream, in the form of an error body.
    Failed(Value),
}

impl Signal {
    /// The provider gave up on the reply, and another attempt may fare better.
    fn ended_with(reason: &str) -> Self {
        Self::Failed(serde_json::json!({"error": format!("the reply ended with `{reason}`")}))
    }

    /// White space alone is no progress: a model can be stuck producing it.
    fn of_text(delta: &str) -> Self {
        if is_blank(delta) { Self::Nothing } else { Self::Progress }
    }
}

/// A tool's result as this model can take it.
pub(crate) struct Answer<'a> {
    id: Cow<'a, str>,
    text: Cow<'a, str>,
    failed: bool,
    pub(crate) images: &'a [Image],
}

impl<'a> Answer<'a> {
    pub(crate) fn new(model: &Model, call: &'a Call, result: &'a ToolResult) -> Self {
        let images = if model.images == Some(false) { &[] } else { &result.images[..] };
        let text = match (result.images.first(), images.first()) {
            (Some(_), None) => format!("{}\n[This model cannot be shown images.]", result.text).into(),
            (Some(_), Some(_)) => or_filler(&result.text, "(an image)").into(),
            (None, _) => or_filler(&result.text, "(no output)").into(),
        };
        Self { id: accepted_id(model, &call.id), text, failed: result.failed, images }
    }

    /// Plain text, or with images a list of blocks.
    fn content(&self, text_type: &str, image: impl Fn(&Image) -> Value) -> Value {
        if self.images.is_empty() {
            return self.text.as_ref().into();
        }
        let text = serde_json::json!({"type": text_type, "text": self.text});
        [text].into_iter().chain(self.images.iter().map(image)).collect()
    }
}

/// Makes whole calls of what a stream gave.
struct Calls<'a> {
    history: &'a History,
    stop: Stop,
    ids: HashSet<String>,
    list: Vec<Call>,
}

impl<'a> Calls<'a> {
    fn new(history: &'a History, stop: Stop) -> Self {
        Self { history, stop, ids: HashSet::new(), list: Vec::new() }
    }

    fn add(&mut self, id: &str, name: &str, arguments: &str) -> &Call {
        let mut id = accepted_id(self.history.model(), id).into_owned();
        if id.is_empty() || self.history.call_ids.contains(id.as_str()) || !self.ids.insert(id.clone()) {
            id = format!("call_{:024x}", fastrand::u128(..) >> 32);
        }
        let arguments = match arguments.trim() {
            "" if self.stop == Stop::Length => None,
            "" | "null" => Some("{}"),
            text => serde_json::from_str::<Map<String, Value>>(text).is_ok().then_some(text),
        };
        self.list.push(Call { id, name: accepted_name(name), arguments: arguments.map(String::from) });
        &self.list[self.list.len() - 1]
    }

    /// Some servers report a plain stop with calls, and others `tool_calls` with none.
    fn into_reply(self, text: String, native: Option<String>) -> Reply {
        let stop = if self.stop == Stop::End && !self.list.is_empty() { Stop::ToolCalls } else { self.stop };
        let native = native.and_then(|native| RawValue::from_string(native).ok());
        Reply { text, calls: self.list, stop, native }
    }
}

/// What came before a refusal is discarded, so that none of its calls run.
fn refusal(text: String) -> Reply {
    Reply { text, calls: Vec::new(), stop: Stop::Refusal, native: None }
}

/// Another provider's call id may not be one that this API takes.
fn accepted_id<'a>(model: &Model, id: &'a str) -> Cow<'a, str> {
    let accepted = match model.endpoint.api {
        Api::Anthropic => id.chars().all(is_name_character),
        Api::Responses => id.len() <= 64,
        Api::Chat => id.len() <= 40 || model.endpoint.provider != "openai",
    };
    if accepted { id.into() } else { format!("call_{}", &text::digest(id)[..24]).into() }
}

/// Models make up names that their own provider refuses in a history, and so in every later request.
fn accepted_name(name: &str) -> String {
    let name = text::head(or_filler(name.trim(), "unnamed"), LONGEST_TOOL_NAME);
    name.replace(|character| !is_name_character(character), "_")
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// Cut-off JSON stays out of the history: servers parse it, and would refuse every later request.
fn arguments_of(call: &Call) -> &str {
    call.arguments.as_deref().unwrap_or("{}")
}

/// The text to send back for a reply, if any.
fn reply_text<'a>(text: &'a str, calls: &[Call]) -> Option<&'a str> {
    if is_blank(text) { calls.is_empty().then_some(EMPTY_REPLY) } else { Some(text) }
}

fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

pub(crate) fn or_filler<'a>(text: &'a str, filler: &'a str) -> &'a str {
    if is_blank(text) { filler } else { text }
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

fn joined(values: impl IntoIterator<Item = Value>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}

/// `fields` with the tools, if there are any, and then the open list `name` with its first message.
fn open_list(mut fields: Value, tools: Vec<Value>, name: &str, first: Option<Value>) -> String {
    if !tools.is_empty() {
        fields["tools"] = tools.into();
    }
    let mut head = fields.to_string();
    head.pop();
    format!("{head},\"{name}\":[{}", joined(first))
}

/// The string at `name`, or an empty one.
fn field<'a>(value: &'a Value, name: &str) -> &'a str {
    value[name].as_str().unwrap_or_default()
}

/// Adds `delta` to the string at `name`.
fn extend(object: &mut Map<String, Value>, name: &str, delta: &str) {
    match object.get_mut(name) {
        Some(Value::String(text)) => text.push_str(delta),
        _ => drop(object.insert(name.into(), delta.into())),
    }
}
