//! When an agent was at work, and on what.

use serde::Serialize;
use subcontract_core::{Entry, Id, Intent, Result};
use subcontract_store::Record;

use crate::Runtime;

/// Entries read at a time, so that a long journal is never all in memory.
const PAGE: u64 = 500;

/// Times are milliseconds since 1970. Between spans it was queued, paused or done.
#[derive(Clone, Copy, Debug, Serialize, schemars::JsonSchema)]
pub struct Span {
    pub activity: Activity,
    pub start: u64,
    /// Null if it goes on, or its worker has died.
    pub end: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// A request was in flight.
    Model,
    /// Its tool calls ran, or waited for a person.
    Tools,
    /// It waited for children, or its script ran.
    Delegating,
}

impl Runtime {
    /// Oldest first, without the history that a fork shares.
    #[doc(hidden)]
    pub async fn timeline(&self, id: Id) -> Result<Vec<Span>> {
        let agent = self.store.read(move |tx| tx.agent(id)).await?;
        let mut spans = Vec::new();
        for from in (agent.fork_position..agent.length).step_by(PAGE as usize) {
            let records = self.store.read(move |tx| tx.records(id, from..from + PAGE)).await?;
            records.iter().for_each(|record| extend(&mut spans, record));
        }
        Ok(spans)
    }
}

fn extend(spans: &mut Vec<Span>, Record { at, entry, .. }: &Record) {
    let next = match entry {
        Entry::Requested { .. } => Some(Activity::Model),
        Entry::Replied { reply, .. } if reply.calls.iter().any(|call| call.name == "wait") => {
            Some(Activity::Delegating)
        }
        Entry::Replied { reply, .. } if !reply.calls.is_empty() => Some(Activity::Tools),
        Entry::CallStarted { intent: Intent::Child(_), .. } | Entry::Script(_) => Some(Activity::Delegating),
        Entry::Stopped(_) | Entry::Resumed { .. } => None,
        _ if entry.settlement().is_some() => None,
        _ => return,
    };
    let (now, open) = (at.0 / 1000, spans.last_mut().filter(|span| span.end.is_none()));
    match open {
        Some(open) if Some(open.activity) == next => return,
        Some(open) => open.end = Some(now),
        None => {}
    }
    spans.extend(next.map(|activity| Span { activity, start: now, end: None }));
}
