//! Chat Completions, as OpenAI and compatible servers speak it. A reply's `native` is the whole
//! assistant message.

mod reader;

use serde_json::{Map, Value, json};
use subcontract_core::{Call, Contract, Model, ToolDefinition};

use self::reader::Stream;
use super::{
    Answer, Reader, Wire, accepted_id, arguments_of, data_url, extend, is_blank, joined, open_list,
    reply_text, schema,
};
use crate::family::Family;
use crate::prefix::Prefix;
use crate::tuning;

pub(super) struct Chat;

impl Wire for Chat {
    fn path(&self) -> &'static [&'static str] {
        &["chat", "completions"]
    }

    fn head(&self, contract: &Contract) -> String {
        let tools = contract.definitions.iter().map(|tool| function(&contract.model, tool));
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

fn function(model: &Model, tool: &ToolDefinition) -> Value {
    let mut function = json!({"name": tool.name, "description": tool.description});
    // Gemini has refused an object without properties. To leave it out means the same.
    if model.endpoint.provider != "gemini" || tool.parameters["properties"] != json!({}) {
        function["parameters"] = schema::parameters(model, tool);
    }
    json!({"type": "function", "function": function})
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
