//! Taking, comparing and merging snapshots.

use std::path::Path;

use subcontract_core::{Id, Result, Scope, Snapshot};

use super::Workspaces;
use crate::folder;
use crate::merge::{self, Merge};

impl Workspaces {
    /// The user's present files. A landing that was killed is undone first.
    pub async fn snapshot(&self, project: &Path, owner: Id) -> Result<Snapshot> {
        self.claimed(project, owner, [], |repository, []| repository.snapshot(&[])).await
    }

    /// Keeps `snapshot` until `owner` is discarded.
    pub async fn keep(&self, project: &Path, owner: Id, snapshot: &Snapshot) -> Result<()> {
        self.with_files(project, [snapshot], move |repository, [snapshot]| repository.claim(owner, snapshot))
            .await
    }

    /// The sorted names of the files that differ.
    pub async fn changes(&self, project: &Path, from: &Snapshot, to: &Snapshot) -> Result<Vec<String>> {
        let changes =
            self.with_files(project, [from, to], |repository, [from, to]| repository.changes(from, to));
        let mut names: Vec<_> = changes.await?.iter().map(|change| folder::text(&change.name)).collect();
        names.sort();
        Ok(names)
    }

    /// A patch that `git apply` takes.
    pub async fn diff(&self, project: &Path, from: &Snapshot, to: &Snapshot) -> Result<Vec<u8>> {
        if from.tree == to.tree {
            return Ok(Vec::new());
        }
        self.with_files(project, [from, to], |repository, [from, to]| repository.diff(from, to)).await
    }

    /// `files`, with the changes outside `scope` undone.
    pub async fn within(
        &self,
        project: &Path,
        owner: Id,
        base: &Snapshot,
        files: &Snapshot,
        scope: &Scope,
    ) -> Result<Snapshot> {
        let scope = scope.clone();
        self.claimed(project, owner, [base, files], move |repository, [base, files]| {
            repository.within(base, files, &scope)
        })
        .await
    }

    /// The result has the `head` of `ours`.
    pub async fn merge(
        &self,
        project: &Path,
        owner: Id,
        base: &Snapshot,
        ours: &Snapshot,
        theirs: &Snapshot,
    ) -> Result<Merge> {
        self.with_files(project, [base, ours, theirs], move |repository, [base, ours, theirs]| {
            let merge = match merge::trivial(base, ours, theirs) {
                Some(merged) => Merge::Clean(merged),
                None => repository.merge(base, ours, theirs)?,
            };
            let (Merge::Clean(result) | Merge::Conflict { marked: result, .. }) = &merge;
            repository.claim(owner, result).map(|()| merge)
        })
        .await
    }

    /// False once `gc` has freed it.
    pub async fn has(&self, project: &Path, snapshot: &Snapshot) -> Result<bool> {
        self.with_files(project, [snapshot], |repository, [snapshot]| repository.has(snapshot)).await
    }
}
