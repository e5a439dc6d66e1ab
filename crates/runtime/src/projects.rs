//! Projects that have their name from a git remote, and where this machine keeps each.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use subcontract_core::{Contract, Entry, Error, ErrorKind, Id, Result, Work};
use subcontract_store::{Claim, Identity, Tx};
use subcontract_workspace::{Remote, View};

use crate::runtime::{blocking, locked};
use crate::{Caller, Runtime};

const REMOTE_PATIENCE: Duration = Duration::from_secs(120);
const REMOTE_PAUSE: Duration = Duration::from_millis(500);

/// By the project's name.
pub(crate) type Checkouts = Mutex<HashMap<String, PathBuf>>;

impl Runtime {
    /// Like [`Caller::new`], but with a shared store the project is named by its remote, and so is the
    /// same on every machine.
    pub fn caller(&self, folder: &Path, session: Option<&str>) -> Result<Caller> {
        let mut caller = Caller::new(folder, session)?;
        if let Some(remote) = self.find_remote(caller.project())? {
            remote.remember_checkout(&self.environment, caller.project())?;
            locked(&self.checkouts).entry(remote.name.clone()).or_insert_with(|| caller.project().into());
            caller.project = remote.name;
        }
        Ok(caller)
    }

    /// Its snapshots travel from now on, if it has the remote that the user has named.
    pub(crate) fn find_remote(&self, checkout: &Path) -> Result<Option<Remote>> {
        let Some(name) = &self.sharing.remote else { return Ok(None) };
        if self.workspaces.remote(checkout).is_none()
            && let Some(remote) = Remote::of_checkout(&self.environment, checkout, name)?
        {
            self.workspaces.attach(checkout, remote);
        }
        Ok(self.workspaces.remote(checkout))
    }

    /// Whether another machine can take up an agent of this contract.
    pub(crate) fn travels(&self, contract: &Contract) -> bool {
        self.store.is_shared()
            && !contract.authority.in_place
            && self.workspaces.remote(&contract.project).is_some()
    }

    /// The agent's contract, with the project where this machine has it.
    pub(crate) async fn contract(&self, agent: &Identity) -> Result<Arc<Contract>> {
        let stored = self.stored_contract(&agent.contract).await?;
        if !Remote::names(&agent.project) {
            return Ok(stored);
        }
        let (runtime, name, first_place) = (self.clone(), agent.project.clone(), stored.project.clone());
        let project = blocking(move || runtime.checkout(&name, &first_place)).await??;
        Ok(self.contracts.get_or(format!("{} {}", agent.contract, project.display()), || {
            let mut contract = Contract { project, ..Contract::clone(&stored) };
            for path in contract.authority.allow_read.iter_mut().chain(&mut contract.authority.allow_write) {
                if let Ok(inside) = path.strip_prefix(&stored.project) {
                    *path = contract.project.join(inside);
                }
            }
            contract
        }))
    }

    /// The contract for changing the caller's own files, though this machine may have other checkouts.
    pub(crate) async fn contract_in(&self, caller: &Caller, agent: &Identity) -> Result<Contract> {
        Ok(Contract { project: caller.project().into(), ..Contract::clone(&*self.contract(agent).await?) })
    }

    pub(crate) async fn checkout_of(&self, agent: &Identity) -> Result<PathBuf> {
        if !Remote::names(&agent.project) {
            return Ok(agent.project.clone().into());
        }
        Ok(self.contract(agent).await?.project.clone())
    }

    /// A caller's checkout, else the one that the agent was started in, else the one last used. A
    /// worker of a fleet uses none of them, and so behaves alike on every machine.
    fn checkout(&self, name: &str, first_place: &Path) -> Result<PathBuf> {
        let is_attached = self.workspaces.remote(first_place).is_some_and(|remote| remote.name == name);
        let mut checkouts = locked(&self.checkouts);
        if let Some(known) = is_attached.then_some(first_place).or(checkouts.get(name).map(PathBuf::as_path))
        {
            return Ok(known.to_owned());
        }
        if self.station.get().is_none() {
            for checkout in
                [first_place.to_owned()].into_iter().chain(Remote::last_checkout(&self.environment, name)?)
            {
                if self.find_remote(&checkout)?.is_some_and(|remote| remote.name == name) {
                    return Ok(checkout);
                }
            }
        }
        let (folder, remote) = Remote::stand_in(&self.environment, name)?;
        self.workspaces.attach(&folder, remote);
        Ok(checkouts.entry(name.to_owned()).or_insert(folder).clone())
    }

    /// Where this machine has no checkout, a copy of the files that the agent's root started from.
    /// Roles, instructions and scripts are read there.
    pub(crate) async fn stand_in_files(
        &self,
        root: Id,
        contract: &Arc<Contract>,
    ) -> Result<Option<Arc<View>>> {
        if !self.workspaces.remote(&contract.project).is_some_and(|remote| remote.is_stand_in) {
            return Ok(None);
        }
        let base = self.store.read(move |tx| tx.agent(root)).await?.standing.work.base;
        self.workspace_of(Id::random(), root, &crate::driver::read_only(contract), base)
            .reading()
            .await
            .map(Some)
    }

    /// With a shared store, any machine can ask for an agent whose files do not travel.
    pub(crate) async fn check_files_are_here(
        &self,
        agent: Id,
        contract: &Contract,
        work: &Work,
    ) -> Result<()> {
        match work.files.as_ref().filter(|_| self.store.is_shared() && !self.travels(contract)) {
            Some(files) if !self.workspaces.has(&contract.project, files).await? => Err(Error::usage(
                format!("the files of {agent} are on another machine, or in another checkout"),
            )
            .hint("go on there; files travel only with `remote` under [store], and never in place")),
            _ => Ok(()),
        }
    }

    /// Outlasts a short outage of the remote, since giving up would lose a call's result. A cancellation ends it.
    pub(crate) async fn patiently<T, F: Future<Output = Result<T>>>(
        &self,
        claim: Claim,
        work: impl Fn() -> F,
    ) -> Result<T> {
        let deadline = Instant::now() + REMOTE_PATIENCE;
        let is_cancelled = move |tx: &Tx| Ok(tx.fence(claim)?.is_some_and(|halt| halt.status.has_ended()));
        loop {
            let result = work().await;
            let is_outage = result.as_ref().is_err_and(|error| error.kind == ErrorKind::Store);
            if !is_outage || Instant::now() >= deadline || self.store.read(is_cancelled).await? {
                return result;
            }
            // A full disk fails at once.
            tokio::time::sleep(REMOTE_PAUSE).await;
        }
    }

    /// Pushes the snapshots that the entries name and `known` does not. To be done before they are stored.
    pub(crate) async fn publish(
        &self,
        contract: &Contract,
        owner: (Id, u64),
        entries: &[Entry],
        known: &Work,
    ) -> Result<()> {
        let named = entries.iter().filter(|_| self.travels(contract)).flat_map(|entry| match entry {
            Entry::Based { base, files, .. } => vec![base, files],
            Entry::Captured { files, .. } => vec![files],
            _ => Vec::new(),
        });
        let mut near = known.files.as_ref();
        for snapshot in Vec::from_iter(named) {
            if !known.base.iter().chain(&known.files).any(|known| known.commit == snapshot.commit) {
                self.workspaces.publish(&contract.project, owner, snapshot, near).await?;
            }
            near = Some(snapshot);
        }
        Ok(())
    }
}
