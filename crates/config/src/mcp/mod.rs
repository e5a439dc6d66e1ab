//! The MCP servers that are configured, and what the user says of their tools.

mod definition;
mod json;
mod secrets;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use subcontract_core::{Environment, Error, McpServer, OutsideTool, Result, ToolPatterns};

pub(crate) use self::definition::{Definition, Written};
pub(crate) use self::json::{FILE, parse};

#[derive(Clone, Debug, Default)]
pub struct Mcp {
    /// One that cannot be used keeps its name and the reason, which matters only to agents that want it.
    pub(crate) servers: BTreeMap<String, Result<Definition, String>>,
    pub(crate) allow: ToolPatterns,
    pub(crate) read_only: ToolPatterns,
    /// Why `.mcp.json` adds no servers.
    pub(crate) left_out: Option<String>,
}

impl Mcp {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.servers.keys().map(String::as_str)
    }

    pub fn server(&self, name: &str, environment: &Environment, project: &Path) -> Result<McpServer> {
        let Some(definition) = self.servers.get(name) else {
            return Err(Error::usage(format!("there is no MCP server `{name}`")).hint(self.hint()));
        };
        let server = definition.clone().and_then(|definition| definition.expand(name, environment, project));
        server.map_err(|reason| Error::usage(format!("the MCP server `{name}` cannot be used: {reason}")))
    }

    /// What to do about a server that is missing.
    pub fn hint(&self) -> String {
        let known = subcontract_core::text::list(&Vec::from_iter(self.names()), 20);
        self.left_out.clone().unwrap_or_else(|| match known.is_empty() {
            true => "define the server under [mcp.servers] in config.toml".into(),
            false => format!("the MCP servers are: {known}"),
        })
    }

    pub fn left_out(&self) -> Option<&str> {
        self.left_out.as_deref()
    }

    /// Whether a call needs no approval.
    pub fn allows(&self, tool: &OutsideTool) -> bool {
        self.allow.iter().any(|pattern| pattern.matches(tool))
    }

    /// Whether the user says that it changes nothing.
    pub fn is_read_only(&self, tool: &OutsideTool) -> bool {
        self.read_only.iter().any(|pattern| pattern.matches(tool))
    }

    /// Every variable that a server's definition reads.
    pub fn variables(&self) -> BTreeSet<String> {
        self.servers.values().flatten().flat_map(Definition::variables).collect()
    }
}
