//! A contract's output schema, as the `report` tool's arguments.

use std::collections::HashSet;

use serde_json::{Value, json};
use subcontract_core::{Error, Result, text};

use crate::terms::check_nesting;

pub const MAX_SCHEMA_BYTES: usize = 256 << 10;
const MAX_EXPANSION: usize = 200_000;
const MAX_CANDIDATES: usize = 100_000;
const MAX_ERRORS: usize = 10;

pub fn check(schema: &Value) -> Result<()> {
    check_nesting("the schema", schema)?;
    if schema.to_string().len() > MAX_SCHEMA_BYTES {
        return Err(Error::usage(format!("the schema is larger than {} KiB", MAX_SCHEMA_BYTES >> 10))
            .hint("put repeated parts under `$defs`"));
    }
    check_expansion(schema)?;
    validator(schema).map(drop)
}

/// References that each apply the next one twice make a small schema take for ever on one value.
fn check_expansion(schema: &Value) -> Result<()> {
    let target = |part: &Value| schema.pointer(part["$ref"].as_str()?.strip_prefix('#')?);
    let (mut parts, mut known, mut applied) = (vec![schema], HashSet::new(), Vec::new());
    while let Some(part) = parts.pop() {
        applied.extend(target(part).filter(|_| known.insert(part["$ref"].as_str())));
        parts.extend(part.as_object().into_iter().flat_map(|fields| fields.values()));
        parts.extend(part.as_array().into_iter().flatten());
    }
    let mut seen = 0;
    while let Some(part) = applied.get(seen).copied() {
        seen += 1;
        applied.extend(target(part));
        applied.extend(["not", "if", "then", "else"].iter().filter_map(|key| part.get(key)));
        applied.extend(["allOf", "anyOf", "oneOf"].iter().filter_map(|key| part[key].as_array()).flatten());
        if applied.len() > MAX_EXPANSION {
            return Err(Error::usage(format!(
                "the schema's references expand to more than {MAX_EXPANSION} parts"
            ))
            .hint("look for a `$ref` that leads back to itself, or into layers of `allOf` and `anyOf`"));
        }
    }
    Ok(())
}

fn validator(schema: &Value) -> Result<jsonschema::Validator> {
    jsonschema::validator_for(schema).map_err(|error| {
        let path = error.instance_path().to_string();
        let place = if path.is_empty() { "its root" } else { &path };
        let hint = match path.ends_with("/type") {
            true => "a type is object, array, string, number, integer, boolean or null",
            false => "mend it there; `$ref` may point only within the schema",
        };
        Error::usage(format!("the schema is not a valid JSON Schema, at {place}: {error}")).hint(hint)
    })
}

/// Providers take only a plain object at the root, so anything else becomes its `value`.
fn is_wrapped(schema: &Value) -> bool {
    schema["type"] != "object"
        || ["anyOf", "oneOf", "allOf", "enum", "not"].iter().any(|key| schema.get(key).is_some())
}

pub fn parameters(schema: &Value) -> Value {
    if !is_wrapped(schema) {
        return schema.clone();
    }
    let mut inner = schema.clone();
    repoint(&mut inner);
    json!({"type": "object", "properties": {"value": inner}, "required": ["value"]})
}

/// References from the root have to follow it into `value`.
fn repoint(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            if let Some(Value::String(target)) = fields.get_mut("$ref")
                && (target == "#" || target.starts_with("#/"))
            {
                target.insert_str(1, "/properties/value");
            }
            fields.values_mut().for_each(repoint);
        }
        Value::Array(items) => items.iter_mut().for_each(repoint),
        _ => {}
    }
}

/// The output in a call's arguments, or what is wrong with it.
pub fn output(schema: &Value, mut arguments: Value) -> Result<Value, String> {
    let output = if is_wrapped(schema) {
        arguments.get_mut("value").ok_or("the result does not meet the schema: `value` is missing")?.take()
    } else {
        arguments
    };
    validated(schema, output)
}

/// The output in another program's last message, which may put words or a fence around it.
pub fn output_in(schema: &Value, message: &str) -> Result<Value, String> {
    let starts = message.match_indices(['{', '[']).map(|(start, _)| start).take(MAX_CANDIDATES);
    let embedded = starts.scan(0, |end, start| {
        let mut values = serde_json::Deserializer::from_str(&message[start..]).into_iter::<Value>();
        let value = (start >= *end).then(|| values.next()?.ok()).flatten();
        value.iter().for_each(|_| *end = start + values.byte_offset());
        Some(value)
    });
    let last = serde_json::from_str(message).ok().or_else(|| embedded.flatten().last());
    validated(schema, last.ok_or("the last message holds no JSON.")?)
}

fn validated(schema: &Value, output: Value) -> Result<Value, String> {
    check_nesting("the result", &output).map_err(|error| error.to_string())?;
    let validator = validator(schema).map_err(|error| error.message)?;
    let describe = |error: jsonschema::ValidationError| {
        let path = error.instance_path().to_string();
        format!(
            "\n- at {}: {}",
            if path.is_empty() { "the root" } else { &path },
            text::clip(&error.to_string(), 300)
        )
    };
    let errors: String = validator.iter_errors(&output).take(MAX_ERRORS).map(describe).collect();
    if errors.is_empty() { Ok(output) } else { Err(format!("the result does not meet the schema:{errors}")) }
}
