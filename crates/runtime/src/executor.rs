//! What a program must offer to do an agent's work in place of our own loop.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use regex::{Regex, RegexBuilder};
use subcontract_core::{
    Contract, Environment, Error, Executor, ExecutorKind, Id, Money, Observation, Result, Stop, Tool, Usage,
};
use subcontract_workspace::Workspace;
use tokio::sync::{mpsc, oneshot, watch};

use crate::Runtime;
use crate::runtime::locked;

/// Starts programs of one kind.
pub trait Launcher: Send + Sync {
    fn launch(&self, launch: Launch) -> BoxFuture<'static, Result<Box<dyn Conversation>>>;

    /// Does what `close` would have done, if a crash kept it from that. It may block.
    fn recover(&self, launch: &Launch) -> Result<()>;
}

/// All that a program is started with.
pub struct Launch {
    pub agent: Id,
    /// It has an executor.
    pub contract: Arc<Contract>,
    pub environment: Arc<Environment>,
    pub workspace: Arc<Workspace>,
    /// The program's name for the conversation so far.
    pub session: Option<String>,
    /// What it has reported that conversation to cost.
    pub session_cost: Money,
    pub tokens: LoginTokens,
}

/// All tokens that a program's login has had, to be kept out of the journal. Clones share them.
#[derive(Clone, Default)]
pub struct LoginTokens(Arc<Mutex<BTreeSet<String>>>);

impl LoginTokens {
    pub fn add(&self, tokens: impl IntoIterator<Item = String>) {
        locked(&self.0).extend(tokens);
    }

    pub(crate) fn all(&self) -> Vec<String> {
        locked(&self.0).iter().cloned().collect()
    }
}

/// A running program. Its processes end when the workspace is quiesced.
pub trait Conversation: Send + Sync {
    /// What finds this conversation again, if anything does.
    fn session(&self) -> Option<String>;

    /// Whether it has the earlier turns.
    fn remembers(&self) -> bool;

    /// After this long a turn is paused, unless the agent has a time limit.
    fn longest_turn(&self) -> Option<Duration>;

    /// One turn. Once `link.stop` is set, it should return soon.
    fn prompt(&mut self, text: String, link: Link) -> BoxFuture<'_, Result<TurnEnd>>;

    /// Called after its processes have ended.
    fn close(self: Box<Self>) -> BoxFuture<'static, Result<()>>;
}

/// A turn's line to the driver.
#[derive(Clone)]
pub struct Link {
    pub updates: mpsc::Sender<Update>,
    pub stop: watch::Receiver<bool>,
}

/// What a program reports in the course of a turn.
pub enum Update {
    Observed(Observation),
    /// Beyond what it has reported before.
    Spent(Usage),
    Warning(String),
    /// It gets no answer once the turn is to stop.
    Permission(Permission, oneshot::Sender<bool>),
}

/// What a program asks to do.
pub struct Permission {
    /// Our tool that would do the like.
    pub tool: Option<Tool>,
    /// Absolute, as commands see them, or from the project's root.
    pub paths: Vec<PathBuf>,
    /// For a person.
    pub text: String,
}

/// How a turn ended.
pub struct TurnEnd {
    /// `None` if it was stopped first.
    pub stop: Option<Stop>,
    pub text: String,
    /// What no `Update::Spent` has reported.
    pub usage: Usage,
}

/// A path is never taken from the project, whose files the agent may have written.
pub fn find_program(environment: &Environment, executor: &Executor, name: &str) -> Result<PathBuf> {
    let found = match name.contains('/') {
        true => Some(environment.home.join(name.trim_start_matches("~/"))).filter(|path| path.is_file()),
        false => environment.find_program(name),
    };
    found.ok_or_else(|| {
        let own = || format!("install it, or mend `command` under [executors.{}]", executor.name);
        let install = subcontract_config::executor_installation(&executor.name);
        Error::usage(format!(
            "the executor {} needs the program `{name}`, which was not found",
            executor.name
        ))
        .hint(install.map_or_else(own, |command| format!("install it with `{command}`")))
    })
}

pub fn find_tmux(environment: &Environment, executor: &Executor) -> Result<PathBuf> {
    environment.find_program("tmux").ok_or_else(|| {
        Error::usage(format!("the executor {} needs tmux, which was not found", executor.name))
            .hint("install tmux 3.2 or newer")
    })
}

/// Those of a terminal program, compiled.
pub struct Patterns {
    pub prompt: Option<Regex>,
    pub finish: Option<Regex>,
}

impl Patterns {
    pub fn of(executor: &Executor) -> Result<Self> {
        let compile = |key: &str, pattern: &Option<String>| {
            let refuse =
                |fault: &str| Error::usage(format!("`{key}` under [executors.{}] {fault}", executor.name));
            match pattern
                .as_ref()
                .map(|pattern| RegexBuilder::new(pattern).multi_line(true).build())
                .transpose()
            {
                Err(error) => Err(refuse(&format!("is not a regular expression: {error}"))),
                Ok(Some(pattern)) if pattern.is_match("") => Err(refuse("matches an empty line")
                    .hint("put a backslash before a sign that stands for itself, as in '\\$ $'")),
                Ok(pattern) => Ok(pattern),
            }
        };
        let terminal = &executor.terminal;
        Ok(Self {
            prompt: compile("prompt", &terminal.prompt)?,
            finish: compile("finish", &terminal.finish)?,
        })
    }
}

impl Runtime {
    /// Lets this process drive agents whose executor is of this kind.
    #[doc(hidden)]
    pub fn add_launcher(&self, kind: ExecutorKind, launcher: impl Launcher + 'static) {
        locked(&self.launchers).insert(kind, Arc::new(launcher));
    }
}
