//! GitHub Copilot's custom agents.

use subcontract_core::Tool;

use super::{Level, host_folder};
use crate::roles::folder::{Format, Naming};
use crate::roles::front_matter::Document;
use crate::roles::{Role, Roles};
use crate::text::Flaw;
use crate::tool_names::{fold, lookup};

const FORMAT: Format = Format { extension: "md", naming: Naming::File, read };

/// VS Code's own tools are written `group/tool`; any other prefix is an MCP server.
const GROUPS: [&str; 8] = ["read", "search", "edit", "execute", "runcommands", "web", "agent", "vscode"];

pub(super) fn load(roles: &mut Roles, level: &Level) {
    let home = host_folder(level.environment, "COPILOT_HOME", ".copilot");
    level.load(roles, Some(home.join("agents")), ".github/agents", &FORMAT);
}

fn read(text: &str) -> Result<Option<Role>, Flaw> {
    let Document { fields, body } = Document::parse(text)?;
    let mut role = Role::from_fields(&fields, body)?;
    role.read_tool_lists(&fields, vocabulary)?;
    role.read_allowed_children(fields.get(&["agents"]))?;
    Ok(Some(role))
}

fn vocabulary(name: &str) -> Option<&'static [Tool]> {
    let name = fold(name);
    match name.split_once('/') {
        Some((group, _)) if !GROUPS.contains(&group) => None,
        Some((group, "*")) => vocabulary(group),
        Some((_, tool)) => lookup(tool).or(Some(&[])),
        None if matches!(name.as_str(), "edit" | "write" | "multiedit" | "notebookedit") => {
            Some(&[Tool::Edit, Tool::Write])
        }
        None => lookup(&name),
    }
}
