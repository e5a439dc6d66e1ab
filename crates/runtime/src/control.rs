//! Resuming, pausing and cancelling.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::try_join_all;
use schemars::JsonSchema;
use serde::Serialize;
use subcontract_core::{Entry, Error, Id, Kind, Limits, Outcome, Reason, Result, Status, Work};
use subcontract_store::{Agent, Filter, Tx, fleet};

use crate::caller::Access;
use crate::lineage::check_whole;
use crate::spawn::{check_price, has_cost_limit};
use crate::terms::{check_limits, checked_owner};
use crate::worker::{Revival, is_ordered_to_end};
use crate::{Caller, Place, Runtime};

pub(crate) const UNSETTLED: [Status; 3] = [Status::Queued, Status::Running, Status::Waiting];

/// What became of an owner's agents.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Quiesced {
    pub settled: Vec<Id>,
    /// Told to stop, and not yet quiet.
    pub pending: Vec<Id>,
}

impl Runtime {
    /// Goes on with paused, interrupted, failed or cancelled work. Each limit given is a new total.
    pub async fn resume(&self, caller: &Caller, id: &str, limits: Limits, place: Place) -> Result<Id> {
        let agent = self.find(caller, id, Access::Act).await?;
        self.resume_agent(&agent, limits, Vec::new(), place).await.map(|()| agent.id)
    }

    /// `first` goes into the journal ahead of the resumption.
    pub(crate) async fn resume_agent(
        &self,
        agent: &Agent,
        limits: Limits,
        mut first: Vec<Entry>,
        place: Place,
    ) -> Result<()> {
        crate::contexts::refuse(agent)?;
        check_limits(&limits)?;
        if agent.status == Status::Completed && agent.kind == Kind::Agent {
            return Ok(());
        }
        check_whole(agent)?;
        crate::workflow::check_resumable(agent)?;
        if (limits != Limits::default() || !first.is_empty()) && self.is_driven(agent).await? {
            return Err(Error::conflict(format!(
                "{} is at work, so its limits and its script cannot change",
                agent.id
            ))
            .hint(format!("`subcontract pause {}` first", agent.id)));
        }
        let contract = self.contract(agent).await?;
        let id = agent.id;
        let accounts = self.store.read(move |tx| tx.accounts(id)).await?;
        check_price(&contract, limits.max_cost.is_some() || has_cost_limit(&accounts))?;
        if limits.max_cost.is_some() {
            for below in self.store.read(move |tx| tx.subtree(id)).await? {
                check_price(&*self.contract(&below).await?, !below.status.has_ended())?;
            }
        }
        let _hold = self.hold_off_gc().await?;
        // `gc` may have freed the files of an agent that ended without work; `discard` drops any agent's.
        if agent.kind == Kind::Agent && (agent.status.has_ended() || agent.standing.work.fate.is_some()) {
            first.extend(self.fresh_files(agent, &contract, None).await?.map(Entry::starting_from));
        }
        self.publish(&contract, (id, agent.epoch + 1), &first, &Work::default()).await?;
        self.revive(agent.id, Revival::Resume { limits, first }, place).await
    }

    /// The topmost of the caller's agents whose worker has died, oldest first.
    pub async fn interrupted(&self, caller: &Caller) -> Result<Vec<Id>> {
        let filter = Filter { statuses: UNSETTLED.to_vec(), ..caller.filter() };
        let (mut driven, mut covered, mut tops) = (HashSet::new(), HashSet::new(), Vec::new());
        let runtime = self.clone();
        let list = move |tx: &Tx| -> Result<Vec<_>> {
            tx.list(&filter)?.into_iter().map(|agent| Ok((runtime.status(tx, &agent)?, agent))).collect()
        };
        for (status, agent) in self.store.read(list).await?.into_iter().rev() {
            if status != Status::Interrupted {
                driven.insert(agent.id);
                continue;
            }
            // Resuming one takes up all of a tree whose root nobody drives. A second resume might
            // come after that agent has stopped, and so undo a cancel or grant it more steps.
            let above = if driven.contains(&agent.root) { agent.parent } else { Some(agent.root) };
            tops.extend((!above.is_some_and(|above| covered.contains(&above))).then_some(agent.id));
            covered
                .extend([agent.id].into_iter().chain(Some(agent.root).filter(|root| !driven.contains(root))));
        }
        Ok(tops)
    }

    /// Returns once the requests in flight are in, and all of each subtree is quiet.
    pub async fn pause(&self, caller: &Caller, ids: &[String]) -> Result<Vec<Id>> {
        let ids = self.find_all(caller, ids, Access::Act).await?;
        self.halt(&ids, Outcome::paused(Reason::User)).await.map(|()| ids)
    }

    /// Returns once no request or process of the subtrees is left. Partial work is kept.
    pub async fn cancel(&self, caller: &Caller, ids: &[String]) -> Result<Vec<Id>> {
        let ids = self.find_all(caller, ids, Access::Act).await?;
        self.halt(&ids, Outcome::CANCELLED).await.map(|()| ids)
    }

    /// Cancels what belongs to `owner` and the owners below it; with `ids`, only those, which must be its own.
    pub async fn quiesce(
        &self,
        caller: &Caller,
        owner: &str,
        ids: &[String],
        timeout: Duration,
    ) -> Result<Quiesced> {
        let filter = Filter { owner: Some(checked_owner(owner)?), ..caller.filter() };
        let owned = self.store.read(move |tx| tx.list(&filter)).await?;
        let mut tops = self.find_all(caller, ids, Access::Act).await?;
        if let Some(foreign) = tops.iter().find(|id| owned.iter().all(|agent| agent.id != **id)) {
            return Err(Error::conflict(format!("{foreign} does not belong to the owner {owner}")));
        }
        if ids.is_empty() {
            tops = owned.iter().rev().filter(|agent| agent.parent.is_none()).map(|agent| agent.id).collect();
        }
        self.demand(&tops, Outcome::CANCELLED).await?;
        let quiet = try_join_all(tops.iter().map(|top| self.until_halted(*top, true)));
        tokio::time::timeout(timeout, quiet).await.unwrap_or(Ok(Vec::new()))?;
        let sort = move |tx: &Tx| {
            let mut quiesced = Quiesced { settled: Vec::new(), pending: Vec::new() };
            for top in tops {
                let is_quiet = tx.subtree(top)?.iter().all(|agent| agent.status.has_ended());
                if is_quiet { &mut quiesced.settled } else { &mut quiesced.pending }.push(top);
            }
            Ok(quiesced)
        };
        self.store.read(sort).await
    }

    pub(crate) async fn halt(&self, tops: &[Id], outcome: Outcome) -> Result<()> {
        self.demand(tops, outcome).await?;
        try_join_all(tops.iter().map(|top| self.until_halted(*top, true))).await.map(drop)
    }

    async fn demand(&self, tops: &[Id], outcome: Outcome) -> Result<()> {
        let tops = tops.to_vec();
        let demand = move |tx: &Tx, top: Id| match tx.agent(top)? {
            agent if agent.kind == Kind::Context => crate::contexts::halt(tx, &agent, &outcome),
            agent if agent.parent.is_some() && outcome.status == Status::Paused => {
                tx.adopt_pauses(top, &outcome).and_then(|()| tx.halt(top, true, &outcome))
            }
            _ => tx.halt(top, true, &outcome),
        };
        self.store.write(move |tx| tops.iter().try_for_each(|top| demand(tx, *top))).await
    }

    /// Returns once all in the subtree have obeyed their halts. Those that nobody drives are driven here.
    pub(crate) async fn until_halted(&self, top: Id, inclusive: bool) -> Result<()> {
        loop {
            self.revive(top, Revival::Halt, Place::Here).await?;
            let mut pending = self.store.read(move |tx| tx.unsettled(top)).await?;
            pending.retain(|agent| agent.halt.is_some() && (inclusive || agent.id != top));
            if pending.is_empty() {
                return Ok(());
            }
            let obeyed = async {
                for agent in &pending {
                    self.until_undriven(agent.id, |_, agent| Ok(agent.halt.is_none())).await?;
                }
                Ok(())
            };
            // A fleet may have no worker left to take over from a dead one. A pause may rightly take long.
            let overdue =
                pending.iter().filter(|agent| agent.worker == Some(fleet()) && is_ordered_to_end(agent));
            let overdue = Vec::from_iter(overdue.map(|agent| agent.id));
            let patience = if overdue.is_empty() { Duration::MAX } else { self.heartbeat() };
            match tokio::time::timeout(patience, obeyed).await {
                Ok(obeyed) => obeyed?,
                Err(_) => {
                    self.store
                        .write(move |tx| overdue.iter().try_for_each(|agent| tx.unclaim(*agent)))
                        .await?
                }
            }
        }
    }
}
