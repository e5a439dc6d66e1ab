//! OpenAI Responses, with nothing stored at the provider. A reply's `native` is its list of items.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use subcontract_core::{Call, Contract, Model, Reply, Stop, Usage};

use super::openai_usage::Reported;
use super::{
    Answer, Calls, Reader, Signal, Wire, accepted_id, arguments_of, data_url, field, is_blank, joined,
    open_list, refusal, reply_text, schema,
};
use crate::family::Family;
use crate::prefix::Prefix;
use crate::{History, tuning};

pub(super) struct Responses;

impl Wire for Responses {
    fn path(&self) -> &'static [&'static str] {
        &["responses"]
    }

    fn head(&self, contract: &Contract) -> String {
        let model = &contract.model;
        let tools = contract.definitions.iter().map(|tool| {
            json!({
                "type": "function", "name": tool.name, "description": tool.description,
                "parameters": schema::parameters(model, tool), "strict": false,
            })
        });
        let mut fields = json!({"model": model.id, "stream": true, "store": false});
        // From GPT-5.6 a cache entry is found only at a breakpoint, which `instructions` cannot carry.
        let breakpoints = model.endpoint.provider == "openai"
            && matches!(Family::of(&model.id), Family::Gpt(version) if version >= (5, 6));
        let system = Some(&contract.system).filter(|system| !is_blank(system));
        if let Some(system) = system.filter(|_| !breakpoints) {
            fields["instructions"] = system.as_str().into();
        }
        let first = system.filter(|_| breakpoints).map(|system| {
            json!({"type": "message", "role": "developer", "content": [
                {"type": "input_text", "text": system, "prompt_cache_breakpoint": {"mode": "explicit"}},
            ]})
        });
        open_list(fields, tools.collect(), "input", first)
    }

    fn user(&self, text: &str) -> String {
        message("user", "input_text", text).to_string()
    }

    fn reply(&self, model: &Model, text: &str, calls: &[Call]) -> String {
        let text = reply_text(text, calls);
        let calls = calls.iter().map(|call| {
            json!({
                "type": "function_call", "call_id": accepted_id(model, &call.id),
                "name": call.name, "arguments": arguments_of(call),
            })
        });
        joined(text.map(|text| message("assistant", "output_text", text)).into_iter().chain(calls))
    }

    fn replay<'a>(&self, native: &'a str) -> &'a str {
        native.strip_prefix('[').and_then(|items| items.strip_suffix(']')).unwrap_or(native)
    }

    fn results(&self, answers: &[Answer<'_>]) -> String {
        joined(answers.iter().map(|answer| {
            let mut item = json!({"type": "function_call_output", "call_id": answer.id});
            item["output"] = answer.content(
                "input_text",
                |image| json!({"type": "input_image", "image_url": data_url(image), "detail": "high"}),
            );
            item
        }))
    }

    fn settings(&self, prefix: &Prefix, cache_key: &str, max_output: u64) -> Value {
        let mut fields = json!({"prompt_cache_key": cache_key, "max_output_tokens": max_output});
        if !Family::of(&prefix.model.id).lacks_reasoning() {
            fields["include"] = json!(["reasoning.encrypted_content"]);
        }
        if let Some(effort) = tuning::effort_name(&prefix.model) {
            fields["reasoning"] = json!({"effort": effort});
        }
        tuning::add_sampling(&prefix.model, &mut fields);
        fields
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<Stream>::default()
    }
}

fn message(role: &str, part: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "content": [{"type": part, "text": text}]})
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    output_index: Option<u64>,
    delta: Value,
    item: Option<Map<String, Value>>,
    response: Option<Response>,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    output: Option<Vec<Map<String, Value>>>,
    usage: Option<Reported>,
    incomplete_details: Value,
    error: Value,
}

#[derive(Default)]
struct Stream {
    /// By `output_index`, where the server gives one: item ids can change in mid-stream.
    items: BTreeMap<u64, Map<String, Value>>,
    usage: Usage,
    stop: Option<Stop>,
}

impl Stream {
    fn end(&mut self, kind: &str, response: Response) -> Signal {
        self.usage = response.usage.map(Usage::from).unwrap_or_default();
        if kind == "response.failed" || !response.error.is_null() {
            return Signal::Failed(json!({"error": response.error}));
        }
        // The final list is empty on some servers, and on others the only place of a cut-off item.
        if let Some(output) = response.output.filter(|output| output.len() > self.items.len()) {
            self.items = (0..).zip(output).collect();
        }
        self.stop = Some(match field(&response.incomplete_details, "reason") {
            "content_filter" => Stop::Refusal,
            "" if kind == "response.completed" => Stop::End,
            _ => Stop::Length,
        });
        Signal::Done
    }
}

impl Reader for Stream {
    fn read(&mut self, data: &str) -> serde_json::Result<Signal> {
        let event: Event = serde_json::from_str(data)?;
        Ok(match event.kind.as_str() {
            "response.output_item.added" => Signal::Progress,
            "response.output_item.done" => {
                let index = event.output_index.unwrap_or(self.items.len() as u64);
                self.items.extend(event.item.map(|item| (index, item)));
                Signal::Progress
            }
            kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
                self.end(kind, event.response.unwrap_or_default())
            }
            kind if kind == "error" || !event.error.is_null() => Signal::Failed(serde_json::from_str(data)?),
            _ => Signal::of_text(event.delta.as_str().unwrap_or_default()),
        })
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn finish(self: Box<Self>, history: &History, _max_output: u64) -> Option<Reply> {
        let stop = self.stop?;
        let mut calls = Calls::new(history, stop);
        let (mut text, mut refused, mut items) = (String::new(), String::new(), Vec::new());
        for mut item in self.items.into_values().map(Value::Object) {
            match field(&item, "type") {
                "message" => {
                    let parts = || item["content"].as_array().into_iter().flatten();
                    refused.extend(parts().map(|part| field(part, "refusal")));
                    let said: String = parts().map(|part| field(part, "text")).collect();
                    if is_blank(&said) {
                        continue;
                    }
                    // Commentary and the final answer are messages of their own.
                    text.extend([if text.is_empty() { "" } else { "\n\n" }, &said]);
                }
                "function_call" => {
                    let call =
                        calls.add(field(&item, "call_id"), field(&item, "name"), field(&item, "arguments"));
                    item["call_id"] = call.id.as_str().into();
                    item["name"] = call.name.as_str().into();
                    item["arguments"] = arguments_of(call).into();
                }
                _ => {}
            }
            items.push(item);
        }
        if stop == Stop::Refusal || (stop == Stop::End && !refused.is_empty()) {
            return Some(refusal(refused));
        }
        Some(calls.into_reply(text, native(items)))
    }
}

/// The items that can be sent back, if they hold more than text and calls.
fn native(mut items: Vec<Value>) -> Option<String> {
    let is_reasoning = |item: &Value| item["type"] == "reasoning";
    // Reasoning is refused without the item that followed it, and cannot be looked up by its id.
    while items.pop_if(|item| is_reasoning(item)).is_some() {}
    let count = items.len();
    items.retain(|item| {
        !is_reasoning(item) || !field(item, "encrypted_content").is_empty() || item["content"][0].is_object()
    });
    if items.len() < count {
        // An item's id ties it to the reasoning that was left out.
        for item in items.iter_mut().filter(|item| !is_reasoning(item)).filter_map(Value::as_object_mut) {
            item.shift_remove("id");
        }
    }
    let is_plain =
        |item: &Value| matches!(field(item, "type"), "message" | "function_call") && item["phase"].is_null();
    (!items.iter().all(is_plain)).then(|| Value::Array(items).to_string())
}
