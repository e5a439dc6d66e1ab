//! Dropping an agent's changes, and taking them back out of the user's files.

use subcontract_core::{Entry, Error, Fate, Id, Result};
use subcontract_store::{Agent, Tx};

use super::settle;
use crate::lineage::busy;
use crate::{Caller, Runtime};

impl Runtime {
    /// Takes work that has landed, or was done in place, out of the user's files again, all or
    /// nothing. Returns the files that stay, because no snapshot has what they held before.
    pub async fn undo(&self, caller: &Caller, id: &str) -> Result<Vec<String>> {
        let agent = self.at_rest(caller, id).await?;
        let (id, contract, work) = (agent.id, self.contract_in(caller, &agent).await?, &agent.standing.work);
        if work.fate != Some(Fate::Landed) {
            let elsewhere = || {
                Error::conflict(format!(
                    "the changes of {id} went to a branch or a parent, not to your files"
                ))
            };
            return if work.is_integrated() { Err(elsewhere()) } else { Ok(Vec::new()) };
        }
        self.check_not_freed(&agent).await?;
        let (base, files) = match work.base.clone().zip(work.files.clone()) {
            // In place, what lies outside the scope is in the user's files too.
            Some(both) if contract.authority.in_place => both,
            _ => self.offered(id, &contract, work).await?,
        };
        let _turn = self.workspaces.lock_checkout(&contract.project).await?;
        let spared = self.workspaces.undo(&contract.project, id, &base, &files).await?;
        self.store.write(move |tx| settle(tx, &agent, Fate::Discarded)).await.map(|()| spared)
    }

    /// Drops the agent's changes and workspace. Its transcript stays, and so do its children's changes.
    pub async fn discard(&self, caller: &Caller, id: &str) -> Result<Id> {
        let agent = self.at_rest(caller, id).await?;
        let (id, project, work) = (agent.id, self.checkout_of(&agent).await?, &agent.standing.work);
        if work.base.is_none() && work.fate.is_none() {
            return Ok(id);
        }
        self.workspaces.settle_landing(&project).await?;
        if work.is_integrated() {
            return self.discard_kept(agent).await.map(|()| id);
        }
        // They started from its snapshots, and have no claim of their own on those.
        for descendant in self.store.read(move |tx| tx.subtree(id)).await?.iter().skip(1) {
            if let Some(base) = descendant
                .standing
                .work
                .base
                .as_ref()
                .filter(|_| descendant.standing.work.is_pending() || !descendant.status.has_ended())
            {
                self.workspaces.keep(&project, descendant.id, base).await?;
            }
        }
        let _alone = self.exclude_new_work().await?;
        let discard = move |tx: &Tx| {
            if tx.agent(id)?.claim() != agent.claim() {
                return Err(busy(id));
            }
            settle(tx, &agent, Fate::Discarded)
        };
        self.store.write(discard).await?;
        self.workspaces.discard(&project, id).await.map(|()| id)
    }

    async fn discard_kept(&self, agent: Agent) -> Result<()> {
        if agent.standing.work.kept.is_empty() {
            return Ok(());
        }
        let (id, project, _alone) =
            (agent.id, self.checkout_of(&agent).await?, self.exclude_new_work().await?);
        let forget = move |tx: &Tx| {
            let mut present = tx.agent(id)?;
            if present.claim() != agent.claim() {
                return Err(busy(id));
            }
            present.standing.work.kept.clear();
            tx.append(id, &[Entry::Kept { paths: Vec::new() }])?;
            tx.set_standing(id, &present.standing)
        };
        self.store.write(forget).await?;
        self.workspaces.forget_kept(&project, id).await
    }
}
