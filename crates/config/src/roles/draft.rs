//! A role while it is being read: the fields that the dialects share.
//! A restriction that cannot be enforced as written takes the whole tool away.

use serde_json::Value;
use subcontract_core::{Effort, Tool, ToolPattern, ToolSet};

use super::Role;
use super::fields::{Field, Fields, is_slip, scalar};
use crate::text::{Flaw, joined};
use crate::tool_names::fold;

/// What a tool's name means in one dialect.
pub(super) type Vocabulary = fn(&str) -> Option<&'static [Tool]>;

impl Role {
    /// All but the tools. The name is empty unless the file gives one.
    pub(super) fn from_fields(fields: &Fields, prompt: &str) -> Result<Self, Flaw> {
        let fraction = |most: f64| move |text: &str| text.parse().ok().filter(|it| (0.0..=most).contains(it));
        let count = |text: &str| text.trim_end_matches(".0").parse::<u32>().ok();
        let mut role = Self {
            name: fields.text(&["name"])?.unwrap_or_default(),
            description: fields.text(&["description"])?.unwrap_or_default(),
            prompt: prompt.trim().to_owned(),
            read_only: fields.flag(&["readonly"])?.unwrap_or(false),
            model: fields.get(&["model"]).map(model).transpose()?.filter(|model| !model.is_empty()),
            temperature: fields.parsed(&["temperature"], "a number from 0 to 2", fraction(2.0))?,
            top_p: fields.parsed(&["topp"], "a number from 0 to 1", fraction(1.0))?,
            // To pi, zero means no limit.
            max_steps: fields
                .parsed(&["maxsteps", "steps", "maxturns"], "a whole number", count)?
                .filter(|steps| *steps > 0),
            skills: fields.get(&["skills"]).and_then(|field| field.names().ok()).unwrap_or_default(),
            ..Self::default()
        };
        role.skills.retain(|skill| !matches!(skill.as_str(), "true" | "false"));
        if let Some(level) =
            fields.text(&["effort", "reasoningeffort", "modelreasoningeffort", "thinking"])?
        {
            role.effort = effort(&level);
            if role.effort.is_none() {
                role.warnings.push(format!("the effort `{level}` is unknown, so the model's own is used"));
            }
        }
        if let Some(servers) = fields.get(&["mcpservers"]) {
            match servers.names() {
                Ok(names) => role
                    .other_tools
                    .extend(names.iter().filter_map(|name| ToolPattern::parse(&format!("mcp__{name}")))),
                Err(_) => role.warnings.push(
                    "MCP servers that a role file defines are not started; define them in the configuration"
                        .to_owned(),
                ),
            }
        }
        Ok(role)
    }

    pub(super) fn read_tool_lists(&mut self, fields: &Fields, vocabulary: Vocabulary) -> Result<(), Flaw> {
        for field in ["tools", "allowedtools"].iter().filter_map(|name| fields.get(&[name])) {
            self.allow_only(field, vocabulary)?;
        }
        self.read_denials(fields, vocabulary)
    }

    pub(super) fn allow_only(&mut self, field: &Field, vocabulary: Vocabulary) -> Result<(), Flaw> {
        let (mut tools, mut missing, mut has_all) = (ToolSet::new(), Vec::new(), false);
        if field.value.is_null() {
            self.warnings.push("`tools` is empty, so the role has none; remove the line to allow all".into());
        }
        for entry in field.names()? {
            let (name, is_partial) = without_arguments(&entry);
            match vocabulary(name) {
                _ if matches!(fold(&entry).as_str(), "*" | "all") => has_all = true,
                _ if fold(&entry) == "none" => {}
                Some(known @ [_, ..]) if is_partial => self.warn_of_partial(&entry, known),
                Some(known @ [_, ..]) => tools.extend(known),
                None if let Some(pattern) = ToolPattern::parse(name).filter(|_| !is_partial) => {
                    self.other_tools.insert(pattern);
                }
                _ => missing.push(entry),
            }
        }
        if !missing.is_empty() {
            self.warnings.push(format!("no tool here matches {}", joined(missing)));
        }
        if !has_all {
            self.narrow_to(tools);
        }
        Ok(())
    }

    pub(super) fn read_denials(&mut self, fields: &Fields, vocabulary: Vocabulary) -> Result<(), Flaw> {
        let lists = ["disallowedtools", "denytools", "excludetools"];
        for field in lists.iter().filter_map(|name| fields.get(&[name])) {
            for entry in field.names()? {
                let (name, is_partial) = without_arguments(&entry);
                if let Some(tools) = vocabulary(name) {
                    self.denied.extend(tools);
                    if name == "*" {
                        self.other_denied.extend(ToolPattern::everything());
                    }
                    if is_partial && !tools.is_empty() {
                        self.warn_of_partial(&entry, tools);
                    }
                } else if let Some(pattern) = widened(name) {
                    self.other_denied.insert(pattern);
                } else if let Some(meant) = Tool::ALL.iter().find(|tool| is_slip(&fold(name), tool.name())) {
                    return Err(field.flaw(format_args!("names the unknown tool `{name}`; is it `{meant}`?")));
                }
            }
        }
        Ok(())
    }

    /// A list of the roles that it may start: unless that is all of them, it starts none.
    pub(super) fn read_allowed_children(&mut self, field: Option<&Field>) -> Result<(), Flaw> {
        let Some(field) = field else { return Ok(()) };
        let names = field.names().or_else(|_| field.text().map(|text| vec![text]))?;
        if !names.iter().any(|name| matches!(name.as_str(), "*" | "all" | "true")) {
            self.denied.insert(Tool::Task);
            if !names.is_empty() {
                self.warn_of_partial(&format!("agents: {}", joined(names)), &[Tool::Task]);
            }
        }
        Ok(())
    }

    pub(super) fn narrow_to(&mut self, tools: ToolSet) {
        self.tools = Some(self.tools.take().map_or_else(|| tools.clone(), |earlier| &earlier & &tools));
    }

    pub(super) fn warn_of_partial(&mut self, rule: &str, tools: &[Tool]) {
        self.warnings
            .push(format!("`{rule}` cannot be enforced here, so the role goes without {}", joined(tools)));
    }

    /// Takes an effort that is written onto the model's name, as in `openai/gpt-5#high`.
    pub(super) fn split_effort_at(&mut self, separator: char) {
        if let Some((model, level)) = self.model.as_deref().and_then(|model| model.rsplit_once(separator))
            && (separator == '#' || effort(level).is_some())
        {
            self.effort = effort(level).or(self.effort);
            self.model = Some(model.to_owned());
        }
    }
}

/// The name in `Bash(git diff:*)`, and whether the rule covers only some uses of the tool.
fn without_arguments(entry: &str) -> (&str, bool) {
    match entry.split_once('(') {
        Some((name, arguments)) => (name.trim(), !matches!(arguments.trim(), "*)" | "**)")),
        None => (entry, false),
    }
}

/// For a denial: a pattern with a `*` inside it takes away all that starts as it does.
pub(super) fn widened(name: &str) -> Option<ToolPattern> {
    ToolPattern::parse(name.split_inclusive('*').next()?)
}

fn effort(level: &str) -> Option<Effort> {
    match level.to_lowercase().as_str() {
        "none" | "false" => Some(Effort::Off),
        "ultra" => Some(Effort::Max),
        level => level.parse().ok(),
    }
}

/// Copilot may list models in order of preference, and OpenCode may spell one out in parts.
fn model(field: &Field) -> Result<String, Flaw> {
    let part = |name: &str| field.value.get(name).and_then(Value::as_str);
    match (&field.value, part("providerID"), part("model"), part("variant")) {
        (Value::Array(models), ..) => Ok(models.first().and_then(scalar).unwrap_or_default()),
        (_, Some(provider), Some(id), Some(variant)) => Ok(format!("{provider}/{id}#{variant}")),
        (_, Some(provider), Some(id), None) => Ok(format!("{provider}/{id}")),
        _ => field.text(),
    }
}
