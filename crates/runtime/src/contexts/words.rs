//! What a host's child is told.

use subcontract_core::text;
use subcontract_store::{Dispatch, HostContext};

/// These start the prompt lines by which a hook knows a child.
pub const CONTEXT_LABEL: &str = "subcontract_context:";
pub const HOST_KEY_LABEL: &str = "subcontract_host_key:";

pub fn suggested_key(context: &HostContext) -> String {
    format!("{}-{}", context.terms.host.as_deref().unwrap_or("host"), context.id)
}

pub fn host_key(context: &HostContext) -> String {
    context.host_key.clone().unwrap_or_else(|| suggested_key(context))
}

pub fn bind_command(context: &HostContext) -> String {
    format!("subcontract context bind {} {}", context.id, host_key(context))
}

pub fn prompt_lines(context: &HostContext) -> Vec<String> {
    vec![
        format!("{CONTEXT_LABEL} {}", context.id),
        format!("{HOST_KEY_LABEL} {}", host_key(context)),
        format!(
            "You are a child agent. Unless you have been shown your <contract>, first run `{}`. If that gives \
             you no contract, stop and answer `status: needs_context`.",
            bind_command(context)
        ),
    ]
}

/// The rules come before the goal, because Codex cuts a hook's words at about 2,500 tokens.
pub fn contract(HostContext { id, terms, .. }: &HostContext) -> String {
    let duty = match (terms.dispatch, terms.role.as_str()) {
        (Dispatch::Advisory, _) => "Your parent takes what you report as advice.",
        (_, "research") => "Find things out, and write your findings into the task folder.",
        (_, "implement") => "Make the change, and check it.",
        _ => "Review the work and run its tests. Report faults, and do not fix them.",
    };
    let writable = if terms.read_only { "nothing".to_owned() } else { terms.scope.to_string() };
    let mut lines = vec![
        format!("<contract id=\"{id}\">"),
        format!("You are a child agent in the role {}, and not the main conversation. {duty}", terms.role),
        "Do not start agents, commit, resume the main conversation, or start, finish or archive tasks."
            .into(),
        "Begin your last message with the line `status: success`, `status: needs_context` or \
         `status: blocked`, and then give your report."
            .into(),
        format!("Project: {}", terms.project.display()),
        format!("You may change: {writable}"),
    ];
    let files = Vec::from_iter(terms.allow.iter().map(|file| file.display()));
    let fields = [
        ("Task folder", terms.task_dir.as_ref().map(|folder| folder.display().to_string())),
        ("Read first", (!files.is_empty()).then(|| text::list(&files, files.len()))),
        ("Title", Some(terms.title.clone())),
        ("Expected output", terms.expected_output.clone()),
        ("Goal", Some(terms.goal.clone())),
    ];
    lines.extend(fields.into_iter().filter_map(|(label, value)| Some(format!("{label}: {}", value?))));
    lines.join("\n") + "\n</contract>"
}
