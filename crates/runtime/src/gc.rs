//! Freeing what nobody needs. When unsure, it keeps.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use subcontract_core::{Id, Kind, Result, Status};
use subcontract_store::{Agent, Filter, Remains, Timestamp, Tx};
use subcontract_workspace::Published;

use crate::Runtime;
use crate::runtime::{acquire, locked};

/// What `gc` did.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Collected {
    pub freed_bytes: u64,
    pub removed_transcripts: usize,
    /// Agents whose work was never integrated or discarded.
    pub kept: Vec<Id>,
    /// Paused children of trees that have ended. Their own files are kept, so that they can go on.
    pub paused: Vec<Id>,
}

/// Whose files, in one tree, must stay.
enum Needed {
    All,
    Only(Vec<Id>),
}

impl Runtime {
    /// To be held while files exist whose owner the store does not yet show as needing them.
    pub(crate) async fn hold_off_gc(&self) -> Result<File> {
        let file = self.lock_file("locks", "gc")?;
        if file.try_lock_shared().is_ok() { Ok(file) } else { acquire(file, File::lock_shared).await }
    }

    pub(crate) async fn exclude_new_work(&self) -> Result<File> {
        acquire(self.lock_file("locks", "gc")?, File::lock).await
    }

    /// Frees the workspaces and snapshots of trees that have ended and have no work left to
    /// integrate. With `older_than`, such trees also lose their transcripts at that age.
    pub async fn gc(&self, older_than: Option<Duration>) -> Result<Collected> {
        self.collect(Filter::default(), older_than).await
    }

    /// For the trees whose roots `among` selects. It is for all unless it names a project.
    pub(crate) async fn collect(&self, among: Filter, older_than: Option<Duration>) -> Result<Collected> {
        let (mut collected, among) = (Collected::default(), Filter { roots_only: true, ..among });
        let alone = self.exclude_new_work().await?;
        if let Some(age) = older_than {
            let among = among.clone();
            collected.removed_transcripts =
                self.store.write(move |tx| bury_old_trees(tx, among, age)).await?;
        }
        let select = move |tx: &Tx| match among.project {
            Some(_) => Ok(Some(HashSet::<Id>::from_iter(tx.list(&among)?.iter().map(|root| root.id)))),
            None => Ok(None),
        };
        let selected = self.store.read(select).await?;
        let mut verdicts = HashMap::new();
        for (project, owner) in self.workspaces.owners().await? {
            if let Some(agent) = self.store.read(move |tx| tx.find_agent(owner)).await? {
                let root = agent.root;
                if selected.as_ref().is_some_and(|roots| !roots.contains(&root)) {
                    continue;
                }
                if let Entry::Vacant(unknown) = verdicts.entry(root) {
                    unknown.insert(self.sort_out(&project, root).await?);
                }
                collected.kept.extend(agent.standing.work.must_be_kept().then_some(owner));
                match &verdicts[&root] {
                    Needed::Only(paused) if !paused.contains(&owner) => {}
                    _ => continue,
                }
            } else if self.has_served_other_stores() {
                continue;
            }
            self.workspaces.discard(&project, owner).await?;
        }
        for (root, needed) in verdicts {
            match needed {
                Needed::All => {}
                Needed::Only(paused) if paused.is_empty() => self.workspaces.forget_temp(root).await?,
                Needed::Only(paused) => collected.paused.extend(paused),
            }
        }
        drop(alone);
        self.withdraw_unneeded(selected.as_ref()).await?;
        collected.freed_bytes = self.workspaces.gc().await?;
        self.sweep_workers().map(|()| collected)
    }

    /// Deletes refs from the remotes of the callers' projects. One that is newer than its agent's row, or
    /// has no agent, may be on its way into the journal.
    async fn withdraw_unneeded(&self, selected: Option<&HashSet<Id>>) -> Result<()> {
        let checkouts = Vec::from_iter(locked(&self.checkouts).values().cloned());
        for project in checkouts {
            let published = self.workspaces.published(&project).await?;
            let owners = HashSet::<Id>::from_iter(published.iter().map(|published| published.owner));
            let sort = move |tx: &Tx| {
                let (mut epochs, mut has_ended) = (HashMap::new(), HashMap::new());
                for agent in owners.into_iter().filter_map(|owner| tx.find_agent(owner).transpose()) {
                    let agent = agent?;
                    if let Entry::Vacant(unknown) = has_ended.entry(agent.root) {
                        let is_over = |agent: &Agent| agent.status.has_ended() && !has_files_to_keep(agent);
                        unknown.insert(tx.subtree(agent.root)?.iter().all(is_over));
                    }
                    epochs.extend(has_ended[&agent.root].then_some((agent.id, (agent.root, agent.epoch))));
                }
                Ok(epochs)
            };
            let epochs = self.store.read(sort).await?;
            let is_unneeded = |published: &Published| {
                epochs.get(&published.owner).is_some_and(|(root, epoch)| {
                    published.epoch <= *epoch && selected.is_none_or(|roots| roots.contains(root))
                })
            };
            self.workspaces.withdraw(&project, published.into_iter().filter(is_unneeded).collect()).await?;
        }
        Ok(())
    }

    /// Children start from their ancestors' snapshots, so a tree's files are freed together, but a child that
    /// stays paused is given its own claim.
    async fn sort_out(&self, project: &Path, root: Id) -> Result<Needed> {
        let mut tree = self.store.read(move |tx| tx.subtree(root)).await?;
        let needs_all = |agent: &Agent| {
            let is_left_paused = agent.status == Status::Paused && agent.id != root;
            !(agent.status.has_ended() || is_left_paused) || has_files_to_keep(agent)
        };
        if tree.iter().any(needs_all) {
            return Ok(Needed::All);
        }
        tree.retain(|agent| agent.status == Status::Paused);
        for agent in &tree {
            for snapshot in agent.standing.work.base.iter().chain(&agent.standing.work.files) {
                self.workspaces.keep(project, agent.id, snapshot).await?;
            }
        }
        Ok(Needed::Only(tree.iter().map(|agent| agent.id).collect()))
    }
}

/// A run that can be resumed needs the files of its calls, to merge them again.
fn has_files_to_keep(agent: &Agent) -> bool {
    agent.standing.work.must_be_kept() || agent.kind == Kind::Run && agent.remains == Remains::Whole
}

fn bury_old_trees(tx: &Tx, among: Filter, age: Duration) -> Result<usize> {
    let cutoff = Timestamp(tx.now.0.saturating_sub(age.as_micros() as u64));
    let mut buried = 0;
    for root in tx.list(&Filter { created_before: Some(cutoff), ..among })? {
        let mut tree = if root.remains == Remains::Whole { tx.subtree(root.id)? } else { Vec::new() };
        if tree.iter().all(|agent| {
            agent.status.has_ended() && !agent.standing.work.must_be_kept() && agent.updated_at <= cutoff
        }) {
            tree.retain(|agent| agent.remains == Remains::Whole);
            tree.iter().try_for_each(|agent| tx.bury(agent.id, Remains::Tombstone))?;
            buried += tree.len();
        }
    }
    Ok(buried)
}
