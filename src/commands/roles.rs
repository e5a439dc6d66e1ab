use subcontract_core::{Environment, Result, text};
use subcontract_runtime::RoleSummary;

use crate::app::Common;
use crate::output::{self, Exit};
use crate::render;

/// List the roles, or show one
#[derive(clap::Args)]
pub struct Roles {
    name: Option<String>,
}

impl Roles {
    pub fn run(self, environment: &Environment, common: &Common) -> Result<Exit> {
        let (roles, problems) =
            subcontract_runtime::roles(environment, &common.caller()?, self.name.as_deref())?;
        problems.iter().for_each(|problem| output::warn(problem));
        output::value(common.json, &roles, |roles| match self.name {
            Some(_) => render::lines(roles, describe),
            None => {
                let row = |role: &RoleSummary| [role.name.clone(), render::brief(&role.description, 64)];
                render::table(["ROLE", "DESCRIPTION"], roles.iter().map(row))
            }
        })
    }
}

fn describe(role: &RoleSummary) -> String {
    role.warnings.iter().for_each(|warning| output::warn(warning));
    format!(
        "{}: {}\n\nsource: {}\ntools: {}\nmodel: {}\nread-only: {}\n\n{}",
        role.name,
        role.description,
        role.source,
        text::list(&role.tools, usize::MAX),
        role.model.as_deref().unwrap_or("the default"),
        if role.read_only { "yes" } else { "no" },
        role.prompt.trim(),
    )
}
