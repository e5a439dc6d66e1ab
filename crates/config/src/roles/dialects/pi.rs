//! The files of pi's two subagent extensions, whose fields do not clash.

use subcontract_core::Tool;

use super::{Level, host_folder};
use crate::roles::folder::{Format, Naming};
use crate::roles::front_matter::Document;
use crate::roles::{Role, Roles};
use crate::text::Flaw;
use crate::tool_names::lookup;

const FORMAT: Format = Format { extension: "md", naming: Naming::Field, read };
/// Many programs keep files in `.agents`.
const SHARED_FORMAT: Format = Format { read: read_in_shared_folder, ..FORMAT };

pub(super) fn load(roles: &mut Roles, level: &Level) {
    let home = host_folder(level.environment, "PI_CODING_AGENT_DIR", ".pi/agent");
    level.load(roles, None, ".agents", &SHARED_FORMAT);
    level.load(roles, Some(home.join("agents")), ".pi/agents", &FORMAT);
}

fn read(text: &str) -> Result<Option<Role>, Flaw> {
    role(Document::parse(text)?)
}

fn read_in_shared_folder(text: &str) -> Result<Option<Role>, Flaw> {
    Document::parse_unless_documentation(text)?.map_or(Ok(None), role)
}

fn role(Document { fields, body }: Document) -> Result<Option<Role>, Flaw> {
    if fields.flag(&["enabled"])? == Some(false) {
        return Ok(None);
    }
    let mut role = Role::from_fields(&fields, body)?;
    if let Some(package) = fields.text(&["package"])?.filter(|_| !role.name.is_empty()) {
        role.name = format!("{package}.{}", role.name);
    }
    role.split_effort_at(':');
    role.read_tool_lists(&fields, lookup)?;
    role.read_allowed_children(fields.get(&["allowedagents", "allowedsubagents"]))?;
    let has_no_depth = fields.text(&["maxsubagentdepth"])?.is_some_and(|depth| depth == "0");
    if has_no_depth || fields.flag(&["allownestedsubagents"])? == Some(false) {
        role.denied.insert(Tool::Task);
    }
    Ok(Some(role))
}
