//! `[mcp]` in a `config.toml`, and a project's `.mcp.json`.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use serde::Deserialize;
use subcontract_core::{Environment, OutsideTool, Result, ToolPattern};
use toml::Spanned;

use super::values::{Parsed, Span};
use super::{FILE_LIMIT, trust};
use crate::boundary::Boundary;
use crate::mcp::{self, Definition, Mcp, Written};
use crate::text::{Flaw, joined};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct McpSection {
    allow: Vec<Parsed<Pattern>>,
    read_only: Vec<Parsed<Pattern>>,
    servers: BTreeMap<Spanned<String>, ServerSection>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
struct ServerSection {
    command: Option<CommandLine>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    timeout: Option<Span>,
    startup_timeout: Option<Span>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a program, or a list of a program and its arguments")]
enum CommandLine {
    Program(String),
    Whole(Vec<String>),
}

struct Pattern(ToolPattern);

impl FromStr for Pattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        ToolPattern::parse(text)
            .map(Self)
            .ok_or("MCP tools are written mcp__SERVER__TOOL, or mcp__SERVER for all")
    }
}

impl McpSection {
    /// All of it passes through `gate`, which is told what each part does.
    pub fn lay(self, mcp: &mut Mcp, text: &str, mut gate: impl FnMut(String) -> bool) -> Result<(), Flaw> {
        let Self { allow, read_only, servers } = self;
        let lists = [
            (allow, &mut mcp.allow, "allow: asks for no approval of"),
            (read_only, &mut mcp.read_only, "read_only: gives read-only agents"),
        ];
        for (patterns, known, effect) in lists {
            let patterns = Vec::from_iter(patterns.into_iter().map(|Parsed(pattern)| pattern.0));
            if !patterns.is_empty() && gate(format!("mcp.{effect} {}", joined(&patterns))) {
                known.extend(patterns);
            }
        }
        for (written, section) in servers {
            let flaw = |message: String| Flaw::at(text, written.span().start, message);
            let (name, definition) =
                (OutsideTool::server_name(written.get_ref()), section.definition().map_err(flaw)?);
            if name.is_empty() {
                return Err(flaw("a server's name needs a letter or a digit".into()));
            }
            if gate(format!("mcp.servers.{name}: {}", definition.effect())) {
                mcp.servers.insert(name, Ok(definition));
            }
        }
        Ok(())
    }
}

impl ServerSection {
    fn definition(self) -> Result<Definition, String> {
        let Self { command, args, env, url, headers, timeout, startup_timeout } = self;
        let command = match command {
            None => Vec::new(),
            Some(CommandLine::Program(program)) => [vec![program], args].concat(),
            Some(CommandLine::Whole(words)) => [words, args].concat(),
        };
        let [timeout, startup_timeout] = [timeout, startup_timeout].map(|span| span.map(|span| span.0));
        Definition::new(Written { command, env, url, headers, timeout, startup_timeout })
    }
}

/// The text of the project's `.mcp.json`, and the servers in it.
pub(super) fn read_json(project: &Path) -> Result<Option<(String, Mcp)>> {
    let path = project.join(mcp::FILE);
    let Some(text) = Boundary::around(project).read(&path, FILE_LIMIT)? else { return Ok(None) };
    let servers = mcp::parse(&path, &text)?;
    Ok(Some((text, Mcp { servers, ..Mcp::default() })))
}

/// Many repositories have this file for other hosts, so nothing in it troubles an agent that names no MCP tool.
pub(super) fn lay_json(mcp: &mut Mcp, environment: &Environment, project: &Path) {
    match read_json(project) {
        Ok(Some((text, found))) if trust::is_trusted(environment, project, mcp::FILE, &text) => {
            mcp.servers.extend(found.servers);
        }
        Ok(Some((_, found))) if !found.servers.is_empty() => {
            let names = subcontract_core::text::list(&Vec::from_iter(found.names()), 20);
            mcp.left_out = Some(format!(
                "{} is not trusted as it stands, so its servers ({names}) are left out until you run `subcontract trust`",
                mcp::FILE
            ));
        }
        Ok(_) => {}
        Err(error) => mcp.left_out = Some(error.to_string()),
    }
}
