//! The MCP server's entry in each host's file. Keys are named there, and never written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use subcontract_config::Settings;
use subcontract_core::{Environment, Error, Result};

use super::{Change, Host, json, toml};

const NAME: &str = "subcontract";

/// What we read besides keys. Codex hands a server only the variables that its entry names.
const OUR_VARIABLES: [&str; 20] = [
    "SUBCONTRACT_AGENT",
    "SUBCONTRACT_HOME",
    "SUBCONTRACT_SANDBOX",
    "SUBCONTRACT_SESSION",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "ANTHROPIC_BASE_URL",
    "OPENAI_BASE_URL",
    "ALL_PROXY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

/// They may hold a password. A server that lacked them would use another store than the user's commands.
const STORE_VARIABLES: [&str; 3] = ["SUBCONTRACT_STORE_URL", "PGPASSWORD", "TEMPORAL_API_KEY"];

/// How a host is to start the server.
pub struct Registration {
    pub(super) program: String,
    arguments: Vec<String>,
    /// Variables that may hold keys.
    forwarded: BTreeSet<String>,
    /// `SUBCONTRACT_HOME`, so that the host finds the same agents however it is started.
    pub(super) home: Option<String>,
}

impl Registration {
    /// `terms` are the flags of `subcontract mcp`.
    pub fn new(environment: &Environment, project: &Path, terms: Vec<String>) -> Result<Self> {
        let settings = Settings::load(environment, project)?;
        let text = |path: &Path| {
            let not_text = || Error::usage(format!("the path {} is not UTF-8", path.display()));
            path.to_str().map(str::to_owned).ok_or_else(not_text)
        };
        Ok(Self {
            program: text(&lasting_path(environment))?,
            arguments: ["mcp".to_owned()].into_iter().chain(terms).collect(),
            forwarded: (settings.key_variables().into_iter().chain(settings.executor_variables()))
                .chain(settings.workspace.env.clone())
                .chain(
                    STORE_VARIABLES
                        .into_iter()
                        .filter(|name| environment.variable(name).is_some())
                        .map(Into::into),
                )
                .collect(),
            home: environment
                .variable("SUBCONTRACT_HOME")
                .map(|_| text(&environment.state_folder))
                .transpose()?,
        })
    }

    fn entry(&self, host: Host) -> Result<Value> {
        let Self { program, arguments, forwarded, home } = self;
        let expanded: &[&str] = match host {
            Host::ClaudeCode => &["${"],
            Host::Codex => &[],
            Host::OpenCode => &["{env:", "{file:"],
            Host::Gemini => &["$"],
        };
        let words = || [program].into_iter().chain(arguments);
        if let Some(word) = words().chain(home).find(|word| expanded.iter().any(|mark| word.contains(mark))) {
            return Err(Error::usage(format!("{} would put a variable's value into `{word}`", host.name()))
                .hint("put such a command into a script, and such text into a --context-file"));
        }
        let mut variables = Map::from_iter(home.iter().map(|home| ("SUBCONTRACT_HOME".into(), json!(home))));
        let mut entry = match host {
            Host::ClaudeCode => json!({"type": "stdio", "command": program, "args": arguments}),
            Host::Codex => {
                let names = BTreeSet::from_iter(
                    forwarded.iter().map(String::as_str).chain(OUR_VARIABLES).chain(STORE_VARIABLES),
                );
                json!({"command": program, "args": arguments, "env_vars": names})
            }
            Host::OpenCode => json!({"type": "local", "command": Vec::from_iter(words())}),
            Host::Gemini => {
                // It withholds whatever looks like a key, unless the entry refers to it.
                variables.extend(forwarded.iter().map(|name| (name.clone(), format!("${name}").into())));
                json!({"command": program, "args": arguments})
            }
        };
        if !variables.is_empty() {
            entry[if host == Host::OpenCode { "environment" } else { "env" }] = variables.into();
        }
        Ok(entry)
    }
}

/// Package managers link a name on PATH to a folder that the next upgrade deletes.
fn lasting_path(environment: &Environment) -> PathBuf {
    let folders = std::env::split_paths(environment.variable("PATH").unwrap_or_default());
    let own = environment.helper.canonicalize().ok();
    let mut named = folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join(NAME));
    named.find(|path| own.is_some() && path.canonicalize().ok() == own).unwrap_or(environment.helper.clone())
}

fn file(host: Host, environment: &Environment) -> PathBuf {
    let folder = host.folder(environment);
    match host {
        Host::ClaudeCode if environment.variable("CLAUDE_CONFIG_DIR").is_some() => {
            folder.join(".claude.json")
        }
        Host::ClaudeCode => environment.home.join(".claude.json"),
        Host::Codex => folder.join("config.toml"),
        Host::OpenCode if folder.join("opencode.jsonc").exists() => folder.join("opencode.jsonc"),
        Host::OpenCode => folder.join("opencode.json"),
        Host::Gemini => folder.join("settings.json"),
    }
}

/// What the user has added to our entry, such as a timeout or a variable, stays.
pub fn change(host: Host, environment: &Environment, registration: Option<&Registration>) -> Result<Change> {
    let entry = registration.map(|registration| registration.entry(host)).transpose()?;
    Change::plan(file(host, environment), entry.clone().into(), |text| {
        let path: &[&str] = match host {
            Host::Codex => return toml::edit(text, "mcp_servers", NAME, entry.as_ref()),
            Host::ClaudeCode | Host::Gemini => &["mcpServers", NAME],
            // Version 2 has this form, and reads version 1's too.
            Host::OpenCode => match json::read(text, &["mcp"])? {
                mcp if mcp["servers"].is_object() && mcp.get(NAME).is_none() => &["mcp", "servers", NAME],
                _ => &["mcp", NAME],
            },
        };
        match &entry {
            Some(entry) => json::merge(text, path, entry),
            None => json::remove(text, path),
        }
    })
}
