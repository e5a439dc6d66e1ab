use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Executor, Model, OutsideAuthority, OutsideTool, Scope, Team, ToolDefinition, ToolSet};

/// An agent's resolved terms, frozen at spawn. Siblings with equal terms share one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contract {
    pub role: String,
    pub system: String,
    /// What the model is shown. A fork keeps this list even where `tools` is narrower.
    pub definitions: Vec<ToolDefinition>,
    /// What the agent itself may call.
    pub tools: ToolSet,
    /// The MCP and custom tools that it may call too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<OutsideTool>,
    pub model: Model,
    pub authority: Authority,
    pub schema: Option<serde_json::Value>,
    /// A command that must pass before the agent is done.
    pub check: Option<String>,
    /// Merge the work once it is done.
    pub integrate: bool,
    pub lock: Option<String>,
    pub project: PathBuf,
    /// Where the agent was started, from the project's root.
    pub folder: PathBuf,
    pub workspace: WorkspaceSettings,
    #[serde(default)]
    pub team: Team,
    /// `None` is our own loop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executor: Option<Executor>,
}

impl Contract {
    /// All that the agent itself may call.
    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool.name()).chain(self.outside.iter().map(|tool| &*tool.name)).collect()
    }

    pub fn start_folder(&self) -> PathBuf {
        self.project.components().chain(self.folder.components()).collect()
    }
}

/// The most that an agent and its descendants may do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Authority {
    pub tools: ToolSet,
    #[serde(default)]
    pub outside: OutsideAuthority,
    /// Nothing that it writes is kept.
    pub read_only: bool,
    pub scope: Scope,
    pub in_place: bool,
    pub network: bool,
    pub no_sandbox: bool,
    /// Absolute, with links resolved.
    pub allow_read: Vec<PathBuf>,
    pub allow_write: Vec<PathBuf>,
    pub approvals: Approvals,
    /// A server's caller may have written its script, which can then name only the executors that a model can.
    #[serde(default)]
    pub is_served: bool,
}

named_enum! {
    pub enum Approvals: "approval mode" {
        Ask = "ask",
        Deny = "deny",
    }
}

/// `[workspace]` in the configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkspaceSettings {
    /// Further ignored paths that agents see.
    pub include: Vec<String>,
    /// Further variables that commands get.
    pub env: Vec<String>,
    /// Loopback services that commands may reach.
    pub host_ports: Vec<u16>,
    /// Runs in the sandbox, with the network, where a lock file differs from the user's.
    pub setup: Option<String>,
}
