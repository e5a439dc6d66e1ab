//! What a run needs from the runtime.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use subcontract_core::{Effort, Id, Reason, Result, Snapshot, Usage};

use crate::Record;

/// Any number of these methods are called at once, and any of their futures may be dropped.
///
/// An error of kind `Usage` from `agent`, `command` or `ask` fails the run as the script's fault.
/// Any other error is passed on by [`run`](crate::run), and the run can be resumed.
pub trait Host: Send + Sync + 'static {
    /// Adds all of the records to the run's journal or none of them, and returns once they are durable.
    fn append(&self, records: Vec<Record>) -> impl Future<Output = Result<()>> + Send;

    /// Starts the agent that `call.key` names, or takes it up again, and waits for it to end.
    /// While the run is paused or being cancelled, the future stays pending.
    fn agent(&self, call: AgentCall) -> impl Future<Output = Result<AgentEnd>> + Send;

    /// Has an agent that had completed resolve a conflict, and waits for it to end again.
    fn resolve(&self, conflict: Conflict) -> impl Future<Output = Result<AgentEnd>> + Send;

    /// The reports of agents that completed, in the order asked for; `None` for one that is gone.
    fn reports(&self, agents: &[Id]) -> impl Future<Output = Result<Vec<Option<Report>>>> + Send;

    /// Merges `edits` into `head`, three ways, and keeps the result alive for the run.
    fn merge(&self, head: &Snapshot, edits: &Edits) -> impl Future<Output = Result<Merge>> + Send;

    /// Runs a command in a sandboxed workspace. No key is ever asked for twice.
    fn command(&self, call: CommandCall) -> impl Future<Output = Result<CommandEnd>> + Send;

    /// Puts the question in the inbox, unless its key is there already, and waits for the answer.
    fn ask(&self, question: Question) -> impl Future<Output = Result<Answer>> + Send;

    /// Resolves when the run is to stop in good order.
    fn halted(&self) -> impl Future<Output = ()> + Send;
}

/// The options of a call that shape its agent. They are part of the call's key, so an option that is
/// not set must serialize to nothing, or adding one here would void every recorded result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// As in a role file: `PROVIDER/ID`, a tier or an alias.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toolset: Option<String>,
    /// Denied on top of those that the run denies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude_tools: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executor: Option<String>,
}

#[derive(Clone, Debug)]
pub struct AgentCall {
    /// The spawn key, unique within the run.
    pub key: String,
    pub label: String,
    pub phase: Option<String>,
    pub prompt: String,
    pub terms: Terms,
    /// What it starts from, also when it is a fork.
    pub files: Option<Snapshot>,
    /// The agent whose conversation it goes on with.
    pub fork: Option<Id>,
    /// Its edits must not reach the files of other calls.
    pub apart: bool,
    /// Working time, after which it has failed.
    pub timeout: Option<Duration>,
    /// Further places to look for its role.
    pub role_folders: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct AgentEnd {
    pub agent: Id,
    pub result: Result<Report, CallError>,
    /// All that it and its descendants have used, without what it was forked from.
    pub usage: Usage,
    pub edits: Option<Edits>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub text: String,
    /// The value that meets the call's schema.
    pub output: Option<Value>,
}

impl Report {
    pub(crate) fn into_value(self) -> Value {
        self.output.unwrap_or(Value::String(self.text))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CallError {
    pub reason: Option<Reason>,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edits {
    /// The files that the call started from, or the `head` of the last conflict that it was handed.
    pub base: Snapshot,
    pub files: Snapshot,
}

impl Edits {
    pub(crate) fn is_empty(&self) -> bool {
        self.base.tree == self.files.tree
    }
}

#[derive(Clone, Debug)]
pub enum Merge {
    Clean(Snapshot),
    Conflict { paths: Vec<String>, marked: Snapshot },
}

#[derive(Clone, Debug)]
pub struct Conflict {
    pub agent: Id,
    /// The agent's new base.
    pub head: Snapshot,
    /// The agent's new files, with conflict markers in `paths`.
    pub marked: Snapshot,
    pub paths: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct CommandCall {
    pub key: String,
    pub command: String,
    pub files: Option<Snapshot>,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct CommandEnd {
    /// The exit code, or why there is none.
    pub result: Result<i32, CallError>,
    /// Standard output and standard error together.
    pub output: String,
    /// The workspace afterwards.
    pub files: Option<Snapshot>,
}

#[derive(Clone, Debug)]
pub struct Question {
    pub key: String,
    /// Says how to answer, and lists the choices.
    pub text: String,
    pub timeout: Option<Duration>,
    /// An answer that fits, for a dry run.
    pub(crate) example: Answer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Approved,
    Denied,
    Text(String),
    /// The run is unattended, or the question's time ran out.
    Nobody,
}
