//! Anthropic Messages. A reply's `native` is the whole assistant message.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use subcontract_core::{Call, Contract, Image, Model, Reply, Stop, Usage};

use super::{
    Answer, Calls, EMPTY_REPLY, Reader, Signal, Wire, accepted_id, arguments_of, extend, field, is_blank,
    open_list, refusal, reply_text,
};
use crate::prefix::Prefix;
use crate::{History, tuning};

pub(crate) const CACHE_MARK: &str = r#","cache_control":{"type":"ephemeral"}"#;
/// How every user message ends. A mark put just before this lands in its last block.
pub(crate) const AFTER_CACHE_MARK: &str = "}]}";

pub(super) struct Anthropic;

impl Wire for Anthropic {
    fn path(&self) -> &'static [&'static str] {
        &["messages"]
    }

    fn head(&self, contract: &Contract) -> String {
        let mut tools: Vec<_> = (contract.definitions.iter())
            .map(|tool| {
                json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
            })
            .collect();
        let mut fields = json!({"model": contract.model.id, "stream": true});
        let mark = json!({"type": "ephemeral"});
        if !is_blank(&contract.system) {
            fields["system"] = json!([{"type": "text", "text": contract.system, "cache_control": mark}]);
        } else if let Some(last) = tools.last_mut() {
            last["cache_control"] = mark;
        }
        open_list(fields, tools, "messages", None)
    }

    fn user(&self, text: &str) -> String {
        message("user", &[text_block(text)])
    }

    fn reply(&self, model: &Model, text: &str, calls: &[Call]) -> String {
        let text = reply_text(text, calls);
        let calls = calls.iter().map(|call| call_block(model, call));
        message("assistant", &text.map(text_block).into_iter().chain(calls).collect::<Vec<_>>())
    }

    fn results(&self, answers: &[Answer<'_>]) -> String {
        let block = |answer: &Answer<'_>| {
            let mut block = json!({"type": "tool_result", "tool_use_id": answer.id});
            let source = |image: &Image| json!({"type": "base64", "media_type": image.media_type, "data": image.base64});
            block["content"] =
                answer.content("text", |image| json!({"type": "image", "source": source(image)}));
            if answer.failed {
                block["is_error"] = true.into();
            }
            block.to_string()
        };
        message("user", &answers.iter().map(block).collect::<Vec<_>>())
    }

    fn settings(&self, prefix: &Prefix, _cache_key: &str, max_output: u64) -> Value {
        let mut fields = json!({"max_tokens": max_output});
        tuning::add_thinking(&prefix.model, max_output, &mut fields);
        tuning::add_sampling(&prefix.model, &mut fields);
        fields
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<Stream>::default()
    }
}

fn message(role: &str, blocks: &[String]) -> String {
    format!(r#"{{"role":"{role}","content":[{}]}}"#, blocks.join(","))
}

fn text_block(text: &str) -> String {
    json!({"type": "text", "text": text}).to_string()
}

/// The arguments go in as the model wrote them.
fn call_block(model: &Model, call: &Call) -> String {
    let (id, name) = (json!(accepted_id(model, &call.id)), json!(call.name));
    format!(r#"{{"type":"tool_use","id":{id},"name":{name},"input":{}}}"#, arguments_of(call))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    index: u64,
    message: Value,
    content_block: Map<String, Value>,
    delta: Value,
    usage: Value,
    error: Value,
}

#[derive(Default)]
struct Block {
    fields: Map<String, Value>,
    input: String,
}

#[derive(Default)]
struct Stream {
    message_id: Value,
    blocks: BTreeMap<u64, Block>,
    uncached: Option<u64>,
    usage: Usage,
    stop_reason: String,
    explanation: String,
    done: bool,
}

impl Stream {
    /// Counts are running totals: a later one replaces an earlier one.
    fn count(&mut self, usage: &Value) {
        self.uncached = usage["input_tokens"].as_u64().or(self.uncached);
        self.usage.cached = usage["cache_read_input_tokens"].as_u64().or(self.usage.cached);
        self.usage.cache_write = usage["cache_creation_input_tokens"].as_u64().or(self.usage.cache_write);
    }

    fn add_delta(&mut self, index: u64, delta: &Value) -> Signal {
        let block = self.blocks.entry(index).or_default();
        let name = match field(delta, "type") {
            "text_delta" => "text",
            "thinking_delta" => "thinking",
            "signature_delta" => "signature",
            "input_json_delta" => {
                block.input.push_str(field(delta, "partial_json"));
                return Signal::of_text(field(delta, "partial_json"));
            }
            "citations_delta" => {
                match block.fields.entry("citations").or_insert(Value::Null) {
                    Value::Array(citations) => citations.push(delta["citation"].clone()),
                    none => *none = json!([delta["citation"]]),
                }
                return Signal::Progress;
            }
            _ => return Signal::Nothing,
        };
        block.fields.entry("type").or_insert_with(|| if name == "text" { name } else { "thinking" }.into());
        extend(&mut block.fields, name, field(delta, name));
        Signal::of_text(field(delta, name))
    }
}

impl Reader for Stream {
    fn read(&mut self, data: &str) -> serde_json::Result<Signal> {
        let event: Event = serde_json::from_str(data)?;
        match event.kind.as_str() {
            "message_start" => {
                // A gateway may repeat the start; with another id, it has begun the reply anew.
                if self.message_id != event.message["id"] {
                    *self = Self { message_id: event.message["id"].clone(), ..Self::default() };
                }
                self.count(&event.message["usage"]);
            }
            "content_block_start" => {
                self.blocks.insert(event.index, Block { fields: event.content_block, input: String::new() });
                return Ok(Signal::Progress);
            }
            "content_block_delta" => return Ok(self.add_delta(event.index, &event.delta)),
            "message_delta" => {
                self.count(&event.usage);
                // The count at the start is a token or two, and would pass for the whole output.
                self.usage.output = event.usage["output_tokens"].as_u64().or(self.usage.output);
                if let Some(reason) = event.delta["stop_reason"].as_str() {
                    if reason == "schema_enforcement_failed" {
                        return Ok(Signal::ended_with(reason));
                    }
                    self.stop_reason = reason.into();
                    self.explanation = field(&event.delta["stop_details"], "explanation").into();
                }
            }
            "message_stop" => {
                self.done = true;
                return Ok(Signal::Done);
            }
            _ if !event.error.is_null() => return Ok(Signal::Failed(json!({"error": event.error}))),
            _ => {}
        }
        Ok(Signal::Nothing)
    }

    fn usage(&self) -> Usage {
        let cache = [self.usage.cached, self.usage.cache_write].into_iter().flatten();
        Usage { input: self.uncached.map(|uncached| cache.fold(uncached, u64::saturating_add)), ..self.usage }
    }

    fn finish(self: Box<Self>, history: &History, _max_output: u64) -> Option<Reply> {
        let stop = match self.stop_reason.as_str() {
            _ if !self.done => return None,
            "max_tokens" | "model_context_window_exceeded" => Stop::Length,
            "refusal" => return Some(refusal(self.explanation)),
            "pause_turn" => Stop::Pause,
            _ => Stop::End,
        };
        let mut calls = Calls::new(history, stop);
        let (mut text, mut blocks) = (String::new(), Vec::new());
        let (mut opaque, mut ends_in_thought) = (false, false);
        for Block { fields, input } in self.blocks.into_values() {
            let mut block = Value::Object(fields);
            match field(&block, "type") {
                "text" => {
                    text.push_str(field(&block, "text"));
                    if is_blank(field(&block, "text")) {
                        continue;
                    }
                    opaque |= block["citations"][0].is_object();
                    blocks.push(block.to_string());
                }
                "tool_use" => {
                    // Some servers give the arguments whole at the start.
                    let given = block["input"].as_object().is_some_and(|given| !given.is_empty());
                    let input = if given && input.is_empty() { block["input"].to_string() } else { input };
                    let call = calls.add(field(&block, "id"), field(&block, "name"), &input);
                    blocks.push(call_block(history.model(), call));
                }
                // Thinking that was cut off has no signature, and would be refused.
                "thinking" if stop == Stop::Length && field(&block, "signature").is_empty() => continue,
                "" => continue,
                _ => {
                    if let Ok(input) = serde_json::from_str(&input) {
                        block["input"] = input;
                    }
                    opaque = true;
                    blocks.push(block.to_string());
                }
            }
            ends_in_thought = field(&block, "type").ends_with("thinking");
        }
        if ends_in_thought {
            blocks.push(text_block(EMPTY_REPLY));
        }
        Some(calls.into_reply(text, opaque.then(|| message("assistant", &blocks))))
    }
}
