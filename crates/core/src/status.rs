use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Id, PhaseRecord, Snapshot};

named_enum! {
    pub enum Kind: "kind" {
        Agent = "agent",
        Run = "run",
        /// A host's own child, of which we hold only the contract.
        Context = "context",
    }
}

named_enum! {
    pub enum Status: "status" {
        Queued = "queued",
        Running = "running",
        Waiting = "waiting",
        Interrupted = "interrupted",
        Paused = "paused",
        Completed = "completed",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

impl Status {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }

    /// It stopped in good order, and nothing happens until someone asks for more.
    pub fn is_at_rest(self) -> bool {
        self.has_ended() || self == Self::Paused
    }
}

named_enum! {
    /// Why an agent failed, waits or is paused.
    pub enum Reason: "reason" {
        Provider = "provider",
        Refusal = "refusal",
        Empty = "empty",
        Schema = "schema",
        Check = "check",
        Scope = "scope",
        Denied = "denied",
        Crash = "crash",
        Executor = "executor",
        Script = "script",
        Calls = "calls",
        Approval = "approval",
        Question = "question",
        Children = "children",
        Message = "message",
        Lock = "lock",
        Steps = "steps",
        Tokens = "tokens",
        Cost = "cost",
        Requests = "requests",
        Time = "time",
        Quota = "quota",
        User = "user",
    }
}

/// How an agent came, or is to come, to rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Outcome {
    pub status: Status,
    pub reason: Option<Reason>,
    pub error: Option<String>,
}

impl Outcome {
    pub const COMPLETED: Self = Self { status: Status::Completed, reason: None, error: None };
    pub const CANCELLED: Self = Self { status: Status::Cancelled, reason: None, error: None };

    pub fn failed(reason: Reason, error: impl Into<String>) -> Self {
        Self { status: Status::Failed, reason: Some(reason), error: Some(error.into()) }
    }

    pub fn paused(reason: Reason) -> Self {
        Self { status: Status::Paused, reason: Some(reason), error: None }
    }
}

/// What a journal amounts to. It is stored beside the journal, so that looking folds nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    pub error: Option<String>,
    pub report: Option<String>,
    pub output: Option<Value>,
    pub failures: Vec<Value>,
    pub warnings: Vec<String>,
    pub logs: Vec<String>,
    pub work: Work,
    /// Of the present assignment.
    pub phases: Vec<PhaseRecord>,
}

/// An agent's files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub base: Option<Snapshot>,
    pub files: Option<Snapshot>,
    /// The paths in which `files` differs from `base`.
    pub changes: Vec<String>,
    /// The workspace may hold changes that `files` lacks.
    pub uncaptured: bool,
    /// Conflict markers were put into `files` for the agent to resolve.
    pub conflicted: bool,
    /// Ignored files that the agent made, which no snapshot has.
    pub kept: Vec<String>,
    /// The calls of a run whose changes are not in `files`.
    pub apart: Vec<Id>,
    pub fate: Option<Fate>,
}

/// What became of an agent's changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// They are in the user's files.
    Landed,
    Branch(String),
    /// They are in the files of this agent or run.
    Merged(Id),
    Discarded,
}

impl Work {
    pub fn settle(&mut self, fate: Fate) {
        if fate == Fate::Discarded {
            *self = Self::default();
        }
        self.fate = Some(fate);
    }

    pub fn is_integrated(&self) -> bool {
        self.fate.as_ref().is_some_and(|fate| *fate != Fate::Discarded)
    }

    /// There are changes that exist nowhere else.
    pub fn is_pending(&self) -> bool {
        self.fate.is_none() && (self.uncaptured || !self.changes.is_empty())
    }

    /// There are changes or kept files that exist nowhere else.
    pub fn must_be_kept(&self) -> bool {
        self.is_pending() || !self.kept.is_empty()
    }
}
