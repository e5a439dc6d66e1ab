//! Which store this machine uses, and moving its own into a shared one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use subcontract_config::Sharing;
use subcontract_core::{Context, Environment, Error, Result};
use subcontract_store::Store;

use crate::Runtime;

/// What `store copy` did.
#[derive(Clone, Debug, Serialize)]
pub struct Copied {
    pub agents: usize,
    /// The shared store's URL, without its password.
    pub store: String,
    /// Projects without the remote. Their agents' files stay on this machine.
    pub local_projects: Vec<String>,
}

pub(crate) fn open_store(environment: &Environment, sharing: &Sharing) -> Result<Store> {
    let Some(url) = &sharing.store_url else { return Store::open(&environment.state_folder) };
    let (store, marker) = (Store::connect(url, environment)?, marker(environment));
    std::fs::write(&marker, "").or_system(|| format!("cannot write {}", marker.display())).map(|()| store)
}

fn marker(environment: &Environment) -> PathBuf {
    environment.state_folder.join("shared")
}

impl Runtime {
    /// Whether workspaces in the state folder may belong to the agents of another store.
    pub(crate) fn has_served_other_stores(&self) -> bool {
        marker(&self.environment).exists()
    }

    /// Copies all of this machine's own store into the shared one, and its snapshots to their projects'
    /// remotes. The rows arrive all or not at all, and the local store is not changed.
    pub async fn copy_local_store(&self) -> Result<Copied> {
        let folder = self.environment.state_folder.clone();
        if !self.store.is_shared() {
            return Err(Error::usage("there is no shared store to copy to")
                .hint("set `url` under [store] in config.toml, or SUBCONTRACT_STORE_URL"));
        }
        if !Store::file(&folder).exists() {
            return Err(Error::usage(format!("there is no local store in {}", folder.display())));
        }
        let local = Store::open(&folder)?;
        for worker in local.read(|tx| tx.busy_workers()).await? {
            if self.is_alive_here(worker)? == Some(true) {
                return Err(Error::conflict("agents of the local store are at work")
                    .hint("without the store's URL, `subcontract wait` for them or `pause` them"));
            }
        }
        let (mut names, mut local_projects) = (BTreeMap::new(), Vec::new());
        for project in local.read(|tx| tx.projects()).await? {
            match self.find_remote(Path::new(&project))? {
                Some(remote) => drop(names.insert(project, remote.name)),
                None => local_projects.push(project),
            }
        }
        for (project, owner) in self.workspaces.owners().await? {
            let Some(agent) = local.read(move |tx| tx.find_agent(owner)).await? else { continue };
            let (claims, base) = (self.workspaces.claims(&project, owner).await?, agent.standing.work.base);
            let base = base.filter(|base| claims.iter().any(|claim| claim.commit == base.commit));
            for (snapshot, near) in
                base.iter().map(|base| (base, None)).chain(claims.iter().map(|claim| (claim, base.as_ref())))
            {
                self.workspaces.publish(&project, (owner, agent.epoch), snapshot, near).await?;
            }
        }
        let agents = self.store.write(move |tx| tx.copy_from(&folder, &names)).await?;
        Ok(Copied { agents, store: self.store.name(), local_projects })
    }
}
