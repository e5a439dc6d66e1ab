//! A server's tools, in a form that providers accept: one that they refuse would fail every request.

use rmcp::model::Tool;
use serde_json::{Map, Value};
use subcontract_core::{McpServer, Offer, OutsideTool, ToolDefinition, text};

const NAME_BYTES: usize = 64;
const DIGEST_BYTES: usize = 8;
const DESCRIPTION_BYTES: usize = 4096;

/// Sorted, so that agents share a prompt prefix in whatever order the server lists them.
pub(super) fn of(server: &McpServer, mut tools: Vec<Tool>) -> Vec<Offer> {
    tools.sort_by(|one, other| one.name.cmp(&other.name));
    tools.dedup_by(|one, other| one.name == other.name);
    let mut taken = std::collections::BTreeSet::new();
    let offer = |tool: Tool| {
        let mut name = OutsideTool::full_name(Some(&server.name), &tool.name);
        if name.len() > NAME_BYTES || !taken.insert(name.to_ascii_lowercase()) {
            let digest = text::digest(format!("{}/{}", server.name, tool.name));
            name =
                format!("{}_{}", text::head(&name, NAME_BYTES - DIGEST_BYTES - 1), &digest[..DIGEST_BYTES]);
        }
        let description = server.without_secrets(tool.description.as_deref().unwrap_or(&tool.name));
        let mut parameters = parameters((*tool.input_schema).clone());
        hide_secrets(server, &mut parameters);
        Offer {
            definition: ToolDefinition {
                name: name.clone(),
                description: text::head(&description, DESCRIPTION_BYTES).to_owned(),
                parameters,
            },
            tool: OutsideTool {
                name,
                server: Some(server.name.clone()),
                own_name: tool.name.into_owned(),
                read_only: tool.annotations.is_some_and(|hints| hints.read_only_hint == Some(true)),
            },
        }
    };
    tools.into_iter().map(offer).collect()
}

/// Providers want a plain object at the root. What that loosens, the server checks.
fn parameters(mut schema: Map<String, Value>) -> Value {
    let properties_of =
        |schema: Option<&Value>| schema.and_then(Value::as_object).cloned().unwrap_or_default();
    let mut properties = properties_of(schema.get("properties"));
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let Some(Value::Array(branches)) = schema.shift_remove(keyword) else { continue };
        for (name, property) in branches.iter().flat_map(|branch| properties_of(branch.get("properties"))) {
            properties.entry(name).or_insert(property);
        }
    }
    schema
        .retain(|keyword, value| !matches!(keyword.as_str(), "$schema" | "not" | "enum") && !value.is_null());
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), properties.into());
    schema.into()
}

pub(super) fn hide_secrets(server: &McpServer, value: &mut Value) {
    match value {
        Value::String(text) => *text = server.without_secrets(text),
        Value::Array(items) => items.iter_mut().for_each(|item| hide_secrets(server, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| hide_secrets(server, field)),
        _ => {}
    }
}
