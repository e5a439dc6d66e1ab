//! The hooks that hold a host's own children to their contexts.

use serde_json::{Value, json};
use subcontract_core::{Environment, Error, Result};

use super::{Change, Host, Registration, json};
use crate::hook::{Event, TIMEOUT_SECONDS, quoted};

const PLUGIN: &str = include_str!("../../opencode/subcontract.js");
/// What the plugin has in place of the installed program.
const PLACEHOLDER: &str = r#"{ program: "subcontract", variables: {} }"#;

pub fn change(
    host: Host,
    environment: &Environment,
    registration: Option<&Registration>,
) -> Result<Option<Change>> {
    let name = match host {
        Host::ClaudeCode => "settings.json",
        Host::Codex => "hooks.json",
        Host::OpenCode => return plugin(environment, registration).map(Some),
        Host::Gemini => return Ok(None),
    };
    let ending = format!(" hook {}", host.name());
    let command = registration.map(|Registration { program, home, .. }| {
        let home = home.as_ref().map(|home| format!("SUBCONTRACT_HOME={} ", quoted(home)));
        format!("{}{}{ending}", home.unwrap_or_default(), quoted(program))
    });
    let group = (command.as_ref()).map(
        |command| json!({"hooks": [{"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}]}),
    );
    let runs = |hook: &Value| hook["command"].as_str().map(str::to_owned);
    let is_ours =
        |hook: &Value| runs(hook).is_some_and(|line| line.contains("subcontract") && line.ends_with(&ending));
    let hooks_of = |group: &Value| group["hooks"].as_array().cloned().unwrap_or_default();
    let is_present =
        |group: &Value| command.is_some() && hooks_of(group).iter().any(|hook| runs(hook) == command);
    // A group to which the user has added a hook is theirs.
    let is_stale =
        |group: &Value| !is_present(group) && matches!(&hooks_of(group)[..], [hook] if is_ours(hook));
    let edit = |text: &str| {
        Event::HANDLED.iter().try_fold(text.to_owned(), |text, (event, _)| {
            let path = ["hooks", event];
            let text = json::remove_items(&text, &path, is_stale)?;
            let is_there =
                json::read(&text, &path)?.as_array().is_some_and(|groups| groups.iter().any(is_present));
            match &group {
                Some(group) if !is_there => json::push(&text, &path, group),
                _ => Ok(text),
            }
        })
    };
    Change::plan(host.folder(environment).join(name), group.clone().into(), edit).map(Some)
}

fn plugin(environment: &Environment, registration: Option<&Registration>) -> Result<Change> {
    let installed = registration.map(|Registration { program, home, .. }| {
        let variables = Value::from_iter(home.iter().map(|home| ("SUBCONTRACT_HOME", home.as_str())));
        json!({"program": program, "variables": variables})
    });
    let path = Host::OpenCode.folder(environment).join("plugins/subcontract.js");
    let first_line = PLUGIN.lines().next().unwrap_or_default();
    let edit = |text: &str| match (text.is_empty() || text.starts_with(first_line), &installed) {
        (true, Some(installed)) => Ok(PLUGIN.replace(PLACEHOLDER, &installed.to_string())),
        (true, None) => Ok(String::new()),
        (false, Some(_)) => Err(Error::usage("this plugin is not one that `setup` wrote")),
        (false, None) => Ok(text.to_owned()),
    };
    Ok(Change::plan(path, installed.clone().into(), edit)?.deleting(installed.is_none()))
}
