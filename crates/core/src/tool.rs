use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

named_enum! {
    pub enum Tool: "tool" {
        Read = "read",
        Grep = "grep",
        Glob = "glob",
        Edit = "edit",
        Write = "write",
        Bash = "bash",
        Fetch = "fetch",
        Task = "task",
        Wait = "wait",
        Cancel = "cancel",
        Diff = "diff",
        Integrate = "integrate",
        Peers = "peers",
        Send = "send",
        Ask = "ask",
        Report = "report",
        Phase = "phase",
    }
}

pub type ToolSet = BTreeSet<Tool>;

/// A tool as the model sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    /// A JSON Schema whose root is an object.
    pub parameters: serde_json::Value,
}

/// A file change that is about to be made: enough to tell, after a crash, whether it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EditIntent {
    pub path: String,
    /// The content's digest; `None` for a file that does not exist yet.
    pub before: Option<String>,
    pub after: String,
}
