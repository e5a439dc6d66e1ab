//! What a run writes to its journal. This is a stored format: add variants and optional fields, rename nothing.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use subcontract_core::{Context, Entry, Id, Reason, Result, Snapshot, Usage, named_enum};

use crate::{CallError, Edits};

/// Each pass over the script opens with `Began` and tells its whole story, replayed calls included.
/// Only `Dropped` and `Ended` are written once and for all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Began {
        /// The failures before this record are to be tried again.
        retry: bool,
        /// All but the commands whose outcome is unknown.
        spare_lost_commands: bool,
        budget: Option<u64>,
        phases: Vec<String>,
    },
    /// Durable before the attempt starts.
    Called {
        call: Attempt,
        kind: CallKind,
        label: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<String>,
    },
    /// The script never saw this attempt's end, and another attempt follows.
    Dropped(End),
    /// The script sees these in the order in which they stand.
    Ended(End),
    /// The call's edits, merged into the head whose tree was `onto`, gave `head`.
    Merged {
        call: Attempt,
        onto: String,
        head: Snapshot,
    },
    Phase(String),
    Logged(String),
    Warned(String),
    /// An error that was kept from the script.
    Swallowed(String),
}

impl Record {
    pub fn to_entry(&self) -> Entry {
        Entry::Script(serde_json::value::to_raw_value(self).expect("a record is JSON"))
    }

    /// `None` for an entry of another kind.
    pub fn from_entry(entry: &Entry) -> Result<Option<Self>> {
        let Entry::Script(raw) = entry else { return Ok(None) };
        serde_json::from_str(raw.get()).map(Some).or_system(|| "cannot read a record of the run")
    }
}

named_enum! {
    pub enum CallKind: "kind of call" {
        Agent = "agent",
        Command = "command",
        Checkpoint = "checkpoint",
    }
}

/// A call's key, and the number of the attempt at it, from 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attempt(pub String, pub u32);

impl Attempt {
    pub fn spawn_key(&self) -> String {
        format!("{}-{}", self.0, self.1)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub call: Attempt,
    pub result: CallResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Id>,
    #[serde(default)]
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edits: Option<Edits>,
}

impl End {
    pub(crate) fn output_tokens(&self) -> u64 {
        self.usage.output.unwrap_or(0)
    }

    pub(crate) fn is_lost_command(&self) -> bool {
        self.agent.is_none()
            && matches!(&self.result, CallResult::Failed(error) if error.reason == Some(Reason::Crash))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallResult {
    /// The value is in the agent's journal. This digest of it shows whether it is still the same.
    Reported(String),
    Value(Value),
    /// A checkpoint that had neither an answer nor a default to take.
    Unanswered,
    Failed(CallError),
}

impl CallResult {
    pub(crate) fn reported(value: &Value) -> Self {
        Self::Reported(short_digest(value))
    }

    pub(crate) fn is_failure(&self) -> bool {
        matches!(self, Self::Failed(_))
    }
}

/// 80 bits: ample for the calls of one run.
pub(crate) fn short_digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("it is JSON");
    subcontract_core::text::digest(json)[..20].to_owned()
}
