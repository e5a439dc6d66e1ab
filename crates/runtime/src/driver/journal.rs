//! A driver's end of its journal: entries gather here, and are committed before each effect.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use subcontract_core::{Contract, Entry, Id, Outcome, Reason, Result, Standing, State, Status};
use subcontract_store::{Agent, Claim, Record, Tx};

use crate::Runtime;
use crate::tree::Tree;

/// Less time than this is booked with a later commit.
const TIME_GRAIN: Duration = Duration::from_millis(50);

pub(super) struct Journal {
    pub state: State,
    runtime: Runtime,
    /// Set if its snapshots have to reach other machines.
    travelling: Option<Arc<Contract>>,
    claim: Claim,
    tree: Arc<Tree>,
    ancestry: Arc<[Id]>,
    pending: Vec<Entry>,
    status: Option<(Status, Option<Reason>, Option<Vec<Id>>)>,
    stored_standing: Standing,
    /// Replies still to come before the agent's crashes are forgiven. Two frame one whole step.
    probation: Option<u32>,
}

/// A transaction of a driver whose claim holds.
pub(super) struct Commit<'a> {
    tx: &'a Tx<'a>,
    pub agent: Id,
    pub halt: Option<Outcome>,
    /// To be appended, if the transaction decides on any.
    pub entries: Vec<Entry>,
}

impl<'a> Deref for Commit<'a> {
    type Target = Tx<'a>;

    fn deref(&self) -> &Tx<'a> {
        self.tx
    }
}

impl Commit<'_> {
    /// Moves the agent's mail into its journal. Returns whether there was any.
    pub fn deliver_mail(&mut self) -> Result<bool> {
        let letters = self.tx.take_mail(self.agent)?;
        let any = !letters.is_empty();
        if any {
            crate::council::catch_up_agent(self.tx, self.agent)?;
        }
        self.entries
            .extend(letters.into_iter().map(|letter| Entry::Told { by: letter.by, text: letter.text }));
        Ok(any)
    }

    /// Delivers the mail if it holds more than notices.
    pub fn deliver_urgent_mail(&mut self) -> Result<bool> {
        Ok(self.tx.mail(self.agent)?.iter().any(|letter| !letter.is_notice()) && self.deliver_mail()?)
    }
}

impl Journal {
    pub fn new(
        runtime: &Runtime,
        contract: &Arc<Contract>,
        agent: &Agent,
        records: &[Record],
        tree: Arc<Tree>,
        ancestry: Arc<[Id]>,
    ) -> Self {
        Self {
            state: crate::lineage::fold(records),
            runtime: runtime.clone(),
            travelling: runtime.travels(contract).then(|| Arc::clone(contract)),
            claim: agent.claim(),
            tree,
            ancestry,
            pending: Vec::new(),
            status: None,
            stored_standing: agent.standing.clone(),
            probation: (agent.crashes > 0).then_some(2),
        }
    }

    pub fn record(&mut self, entry: Entry) {
        if let (Entry::Replied { .. }, Some(replies)) = (&entry, &mut self.probation) {
            *replies = replies.saturating_sub(1);
        }
        self.state.apply(&entry);
        self.pending.push(entry);
    }

    /// Stored by the next commit.
    pub fn set_status(&mut self, status: Status, reason: Option<Reason>, awaits: Option<Vec<Id>>) {
        self.status = Some((status, reason, awaits));
    }

    pub fn claim(&self) -> Claim {
        self.claim
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty() || self.status.is_some()
    }

    /// Returns what `also` did, the halt that is demanded, and the entries that `also` added.
    pub async fn commit<T: Send + 'static>(
        &mut self,
        also: impl FnOnce(&mut Commit) -> Result<T> + Clone + Send + 'static,
    ) -> Result<(T, Option<Outcome>, Vec<Entry>)> {
        if let Some(contract) = &self.travelling {
            let owner = (self.claim.agent, self.claim.epoch);
            let publish = || self.runtime.publish(contract, owner, &self.pending, &self.stored_standing.work);
            Box::pin(self.runtime.patiently(self.claim, publish)).await?;
        }
        let (claim, pending, status) = (self.claim, std::mem::take(&mut self.pending), self.status.take());
        let standing = Some(self.state.standing()).filter(|standing| *standing != self.stored_standing);
        let is_forgiven = self.probation.take_if(|replies| *replies == 0).is_some();
        let root = self.ancestry[self.ancestry.len() - 1];
        let is_working = status.as_ref().is_none_or(|(status, ..)| *status == Status::Running);
        let times = self.tree.take_time(&self.ancestry, if is_working { TIME_GRAIN } else { Duration::ZERO });
        let write = move |tx: &Tx| {
            let mut commit = Commit { tx, agent: claim.agent, halt: tx.fence(claim)?, entries: pending };
            let recorded = commit.entries.len();
            if let Some((status, reason, awaits)) = status {
                tx.set_status(claim.agent, status, reason, awaits.as_deref())?;
            }
            if let Some(standing) = &standing {
                tx.set_standing(claim.agent, standing)?;
            }
            if is_forgiven {
                // A run takes no steps of its own, so those of its calls must clear it.
                [root, claim.agent].into_iter().try_for_each(|agent| tx.set_crashes(agent, 0))?;
            }
            times.into_iter().try_for_each(|(agent, time)| tx.add_time(agent, time))?;
            // The ledger must know of a settlement or a charge before `also` reads it.
            let is_booked =
                |entry: &Entry| entry.settlement().is_some() || matches!(entry, Entry::Charged { .. });
            let settles = commit.entries.iter().any(is_booked);
            let appended =
                if settles { tx.append(claim.agent, &commit.entries).map(|()| recorded)? } else { 0 };
            let value = also(&mut commit)?;
            tx.append(claim.agent, &commit.entries[appended..])?;
            Ok((value, commit.halt, commit.entries.split_off(recorded), standing, settles))
        };
        let (value, halt, added, standing, settled) = self.runtime.store.write(write).await?;
        if let Some(standing) = standing {
            self.stored_standing = standing;
        }
        if settled {
            self.tree.settled.notify_waiters();
        }
        added.iter().for_each(|entry| self.state.apply(entry));
        Ok((value, halt, added))
    }

    pub fn travels(&self) -> bool {
        self.travelling.is_some()
    }

    /// All that has been committed.
    pub async fn records(&self) -> Result<Vec<Record>> {
        let agent = self.claim.agent;
        self.runtime.store.read(move |tx| tx.records(agent, 0..u64::MAX)).await
    }
}
