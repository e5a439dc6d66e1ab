//! Takes a call's end, recorded or live, into the head and on to the script.

use serde_json::Value;
use subcontract_core::{Result, Snapshot};

use super::Engine;
use super::launch::{Finish, Launch};
use crate::history::{Budget, Recorded};
use crate::machine::Delivery;
use crate::{CallError, CallResult, Conflict, End, Host, Merge, Record};

const MAX_CONFLICTS: u32 = 5;
const LONGEST_ROW: usize = 256;

impl<H: Host> Engine<H> {
    /// Results without edits go to the script's thread in rows: a switch of threads costs more than one does.
    pub(super) async fn replay_some(&mut self) -> Result<()> {
        let mut seen = self.seen;
        let next = self.replayable.values().take(self.row_length);
        let row = next.take_while(|(_, recorded)| recorded.end.edits.is_none()).map(|(id, recorded)| {
            seen = later(seen, recorded.budget);
            Delivery::new(*id, &recorded.end, recorded.value.clone(), seen)
        });
        let row = Vec::from_iter(row);
        if row.is_empty() {
            return self.replay_edits().await;
        }
        let turn = self.machine.deliver(row).await;
        for _ in 0..turn.taken {
            let (id, recorded) = self.next_recorded();
            self.close(id, &recorded.end, None, recorded.budget);
        }
        self.row_length = (2 * turn.taken).clamp(1, LONGEST_ROW);
        self.take_in(turn.events);
        Ok(())
    }

    fn next_recorded(&mut self) -> (u32, Recorded) {
        let (_, (id, recorded)) = self.replayable.pop_first().expect("the caller has seen it");
        (id, *recorded)
    }

    async fn replay_edits(&mut self) -> Result<()> {
        let (id, Recorded { end, value, budget, .. }) = self.next_recorded();
        if self.is_stale(&end) {
            self.attempt_again(id);
            return Ok(());
        }
        match self.merge(id, &end).await? {
            Some(Merge::Conflict { .. }) => self.attempt_again(id),
            Some(Merge::Clean(head)) => self.deliver(id, end, value, Some(head), budget).await,
            None => self.deliver(id, end, value, None, budget).await,
        }
        Ok(())
    }

    pub(super) async fn finish(&mut self, id: u32, mut finish: Finish) -> Result<()> {
        if self.resolving.remove(&id).is_some() {
            self.finished.extend(self.parked.drain(..));
        }
        let call = &self.calls[&id];
        let retry = finish.end.result.is_failure() && call.retries_used < call.request.retries;
        if retry || finish.misunderstood || (call.picked_up && self.is_stale(&finish.end)) {
            self.history.budget.spent += finish.end.output_tokens();
            self.uncommitted.push(Record::Dropped(finish.end));
            self.attempt_again(id);
            self.call(id).retries_used += u32::from(retry);
            return Ok(());
        }
        let head = match (self.merge(id, &finish.end).await?, finish.end.agent, self.head.clone()) {
            (Some(Merge::Clean(head)), ..) => Some(head),
            (Some(Merge::Conflict { paths, marked }), Some(agent), Some(head))
                if self.calls[&id].conflicts < MAX_CONFLICTS =>
            {
                self.hand_back(id, finish, Conflict { agent, head, marked, paths });
                return Ok(());
            }
            (Some(Merge::Conflict { paths, .. }), ..) => {
                let message =
                    format!("its edits conflict with those of another call in {}", paths.join(", "));
                finish.end.result = CallResult::Failed(CallError { reason: None, message });
                (finish.end.edits, finish.value) = (None, Value::Null);
                None
            }
            (None, ..) => None,
        };
        self.history.budget.spent += finish.end.output_tokens();
        self.uncommitted.push(Record::Ended(finish.end.clone()));
        self.deliver(id, finish.end, finish.value, head, self.history.budget).await;
        Ok(())
    }

    fn call(&mut self, id: u32) -> &mut super::Call {
        self.calls.get_mut(&id).expect("a call is open until it is delivered")
    }

    /// An agent that resolved a conflict has read the head of that moment, which its key does not cover.
    fn is_stale(&self, end: &End) -> bool {
        end.edits.as_ref().is_some_and(|edits| !self.heads.contains(&edits.base.tree))
    }

    fn attempt_again(&mut self, id: u32) {
        let call = self.call(id);
        call.attempt.1 += 1;
        (call.conflicts, call.picked_up) = (0, false);
        let kind = call.request.kind();
        self.queue(id, kind);
    }

    /// `None` if the call has nothing for the head.
    async fn merge(&mut self, id: u32, end: &End) -> Result<Option<Merge>> {
        let (Some(head), Some(edits)) = (&self.head, &end.edits) else { return Ok(None) };
        if self.calls[&id].request.apart || edits.is_empty() {
            return Ok(None);
        }
        match self.history.merged(&end.call, head) {
            Some(merged) => Ok(Some(Merge::Clean(merged))),
            None => self.host.merge(head, edits).await.map(Some),
        }
    }

    /// Agents take turns at a path. If they resolved it together, all but one would conflict again.
    fn hand_back(&mut self, id: u32, finish: Finish, conflict: Conflict) {
        if self.resolving.values().flatten().any(|path| conflict.paths.contains(path)) {
            self.parked.push((id, finish));
        } else {
            self.call(id).conflicts += 1;
            self.resolving.insert(id, conflict.paths.clone());
            self.launches.push(Launch::Resolution(id, Box::new(conflict)));
        }
    }

    async fn deliver(&mut self, id: u32, end: End, value: Value, head: Option<Snapshot>, budget: Budget) {
        self.close(id, &end, head, budget);
        if self.fault.is_none() {
            let turn = self.machine.deliver(vec![Delivery::new(id, &end, value, self.seen)]).await;
            self.take_in(turn.events);
        }
    }

    /// Must come before what the script did with the result is taken in.
    fn close(&mut self, id: u32, end: &End, head: Option<Snapshot>, budget: Budget) {
        let call = self.calls.remove(&id).expect("a call is delivered once");
        if let Some(head) = head
            && let Some(onto) = self.head.replace(head.clone())
        {
            self.heads.insert(head.tree.clone());
            self.uncommitted.push(Record::Merged { call: call.attempt.clone(), onto: onto.tree, head });
        }
        if let (Some(thread), Some(agent), false) = (call.request.thread, end.agent, end.result.is_failure())
        {
            self.threads.insert(thread, (call.attempt, agent));
        }
        self.seen = later(self.seen, budget);
    }
}

/// An old result that comes after a newer one does not turn the budget back.
fn later(seen: Budget, new: Budget) -> Budget {
    if new.spent >= seen.spent { new } else { seen }
}
