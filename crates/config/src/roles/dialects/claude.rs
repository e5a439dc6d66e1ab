//! Claude Code's subagents.

use std::path::PathBuf;

use serde_json::Value;
use subcontract_core::{Environment, Tool};

use super::{Level, host_folder};
use crate::roles::fields::Fields;
use crate::roles::folder::{Format, Naming};
use crate::roles::front_matter::Document;
use crate::roles::{Role, Roles};
use crate::text::Flaw;
use crate::tool_names::{fold, lookup};

const FORMAT: Format = Format { extension: "md", naming: Naming::Field, read };
/// A plugin's role needs no `name`.
pub(super) const PLUGIN_FORMAT: Format = Format { read: read_of_plugin, ..FORMAT };

pub(super) fn home(environment: &Environment) -> PathBuf {
    host_folder(environment, "CLAUDE_CONFIG_DIR", ".claude")
}

pub(super) fn load(roles: &mut Roles, level: &Level) {
    level.load(roles, Some(home(level.environment).join("agents")), ".claude/agents", &FORMAT);
}

fn read(text: &str) -> Result<Option<Role>, Flaw> {
    Document::parse_unless_documentation(text)?.map(role).transpose()
}

fn read_of_plugin(text: &str) -> Result<Option<Role>, Flaw> {
    Document::parse(text).map_or_else(|_| read(text), |document| role(document).map(Some))
}

fn role(Document { fields, body }: Document) -> Result<Role, Flaw> {
    let mut role = Role::from_fields(&fields, body)?;
    role.read_tool_lists(&fields, lookup)?;
    read_guards(&mut role, &fields)?;
    Ok(role)
}

pub(super) fn read_guards(role: &mut Role, fields: &Fields) -> Result<(), Flaw> {
    let is_plan = |mode: &str| match fold(mode).as_str() {
        "plan" => Some(true),
        "default" | "manual" | "acceptedits" | "auto" | "dontask" | "bypasspermissions" | "delegate" => {
            Some(false)
        }
        _ => None,
    };
    let modes = "plan, default, acceptEdits, auto, dontAsk or bypassPermissions";
    role.read_only |= fields.parsed(&["permissionmode"], modes, is_plan)?.unwrap_or(false);

    let Some(hooks) = fields.get(&["hooks"]) else { return Ok(()) };
    role.warnings.push("hooks in a role file are not run".to_owned());
    // Such a hook may be all that stands between the tool and harm.
    for hook in hooks.value.get("PreToolUse").and_then(Value::as_array).into_iter().flatten() {
        let matcher = hook.get("matcher").and_then(Value::as_str).unwrap_or_default();
        let names = matcher.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let tools: Vec<Tool> = match matcher {
            "" | "*" | ".*" => vec![Tool::Edit, Tool::Write, Tool::Bash],
            _ => names.filter_map(lookup).flatten().copied().collect(),
        };
        if !tools.is_empty() {
            role.warn_of_partial("hooks.PreToolUse", &tools);
            role.denied.extend(tools);
        }
    }
    Ok(())
}
