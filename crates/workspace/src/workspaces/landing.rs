//! Changing the user's files and branches.

use std::path::Path;

use subcontract_core::{Id, Result, Snapshot};

use super::{CheckoutLock, Workspaces, on_thread};
use crate::disk::Lock;
use crate::{land, repository};

impl Workspaces {
    pub async fn lock_checkout(&self, project: &Path) -> Result<CheckoutLock> {
        let turn = self.known(project).queue.clone().lock_owned().await;
        let path = repository::folder(&self.environment, project).join("checkout.lock");
        // It takes no permit, which the lock's holder may need.
        on_thread(move || {
            Ok(CheckoutLock { _across_processes: Lock::exclusive(&path)?, _in_this_process: turn })
        })
        .await
    }

    /// Turns the user's files from `ours` into `merged`, all or nothing. It is a conflict if a file
    /// is in the way or has changed since `ours`, unless it already is as `merged` has it.
    pub async fn land(&self, project: &Path, ours: &Snapshot, merged: &Snapshot) -> Result<()> {
        let (ours, merged) = (ours.clone(), merged.clone());
        self.with(project, move |repository| land::land(repository, &ours, &merged)).await
    }

    /// Commits the changes from `base` to `files` on the branch, or on `base.head` if it is new.
    /// Returns the branch's tip.
    pub async fn branch(
        &self,
        project: &Path,
        name: &str,
        base: &Snapshot,
        files: &Snapshot,
        message: &str,
    ) -> Result<String> {
        let (name, message) = (name.to_owned(), message.to_owned());
        self.with_files(project, [base, files], move |repository, [base, files]| {
            repository.branch(&name, base, files, &message)
        })
        .await
    }

    /// The files that `branch` would commit.
    pub async fn branch_files(
        &self,
        project: &Path,
        owner: Id,
        name: &str,
        base: &Snapshot,
        files: &Snapshot,
    ) -> Result<Snapshot> {
        let name = name.to_owned();
        self.claimed(project, owner, [base, files], move |repository, [base, files]| {
            repository.branch_files(&name, base, files)
        })
        .await
    }

    /// To be called before work in place, so that `undo` knows which files were there.
    pub async fn begin_in_place(&self, project: &Path, owner: Id, start: &Snapshot) -> Result<()> {
        let start = start.clone();
        self.with(project, move |repository| repository.note_left_out(owner, &start)).await
    }

    /// For work in place that goes on: its base and files, both with what the user has done since.
    pub async fn rebase_in_place(
        &self,
        project: &Path,
        owner: Id,
        base: &Snapshot,
        files: &Snapshot,
    ) -> Result<[Snapshot; 2]> {
        let (base, files) = (base.clone(), files.clone());
        self.with(project, move |repository| {
            let both = repository.rebase_in_place(owner, &base, &files)?;
            both.iter().try_for_each(|snapshot| repository.claim(owner, snapshot)).map(|()| both)
        })
        .await
    }

    /// Takes the changes from `base` to `files` out of the user's files, all or nothing. Returns the
    /// files that stay as they are, because no snapshot has what they held before.
    pub async fn undo(
        &self,
        project: &Path,
        owner: Id,
        base: &Snapshot,
        files: &Snapshot,
    ) -> Result<Vec<String>> {
        self.with_files(project, [base, files], move |repository, [base, files]| {
            repository.undo(owner, base, files)
        })
        .await
    }

    /// Undoes a landing that was killed, if there is one.
    pub async fn settle_landing(&self, project: &Path) -> Result<()> {
        self.with(project, |repository| land::settle(repository).map(drop)).await
    }
}
