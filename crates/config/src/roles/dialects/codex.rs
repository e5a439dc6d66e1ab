//! Codex's custom agents: TOML files that are layers of its configuration.

use std::collections::BTreeMap;

use serde_json::Value;
use subcontract_core::Tool;
use toml::Spanned;

use super::{Level, host_folder};
use crate::roles::fields::{Field, Fields};
use crate::roles::folder::{Format, Naming};
use crate::roles::{Role, Roles};
use crate::text::{Flaw, line_at};
use crate::tool_names::fold;

pub(super) const FORMAT: Format = Format { extension: "toml", naming: Naming::Field, read };

/// The table and key that turn a tool off.
const SWITCHES: [(&str, &str, Tool); 3] = [
    ("features", "multi_agent", Tool::Task),
    ("agents", "enabled", Tool::Task),
    ("features", "shell_tool", Tool::Bash),
];

pub(super) fn load(roles: &mut Roles, level: &Level) {
    let home = host_folder(level.environment, "CODEX_HOME", ".codex");
    level.load(roles, Some(home.join("agents")), ".codex/agents", &FORMAT);
}

fn read(text: &str) -> Result<Option<Role>, Flaw> {
    let table: BTreeMap<Spanned<String>, Value> =
        toml::from_str(text).map_err(|error| Flaw::from_toml(text, &error))?;
    let field = |(name, value): (Spanned<String>, _)| {
        Field::new(name.get_ref(), line_at(text, name.span().start), value)
    };
    let fields = Fields::new(table.into_iter().take(Fields::LIMIT + 1).map(field).collect())?;
    let prompt = fields.text(&["developerinstructions"])?;
    let prompt =
        prompt.ok_or_else(|| Flaw::new(1, "`developer_instructions` is missing; put the prompt there"))?;
    let mut role = Role::from_fields(&fields, &prompt)?;
    read_sandbox(&mut role, &fields)?;
    for (table, key, tool) in SWITCHES {
        if fields.get(&[table]).and_then(|field| field.value.get(key)) == Some(&Value::Bool(false)) {
            role.denied.insert(tool);
        }
    }
    Ok(Some(role))
}

pub(super) fn read_sandbox(role: &mut Role, fields: &Fields) -> Result<(), Flaw> {
    let is_read_only = |mode: &str| match fold(mode).as_str() {
        "readonly" => Some(true),
        "workspacewrite" | "dangerfullaccess" => Some(false),
        _ => None,
    };
    let modes = "read-only, workspace-write or danger-full-access";
    role.read_only |= fields.parsed(&["sandboxmode"], modes, is_read_only)?.unwrap_or(false);
    Ok(())
}
