//! The fold of a run's records: what `show` and the live tree display.

use std::collections::HashMap;

use serde::Serialize;
use subcontract_core::{Id, Reason, Snapshot, Usage, named_enum};

use crate::{Attempt, CallError, CallKind, CallResult, End, Record};

/// The latest pass over the script. Calls that it no longer makes are left out.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Progress {
    /// Those of `meta`, then the others as they came up.
    pub phases: Vec<String>,
    pub current_phase: Option<String>,
    /// In the order in which they were made.
    pub calls: Vec<CallProgress>,
    pub logs: Vec<String>,
    pub warnings: Vec<String>,
    /// The run's files; `None` while they are its base.
    pub head: Option<Snapshot>,
    #[serde(skip)]
    swallowed: Vec<String>,
    #[serde(skip)]
    positions: HashMap<String, usize>,
    /// Kept from pass to pass, by the call's key.
    #[serde(skip)]
    endings: HashMap<String, (u32, CallStanding)>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct CallProgress {
    /// The spawn key of its latest attempt.
    pub key: String,
    pub attempt: u32,
    pub kind: CallKind,
    pub label: String,
    pub phase: Option<String>,
    /// It ended in an earlier pass.
    pub replayed: bool,
    /// Its edits are in the run's head.
    pub merged: bool,
    #[serde(flatten)]
    pub standing: CallStanding,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct CallStanding {
    pub state: CallState,
    /// Known once it has ended. Until then the spawn key finds it.
    pub agent: Option<Id>,
    /// Of all its attempts that have ended.
    pub usage: Usage,
    pub error: Option<CallError>,
    /// It completed, and changed files.
    pub edited: bool,
}

named_enum! {
    pub enum CallState: "state of a call" {
        Unfinished = "unfinished",
        Completed = "completed",
        Failed = "failed",
    }
}

/// A call that failed, or, without a label, an error that was kept from the script.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct RunFailure {
    pub label: Option<String>,
    pub phase: Option<String>,
    pub agent: Option<Id>,
    pub reason: Option<Reason>,
    pub error: String,
}

impl CallStanding {
    fn unfinished(usage: Usage) -> Self {
        Self { state: CallState::Unfinished, agent: None, usage, error: None, edited: false }
    }
}

impl Progress {
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let mut progress = Self::default();
        records.into_iter().for_each(|record| progress.apply(record));
        progress
    }

    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::Began { phases, .. } => {
                let endings = std::mem::take(&mut self.endings);
                let current_phase = phases.first().cloned();
                *self = Self { phases: phases.clone(), current_phase, endings, ..Self::default() };
            }
            Record::Called { call, kind, label, phase } => self.called(call, *kind, label, phase.as_ref()),
            Record::Dropped(end) => self.ended(end, CallStanding::unfinished(end.usage)),
            Record::Ended(end) => {
                let (state, error) = match &end.result {
                    CallResult::Failed(error) => (CallState::Failed, Some(error.clone())),
                    _ => (CallState::Completed, None),
                };
                let edited = end.edits.as_ref().is_some_and(|edits| !edits.is_empty());
                self.ended(end, CallStanding { state, agent: end.agent, usage: end.usage, error, edited });
            }
            Record::Merged { call, head, .. } => {
                self.head = Some(head.clone());
                if let Some(&position) = self.positions.get(&call.0) {
                    self.calls[position].merged = true;
                }
            }
            Record::Phase(title) => {
                self.note_phase(title);
                self.current_phase = Some(title.clone());
            }
            Record::Logged(line) => self.logs.push(line.clone()),
            Record::Warned(text) => self.warnings.push(text.clone()),
            Record::Swallowed(error) => self.swallowed.push(error.clone()),
        }
    }

    pub fn failures(&self) -> Vec<RunFailure> {
        let calls = self.calls.iter().filter_map(|call| {
            let error = call.standing.error.as_ref()?;
            Some(RunFailure {
                label: Some(call.label.clone()),
                phase: call.phase.clone(),
                agent: call.standing.agent,
                reason: error.reason,
                error: error.message.clone(),
            })
        });
        let swallowed = self.swallowed.iter().map(|error| RunFailure {
            label: None,
            phase: None,
            agent: None,
            reason: Some(Reason::Script),
            error: error.clone(),
        });
        calls.chain(swallowed).collect()
    }

    /// The agents that completed with edits which are not in the run's head.
    pub fn apart(&self) -> impl Iterator<Item = &CallProgress> {
        self.calls.iter().filter(|call| call.kind == CallKind::Agent && call.standing.edited && !call.merged)
    }

    fn note_phase(&mut self, title: &String) {
        if !self.phases.contains(title) {
            self.phases.push(title.clone());
        }
    }

    fn called(&mut self, call: &Attempt, kind: CallKind, label: &str, phase: Option<&String>) {
        if let Some(title) = phase {
            self.note_phase(title);
        }
        let standing = match self.endings.get(&call.0) {
            Some((attempt, standing)) if *attempt == call.1 => standing.clone(),
            earlier => {
                CallStanding::unfinished(earlier.map(|(_, standing)| standing.usage).unwrap_or_default())
            }
        };
        let progress = CallProgress {
            key: call.spawn_key(),
            attempt: call.1,
            kind,
            label: label.to_owned(),
            phase: phase.cloned(),
            replayed: standing.state != CallState::Unfinished,
            merged: false,
            standing,
        };
        match self.positions.get(&call.0) {
            Some(&position) => self.calls[position] = progress,
            None => {
                self.positions.insert(call.0.clone(), self.calls.len());
                self.calls.push(progress);
            }
        }
    }

    fn ended(&mut self, end: &End, mut standing: CallStanding) {
        let Attempt(key, attempt) = &end.call;
        if let Some((_, earlier)) = self.endings.get(key) {
            standing.usage += earlier.usage;
        }
        if let Some(&position) = self.positions.get(key) {
            self.calls[position].standing = standing.clone();
        }
        self.endings.insert(key.clone(), (*attempt, standing));
    }
}
