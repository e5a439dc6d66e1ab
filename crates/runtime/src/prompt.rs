//! The words that frame an assignment. What siblings have in common comes first, so that it is cached once.

use std::fmt::Write;

use serde_json::Value;
use subcontract_config::{Role, Skill};
use subcontract_core::{Contract, Tool, ToolDefinition, text};

use crate::catalog::Catalog;
use crate::schema;

const ROLE_INDEX_BYTES: usize = 2400;
const ROLE_DESCRIPTION_BYTES: usize = 160;

pub fn system(catalog: &Catalog, role: &Role, delegates: bool, warnings: &mut Vec<String>) -> String {
    let (project, folder) = (catalog.caller.project(), catalog.caller.folder());
    // A small model takes a full stop after a path for part of it.
    let mut system = format!("{}\n\nThe project's folder is {}/", role.prompt.trim(), project.display());
    if folder != project {
        let _ = write!(system, "\nYou start in {}/", folder.display());
    }
    if let Some(instructions) = &catalog.instructions {
        let _ = write!(system, "\n\n# The project's instructions\n\n{}", instructions.trim());
    }
    let (files, start) = catalog.places();
    let (skills, left_out) = subcontract_config::skills(&catalog.environment, &files, &start, role);
    warnings.extend(left_out);
    for Skill { name, folder, text } in skills {
        let folder = folder.strip_prefix(&files).map_or(folder.clone(), |inside| project.join(inside));
        let _ = write!(system, "\n\n# The skill {name}\n\nIts files are in {}.\n\n{text}", folder.display());
    }
    if delegates {
        let _ = write!(system, "\n\n# Roles for `task`\n{}", role_index(catalog));
    }
    system
}

/// Descriptions shrink as roles grow in number, and in the end names are left out too, but no built-in one.
fn role_index(catalog: &Catalog) -> String {
    let count = catalog.roles.iter().count();
    let share = (ROLE_INDEX_BYTES / count.max(1)).min(ROLE_DESCRIPTION_BYTES);
    let mut index = String::new();
    let (built_in, others): (Vec<_>, Vec<_>) =
        catalog.roles.iter().partition(|role| role.source == "built-in");
    for (listed, role) in built_in.into_iter().chain(others).enumerate() {
        if index.len() > ROLE_INDEX_BYTES {
            let _ = write!(index, "\n- and {} more", count - listed);
            break;
        }
        let _ = write!(index, "\n- {}", role.name);
        if let Some(room) = share.checked_sub(role.name.len() + 5).filter(|room| *room >= 20) {
            let _ =
                write!(index, ": {}", text::head(role.description.lines().next().unwrap_or_default(), room));
        }
    }
    index
}

pub fn definition(tool: Tool, output_schema: Option<&Value>) -> ToolDefinition {
    let definition = subcontract_tools::definition(tool);
    match output_schema {
        Some(output) if tool == Tool::Report => {
            ToolDefinition { parameters: schema::parameters(output), ..definition }
        }
        _ => definition,
    }
}

/// What the agent inherits. A fork has it in its history already, unless it has changed.
pub fn background(contract: &Contract, source: Option<&Contract>) -> String {
    let team = &contract.team;
    let mut background = String::new();
    let is_known = source.is_some_and(|Contract { team: known, .. }| {
        (&known.tags, &known.context, &known.context_files)
            == (&team.tags, &team.context, &team.context_files)
    });
    if is_known {
        return background;
    }
    if !team.tags.is_empty() {
        let _ = writeln!(background, "Tags: {}", Vec::from_iter(team.tags.iter().cloned()).join(", "));
    }
    for (key, value) in &team.context {
        let _ = writeln!(
            background,
            "{key}: {}",
            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
        );
    }
    for (name, text) in &team.context_files {
        let _ = writeln!(background, "<file name={name:?}>\n{}\n</file>", text.trim_end());
    }
    if let Some(task) = &team.parent_task {
        let _ = writeln!(background, "Your work is one part of your parent's task, which is: {task}");
    }
    if background.is_empty() {
        return background;
    }
    format!("<context>\nProject: {}\n{background}</context>", contract.project.display())
}

/// The terms that the system prompt and the tool list do not show.
pub fn own_terms(contract: &Contract, is_fork: bool) -> String {
    let mut lines = Vec::new();
    if is_fork {
        lines.push("You are a fork of the conversation above. Do only the assignment below.".to_owned());
        let callable = contract.tool_names();
        let is_withdrawn = |name: &&str| !callable.contains(name);
        let withdrawn =
            Vec::from_iter(contract.definitions.iter().map(|shown| &*shown.name).filter(is_withdrawn));
        if !withdrawn.is_empty() {
            lines.push(format!("You may no longer call: {}.", withdrawn.join(", ")));
        }
        if contract.authority.read_only {
            lines.push("You are read-only: nothing that you write is kept.".into());
        }
    }
    if !contract.authority.scope.is_whole_project() {
        lines.push(format!("You may change only these paths: {}.", contract.authority.scope));
    }
    if let Some(check) = &contract.check {
        lines.push(format!("You are done only when this command passes: {check}"));
    }
    if let Some(council) = &contract.team.council {
        lines.push(format!(
            "You have a seat in the council {council}. `peers` lists the seats, `send` to `council` writes a note \
             to all of them, and `wait` with `mail` waits for one."
        ));
    }
    if contract.team.flow.is_some() {
        lines.push(
            "You work in phases. You are told when each begins; close it with the `phase` tool.".into(),
        );
    }
    if lines.is_empty() { String::new() } else { format!("<terms>\n{}\n</terms>", lines.join("\n")) }
}
