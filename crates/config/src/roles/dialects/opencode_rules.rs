//! OpenCode's three ways to write permissions. In each, the last rule that matches wins.

use std::path::Path;

use serde_json::Value;
use subcontract_core::{Tool, ToolPattern, ToolSet, is_secret};

use crate::roles::Role;
use crate::roles::draft::widened;
use crate::roles::fields::{Field, Fields, flag, scalar};
use crate::text::Flaw;
use crate::tool_names::{fold, lookup};

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Allow,
    Ask,
    Deny,
}

struct Rule<'a> {
    action: &'a str,
    tools: &'static [Tool],
    resource: &'a str,
    effect: Effect,
}

/// Reads `tools` as a list or as a map, the other lists, `permission` and `permissions`.
pub(super) fn read(role: &mut Role, fields: &Fields) -> Result<(), Flaw> {
    let mut rules = Vec::new();
    match fields.get(&["tools"]).filter(|field| field.value.is_object()) {
        Some(field) => {
            switches(field, &mut rules)?;
            role.read_denials(fields, lookup)?;
        }
        None => role.read_tool_lists(fields, lookup)?,
    }
    for field in ["permission", "permissions"].iter().filter_map(|name| fields.get(&[name])) {
        permissions(field, &mut rules)?;
    }
    apply(role, &rules);
    rules.iter().for_each(|rule| apply_outside(role, rule));
    Ok(())
}

fn switches<'a>(field: &'a Field, rules: &mut Vec<Rule<'a>>) -> Result<(), Flaw> {
    for (action, value) in field.value.as_object().into_iter().flatten() {
        let is_on =
            flag(value).ok_or_else(|| field.flaw(format_args!("needs true or false for `{action}`")))?;
        rules.push(if is_on {
            // `edit: true` must not undo `write: false`.
            Rule { action, tools: lookup(action).unwrap_or(&[]), resource: "*", effect: Effect::Allow }
        } else {
            Rule { action, tools: covered_by(action), resource: "*", effect: Effect::Deny }
        });
    }
    Ok(())
}

fn permissions<'a>(field: &'a Field, rules: &mut Vec<Rule<'a>>) -> Result<(), Flaw> {
    let mut add = |action: &'a str, resource: &'a str, effect: &Value| {
        let effect = match scalar(effect).map(|effect| effect.to_lowercase()).as_deref() {
            Some("allow") => Effect::Allow,
            Some("ask") => Effect::Ask,
            Some("deny") => Effect::Deny,
            _ => return Err(field.flaw(format_args!("needs allow, ask or deny for `{action}`"))),
        };
        rules.push(Rule { action, tools: covered_by(action), resource, effect });
        Ok(())
    };
    match &field.value {
        Value::Array(list) => list.iter().try_for_each(|rule| {
            let action = rule["action"].as_str().ok_or_else(|| field.flaw("has a rule without `action`"))?;
            add(action, rule["resource"].as_str().unwrap_or("*"), &rule["effect"])
        }),
        Value::Object(map) => map.iter().try_for_each(|(action, value)| match value {
            Value::Object(globs) => globs.iter().try_for_each(|(glob, effect)| add(action, glob, effect)),
            effect => add(action, "*", effect),
        }),
        effect => add("*", "*", effect),
    }
}

fn covered_by(action: &str) -> &'static [Tool] {
    match fold(action).as_str() {
        "edit" => &[Tool::Edit, Tool::Write],
        // Its `list` lists one folder, and is no reason to give or take `glob`.
        "list" => &[],
        _ => lookup(action).unwrap_or(&[]),
    }
}

/// OpenCode calls an MCP tool `server_tool`. Here a denial wins over a later rule, unless that names the same tools.
fn apply_outside(role: &mut Role, rule: &Rule) {
    let is_builtin =
        lookup(rule.action).is_some() || matches!(rule.action, "external_directory" | "doom_loop");
    if rule.action == "*" && rule.effect != Effect::Allow {
        role.other_tools.clear();
    }
    if is_builtin || !rule.action.contains(['_', '*']) {
        return;
    }
    let name =
        widened(rule.action).map_or_else(|| format!("mcp_{}", rule.action), |_| rule.action.to_owned());
    if rule.effect != Effect::Allow {
        role.other_denied.extend(widened(&name));
    } else if let Some(pattern) = ToolPattern::parse(&name).filter(|_| rule.resource == "*") {
        role.other_denied.remove(&pattern);
        role.other_tools.insert(pattern);
    }
}

fn apply(role: &mut Role, rules: &[Rule]) {
    let everything: ToolSet = Tool::ALL.iter().copied().collect();
    let mut allowed = everything.clone();
    let mut unenforceable = Vec::new();
    for rule in rules {
        let is_whole = matches!(rule.resource, "*" | "**");
        // The tools hide secret files whatever the role says.
        let is_kept_anyway =
            rule.tools == [Tool::Read] && is_secret(Path::new(rule.resource.trim_end_matches(".*")));
        match rule.effect {
            Effect::Allow if is_whole => allowed.extend(rule.tools),
            Effect::Allow => {}
            _ if is_kept_anyway => continue,
            Effect::Ask | Effect::Deny => allowed.retain(|tool| !rule.tools.contains(tool)),
        }
        if !is_whole || rule.effect == Effect::Ask {
            unenforceable.push(rule);
        }
    }
    let mut warned = ToolSet::new();
    for rule in unenforceable {
        let lost = rule.tools.iter().copied().filter(|tool| !allowed.contains(tool) && warned.insert(*tool));
        let lost: Vec<_> = lost.collect();
        if !lost.is_empty() {
            let detail = if rule.effect == Effect::Ask { "ask" } else { rule.resource };
            role.warn_of_partial(&format!("{}: {detail}", rule.action), &lost);
        }
    }
    if rules.iter().any(|rule| rule.action == "*" && rule.effect != Effect::Allow) {
        role.narrow_to(allowed);
    } else {
        role.denied.extend(&everything - &allowed);
    }
}
