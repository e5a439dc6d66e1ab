//! Anthropic Messages.

use hyper::HeaderMap;
use serde_json::{Value, json};

use super::{Events, STALE_REASONING, Wire, deltas, event, list, parts, read_text, read_tool, string};
use crate::model::answer::{Problem, Stop};
use crate::model::reply::Reply;
use crate::model::request::{Block, Prompt, Reasoning};
use crate::model::rules::is_identifier;
use crate::{Call, Image, Request, ToolResult};

const MAX_CACHE_MARKS: usize = 4;

pub(super) struct Anthropic;

impl Wire for Anthropic {
    fn read(&self, body: &Value, headers: &HeaderMap, prompt: &mut Prompt) {
        prompt
            .require(headers.contains_key("anthropic-version"), "the `anthropic-version` header is required");
        prompt.max_output = body["max_tokens"].as_u64();
        prompt.require(prompt.max_output > Some(0), "`max_tokens` is required");
        for tool in list(&body["tools"]) {
            prompt.require(
                tool["input_schema"]["type"] == "object",
                "a tool's `input_schema` is not an object's",
            );
            read_tool(tool, prompt);
            read_mark(tool, prompt);
        }
        if body["system"] != "" {
            parts(&body["system"], "text").iter().for_each(|part| read_part("system", part, prompt));
        }
        let messages = list(&body["messages"]);
        for message in messages {
            let (role, content) = (string(&message["role"]), parts(&message["content"], "text"));
            prompt.require(
                role == "user" || role == "assistant",
                "a message is neither user's nor assistant's",
            );
            prompt.require(!content.is_empty(), "a message has empty content");
            content.iter().for_each(|part| read_part(&role, part, prompt));
        }
        let ends_with_user = messages.last().is_some_and(|message| message["role"] == "user");
        prompt.require(ends_with_user, "the conversation must end with a user message");
        read_mark(body, prompt);
        prompt.require(prompt.marks.len() <= MAX_CACHE_MARKS, "there are more than 4 cache marks");
    }

    fn write(&self, request: &Request, reply: &Reply, events: &mut Events) {
        let mut start = json!({"type": "message_start", "message": {
            "id": format!("msg_{}", request.number), "type": "message", "role": "assistant",
            "model": request.model, "content": [], "stop_reason": null, "stop_sequence": null,
        }});
        let stop_reason = match reply.stop {
            Stop::End if reply.calls.is_empty() => "end_turn",
            Stop::End => "tool_use",
            Stop::Length => "max_tokens",
            Stop::Refusal => "refusal",
        };
        let mut end =
            json!({"type": "message_delta", "delta": {"stop_reason": stop_reason, "stop_sequence": null}});
        if reply.reports_usage {
            let usage = reply.usage;
            start["message"]["usage"] = json!({
                "input_tokens": usage.uncached(), "cache_creation_input_tokens": usage.cache_write,
                "cache_read_input_tokens": usage.cached, "output_tokens": usage.output.min(1),
            });
            end["usage"] = json!({"output_tokens": usage.output});
        }
        events.push(&start);
        events.push(&json!({"type": "ping"}));
        write_blocks(reply, events);
        events.push(&end);
        events.push(&json!({"type": "message_stop"}));
    }

    fn error(&self, problem: &Problem) -> (u16, Value) {
        let (status, message) = match problem {
            Problem::Status(status, message) => (*status, message.as_str()),
            Problem::Overloaded => (529, "Overloaded"),
            Problem::Overflow => (400, "prompt is too long"),
            Problem::Quota => (429, "The organization has reached its spend limit."),
            Problem::StaleReasoning => (400, STALE_REASONING),
        };
        let kind = match status {
            401 => "authentication_error",
            402 => "billing_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let mut error = json!({"type": kind, "message": message});
        if matches!(problem, Problem::Quota) {
            error["details"] = json!({"error_code": "enforced_spend_limit_reached"});
        }
        (status, json!({"type": "error", "error": error}))
    }

    fn error_event(&self, problem: &Problem) -> String {
        event(&self.error(problem).1)
    }

    fn whitespace(&self) -> String {
        event(&block_delta(0, arguments_delta(" ")))
    }

    fn ping(&self) -> String {
        event(&json!({"type": "ping"}))
    }
}

fn read_part(role: &str, part: &Value, prompt: &mut Prompt) {
    match (role, part["type"].as_str().unwrap_or_default()) {
        (_, "text") => {
            let text = nonblank_text(part, prompt);
            read_text(role, text, prompt);
        }
        ("user", "image") => prompt.blocks.push(Block::Image(image(part))),
        ("user", "tool_result") => read_result(part, prompt),
        ("assistant", "thinking") => {
            prompt.require(part["cache_control"].is_null(), "a thinking block has a cache mark");
            let (thought, signature) = (string(&part["thinking"]), string(&part["signature"]));
            prompt.blocks.push(Block::Reasoning(Reasoning { thought, signature }));
        }
        ("assistant", "tool_use") => {
            let id = string(&part["id"]);
            prompt.require(is_identifier(&id), "a call id is not made of letters, digits, `_` and `-`");
            let call = Call { id, name: string(&part["name"]), arguments: part["input"].to_string() };
            prompt.blocks.push(Block::Call(call));
        }
        (_, kind) => prompt.faults.push(format!("a {role} message cannot hold a {kind:?} block")),
    }
    read_mark(part, prompt);
}

fn read_result(part: &Value, prompt: &mut Prompt) {
    let (call_id, failed) = (string(&part["tool_use_id"]), part["is_error"] == true);
    let mut result = ToolResult { call_id, text: String::new(), failed, images: Vec::new() };
    let content = if part["content"] == "" { Vec::new() } else { parts(&part["content"], "text") };
    prompt.require(!failed || !content.is_empty(), "a failed tool result has empty content");
    for inner in &content {
        match inner["type"].as_str() {
            Some("image") => result.images.push(image(inner)),
            _ if part["content"].is_string() => result.text = string(&inner["text"]),
            _ => result.text.push_str(&nonblank_text(inner, prompt)),
        }
    }
    prompt.blocks.push(Block::Result(result));
    content.iter().for_each(|inner| read_mark(inner, prompt));
}

fn nonblank_text(part: &Value, prompt: &mut Prompt) -> String {
    let text = string(&part["text"]);
    prompt.require(!text.trim().is_empty(), "a text block is empty or blank");
    text
}

fn image(part: &Value) -> Image {
    Image { media_type: string(&part["source"]["media_type"]), base64: string(&part["source"]["data"]) }
}

fn read_mark(holder: &Value, prompt: &mut Prompt) {
    if !holder["cache_control"].is_null() {
        prompt.marks.push(prompt.blocks.len());
    }
}

fn write_blocks(reply: &Reply, events: &mut Events) {
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if let Some(Reasoning { thought, signature }) = &reply.reasoning {
        let thinking =
            deltas(thought).into_iter().map(|text| json!({"type": "thinking_delta", "thinking": text}));
        let pieces = thinking.chain([json!({"type": "signature_delta", "signature": signature})]).collect();
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), pieces));
    }
    if !reply.text.is_empty() {
        let pieces = deltas(&reply.text).into_iter().map(|text| json!({"type": "text_delta", "text": text}));
        blocks.push((json!({"type": "text", "text": ""}), pieces.collect()));
    }
    for Call { id, name, arguments } in &reply.calls {
        // A call without arguments streams one empty string.
        let pieces = if arguments.is_empty() || arguments == "{}" { vec![""] } else { deltas(arguments) };
        let start = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        blocks.push((start, pieces.into_iter().map(arguments_delta).collect()));
    }
    for (index, (block, pieces)) in blocks.into_iter().enumerate() {
        events.push(&json!({"type": "content_block_start", "index": index, "content_block": block}));
        for piece in pieces {
            events.push(&block_delta(index, piece));
            if block["type"] != "thinking" {
                events.mark_delta();
            }
        }
        events.push(&json!({"type": "content_block_stop", "index": index}));
    }
}

fn block_delta(index: usize, delta: Value) -> Value {
    json!({"type": "content_block_delta", "index": index, "delta": delta})
}

fn arguments_delta(text: &str) -> Value {
    json!({"type": "input_json_delta", "partial_json": text})
}
