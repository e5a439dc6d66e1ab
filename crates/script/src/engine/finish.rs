//! Takes a call's end, recorded or live, into the head and on to the script.

use serde_json::Value;
use subcontract_core::{Result, Snapshot};

use super::Engine;
use super::launch::{Finish, Launch};
use crate::history::{Budget, Recorded};
use crate::machine::Delivery;
use crate::{CallError, CallResult, Conflict, End, Host, Merge, Record};

const MAX_CONFLICTS: u32 = 5;

impl<H: Host> Engine<H> {
    pub(super) async fn replay(&mut self, id: u32, recorded: Recorded) -> Result<()> {
        let Recorded { end, value, budget, .. } = recorded;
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
        // An old result that comes after a newer one does not turn the budget back.
        if budget.spent >= self.seen.spent {
            self.seen = budget;
        }
        if self.fault.is_none() {
            let tokens = end.output_tokens();
            let unanswered = end.result == CallResult::Unanswered;
            let error = if let CallResult::Failed(error) = end.result { Some(error.message) } else { None };
            self.machine.deliver(Delivery { id, value, error, unanswered, tokens, budget: self.seen });
            self.listen().await;
        }
    }
}
