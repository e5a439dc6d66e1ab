//! Landing several agents' work behind one check.

use subcontract_core::{Contract, Fate, Id, Result};
use subcontract_store::Tx;
use subcontract_workspace::Merge;

use super::{Integration, Landing, own_up_to_scope, settle};
use crate::resolve::loosening;
use crate::{Caller, Runtime};

/// Whether a check runs alike under both, so that neither's code gets the other's authority.
fn check_alike(one: &Contract, other: &Contract) -> bool {
    loosening(&one.authority, &other.authority).or(loosening(&other.authority, &one.authority)).is_none()
        && (&one.folder, &one.workspace) == (&other.folder, &other.workspace)
}

impl Runtime {
    /// Lands all of them in the user's files if they merge and then pass the check. Otherwise it changes nothing.
    #[doc(hidden)]
    pub async fn integrate_together(
        &self,
        caller: &Caller,
        ids: Vec<Id>,
        integration: &Integration,
    ) -> Result<bool> {
        let mut parts = Vec::new();
        for id in ids {
            let agent = self.at_rest(caller, id.as_str()).await?;
            match &agent.standing.work {
                work if work.is_pending() => parts.push((self.contract_in(caller, &agent).await?, agent)),
                work if matches!(work.fate, None | Some(Fate::Landed)) => {}
                _ => return Ok(false),
            }
        }
        let [(first, leader), _, ..] = &parts[..] else { return Ok(false) };
        if integration.branch.is_some() || !parts.iter().all(|(contract, _)| check_alike(first, contract)) {
            return Ok(false);
        }
        let mut contract = Contract::clone(first);
        contract.authority.no_sandbox |= integration.no_sandbox;
        let project = &contract.project;
        let _turn = self.workspaces.lock_checkout(project).await?;
        let ours = self.workspaces.snapshot(project, leader.id).await?;
        let mut all = ours.clone();
        for (contract, agent) in &parts {
            let (base, files) = self.offered(agent.id, contract, &agent.standing.work).await?;
            let merge = self.workspaces.merge(project, agent.id, &base, &all, &files).await?;
            let Merge::Clean(merged) = merge else { return Ok(false) };
            all = merged;
        }
        let check = integration.check.as_deref();
        let landing = Landing { agent: leader, contract: &contract, work: &leader.standing.work, check };
        if self.check(&landing, all.clone()).await?.is_err() {
            return Ok(false);
        }
        self.workspaces.land(project, &ours, &all).await?;
        let record = move |tx: &Tx| {
            parts.iter().try_for_each(|(contract, agent)| {
                settle(tx, agent, Fate::Landed)?;
                own_up_to_scope(tx, agent.id, &contract.authority.scope)
            })
        };
        self.store.write(record).await.map(|()| true)
    }
}
