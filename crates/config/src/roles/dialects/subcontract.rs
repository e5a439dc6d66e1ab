//! Our own role files. Other hosts' restrictions count here too, since files get copied in.

use super::{Level, claude, codex, opencode_rules};
use crate::roles::folder::{Format, Naming};
use crate::roles::front_matter::Document;
use crate::roles::{Role, Roles};
use crate::text::Flaw;

pub(super) const FORMAT: Format = Format { extension: "md", naming: Naming::Field, read };

pub(super) fn load(roles: &mut Roles, level: &Level) {
    level.load(roles, Some(level.environment.config_folder.join("agents")), ".subcontract/agents", &FORMAT);
}

fn read(text: &str) -> Result<Option<Role>, Flaw> {
    let Document { fields, body } = Document::parse(text)?;
    let mut role = Role::from_fields(&fields, body)?;
    role.profile = fields.text(&["profile"])?;
    opencode_rules::read(&mut role, &fields)?;
    claude::read_guards(&mut role, &fields)?;
    codex::read_sandbox(&mut role, &fields)?;
    Ok(Some(role))
}
