//! Where well-known programs need more than the protocol, or depart from it.

use std::path::Path;

use agent_client_protocol::v1::schema::Meta;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quirks {
    Claude,
    Codex,
    None,
}

impl Quirks {
    pub fn of(program: &Path) -> Self {
        match program.file_name().and_then(|name| name.to_str()) {
            Some("claude-agent-acp") => Self::Claude,
            Some("codex-acp") => Self::Codex,
            _ => Self::None,
        }
    }

    /// Codex's own sandbox cannot start inside ours. Without ours, it must ask us and not a reviewer of its own.
    pub fn variable(self, is_confined: bool) -> Option<(&'static str, &'static str)> {
        let mode = if is_confined { "agent-full-access" } else { "workspace-write" };
        (self == Self::Codex).then_some(("INITIAL_AGENT_MODE", mode))
    }

    /// Unless a client declares this extension, Codex reports a failed turn as a finished one.
    pub fn client_meta(self) -> Option<Meta> {
        let meta = json!({"jetbrains": {"air": {"version": 1, "capabilities": ["sessionFailure"]}}});
        meta.as_object().cloned().filter(|_| self == Self::Codex)
    }

    /// The protocol's cost is the whole session's. Claude's counts from the program's start.
    pub fn counts_cost_anew(self) -> bool {
        self == Self::Claude
    }
}

/// Why a turn failed, although it has a stop reason.
pub(super) fn failure(meta: Option<&Meta>) -> Option<String> {
    let failure = meta?.get("jetbrains")?.pointer("/air/sessionFailure")?;
    Some(failure["title"].as_str().map_or_else(|| failure.to_string(), str::to_owned))
}

/// Codex asks for these as for a command, but no sandbox bounds what they do.
pub(super) fn is_mcp_call(meta: Option<&Meta>) -> bool {
    meta.and_then(|meta| meta.get("is_mcp_tool_approval")) == Some(&Value::Bool(true))
}
