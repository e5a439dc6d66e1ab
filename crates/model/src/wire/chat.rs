//! Chat Completions, as OpenAI and compatible servers speak it. A reply's `native` is the whole
//! assistant message.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use subcontract_core::{Call, Contract, Model, Reply, Stop, Usage};

use super::openai_usage::Reported;
use super::{
    Answer, Calls, Reader, Signal, Wire, accepted_id, arguments_of, data_url, extend, field, is_blank,
    joined, open_list, refusal, reply_text,
};
use crate::family::Family;
use crate::prefix::Prefix;
use crate::{History, tuning};

pub(super) struct Chat;

impl Wire for Chat {
    fn path(&self) -> &'static [&'static str] {
        &["chat", "completions"]
    }

    fn head(&self, contract: &Contract) -> String {
        let tools = contract.definitions.iter().map(|tool| json!({"type": "function", "function": tool}));
        let fields =
            json!({"model": contract.model.id, "stream": true, "stream_options": {"include_usage": true}});
        let system = Some(&contract.system).filter(|system| !is_blank(system)).map(|system| {
            let content = if needs_cache_marks(&contract.model) {
                json!([{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}])
            } else {
                json!(system)
            };
            json!({"role": "system", "content": content})
        });
        open_list(fields, tools.collect(), "messages", system)
    }

    fn user(&self, text: &str) -> String {
        json!({"role": "user", "content": text}).to_string()
    }

    fn reply(&self, model: &Model, text: &str, calls: &[Call]) -> String {
        assistant(model, text, calls, Opaque::default())
    }

    fn results(&self, answers: &[Answer<'_>]) -> String {
        let results = answers
            .iter()
            .map(|answer| json!({"role": "tool", "tool_call_id": answer.id, "content": answer.text}));
        // A tool message holds text only, so images follow in a message of the user's.
        let images: Vec<_> = (answers.iter())
            .flat_map(|answer| answer.images.iter().map(|image| (&answer.id, image)))
            .flat_map(|(id, image)| {
                [
                    json!({"type": "text", "text": format!("The image from call {id}:")}),
                    json!({"type": "image_url", "image_url": {"url": data_url(image), "detail": "high"}}),
                ]
            })
            .collect();
        joined(results.chain((!images.is_empty()).then(|| json!({"role": "user", "content": images}))))
    }

    fn settings(&self, prefix: &Prefix, cache_key: &str, max_output: u64) -> Value {
        let model = &prefix.model;
        let cap = if model.endpoint.max_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
        let mut fields = json!({cap: max_output});
        match (model.endpoint.provider.as_str(), tuning::effort_name(model)) {
            ("openrouter", Some(effort)) => fields["reasoning"] = json!({"effort": effort}),
            ("deepseek", Some("none")) => fields["thinking"] = json!({"type": "disabled"}),
            (_, Some(effort)) => fields["reasoning_effort"] = effort.into(),
            ("openrouter", None) => {}
            // These refuse tools in this format unless reasoning is turned off in so many words.
            (_, None) => {
                if prefix.has_tools
                    && matches!(Family::of(&model.id), Family::Gpt(version) if version >= (5, 6))
                {
                    fields["reasoning_effort"] = "none".into();
                }
            }
        }
        if model.endpoint.provider == "openai" {
            fields["prompt_cache_key"] = cache_key.into();
        }
        if needs_cache_marks(model) {
            fields["cache_control"] = json!({"type": "ephemeral"});
        }
        tuning::add_sampling(model, &mut fields);
        fields
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<Stream>::default()
    }
}

/// Claude caches only on request, and OpenRouter passes the request on.
fn needs_cache_marks(model: &Model) -> bool {
    model.endpoint.provider == "openrouter" && matches!(Family::of(&model.id), Family::Claude(_))
}

/// What a server wants back beside the text and the calls.
#[derive(Default)]
struct Opaque {
    /// Of the message, under the names that they came with.
    fields: Map<String, Value>,
    /// Each call's `extra_content`, or null.
    extras: Vec<Value>,
}

fn assistant(model: &Model, text: &str, calls: &[Call], mut opaque: Opaque) -> String {
    let text = reply_text(text, calls);
    opaque.extras.resize(calls.len(), Value::Null);
    match (model.endpoint.provider.as_str(), opaque.extras.first_mut()) {
        // Both refuse a message that lacks their reasoning state, even if it never had any.
        ("deepseek", _) => extend(&mut opaque.fields, "reasoning_content", ""),
        ("gemini", Some(first @ Value::Null)) => {
            *first = json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
        }
        _ => {}
    }
    let mut message = json!({"role": "assistant", "content": text});
    for (name, value) in opaque.fields {
        message[name] = value;
    }
    if !calls.is_empty() {
        let encode = |(call, extra): (&Call, Value)| {
            let function = json!({"name": call.name, "arguments": arguments_of(call)});
            let mut call =
                json!({"id": accepted_id(model, &call.id), "type": "function", "function": function});
            if !extra.is_null() {
                call["extra_content"] = extra;
            }
            call
        };
        message["tool_calls"] = calls.iter().zip(opaque.extras).map(encode).collect();
    }
    message.to_string()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Reported>,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    index: Option<u64>,
    delta: Option<Delta>,
    finish_reason: Option<String>,
    native_finish_reason: Option<String>,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    content: Value,
    refusal: Option<String>,
    reasoning: Value,
    reasoning_content: Value,
    reasoning_details: Option<Vec<Map<String, Value>>>,
    tool_calls: Option<Vec<Value>>,
    extra_content: Value,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    extra: Value,
}

#[derive(Default)]
struct Stream {
    text: String,
    refusal: String,
    calls: Vec<PartialCall>,
    reasoning: Map<String, Value>,
    details: Vec<Map<String, Value>>,
    extra: Value,
    usage: Usage,
    stop: Option<Stop>,
}

impl Stream {
    /// Whether the delta was progress.
    fn add(&mut self, delta: Delta) -> bool {
        let before = self.text.len();
        match &delta.content {
            Value::Array(parts) => self.text.extend(parts.iter().map(|part| field(part, "text"))),
            content => self.text.push_str(content.as_str().unwrap_or_default()),
        }
        let refusal = delta.refusal.unwrap_or_default();
        self.refusal.push_str(&refusal);
        let mut progress =
            !is_blank(&self.text[before..]) || !is_blank(&refusal) || delta.content[0].is_object();
        for (name, value) in [("reasoning", delta.reasoning), ("reasoning_content", delta.reasoning_content)]
        {
            if let Some(text) = value.as_str().filter(|text| !text.is_empty()) {
                extend(&mut self.reasoning, name, text);
                progress |= !is_blank(text);
            }
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            progress |= self.add_detail(detail);
        }
        for fragment in delta.tool_calls.into_iter().flatten() {
            progress |= self.add_fragment(&fragment);
        }
        if !delta.extra_content.is_null() {
            self.extra = delta.extra_content;
        }
        progress
    }

    /// Text and summaries come in pieces, and a signature covers the whole. Other kinds come whole.
    fn add_detail(&mut self, detail: Map<String, Value>) -> bool {
        let in_pieces =
            detail.get("type").is_some_and(|kind| kind == "reasoning.text" || kind == "reasoning.summary");
        let same = |last: &&mut Map<String, Value>| {
            in_pieces && ["type", "index"].iter().all(|name| last.get(*name) == detail.get(*name))
        };
        let Some(last) = self.details.last_mut().filter(same) else {
            self.details.push(detail);
            return true;
        };
        let mut progress = false;
        for (name, value) in detail {
            match (name.as_str(), value.as_str()) {
                ("text" | "summary", Some(piece)) => {
                    extend(last, &name, piece);
                    progress |= !is_blank(piece);
                }
                _ if value.is_null() || value == "" => {}
                _ => drop(last.insert(name, value)),
            }
        }
        progress
    }

    /// Servers leave out the index, or the id, or give every call the same one of either.
    fn add_fragment(&mut self, fragment: &Value) -> bool {
        let (index, id) = (fragment["index"].as_u64(), field(fragment, "id"));
        let name = field(&fragment["function"], "name");
        let arguments = match &fragment["function"]["arguments"] {
            object @ Value::Object(_) => object.to_string(),
            text => text.as_str().unwrap_or_default().into(),
        };
        let known = self.calls.iter().rposition(|call| {
            (id.is_empty() || call.id.is_empty() || call.id == id)
                && (index.is_none() || call.index.is_none() || call.index == index)
        });
        // A name after whole arguments begins another call, whatever its index and id say.
        let is_whole = |call: &PartialCall| {
            !name.is_empty()
                && (call.name != name || !arguments.is_empty())
                && serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok()
        };
        let known = known.filter(|position| !is_whole(&self.calls[*position]));
        let position = known.unwrap_or_else(|| {
            self.calls.push(PartialCall { index, ..PartialCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[position];
        for (held, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if held.is_empty() {
                held.push_str(given);
            }
        }
        call.arguments.push_str(&arguments);
        if !fragment["extra_content"].is_null() {
            call.extra = fragment["extra_content"].clone();
        }
        known.is_none() || !is_blank(&arguments)
    }

    /// Some servers label a call that the cap cut off as whole, and even close it as `{}`.
    fn hit_the_cap(&self, max_output: u64) -> bool {
        let is_filled = |call: &PartialCall| {
            serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok_and(|fields| !fields.is_empty())
        };
        self.usage.output >= Some(max_output) && self.calls.last().is_some_and(|call| !is_filled(call))
    }
}

impl Reader for Stream {
    fn read(&mut self, data: &str) -> serde_json::Result<Signal> {
        let chunk: Chunk = serde_json::from_str(data)?;
        self.usage = chunk.usage.map_or(self.usage, Usage::from);
        let mut choices = chunk.choices.into_iter().flatten();
        let choice = choices.find(|choice| choice.index.unwrap_or(0) == 0).unwrap_or_default();
        if let Some(error) = [chunk.error, choice.error].into_iter().find(|error| !error.is_null()) {
            return Ok(Signal::Failed(json!({"error": error})));
        }
        let progress = choice.delta.is_some_and(|delta| self.add(delta));
        let native = choice.native_finish_reason.unwrap_or_default().to_ascii_lowercase();
        self.stop = match choice.finish_reason.as_deref().unwrap_or_default() {
            "" => self.stop,
            reason @ ("error" | "insufficient_system_resource" | "abort") => {
                return Ok(Signal::Failed(json!({"error": format!("the reply ended with `{reason}`")})));
            }
            "length" | "model_length" => Some(Stop::Length),
            _ if matches!(native.as_str(), "length" | "max_tokens" | "max_output_tokens") => {
                Some(Stop::Length)
            }
            "content_filter" => Some(Stop::Refusal),
            _ => self.stop.or(Some(Stop::End)),
        };
        Ok(if progress { Signal::Progress } else { Signal::Nothing })
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn finish(mut self: Box<Self>, history: &History, max_output: u64) -> Option<Reply> {
        let mut stop = self.stop?;
        if stop == Stop::Refusal || (stop == Stop::End && !self.refusal.is_empty()) {
            return Some(refusal(self.refusal));
        }
        if self.hit_the_cap(max_output) {
            stop = Stop::Length;
            self.calls.last_mut()?.arguments.clear();
        }
        let mut calls = Calls::new(history, stop);
        let mut opaque = Opaque { fields: self.reasoning, extras: Vec::new() };
        for call in self.calls {
            calls.add(&call.id, &call.name, &call.arguments);
            opaque.extras.push(call.extra);
        }
        if !self.details.is_empty() {
            opaque.fields.insert("reasoning_details".into(), self.details.into());
        }
        // A signature that came apart from the calls belongs to the first.
        match opaque.extras.first_mut() {
            Some(first @ Value::Null) => *first = self.extra,
            _ if self.extra.is_null() => {}
            _ => drop(opaque.fields.insert("extra_content".into(), self.extra)),
        }
        let plain = opaque.fields.is_empty() && opaque.extras.iter().all(Value::is_null);
        let native = (!plain).then(|| assistant(history.model(), &self.text, &calls.list, opaque));
        Some(calls.into_reply(self.text, native))
    }
}
