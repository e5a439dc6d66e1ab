//! Chat Completions, with reasoning state in `reasoning_content` as compatible servers have it.

use hyper::HeaderMap;
use serde_json::{Value, json};

use super::{Events, Wire, deltas, event, list, openai, parts, read_text, read_tool, string};
use crate::model::answer::{Problem, Stop};
use crate::model::reply::Reply;
use crate::model::request::{Block, Prompt, Reasoning};
use crate::{Call, Request, ToolResult};

/// The format has no field for a signature, so it ends the thought.
const SIGNATURE_MARK: &str = " #";

pub(super) struct Chat;

impl Wire for Chat {
    fn read(&self, body: &Value, _: &HeaderMap, prompt: &mut Prompt) {
        prompt.max_output = body["max_completion_tokens"].as_u64().or(body["max_tokens"].as_u64());
        list(&body["tools"]).iter().for_each(|tool| read_tool(&tool["function"], prompt));
        list(&body["messages"]).iter().for_each(|message| read_message(message, prompt));
    }

    fn write(&self, request: &Request, reply: &Reply, events: &mut Events) {
        let envelope = |mut chunk: Value| {
            chunk["id"] = json!(format!("chatcmpl-{}", request.number));
            chunk["object"] = json!("chat.completion.chunk");
            chunk["created"] = json!(0);
            chunk["model"] = json!(request.model);
            chunk
        };
        let delta = |delta| envelope(choice(delta, None));
        events.push(&delta(json!({"role": "assistant", "content": ""})));
        if let Some(Reasoning { thought, signature }) = &reply.reasoning {
            for piece in deltas(&format!("{thought}{SIGNATURE_MARK}{signature}")) {
                events.push(&delta(json!({"reasoning_content": piece})));
            }
        }
        let field = if reply.stop == Stop::Refusal { "refusal" } else { "content" };
        for piece in deltas(&reply.text) {
            events.push(&delta(json!({field: piece})));
            events.mark_delta();
        }
        for (index, Call { id, name, arguments }) in reply.calls.iter().enumerate() {
            let function = json!({"name": name, "arguments": ""});
            events.push(&delta(
                json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]}),
            ));
            for piece in deltas(arguments) {
                events.push(&delta(arguments_delta(index, piece)));
                events.mark_delta();
            }
        }
        let finish_reason = match reply.stop {
            Stop::Length => "length",
            Stop::End if !reply.calls.is_empty() => "tool_calls",
            Stop::End | Stop::Refusal => "stop",
        };
        events.push(&envelope(choice(json!({}), Some(finish_reason))));
        if reply.reports_usage && request.json["stream_options"]["include_usage"] == true {
            events.push(&envelope(
                json!({"choices": [], "usage": openai::usage(reply.usage, "prompt", "completion")}),
            ));
        }
        events.text.push_str("data: [DONE]\n\n");
    }

    fn error(&self, problem: &Problem) -> (u16, Value) {
        openai::error(problem)
    }

    fn error_event(&self, problem: &Problem) -> String {
        event(&self.error(problem).1)
    }

    fn whitespace(&self) -> String {
        event(&choice(arguments_delta(0, " "), None))
    }
}

fn read_message(message: &Value, prompt: &mut Prompt) {
    let (role, content) = (string(&message["role"]), parts(&message["content"], "text"));
    let calls = list(&message["tool_calls"]);
    prompt.require(message["tool_calls"] != json!([]), "`tool_calls` is an empty list");
    let has_substitute = !calls.is_empty() || message["refusal"].is_string();
    prompt.require(!content.is_empty() || has_substitute, "a message has empty content");
    if role == "tool" {
        prompt.require(
            content.iter().all(|part| part["type"] == "text"),
            "a tool message holds more than text",
        );
        let text = content.iter().map(|part| string(&part["text"])).collect();
        let call_id = string(&message["tool_call_id"]);
        return prompt.blocks.push(Block::Result(ToolResult {
            call_id,
            text,
            failed: false,
            images: Vec::new(),
        }));
    }
    if let Some(state) = message["reasoning_content"].as_str().filter(|state| !state.is_empty()) {
        let (thought, signature) = state.rsplit_once(SIGNATURE_MARK).unwrap_or((state, ""));
        prompt
            .blocks
            .push(Block::Reasoning(Reasoning { thought: thought.into(), signature: signature.into() }));
    }
    for part in &content {
        match (role.as_str(), part["type"].as_str().unwrap_or_default()) {
            (_, "text") => read_text(&role, string(&part["text"]), prompt),
            ("user", "image_url") => {
                let image = openai::image(&part["image_url"]["url"], prompt);
                prompt.blocks.push(Block::Image(image));
            }
            (_, kind) => prompt.faults.push(format!("a {role} message cannot hold a {kind:?} part")),
        }
    }
    prompt.blocks.extend(message["refusal"].as_str().map(|text| Block::Said(text.to_owned())));
    for call in calls {
        let (name, arguments) = (string(&call["function"]["name"]), string(&call["function"]["arguments"]));
        prompt.blocks.push(Block::Call(Call { id: string(&call["id"]), name, arguments }));
    }
}

fn choice(delta: Value, finish_reason: Option<&str>) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})
}

fn arguments_delta(index: usize, text: &str) -> Value {
    json!({"tool_calls": [{"index": index, "function": {"arguments": text}}]})
}
