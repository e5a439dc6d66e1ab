//! Gathers a reply from its chunks, with the quirks of each compatible server.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use subcontract_core::{Reply, Stop, Usage};

use super::{Opaque, assistant};
use crate::History;
use crate::wire::openai_usage::Reported;
use crate::wire::{Calls, MOST_CALLS, Reader, Signal, extend, field, is_blank, refusal};

/// Finish reasons, in lower case, that are no normal end.
const GIVEN_UP: &[&str] = &[
    "error",
    "abort",
    "aborted",
    "insufficient_system_resource",
    "function_call_filter",
    "malformed_function_call",
];
const CUT_OFF: &[&str] = &["length", "model_length", "max_tokens", "max_output_tokens"];
const FILTERED: &[&str] = &["content_filter", "refusal", "safety", "recitation", "prohibited_content"];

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
pub(super) struct Stream {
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
        if self.calls.len() > MOST_CALLS {
            return false;
        }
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
        let reason = choice.finish_reason.unwrap_or_default();
        // Gemini adds its own word, as in `content_filter: RECITATION`.
        let kind = reason.split(':').next().unwrap_or_default().to_ascii_lowercase();
        self.stop = match kind.as_str() {
            "" => self.stop,
            kind if GIVEN_UP.contains(&kind) => return Ok(Signal::ended_with(&reason)),
            kind if CUT_OFF.contains(&kind) || CUT_OFF.contains(&native.as_str()) => Some(Stop::Length),
            kind if FILTERED.contains(&kind) => Some(Stop::Refusal),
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
