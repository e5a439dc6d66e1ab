//! The roles that a caller can name.

use serde::Serialize;
use subcontract_config::{Role, Roles};
use subcontract_core::{Environment, Result, Tool};

use crate::Caller;
use crate::resolve::{BY_CONTRACT, WRITING};

/// What `roles` prints.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct RoleSummary {
    pub name: String,
    pub description: String,
    /// A path, or `built-in`.
    pub source: String,
    pub tools: Vec<String>,
    /// As its file has it.
    pub model: Option<String>,
    pub read_only: bool,
    pub prompt: String,
    pub warnings: Vec<String>,
}

/// All roles, or the one named; and what is wrong with the files that could not be read.
pub fn roles(
    environment: &Environment,
    caller: &Caller,
    name: Option<&str>,
) -> Result<(Vec<RoleSummary>, Vec<String>)> {
    let roles = Roles::load(environment, caller.project(), caller.folder(), &[]);
    let found = match name {
        Some(name) => vec![summarise(roles.find(name)?)],
        None => roles.iter().map(summarise).collect(),
    };
    Ok((found, roles.problems().to_vec()))
}

fn summarise(role: &Role) -> RoleSummary {
    let has = |tool: &&Tool| {
        role.tools.as_ref().is_none_or(|tools| tools.contains(tool))
            && !(role.denied.contains(tool)
                || BY_CONTRACT.contains(tool)
                || role.read_only && WRITING.contains(tool))
    };
    let outside = role.other_tools.difference(&role.other_denied).map(ToString::to_string);
    RoleSummary {
        name: role.name.clone(),
        description: role.description.clone(),
        source: role.source.clone(),
        tools: Tool::ALL.iter().filter(has).map(ToString::to_string).chain(outside).collect(),
        model: role.model.clone(),
        read_only: role.read_only,
        prompt: role.prompt.clone(),
        warnings: role.warnings.clone(),
    }
}
