//! The tools as a model sees them. Every request pays for these words, so they are few.

use serde_json::{Map, json};
use subcontract_core::{Tool, ToolDefinition};

use Kind::{Boolean, Integer, Text, Texts};

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Texts,
    Integer,
    Boolean,
}

type Parameters = &'static [(&'static str, Kind)];

pub fn definition(tool: Tool) -> ToolDefinition {
    let (description, required, optional) = terms(tool);
    let properties = required.iter().chain(optional).map(|(name, kind)| {
        let schema = match kind {
            Text => json!({"type": "string"}),
            Texts => json!({"type": "array", "items": {"type": "string"}}),
            Integer => json!({"type": "integer"}),
            Boolean => json!({"type": "boolean"}),
        };
        (name.to_string(), schema)
    });
    let mut parameters = json!({"type": "object", "properties": properties.collect::<Map<_, _>>()});
    if !required.is_empty() {
        parameters["required"] = required.iter().map(|(name, _)| *name).collect();
    }
    ToolDefinition { name: tool.name().into(), description: description.into(), parameters }
}

/// What it does, the arguments that it needs, and those that it may have.
fn terms(tool: Tool) -> (&'static str, Parameters, Parameters) {
    match tool {
        Tool::Read => (
            "Read a file, image or folder. offset, limit: lines",
            &[("path", Text)],
            &[("offset", Integer), ("limit", Integer), ("column", Integer)],
        ),
        Tool::Grep => ("Search files by regex. path may be a glob", &[("pattern", Text)], &[("path", Text)]),
        Tool::Glob => ("Find files, e.g. src/**/*.rs", &[("pattern", Text)], &[("path", Text)]),
        Tool::Edit => (
            "Replace exact text that occurs once",
            &[("path", Text), ("old_string", Text), ("new_string", Text)],
            &[("replace_all", Boolean)],
        ),
        Tool::Write => ("Create or overwrite a file", &[("path", Text), ("content", Text)], &[]),
        Tool::Bash => (
            "Run a command; no stdin. network needs approval",
            &[("command", Text)],
            &[("timeout_s", Integer), ("background", Boolean), ("network", Boolean)],
        ),
        Tool::Fetch => ("Read a web page", &[("url", Text)], &[("offset", Integer)]),
        Tool::Task => (
            "Delegate to an agent that sees only prompt (fork: my history too). Its edits need integrate. \
             scope: globs it may change. check: command that must pass. continue_from: agent id",
            &[("prompt", Text)],
            &[
                ("description", Text),
                ("name", Text),
                ("role", Text),
                ("model", Text),
                ("scope", Texts),
                ("check", Text),
                ("lock", Text),
                ("flow", Text),
                ("max_steps", Integer),
                ("background", Boolean),
                ("continue_from", Text),
                ("fork", Boolean),
            ],
        ),
        Tool::Wait => (
            "Await agents' reports. offset: read on. mail: wake on a message",
            &[],
            &[("ids", Texts), ("timeout_s", Integer), ("offset", Integer), ("mail", Boolean)],
        ),
        Tool::Cancel => ("Stop agents", &[("ids", Texts)], &[]),
        Tool::Diff => ("Show an agent's edits", &[("id", Text)], &[("offset", Integer)]),
        Tool::Integrate => ("Merge agents' edits into my files", &[("ids", Texts)], &[]),
        Tool::Peers => ("List my siblings", &[], &[]),
        Tool::Send => {
            ("Message a name, id, parent or siblings", &[("to", Text), ("text", Text)], &[("type", Text)])
        }
        Tool::Ask => ("Ask my caller and wait", &[("question", Text)], &[]),
        Tool::Report => ("Give the final result", &[], &[]),
        Tool::Phase => ("Close the open phase", &[("name", Text), ("output", Text)], &[]),
    }
}
