//! One attempt at a model request: reserve, send, settle.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use subcontract_core::budget::{Bound, Verdict, judge};
use subcontract_core::{
    Contract, Entry, Error, Failure, FailureClass, Outcome, Purpose, Reason, Reply, Request, Result, Stop,
    Usage,
};
use subcontract_model::{Attempt, History, Permit};

use super::Driver;
use super::compact::Compaction;
use super::transcript::Transcript;
use crate::worker::Revival;
use crate::{Place, Runtime};

/// Another process may settle a request of the tree, and that rings no bell here.
const BUDGET_RECHECK: Duration = Duration::from_secs(2);
const BYTES_A_TOKEN: u64 = 4;

enum Reservation {
    Held(Usage, Permit),
    /// Something came up: let the state machine decide again.
    Overtaken,
    Exceeded(Reason),
}

impl Runtime {
    pub(crate) fn key(&self, contract: &Contract) -> Result<Option<&str>> {
        self.station.get().map(|station| station.check(&contract.model.endpoint)).transpose()?;
        let Some(name) = &contract.model.endpoint.key_env else { return Ok(None) };
        self.environment.variable(name).map(Some).ok_or_else(|| {
            Error::usage(format!("{name} is not set, and the model {} needs it", contract.model.name()))
                .hint("keys are never stored: set it, and run the command again")
        })
    }
}

impl Driver {
    pub(super) async fn request(&mut self, request: Request) -> Result<Option<Outcome>> {
        if let Some((failure, count)) = &request.after
            && self
                .idle(None, tokio::time::sleep(subcontract_model::backoff(*count, failure)))
                .await?
                .is_none()
        {
            return Ok(None);
        }
        let mut compaction = None;
        if self.transcript.is_none() || request.purpose == Purpose::Summary {
            self.commit().await?;
            let records = self.journal.records().await?;
            match request.purpose {
                Purpose::Step => self.transcript = Some(Transcript::new(&self.contract, &records)),
                Purpose::Summary => {
                    compaction = Some(Compaction::new(&self.contract, &records, request.summary_bytes))
                }
            }
        }
        let runtime = self.runtime.clone();
        let key = runtime.key(&self.contract)?;
        let (reserved, permit) = match self.reserve(&request, compaction.as_ref()).await? {
            Reservation::Held(reserved, permit) => (reserved, permit),
            Reservation::Overtaken => return Ok(None),
            Reservation::Exceeded(reason) => return Ok(Some(Outcome::paused(reason))),
        };

        let mut capture = self.start_capture();
        let history = history(&self.transcript, compaction.as_ref());
        let sent_bytes = history.bytes() as u64;
        let attempt = {
            let mut send =
                pin!(runtime.client.send(history, key, reserved.output.unwrap_or(1), || permit.began()));
            loop {
                tokio::select! {
                    biased;
                    attempt = &mut send => break Some(attempt),
                    () = self.control.ended() => break None,
                    captured = async { capture.as_mut().expect("checked").await }, if capture.is_some() => {
                        capture = None;
                        // A capture that failed is tried again, with its error, before the next effect.
                        if let Ok(Ok(captured)) = captured {
                            super::files::commit_capture(&mut self.journal, &self.agent, captured).await?;
                        }
                    }
                }
            }
        };
        permit.finish(attempt.as_ref().and_then(|attempt| attempt.outcome.as_ref().err()));
        let entry = match attempt {
            Some(attempt) => self.settlement(attempt, reserved, sent_bytes, compaction),
            None => Entry::RequestLost { usage: reserved },
        };
        self.record(entry);
        self.commit().await?;
        if let Some(capture) = capture
            && let Ok(Ok(captured)) = capture.await
        {
            super::files::commit_capture(&mut self.journal, &self.agent, captured).await?;
        }
        Ok(None)
    }

    async fn reserve(&mut self, request: &Request, compaction: Option<&Compaction>) -> Result<Reservation> {
        let (runtime, tree, purpose) = (self.runtime.clone(), Arc::clone(&self.tree), request.purpose);
        let mut turn = None;
        let mut must_queue = tree.budget_queue.try_lock().is_err();
        loop {
            if must_queue && turn.is_none() {
                turn = self.idle(None, tree.budget_queue.lock()).await?;
            }
            // The transcript is lent to the throttle, while the driver goes on committing.
            let transcript = self.transcript.take();
            let permit = self.idle(None, runtime.throttle.admit(history(&transcript, compaction))).await;
            self.transcript = transcript;
            let Some(permit) = permit? else { return Ok(Reservation::Overtaken) };
            let input = match (compaction, &self.transcript) {
                (None, Some(transcript)) => transcript.input_bound(),
                _ => history(&None, compaction).token_bound(),
            };
            let bound = Bound { input, output: request.max_output, price: self.contract.model.price.clone() };
            let settled = tree.settled.notified();
            let verdict = self.commit_with(move |commit| {
                if commit.halt.is_some() || commit.deliver_mail()? {
                    return Ok(None);
                }
                let verdict = judge(&commit.accounts(commit.agent)?, &bound);
                match verdict {
                    Verdict::Reserve(reserved) => commit.entries.push(Entry::Requested { purpose, reserved }),
                    Verdict::Exceeded { agent, reason } => {
                        commit.halt(agent, true, &Outcome::paused(reason))?
                    }
                    Verdict::Wait => {}
                }
                Ok(Some(verdict))
            });
            match verdict.await? {
                None => return Ok(Reservation::Overtaken),
                Some(Verdict::Reserve(reserved)) => return Ok(Reservation::Held(reserved, permit)),
                Some(Verdict::Exceeded { reason, .. }) => return Ok(Reservation::Exceeded(reason)),
                Some(Verdict::Wait) => drop(permit),
            }
            must_queue = true;
            if turn.is_some()
                && let Some(Err(_)) = self.idle(None, tokio::time::timeout(BUDGET_RECHECK, settled)).await?
            {
                // The fleet needs a free slot to take over from a dead worker.
                if self.shift.is_some() {
                    self.stand_aside();
                    return Ok(Reservation::Overtaken);
                }
                // What a dead worker holds is settled only when its agents are taken up.
                Box::pin(runtime.revive(self.agent.root, Revival::Restart, Place::Detached)).await?;
            }
        }
    }

    fn settlement(
        &self,
        attempt: Attempt,
        reserved: Usage,
        sent_bytes: u64,
        compaction: Option<Compaction>,
    ) -> Entry {
        let Attempt { outcome, usage, billed } = attempt;
        let is_reported = usage.input.is_some() && usage.output.is_some();
        let mut reply = match outcome {
            Ok(reply) => reply,
            // A stream that broke may have been billed for more than it had reported.
            Err(failure) => {
                let input = usage
                    .input
                    .map(|input| self.priced(Usage { input: Some(input), output: reserved.output, ..usage }));
                return Entry::RequestFailed { failure, usage: billed.then_some(input.unwrap_or(reserved)) };
            }
        };
        let usage = if is_reported { usage } else { self.guess(usage, sent_bytes, &reply) };
        match compaction {
            Some(_) if reply.text.trim().is_empty() || reply.stop == Stop::Refusal => {
                let message = "the model wrote no summary of its full context".into();
                let failure = Failure { class: FailureClass::Retry, message, retry_after: None };
                Entry::RequestFailed { failure, usage: Some(usage) }
            }
            Some(compaction) => Entry::Compacted { text: compaction.text(&reply.text), usage },
            None => {
                if reply.stop == Stop::Refusal {
                    (reply.calls, reply.native) = (Vec::new(), None);
                }
                Entry::Replied { reply, usage }
            }
        }
    }

    /// Budgets hold even on a server that reports nothing.
    fn guess(&self, usage: Usage, sent_bytes: u64, reply: &Reply) -> Usage {
        let arguments = reply.calls.iter().filter_map(|call| call.arguments.as_ref()).map(String::len);
        let visible = reply.text.len() + arguments.sum::<usize>();
        let written = reply.native.as_ref().map_or(visible, |native| native.get().len()) as u64;
        self.priced(Usage {
            unreported: usage == Usage::default(),
            input: usage.input.or(Some(sent_bytes.div_ceil(BYTES_A_TOKEN))),
            output: usage.output.or(Some(written.div_ceil(BYTES_A_TOKEN))),
            ..usage
        })
    }

    fn priced(&self, usage: Usage) -> Usage {
        let cost = self.contract.model.price.as_ref().and_then(|price| price.cost(&usage));
        Usage { cost: cost.or(usage.cost), estimated: true, ..usage }
    }
}

fn history<'a>(transcript: &'a Option<Transcript>, compaction: Option<&'a Compaction>) -> &'a History {
    let own = transcript.as_ref().map(|transcript| &transcript.history);
    compaction.map(|compaction| &compaction.request).or(own).expect("one of them is built for each request")
}
