//! A tool's parameters, in a form that the model's provider takes. It would refuse the whole request.

use serde_json::{Value, json};
use subcontract_core::{Model, ToolDefinition};

use crate::family::Family;

/// The keywords that hold schemas by name, and those that hold one or a list.
const MAPS: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];
const PARTS: [&str; 6] = ["items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"];

pub(super) fn parameters(model: &Model, tool: &ToolDefinition) -> Value {
    let mut schema = tool.parameters.clone();
    if matches!(Family::of(&model.id), Family::Gpt(_) | Family::OSeries | Family::Gemini(_)) {
        give_arrays_items(&mut schema);
    }
    schema
}

/// To JSON Schema an empty `items` says the same as none.
fn give_arrays_items(schema: &mut Value) {
    let keywords = match schema {
        Value::Object(keywords) => keywords,
        Value::Array(schemas) => return schemas.iter_mut().for_each(give_arrays_items),
        _ => return,
    };
    let kinds =
        keywords.get("type").map(|kind| kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice));
    if kinds.is_some_and(|kinds| kinds.iter().any(|kind| kind == "array")) {
        keywords.entry("items").or_insert(json!({}));
    }
    for (keyword, value) in keywords {
        match value {
            Value::Object(named) if MAPS.contains(&keyword.as_str()) => {
                named.values_mut().for_each(give_arrays_items);
            }
            part if PARTS.contains(&keyword.as_str()) => give_arrays_items(part),
            _ => {}
        }
    }
}
