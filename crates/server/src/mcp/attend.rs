//! Waiting within one call: with progress, and with approvals put to the person on the way.

use std::future::pending;
use std::time::Duration;

use futures_util::future::select_all;
use rmcp::model::{InputRequiredResult, ProgressNotificationParam, ProtocolVersion};
use serde::{Deserialize, Serialize};
use subcontract_core::{Error, Id, Result, Status, text};
use subcontract_runtime::{InboxItem, Summary, Wait};
use tokio::time::{Instant, timeout_at};

use super::results::Seen;
use super::{Context, Server, approvals};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// Clients give up on a call after ten retries. Past this many it returns, and `wait` goes on.
const MOST_ROUNDS: u32 = 5;
/// A result has room for the ids of this many.
pub const MOST_AWAITED: usize = 1000;

/// What a call waits for. As `requestState`, it keeps a retried call from starting its work again.
/// A client that alters it gains nothing: it names only agents for which it could call `wait`.
#[derive(Clone, Deserialize, Serialize)]
pub struct Awaited {
    pub ids: Vec<Id>,
    pub any: bool,
    pub round: u32,
    /// The digest of the call.
    pub call: String,
}

pub enum Attended {
    Seen(Vec<Seen>),
    Asking(InputRequiredResult),
}

impl Awaited {
    pub fn all(ids: Vec<Id>, call: &str) -> Self {
        Self { ids, any: false, round: 0, call: call.to_owned() }
    }

    pub fn from_state(state: &str, call: &str) -> Result<Self> {
        let awaited = serde_json::from_str::<Self>(state).ok();
        (awaited.filter(|awaited| awaited.call == call && awaited.ids.len() <= MOST_AWAITED))
            .ok_or_else(|| Error::usage("the requestState is not one that this server gave for this call"))
    }
}

pub fn describe(summary: &Summary) -> String {
    let reason = summary.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{} {}{reason}, {} requests", summary.id, summary.status, summary.usage.requests)
}

impl Server {
    pub(super) async fn see(&self, ids: Vec<Id>) -> Result<Vec<Seen>> {
        self.with_items(self.bounded.runtime.summaries(ids).await?).await
    }

    pub(super) async fn with_items(&self, summaries: Vec<Summary>) -> Result<Vec<Seen>> {
        let mut inbox = Vec::new();
        if summaries.iter().any(|summary| summary.waiting_on.is_some()) {
            inbox = self.bounded.runtime.inbox(&self.bounded.caller).await?;
        }
        let with_item = |summary: Summary| Seen {
            item: inbox.iter().find(|item| Some(item.id) == summary.waiting_on).cloned(),
            summary,
        };
        Ok(summaries.into_iter().map(with_item).collect())
    }

    pub(super) async fn attend(
        &self,
        awaited: Awaited,
        deadline: Instant,
        context: &Context,
    ) -> Result<Attended> {
        tokio::select! {
            attended = self.wait_and_ask(&awaited, deadline, context) => attended,
            failure = self.report_progress(&awaited.ids, context) => failure,
        }
    }

    async fn wait_and_ask(
        &self,
        awaited: &Awaited,
        deadline: Instant,
        context: &Context,
    ) -> Result<Attended> {
        let (runtime, caller) = (&self.bounded.runtime, &self.bounded.caller);
        let asks_by_retry =
            context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28);
        let ids = Vec::from_iter(awaited.ids.iter().map(Id::to_string));
        loop {
            let wait =
                Wait { any: awaited.any, timeout: Some(deadline.saturating_duration_since(Instant::now())) };
            let seen = self.with_items(runtime.wait(caller, &ids, wait).await?).await?;
            let askable =
                seen.iter().filter_map(|seen| Some((seen.summary.id, self.askable(seen, context)?)));
            let askable = Vec::from_iter(askable);
            let is_over = awaited.any && seen.iter().any(|seen| seen.summary.status.is_at_rest());
            if askable.is_empty() || is_over || awaited.round >= MOST_ROUNDS {
                return Ok(Attended::Seen(seen));
            }
            if asks_by_retry {
                let requests = approvals::input_requests(askable.iter().map(|(_, item)| *item));
                let state = Awaited { round: awaited.round + 1, ..awaited.clone() };
                let state = serde_json::json!(state).to_string();
                return Ok(Attended::Asking(InputRequiredResult::new(Some(requests), Some(state))));
            }
            let asked = askable.iter().map(|(id, item)| Box::pin(self.until_decided(*id, item, context)));
            match timeout_at(deadline, select_all(asked)).await {
                Ok((decided, ..)) => decided?,
                Err(_) => return self.see(awaited.ids.clone()).await.map(Attended::Seen),
            }
        }
    }

    /// The person may answer in the host, or from the command line.
    async fn until_decided(&self, id: Id, item: &InboxItem, context: &Context) -> Result<()> {
        let runtime = &self.bounded.runtime;
        tokio::select! {
            () = self.elicit(item, context) => Ok(()),
            next = runtime.next_item(id, Some(item.id)) => next.map(drop),
            ended = runtime.join(id) => ended.map(drop),
        }
    }

    /// Returns only with an error. It reports at a steady pace, since hosts take silence for a hang.
    async fn report_progress<T>(&self, ids: &[Id], context: &Context) -> Result<T> {
        let Some(token) = context.meta.get_progress_token() else { return pending().await };
        let mut sent = 0.0;
        loop {
            let mut summaries = self.bounded.runtime.summaries(ids.to_vec()).await?;
            summaries.sort_by_key(|summary| summary.status != Status::Running);
            let message = text::list(&Vec::from_iter(summaries.iter().map(describe)), 3);
            sent += 1.0;
            let progress = ProgressNotificationParam::new(token.clone(), sent).with_message(message);
            // A client that has gone is noticed by the transport.
            context.peer.notify_progress(progress).await.ok();
            tokio::time::sleep(PROGRESS_EVERY).await;
        }
    }
}
