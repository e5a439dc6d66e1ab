//! Gemini CLI's subagents.

use super::{Level, host_folder};
use crate::roles::folder::{Format, Naming};
use crate::roles::front_matter::Document;
use crate::roles::{Role, Roles};
use crate::text::Flaw;
use crate::tool_names::lookup;

const FORMAT: Format = Format { extension: "md", naming: Naming::Field, read };

pub(super) fn load(roles: &mut Roles, level: &Level) {
    let home = host_folder(level.environment, "GEMINI_CLI_HOME", "");
    level.load(roles, Some(home.join(".gemini/agents")), ".gemini/agents", &FORMAT);
}

fn read(text: &str) -> Result<Option<Role>, Flaw> {
    let Document { fields, body } = Document::parse(text)?;
    let is_local = |kind: &str| kind.eq_ignore_ascii_case("local").then_some(());
    fields.parsed(&["kind"], "local: a remote agent cannot run here", is_local)?;
    if let Some(card) = fields.get(&["agentcardurl", "agentcardjson"]) {
        return Err(card.flaw("makes this a remote agent, which cannot run here"));
    }
    let mut role = Role::from_fields(&fields, body)?;
    role.read_tool_lists(&fields, lookup)?;
    Ok(Some(role))
}
