use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The program that runs scripts. Where it is missing, `sh` stands in.
pub(crate) const BASH: &str = "bash";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Command {
    /// Looked up in the sandbox's `PATH`.
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// Relative to the tree, or absolute as commands see it. `None` is the policy's folder.
    pub folder: Option<PathBuf>,
    /// On top of the policy's.
    pub variables: BTreeMap<String, OsString>,
    /// The host's network, for this command and its descendants.
    pub network: bool,
    /// Pipes stdin, which is otherwise empty.
    pub stdin: bool,
    /// Sends stderr to stdout.
    pub merge_output: bool,
    /// In place of pipes, gives it a terminal and a session of its own.
    pub terminal: Option<TerminalSize>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TerminalSize {
    pub columns: u16,
    pub rows: u16,
}

impl Command {
    pub fn new(
        program: impl Into<OsString>,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        let arguments = arguments.into_iter().map(Into::into).collect();
        Self { program: program.into(), arguments, ..Self::default() }
    }

    pub fn script(text: &str) -> Self {
        Self { merge_output: true, ..Self::new(BASH, ["-c", "--", text]) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// The sandbox ended, or lost track of the command, before it had an outcome.
    Lost,
}

impl Exit {
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exit code {code}"),
            Self::Signal(signal) => write!(formatter, "killed by signal {signal}"),
            Self::Lost => formatter.write_str("outcome unknown: the sandbox lost the command"),
        }
    }
}

#[derive(Debug)]
pub struct Output {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}
