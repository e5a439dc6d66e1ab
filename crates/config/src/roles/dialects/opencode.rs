//! OpenCode's agents, in both of its dialects: Markdown files, and entries in `opencode.json`.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};
use subcontract_core::{Error, Result};

use super::{Level, host_folder, opencode_rules, read_json};
use crate::roles::fields::Fields;
use crate::roles::folder::{FILE_LIMIT, Format, Naming, named};
use crate::roles::front_matter::Document;
use crate::roles::{Role, Roles, built_in, identity};
use crate::text::{Flaw, printable};

const FORMAT: Format = Format { extension: "md", naming: Naming::Path, read };

/// An entry for one of these, with no prompt, only tunes OpenCode itself.
const ITS_OWN: [&str; 7] = ["build", "plan", "general", "explore", "title", "summary", "compaction"];

const ENTRY_LIMIT: usize = 500;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    agent: Map<String, Value>,
    agents: Map<String, Value>,
}

pub(super) fn load(roles: &mut Roles, level: &Level) {
    let home = host_folder(level.environment, "XDG_CONFIG_HOME", ".config").join("opencode");
    for folder in ["agent", "agents"] {
        level.load(roles, Some(home.join(folder)), &format!(".opencode/{folder}"), &FORMAT);
    }
    let folders =
        level.project_folder.map_or(vec![home], |folder| vec![folder.into(), folder.join(".opencode")]);
    for path in
        folders.iter().flat_map(|folder| [folder.join("opencode.json"), folder.join("opencode.jsonc")])
    {
        if let Err(error) = load_configuration(roles, &path, level) {
            roles.add_unreadable(&error);
        }
    }
}

fn read(text: &str) -> Result<Option<Role>, Flaw> {
    let Document { fields, body } = Document::parse(text)?;
    role(&fields, body)
}

fn role(fields: &Fields, prompt: &str) -> Result<Option<Role>, Flaw> {
    if fields.flag(&["disable", "disabled"])? == Some(true) {
        return Ok(None);
    }
    let mut role = Role::from_fields(fields, prompt)?;
    role.split_effort_at('#');
    opencode_rules::read(&mut role, fields)?;
    Ok(Some(role))
}

fn load_configuration(roles: &mut Roles, path: &Path, level: &Level) -> Result<()> {
    let Some((Configuration { agent, agents }, text)) = read_json(path, level.boundary)? else {
        return Ok(());
    };
    if agent.len() + agents.len() > ENTRY_LIMIT {
        return Err(
            Flaw::new(1, format!("this file is past the limit of {ENTRY_LIMIT} agents")).in_file(path)
        );
    }
    for (name, value) in agent.into_iter().chain(agents) {
        match entry(&name, value, &text, path, level) {
            Ok(Some(role)) if role.prompt.is_empty() => adjust(roles, role),
            Ok(Some(role)) => roles.add(role),
            Ok(None) => {}
            Err(error) => roles.add_broken(&name, error),
        }
    }
    Ok(())
}

fn entry(name: &str, value: Value, text: &str, path: &Path, level: &Level) -> Result<Option<Role>> {
    let start = text.find(&format!("\"{name}\"")).unwrap_or(0);
    let read = || {
        let Value::Object(map) = value else {
            return Err(Flaw::at(text, start, "an agent must be an object"));
        };
        let fields = Fields::from_map(map, text, start)?;
        role(&fields, &fields.text(&["prompt", "system"])?.unwrap_or_default())
    };
    let Some(mut role) = read().map_err(|flaw| flaw.in_file(path))? else { return Ok(None) };
    role.prompt = with_files(&role.prompt, path, level)?;
    named(role, name.to_owned(), path).map(Some)
}

/// Fills in each `{file:PATH}`. `{env:NAME}` stays as it is: variables hold keys.
fn with_files(prompt: &str, path: &Path, level: &Level) -> Result<String> {
    let mut filled = String::new();
    let mut rest = prompt;
    while let Some((before, after)) = rest.split_once("{file:")
        && let Some((written, after)) = after.split_once('}')
    {
        let file = match written.strip_prefix("~/") {
            Some(below_home) => level.environment.home.join(below_home),
            None => path.parent().unwrap_or(path).join(written),
        };
        let missing =
            || Error::usage(printable(format!("{}: the prompt file {written} is missing", path.display())));
        let room = FILE_LIMIT.saturating_sub(filled.len() as u64);
        filled.extend([before, level.boundary.read(&file, room)?.ok_or_else(missing)?.trim()]);
        rest = after;
    }
    Ok(filled + rest)
}

/// An entry without a prompt changes the role of that name, and can only narrow it.
fn adjust(roles: &mut Roles, changes: Role) {
    let key = identity(&changes.name);
    match roles.named.get(&key) {
        Some(Ok(known)) if known.source != built_in::SOURCE => {
            let mut role = known.clone();
            if let Some(tools) = changes.tools {
                role.narrow_to(tools);
            }
            role.denied.extend(changes.denied);
            role.read_only |= changes.read_only;
            role.model = changes.model.or(role.model);
            role.effort = changes.effort.or(role.effort);
            role.temperature = changes.temperature.or(role.temperature);
            role.top_p = changes.top_p.or(role.top_p);
            role.max_steps = changes.max_steps.or(role.max_steps);
            role.warnings.extend(changes.warnings);
            roles.add(role);
        }
        None if !ITS_OWN.contains(&key.as_str()) => roles.add(changes),
        _ => {}
    }
}
