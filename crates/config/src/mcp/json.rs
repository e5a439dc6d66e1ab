//! A project's `.mcp.json`. Other hosts read it too, so fields that mean nothing here are passed over.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde_json::{Map, Value};
use subcontract_core::{Error, OutsideTool, Result};

use super::{Definition, Written};
use crate::text::{parse_json, printable};
use crate::tool_names::fold;

pub(crate) const FILE: &str = ".mcp.json";

/// Each server by name, or why it cannot be used.
pub(crate) fn parse(path: &Path, text: &str) -> Result<BTreeMap<String, Result<Definition, String>>> {
    let flaw = |what: &str| Error::usage(printable(format!("{}: {what}", path.display())));
    let mut servers = BTreeMap::new();
    if text.trim().is_empty() {
        return Ok(servers);
    }
    let (top, _): (Map<String, Value>, _) = parse_json(path, text.to_owned())?;
    // VS Code says `servers`, and a plugin's file has them at the top.
    let entries = match field(&top, "mcpservers").or(field(&top, "servers")) {
        Some(entries) => entries.as_object().ok_or_else(|| flaw("`mcpServers` must map names to servers"))?,
        None => &top,
    };
    for (written, entry) in entries.iter().filter(|(name, _)| !name.starts_with('$')) {
        let name = OutsideTool::server_name(written);
        let entry = entry.as_object().ok_or_else(|| format!("its entry in {FILE} is not an object"));
        if name.is_empty() || servers.insert(name, entry.and_then(definition)).is_some() {
            return Err(flaw(&format!(
                "the name `{written}` needs letters or digits that no other server's has"
            )));
        }
    }
    Ok(servers)
}

fn field<'a>(fields: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    fields.iter().find(|(written, value)| fold(written) == name && !value.is_null()).map(|(_, value)| value)
}

fn definition(fields: &Map<String, Value>) -> Result<Definition, String> {
    let wrong = |name: &str, kind: &str| format!("its `{name}` in {FILE} must be {kind}");
    let scalar = |name: &str, value: &Value| match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(wrong(name, "made of text")),
    };
    let text = |name: &str| field(fields, name).map(|value| scalar(name, value)).transpose();
    let flag = |name: &str| text(name).map(|flag| flag.map(|flag| fold(&flag) == "true"));
    let map = |name: &str| match field(fields, name) {
        None => Ok(BTreeMap::new()),
        Some(Value::Object(map)) => {
            map.iter().map(|(key, value)| Ok((key.clone(), scalar(name, value)?))).collect()
        }
        Some(_) => Err(wrong(name, "an object")),
    };
    match text("type")?.map(|kind| fold(&kind)).as_deref() {
        None | Some("stdio" | "http" | "streamablehttp") => {}
        Some(_) => return Err("only the types stdio and http are supported".into()),
    }
    if flag("disabled")? == Some(true) || flag("enabled")? == Some(false) {
        return Err(format!("it is disabled in {FILE}"));
    }
    if field(fields, "headershelper").is_some() {
        return Err("`headersHelper` is not supported; use `headers` with `${NAME}`".into());
    }
    let mut command = vec![text("command")?.unwrap_or_default()];
    match field(fields, "args") {
        None => {}
        Some(Value::Array(arguments)) => {
            command
                .extend(arguments.iter().map(|value| scalar("args", value)).collect::<Result<Vec<_>, _>>()?);
        }
        Some(_) => return Err(wrong("args", "a list")),
    }
    let milliseconds = |text: String| {
        let time = text
            .trim()
            .parse()
            .ok()
            .and_then(|number: f64| Duration::try_from_secs_f64(number / 1000.0).ok());
        // Some hosts count seconds here, and to guess which is meant would cut calls off.
        time.filter(|time| time.as_secs() >= 1).ok_or_else(|| wrong("timeout", "1000 or more milliseconds"))
    };
    Definition::new(Written {
        command,
        env: map("env")?,
        url: text("url")?,
        headers: map("headers")?,
        timeout: text("timeout")?.map(milliseconds).transpose()?,
        startup_timeout: None,
    })
}
