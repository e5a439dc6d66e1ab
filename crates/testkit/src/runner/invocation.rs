//! A command that has yet to start.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::{Output, Running};
use crate::TIMEOUT;

/// Who runs commands, and the only variables that they get.
#[derive(Clone)]
pub(super) struct Account {
    pub variables: BTreeMap<String, OsString>,
    /// A user and group id to change to.
    pub user: Option<u32>,
}

#[must_use = "nothing starts until `run` or `start`"]
pub struct Invocation {
    command: Command,
    stdin: Option<Vec<u8>>,
    timeout: Duration,
}

impl Invocation {
    pub(super) fn new(
        account: &Account,
        folder: &Path,
        program: impl AsRef<OsStr>,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Self {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(folder).env_clear().envs(&account.variables);
        if let Some(user) = account.user {
            command.uid(user).gid(user);
        }
        Self { command, stdin: None, timeout: TIMEOUT }
    }

    /// Without this, stdin is empty.
    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(bytes.into()), ..self }
    }

    pub fn variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without_variable(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Starts in this folder: absolute, or relative to where it would have started.
    pub fn in_folder(mut self, folder: impl AsRef<Path>) -> Self {
        let folder = self.command.get_current_dir().map_or_else(PathBuf::new, Path::to_owned).join(folder);
        self.command.current_dir(folder);
        self
    }

    /// The binary exits with 137 at its `nth` crash point whose name starts with `prefix`. Counts from 1.
    pub fn crash_at(self, prefix: &str, nth: usize) -> Self {
        self.variable("SUBCONTRACT_CRASH_AT", format!("{prefix}:{nth}"))
    }

    /// How long any one wait for it may take.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// For a test that holds the pipes itself.
    pub fn into_command(self) -> Command {
        self.command
    }

    #[track_caller]
    pub fn run(self) -> Output {
        self.start().wait()
    }

    #[track_caller]
    pub fn start(self) -> Running {
        Running::start(self.command, self.stdin, self.timeout)
    }
}
