//! A contract's output schema, as the `report` tool's arguments.

use serde_json::{Value, json};
use subcontract_core::{Context, Error, Result, text};

pub const MAX_SCHEMA_BYTES: usize = 256 << 10;
const MAX_ERRORS: usize = 10;

pub fn check(schema: &Value) -> Result<()> {
    if schema.to_string().len() > MAX_SCHEMA_BYTES {
        return Err(Error::usage(format!("the schema is larger than {} KiB", MAX_SCHEMA_BYTES >> 10)));
    }
    validator(schema).map(drop)
}

fn validator(schema: &Value) -> Result<jsonschema::Validator> {
    jsonschema::validator_for(schema).or_usage(|| "the schema is not a valid JSON Schema")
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
