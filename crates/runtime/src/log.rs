//! A journal as a transcript, and following it as it grows.

use serde::Serialize;
use serde_json::Value;
use subcontract_core::{
    Call, Entry, Fate, Id, Intent, Observation, Outcome, PhaseStatus, Result, Speaker, Status,
};
use subcontract_script::Progress;
use subcontract_store::{Listener, Record, Spend, Topic};

use crate::summary::timestamp;
use crate::{Runtime, UsageSummary};

/// Entries read at a time, so that a long journal is never all in memory.
const PAGE: u64 = 500;

/// One entry of a transcript.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Event {
    /// Its place in the journal. It grows, with gaps.
    pub position: u64,
    pub at: String,
    #[serde(flatten)]
    pub what: Happening,
}

/// What an [`Event`] tells.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Happening {
    Forked {
        from: Id,
    },
    Prompt {
        text: String,
        context: Option<String>,
    },
    /// `from` is `user`, `runtime`, an agent's id or a council's seat.
    Message {
        from: String,
        text: String,
    },
    Reply {
        step: u32,
        text: String,
        calls: Vec<CallSummary>,
        usage: UsageSummary,
    },
    Result {
        tool: String,
        call: String,
        text: String,
        failed: bool,
    },
    /// What an executor says, or calls, in the course of a turn.
    Said {
        text: String,
    },
    Call(CallSummary),
    /// A terminal program's turn begins. This shell command shows its screen.
    Terminal {
        attach: String,
    },
    Child {
        child: Id,
    },
    Compacted {
        text: String,
    },
    RequestFailed {
        error: String,
    },
    Warning {
        text: String,
    },
    Phase {
        name: String,
        status: PhaseStatus,
        output: Option<String>,
    },
    /// Something that a run's script did.
    Script {
        record: Value,
    },
    Settled {
        fate: Fate,
    },
    Stopped(Outcome),
    Resumed,
}

/// A tool call, as the model made it.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct CallSummary {
    pub id: String,
    pub tool: String,
    /// Null if they were cut off.
    pub arguments: Value,
}

/// Reads one journal from its start.
pub struct Log {
    runtime: Runtime,
    agent: Id,
    position: u64,
    steps: u32,
    calls: Vec<Call>,
    bell: Option<Listener>,
    progress: Progress,
}

impl Runtime {
    /// A number that grows whenever its transcript or its diff changes.
    #[doc(hidden)]
    pub async fn revision(&self, id: Id) -> Result<u64> {
        // Freeing a transcript adds no entry, but raises the epoch.
        self.store.read(move |tx| tx.agent(id).map(|agent| agent.length + agent.epoch)).await
    }

    /// Opens the transcript at its start.
    pub async fn log(&self, id: Id) -> Result<Log> {
        crate::lineage::check_whole(&self.store.read(move |tx| tx.agent(id)).await?)?;
        Ok(Log {
            runtime: self.clone(),
            agent: id,
            position: 0,
            steps: 0,
            calls: Vec::new(),
            bell: None,
            progress: Progress::default(),
        })
    }
}

impl Log {
    /// The next events, or `None` at the present end.
    pub async fn read(&mut self) -> Result<Option<Vec<Event>>> {
        let (agent, from) = (self.agent, self.position);
        let records = self.runtime.store.read(move |tx| tx.records(agent, from..from + PAGE)).await?;
        let Some(last) = records.last() else { return Ok(None) };
        self.position = last.position + 1;
        Ok(Some(records.into_iter().filter_map(|record| self.event(record)).collect()))
    }

    /// Like `read`, but waits for more while the agent is being driven.
    pub async fn follow(&mut self) -> Result<Option<Vec<Event>>> {
        let (runtime, id) = (self.runtime.clone(), self.agent);
        if self.bell.is_none() {
            self.bell = Some(runtime.store.listen(Topic::Journal, id)?);
        }
        loop {
            let agent = runtime.store.read(move |tx| tx.agent(id)).await?;
            let is_driven =
                !agent.status.is_at_rest() && runtime.present_status(&agent).await? != Status::Interrupted;
            let events = self.read().await?;
            let (None, Some(worker), Some(bell)) =
                (&events, agent.worker.filter(|_| is_driven), &mut self.bell)
            else {
                return Ok(events);
            };
            tokio::select! {
                () = bell.rung() => {}
                death = runtime.death(worker) => death?,
            }
        }
    }

    /// A run's phases and calls, as far as its journal has been read.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    fn event(&mut self, Record { position, at, entry }: Record) -> Option<Event> {
        if let Ok(Some(record)) = subcontract_script::Record::from_entry(&entry) {
            self.progress.apply(&record);
        }
        let what = match entry {
            Entry::Forked { from, .. } => Happening::Forked { from },
            Entry::Assigned { preamble, prompt, .. } => Happening::Prompt {
                text: prompt,
                context: Some(preamble).filter(|preamble| !preamble.is_empty()),
            },
            Entry::Told { by: Speaker::User, text } => Happening::Message { from: "user".into(), text },
            Entry::Told { by: Speaker::Agent(sender), text } => {
                Happening::Message { from: sender.into(), text }
            }
            Entry::Told { by: Speaker::Seat(from), text } => Happening::Message { from, text },
            Entry::Told { text, .. } | Entry::Rejected { text, .. } => {
                Happening::Message { from: "runtime".into(), text }
            }
            Entry::Warned { text } => Happening::Warning { text },
            Entry::Replied { reply, usage } => {
                self.steps += 1;
                let calls = reply.calls.iter().map(|call| CallSummary {
                    id: call.id.clone(),
                    tool: call.name.clone(),
                    arguments: call
                        .arguments
                        .as_deref()
                        .and_then(|text| serde_json::from_str(text).ok())
                        .unwrap_or_default(),
                });
                let calls = calls.collect();
                self.calls = reply.calls;
                Happening::Reply {
                    step: self.steps,
                    text: reply.text,
                    calls,
                    usage: Spend { requests: 1, usage }.into(),
                }
            }
            Entry::Observed(Observation::Said { text }) => Happening::Said { text },
            Entry::Observed(Observation::Shown { attach }) => Happening::Terminal { attach },
            Entry::Observed(Observation::Called { id, tool, arguments }) => {
                Happening::Call(CallSummary { id, tool, arguments })
            }
            Entry::Observed(Observation::Finished { id, tool, text, failed }) => {
                Happening::Result { tool, call: id, text, failed }
            }
            Entry::Compacted { text, .. } => Happening::Compacted { text },
            Entry::RequestFailed { failure, .. } => Happening::RequestFailed { error: failure.message },
            Entry::RequestLost { .. } => {
                Happening::RequestFailed { error: "the request was cut off in flight".into() }
            }
            Entry::CallStarted { intent: Intent::Child(child), .. } => Happening::Child { child },
            Entry::CallFinished { call, result } => {
                let Call { id, name, .. } = self.calls.get(call)?.clone();
                Happening::Result { tool: name, call: id, text: result.text, failed: result.failed }
            }
            Entry::Phase(phase) => {
                Happening::Phase { name: phase.name, status: phase.status, output: phase.output }
            }
            Entry::Script(record) => Happening::Script { record: serde_json::from_str(record.get()).ok()? },
            Entry::Settled { fate } => Happening::Settled { fate },
            Entry::Stopped(outcome) => Happening::Stopped(outcome),
            Entry::Resumed { .. } => Happening::Resumed,
            _ => return None,
        };
        Some(Event { position, at: timestamp(at), what })
    }
}
