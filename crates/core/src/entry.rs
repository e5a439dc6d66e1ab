//! The journal's entries. This is a stored format: add variants and optional fields, rename nothing.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{
    EditIntent, Failure, Fate, Id, Limits, Observation, Outcome, PhaseRecord, Reason, Reply, Snapshot,
    ToolResult, Usage,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The entries before this one are another agent's, shared and not copied.
    Forked {
        from: Id,
        keeps_prefix: bool,
    },
    Assigned {
        /// What the model is told ahead of the prompt. Siblings get the same.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        preamble: String,
        prompt: String,
        limits: Limits,
    },
    /// Words for the model, exactly as it gets them.
    Told {
        by: Speaker,
        text: String,
    },
    /// Words for the user.
    Warned {
        text: String,
    },

    /// A request is about to be sent, with its worst case held against the budget.
    Requested {
        purpose: Purpose,
        reserved: Usage,
    },
    Replied {
        reply: Reply,
        usage: Usage,
    },
    /// From here on the model sees `text`, which holds the briefs and a summary, in place of the history.
    Compacted {
        text: String,
        usage: Usage,
    },
    /// `usage` is `None` where the provider refused the request and so charged nothing.
    RequestFailed {
        failure: Failure,
        usage: Option<Usage>,
    },
    /// The provider refused the images that came since the last reply: the model gets a note in their place.
    ImagesWithdrawn {
        cause: String,
    },
    /// A crash or a cancel cut the request off.
    RequestLost {
        usage: Usage,
    },

    /// An executor's program is starting, or has begun this conversation. Each of its turns is a request.
    Connected {
        session: Option<String>,
    },
    Observed(Observation),
    /// What an executor reported in the course of a turn.
    Charged {
        usage: Usage,
    },

    /// `call` counts from 0 within the last reply.
    CallStarted {
        call: usize,
        intent: Intent,
    },
    CallFinished {
        call: usize,
        result: ToolResult,
    },
    /// The agent has been given this child's result.
    Collected {
        child: Id,
    },
    /// A value that meets the contract's schema.
    Reported {
        output: Value,
    },
    /// The agent said that it was done and is not: `text` tells it why.
    Rejected {
        reason: Reason,
        text: String,
    },

    /// The agent's files are to become `files`, and its changes are counted from `base`.
    Based {
        base: Snapshot,
        files: Snapshot,
        changes: Vec<String>,
        conflicted: bool,
    },
    /// The workspace holds `files`.
    Captured {
        files: Snapshot,
        changes: Vec<String>,
    },
    /// The workspace was put away, with these ignored files kept.
    Kept {
        paths: Vec<String>,
    },
    Settled {
        fate: Fate,
    },

    Phase(PhaseRecord),
    Stopped(Outcome),
    Resumed {
        limits: Limits,
    },
    /// What a run executes from here on.
    Program(Program),
    /// A record of the workflow interpreter, in a run's journal.
    Script(Box<RawValue>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    Runtime,
    /// The runtime, saying that the next step is the last.
    StepLimit,
    User,
    Agent(Id),
    /// A seat of the agent's council.
    Seat(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Step,
    Summary,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// The script's name in messages.
    pub file: String,
    pub path: Option<PathBuf>,
    pub source: String,
    pub args: Option<Value>,
    /// For calls that name none.
    pub role: Option<String>,
    pub allow_failures: bool,
}

/// An effect that is about to happen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    Edit(EditIntent),
    Command,
    /// A call of an MCP or custom tool.
    Outside,
    Child(Id),
}

impl Entry {
    /// The agent goes on from these files, with no changes of its own.
    pub fn starting_from(files: Snapshot) -> Self {
        Self::Based { base: files.clone(), files, changes: Vec::new(), conflicted: false }
    }

    /// Whether it ends a request, and if so what was charged.
    pub fn settlement(&self) -> Option<Option<Usage>> {
        match self {
            Self::Replied { usage, .. } | Self::Compacted { usage, .. } | Self::RequestLost { usage } => {
                Some(Some(*usage))
            }
            Self::RequestFailed { usage, .. } => Some(*usage),
            _ => None,
        }
    }
}
