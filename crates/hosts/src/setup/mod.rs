//! Registering Subcontract in other coding agents' own files.

mod file;
mod hooks;
mod json;
mod server;
mod toml;

use std::path::PathBuf;
use std::str::FromStr;

use subcontract_core::{Environment, Error, Result};

pub use file::Change;
pub use server::Registration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Host {
    ClaudeCode,
    Codex,
    OpenCode,
    Gemini,
}

impl Host {
    pub const ALL: [Self; 4] = [Self::ClaudeCode, Self::Codex, Self::OpenCode, Self::Gemini];

    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::OpenCode => "opencode",
            Self::Gemini => "gemini",
        }
    }

    /// Where it keeps the user's settings.
    pub fn folder(self, environment: &Environment) -> PathBuf {
        let (home, named) = (&environment.home, |variable| environment.variable(variable).map(PathBuf::from));
        match self {
            Self::ClaudeCode => named("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude")),
            Self::Codex => named("CODEX_HOME").unwrap_or(home.join(".codex")),
            Self::OpenCode => named("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("opencode"),
            Self::Gemini => named("GEMINI_CLI_HOME").unwrap_or(home.clone()).join(".gemini"),
        }
    }
}

impl FromStr for Host {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let host = Self::ALL.into_iter().find(|host| host.name().eq_ignore_ascii_case(name.trim()));
        host.ok_or_else(|| Error::usage(format!("use one of: {}", Self::ALL.map(Self::name).join(", "))))
    }
}

/// One change for each of the host's files, none of them made yet. With no registration, they undo one.
pub fn plan(
    host: Host,
    environment: &Environment,
    registration: Option<&Registration>,
) -> Result<Vec<Change>> {
    let server = server::change(host, environment, registration)?;
    Ok([server].into_iter().chain(hooks::change(host, environment, registration)?).collect())
}
