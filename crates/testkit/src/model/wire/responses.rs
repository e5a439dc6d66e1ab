//! OpenAI Responses, with nothing stored on the server.

use hyper::HeaderMap;
use serde_json::{Value, json};

use super::{Events, Wire, deltas, event, list, openai, parts, read_text, read_tool, string};
use crate::model::answer::{Problem, Stop};
use crate::model::reply::Reply;
use crate::model::request::{Block, Prompt, Reasoning};
use crate::{Call, Request, ToolResult};

const MIN_OUTPUT_CAP: u64 = 16;
const ARGUMENTS_DELTA: &str = "response.function_call_arguments.delta";

pub(super) struct Responses;

impl Wire for Responses {
    fn read(&self, body: &Value, _: &HeaderMap, prompt: &mut Prompt) {
        prompt.max_output = body["max_output_tokens"].as_u64();
        prompt.require(
            prompt.max_output.is_none_or(|cap| cap >= MIN_OUTPUT_CAP),
            "`max_output_tokens` is below 16",
        );
        list(&body["tools"]).iter().for_each(|tool| read_tool(tool, prompt));
        prompt.blocks.extend(body["instructions"].as_str().map(|text| Block::System(text.to_owned())));
        prompt.blocks.extend(body["input"].as_str().map(|text| Block::User(text.to_owned())));
        list(&body["input"]).iter().for_each(|item| read_item(item, prompt));
        let is_orphaned = prompt.blocks.iter().enumerate().any(|(index, block)| {
            matches!(block, Block::Reasoning(_))
                && !prompt.blocks.get(index + 1).is_some_and(Block::is_assistant)
        });
        prompt.require(!is_orphaned, "a reasoning item came without the item after it");
    }

    fn write(&self, request: &Request, reply: &Reply, events: &mut Events) {
        let mut response = json!({
            "id": format!("resp_{}", request.number), "object": "response", "created_at": 0,
            "model": request.model, "status": "in_progress", "output": [], "error": null,
            "incomplete_details": null, "usage": null,
        });
        let mut writer = Writer { events, request: request.number, output: Vec::new() };
        writer.push(json!({"type": "response.created", "response": response}));
        let status = if reply.stop == Stop::Length { "incomplete" } else { "completed" };
        if let Some(reasoning) = &reply.reasoning {
            writer.reasoning(reasoning);
        }
        if !reply.text.is_empty() {
            writer.message(reply, if reply.calls.is_empty() { status } else { "completed" });
        }
        for (call, number) in reply.calls.iter().zip(1..) {
            writer.call(call, if number == reply.calls.len() { status } else { "completed" });
        }
        response["status"] = json!(status);
        response["output"] = json!(writer.output);
        if reply.stop == Stop::Length {
            response["incomplete_details"] = json!({"reason": "max_output_tokens"});
        }
        if reply.reports_usage {
            response["usage"] = openai::usage(reply.usage, "input", "output");
        }
        writer.push(json!({"type": format!("response.{status}"), "response": response}));
    }

    fn error(&self, problem: &Problem) -> (u16, Value) {
        openai::error(problem)
    }

    fn error_event(&self, problem: &Problem) -> String {
        event(&json!({"type": "error", "error": self.error(problem).1["error"]}))
    }

    fn whitespace(&self) -> String {
        event(&json!({"type": ARGUMENTS_DELTA, "output_index": 0, "delta": " "}))
    }
}

fn read_item(item: &Value, prompt: &mut Prompt) {
    let block = match item["type"].as_str().unwrap_or("message") {
        "message" => return read_message(item, prompt),
        "reasoning" => {
            prompt.require(item["summary"].is_array(), "a reasoning item has no `summary`");
            let thought = list(&item["summary"]).iter().map(|part| string(&part["text"])).collect();
            Block::Reasoning(Reasoning { thought, signature: string(&item["encrypted_content"]) })
        }
        "function_call" => {
            let (name, arguments) = (string(&item["name"]), string(&item["arguments"]));
            Block::Call(Call { id: string(&item["call_id"]), name, arguments })
        }
        "function_call_output" => {
            prompt.require(!item["output"].is_null(), "a call's output is missing");
            let content = parts(&item["output"], "input_text");
            let images = content.iter().filter(|part| part["type"] == "input_image");
            Block::Result(ToolResult {
                call_id: string(&item["call_id"]),
                text: content.iter().map(|part| string(&part["text"])).collect(),
                failed: false,
                images: images.map(|part| openai::image(&part["image_url"], prompt)).collect(),
            })
        }
        other => return prompt.faults.push(format!("{other:?} is not a type of input item")),
    };
    prompt.blocks.push(block);
}

fn read_message(message: &Value, prompt: &mut Prompt) {
    let role = string(&message["role"]);
    let text_type = if role == "assistant" { "output_text" } else { "input_text" };
    let content = parts(&message["content"], text_type);
    prompt.require(!content.is_empty(), "a message has empty content");
    for part in &content {
        match (role.as_str(), part["type"].as_str().unwrap_or_default()) {
            (_, kind) if kind == text_type => read_text(&role, string(&part["text"]), prompt),
            ("assistant", "refusal") => read_text(&role, string(&part["refusal"]), prompt),
            ("user", "input_image") => {
                let image = openai::image(&part["image_url"], prompt);
                prompt.blocks.push(Block::Image(image));
            }
            (_, kind) => prompt.faults.push(format!("a {role} message cannot hold a {kind:?} part")),
        }
    }
}

struct Writer<'a> {
    events: &'a mut Events,
    request: usize,
    /// The items that are done.
    output: Vec<Value>,
}

impl Writer<'_> {
    fn push(&mut self, mut data: Value) {
        data["sequence_number"] = json!(self.events.count);
        self.events.push(&data);
    }

    /// Sends an item: as it starts, the events within it, and with the fields of `finished` filled in.
    fn item(&mut self, id_prefix: &str, mut item: Value, within: Vec<Value>, finished: Value) {
        let index = self.output.len();
        item["id"] = json!(format!("{id_prefix}_{}_{index}", self.request));
        self.push(json!({"type": "response.output_item.added", "output_index": index, "item": item}));
        for mut data in within {
            let is_delta = data["delta"].is_string();
            data["item_id"] = item["id"].clone();
            data["output_index"] = json!(index);
            self.push(data);
            if is_delta {
                self.events.mark_delta();
            }
        }
        for (field, value) in finished.as_object().into_iter().flatten() {
            item[field] = value.clone();
        }
        self.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
        self.output.push(item);
    }

    fn reasoning(&mut self, Reasoning { thought, signature }: &Reasoning) {
        let finished =
            json!({"summary": [{"type": "summary_text", "text": thought}], "encrypted_content": signature});
        self.item("rs", json!({"type": "reasoning", "summary": []}), Vec::new(), finished);
    }

    fn message(&mut self, reply: &Reply, status: &str) {
        let (kind, field) =
            if reply.stop == Stop::Refusal { ("refusal", "refusal") } else { ("output_text", "text") };
        let part = |text: &str| match reply.stop {
            Stop::Refusal => json!({"type": kind, field: text}),
            _ => json!({"type": kind, field: text, "annotations": []}),
        };
        let about_part = |name: &str, field: &str, value: Value| json!({"type": format!("response.{name}"), "content_index": 0, field: value});
        let mut within = vec![about_part("content_part.added", "part", part(""))];
        for piece in deltas(&reply.text) {
            within.push(about_part(&format!("{kind}.delta"), "delta", json!(piece)));
        }
        within.push(about_part(&format!("{kind}.done"), field, json!(reply.text)));
        within.push(about_part("content_part.done", "part", part(&reply.text)));
        let start = json!({"type": "message", "role": "assistant", "status": "in_progress", "content": []});
        self.item("msg", start, within, json!({"status": status, "content": [part(&reply.text)]}));
    }

    fn call(&mut self, Call { id, name, arguments }: &Call, status: &str) {
        let pieces =
            deltas(arguments).into_iter().map(|piece| json!({"type": ARGUMENTS_DELTA, "delta": piece}));
        let done = json!({"type": "response.function_call_arguments.done", "arguments": arguments});
        let start = json!({"type": "function_call", "status": "in_progress", "call_id": id, "name": name, "arguments": ""});
        self.item(
            "fc",
            start,
            pieces.chain([done]).collect(),
            json!({"status": status, "arguments": arguments}),
        );
    }
}
