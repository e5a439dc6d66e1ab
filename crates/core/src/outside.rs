//! Tools that act outside the sandbox: those of MCP servers, and an embedder's own.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ToolDefinition;

const MCP: &str = "mcp__";
const CUSTOM: &str = "custom__";
/// `mcp_server_tool`, in which nothing marks where the server's name ends.
const FLAT: &str = "mcp_";

/// What a contract keeps of such a tool. How to reach its server may hold secrets, so that is not here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutsideTool {
    /// What the model calls it.
    pub name: String,
    /// `None` for a custom tool.
    pub server: Option<String>,
    /// What its server or embedder calls it.
    pub own_name: String,
    /// It is said to change nothing.
    pub read_only: bool,
}

impl OutsideTool {
    /// `name` may be a shortened form of this.
    pub fn full_name(server: Option<&str>, own_name: &str) -> String {
        match server {
            Some(server) => format!("{MCP}{server}__{}", plain(own_name)),
            None => format!("{CUSTOM}{}", plain(own_name)),
        }
    }

    /// A server's name as it stands in a tool's, where `__` ends it.
    pub fn server_name(written: &str) -> String {
        let name = plain(written.trim()).to_ascii_lowercase();
        Vec::from_iter(name.split('_').filter(|part| !part.is_empty())).join("_")
    }
}

/// A tool that an agent could be given.
#[derive(Clone, Debug)]
pub struct Offer {
    pub tool: OutsideTool,
    pub definition: ToolDefinition,
}

/// With `_` for each character that providers refuse in a tool's name.
fn plain(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_")
}

/// Names outside tools, in any letter case. A `*` at its end stands for any further text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ToolPattern(String);

pub type ToolPatterns = BTreeSet<ToolPattern>;

impl ToolPattern {
    /// Reads our form and other hosts'. `None` for a name that is no outside tool's.
    pub fn parse(written: &str) -> Option<Self> {
        let written = written.trim().to_ascii_lowercase();
        let (stem, star) = written.strip_suffix('*').map_or((&*written, ""), |stem| (stem, "*"));
        if stem.contains('*') {
            return None;
        }
        let of_server = |rest: &str, separator: &str| {
            let (server, tool) = rest
                .rsplit_once(separator)
                .filter(|_| separator == "/")
                .or(rest.split_once(separator))
                .unzip();
            let server = OutsideTool::server_name(server.unwrap_or(rest));
            match tool {
                None if !star.is_empty() => Some(format!("{MCP}{server}*")),
                _ if server.is_empty() => None,
                None | Some("") => Some(format!("{MCP}{server}__*")),
                Some(tool) => Some(format!("{MCP}{server}__{}{star}", plain(tool))),
            }
        };
        let pattern = if let Some(rest) = stem.strip_prefix(MCP) {
            of_server(rest, "__")
        } else if stem.starts_with(CUSTOM) || stem.starts_with(FLAT) {
            Some(plain(stem) + star)
        } else if let Some(rest) = stem.strip_prefix("mcp:") {
            of_server(rest, "/")
        } else {
            ["/", "."]
                .into_iter()
                .find(|separator| stem.contains(separator))
                .and_then(|found| of_server(stem, found))
        };
        pattern.map(Self)
    }

    pub fn everything() -> ToolPatterns {
        [MCP, CUSTOM].map(|start| Self(format!("{start}*"))).into()
    }

    pub fn matches(&self, tool: &OutsideTool) -> bool {
        let name = self.start_for(tool.server.as_deref()) + &plain(&tool.own_name).to_ascii_lowercase();
        match self.0.strip_suffix('*') {
            Some(stem) => name.starts_with(stem),
            None => name == self.0 || tool.name.eq_ignore_ascii_case(&self.0),
        }
    }

    /// Whether it could match a tool of this server; or, for `None`, a custom tool.
    pub fn reaches(&self, server: Option<&str>) -> bool {
        self.0.starts_with(&self.start_for(server)) || self.covers(server)
    }

    /// Whether it matches whatever tools this server has.
    pub fn covers(&self, server: Option<&str>) -> bool {
        self.0.strip_suffix('*').is_some_and(|stem| self.start_for(server).starts_with(stem))
    }

    /// Whether it asks for whatever there is, and for no server or tool by name.
    pub fn is_open(&self) -> bool {
        self.0.strip_suffix('*').is_some_and(|stem| [MCP, FLAT, CUSTOM].contains(&stem))
    }

    /// How the names of this server's tools start, in the pattern's own spelling.
    fn start_for(&self, server: Option<&str>) -> String {
        match server {
            None => CUSTOM.into(),
            Some(server) if self.0.starts_with(MCP) => format!("{MCP}{server}__"),
            Some(server) => format!("{FLAT}{server}_"),
        }
    }
}

impl fmt::Display for ToolPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// The outside tools that an agent and its descendants may be given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OutsideAuthority {
    /// A tool must be in each of these.
    pub only: BTreeSet<ToolPatterns>,
    pub denied: ToolPatterns,
}

impl OutsideAuthority {
    pub fn allows(&self, tool: &OutsideTool) -> bool {
        let is_in = |patterns: &ToolPatterns| patterns.iter().any(|pattern| pattern.matches(tool));
        self.only.iter().all(is_in) && !is_in(&self.denied)
    }

    /// Whether it has each of the other's restrictions.
    pub fn lies_within(&self, other: &Self) -> bool {
        self.only.is_superset(&other.only) && self.denied.is_superset(&other.denied)
    }

    /// False if it allows no tool of the server, which then need not be started.
    pub fn reaches(&self, server: Option<&str>) -> bool {
        self.only.iter().all(|only| only.iter().any(|pattern| pattern.reaches(server)))
            && !self.denied.iter().any(|pattern| pattern.covers(server))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tool(server: Option<&str>, own_name: &str) -> OutsideTool {
        let name = OutsideTool::full_name(server, own_name);
        OutsideTool { name, server: server.map(String::from), own_name: own_name.into(), read_only: false }
    }

    #[test]
    fn each_hosts_spelling_names_the_same_tool() {
        let query = tool(Some("my_db"), "Run.query");
        let spellings = "mcp__my_db__run_query MCP__My.DB__Run.Query mcp__my_db mcp__my_db__* mcp__my_db__run* \
                         mcp__* mcp__my* mcp_* mcp_my_db_* mcp_my_db_run_query my_db/run.query my_db/* mcp:my_db \
                         mcp:my_db/run_query my_db.run_query";
        for written in spellings.split(' ') {
            let pattern = ToolPattern::parse(written).unwrap();
            assert!(pattern.matches(&query) && pattern.reaches(Some("my_db")), "{written}");
            assert!(!pattern.matches(&tool(None, "run_query")) && !pattern.reaches(None), "{written}");
        }
    }

    #[test]
    fn a_pattern_for_one_server_or_tool_spares_those_with_longer_names() {
        for written in ["mcp__db", "mcp__db__*", "db/*", "mcp__db__drop"] {
            let pattern = ToolPattern::parse(written).unwrap();
            assert!(!pattern.matches(&tool(Some("db_admin"), "drop")), "{written}");
            assert!(!pattern.reaches(Some("db_admin")), "{written}");
        }
        assert!(!ToolPattern::parse("mcp__db__drop").unwrap().matches(&tool(Some("db"), "drop_all")));
    }

    #[test]
    fn other_names_are_no_patterns() {
        for written in ["read", "*", "mcp", "mcp__", "/x", "mcp__*__drop"] {
            assert_eq!(ToolPattern::parse(written), None, "{written}");
        }
    }
}
