//! The way in: everything that is about a project rather than one agent's workspace.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use subcontract_core::{Context, Environment, Error, ErrorKind, Id, Result, Scope, Snapshot};
use subcontract_sandbox::{Probe, Tier};
use tokio::sync::{OnceCell, OwnedMutexGuard, Semaphore};

use crate::disk::{self, Lock};
use crate::git::Git;
use crate::kept::Kept;
use crate::merge::{self, Merge};
use crate::pool::SharedCopies;
use crate::repository::{self, Repository};
use crate::{Published, Remote, Spec, Workspace, folder, history, land, policy};

const TIER_VARIABLE: &str = "SUBCONTRACT_SANDBOX";
/// Bounds the threads, child processes and open files of any number of agents.
const AT_ONCE: usize = 16;

/// Any number of processes may use one state folder at once.
pub struct Workspaces {
    pub(crate) environment: Arc<Environment>,
    pub(crate) shared_copies: SharedCopies,
    projects: Mutex<HashMap<PathBuf, Arc<Known>>>,
    permits: Arc<Semaphore>,
    tier: OnceCell<Tier>,
}

#[derive(Default)]
struct Known {
    repository: OnceCell<Arc<Repository>>,
    remote: Arc<OnceLock<Remote>>,
    /// So that at most one thread waits for the checkout's lock.
    queue: Arc<tokio::sync::Mutex<()>>,
}

/// While this lives, nobody else integrates into the checkout.
pub struct CheckoutLock {
    _across_processes: Lock,
    _in_this_process: OwnedMutexGuard<()>,
}

async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.or_system(|| "work on a workspace was cut off")?
}

impl Workspaces {
    pub fn new(environment: Arc<Environment>) -> Arc<Self> {
        Arc::new(Self {
            environment,
            shared_copies: SharedCopies::default(),
            projects: Mutex::default(),
            permits: Arc::new(Semaphore::new(AT_ONCE)),
            tier: OnceCell::new(),
        })
    }

    pub fn workspace(self: &Arc<Self>, spec: Spec) -> Workspace {
        Workspace::new(self.clone(), spec)
    }

    /// The best tier that works here, and why each better one is not used.
    pub async fn probe(&self) -> Probe {
        // A cap that cannot be read weakens nothing; `shell` reports it.
        let cap = self.tier_cap().unwrap_or(Tier::Mounts);
        let scratch = repository::home(&self.environment).join("probe");
        subcontract_sandbox::probe(&self.environment.helper, &scratch, cap).await
    }

    /// Probes once. Fails on a full disk, where a trial says nothing of its tier.
    pub async fn tier(&self) -> Result<Tier> {
        let find = async || {
            let Probe { tier, passed_over } = self.probe().await;
            let mut errors = passed_over.into_iter().map(|(_, why)| Error::system(why).noting_full_disk());
            errors.find(|error| error.kind == ErrorKind::Store).map_or(Ok(tier), Err)
        };
        self.tier.get_or_try_init(find).await.copied()
    }

    /// The best tier that `SUBCONTRACT_SANDBOX` allows. Fails if that names none.
    pub fn tier_cap(&self) -> Result<Tier> {
        let cap = self.environment.variable(TIER_VARIABLE).map(str::parse);
        cap.unwrap_or(Ok(Tier::Mounts)).or_usage(|| format!("bad {TIER_VARIABLE}"))
    }

    /// Fails if git is missing or too old.
    pub async fn git_version(&self) -> Result<String> {
        let environment = self.environment.clone();
        self.blocking(move || Git::find(&environment, None)?.version()).await
    }

    /// The work runs to its end even if this future is dropped.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.permits.clone().acquire_owned().await.expect("it is never closed");
        on_thread(move || {
            let _permit = permit;
            work()
        })
        .await
    }

    fn known(&self, project: &Path) -> Arc<Known> {
        self.projects.lock().expect("no holder panics").entry(project.to_owned()).or_default().clone()
    }

    async fn repository(&self, project: &Path) -> Result<Arc<Repository>> {
        let (environment, root, known) = (self.environment.clone(), project.to_owned(), self.known(project));
        let remote = known.remote.clone();
        let open = || self.blocking(move || Repository::open(environment, &root, remote).map(Arc::new));
        known.repository.get_or_try_init(open).await.cloned()
    }

    /// From now on, snapshots that the project lacks are fetched from `remote`.
    pub fn attach(&self, project: &Path, remote: Remote) {
        self.known(project).remote.set(remote).ok();
    }

    pub fn remote(&self, project: &Path) -> Option<Remote> {
        self.known(project).remote.get().cloned()
    }

    /// Puts the snapshot on the remote, if there is one. `near` is there, and has most of its files.
    pub async fn publish(
        &self,
        project: &Path,
        (owner, epoch): (Id, u64),
        snapshot: &Snapshot,
        near: Option<&Snapshot>,
    ) -> Result<()> {
        if self.remote(project).is_none() {
            return Ok(());
        }
        let (snapshot, near) = (snapshot.clone(), near.cloned());
        self.with(project, move |repository| repository.publish(owner, epoch, &snapshot, near.as_ref())).await
    }

    pub async fn published(&self, project: &Path) -> Result<Vec<Published>> {
        self.with(project, Repository::published).await
    }

    pub async fn withdraw(&self, project: &Path, refs: Vec<Published>) -> Result<()> {
        self.with(project, move |repository| repository.withdraw(&refs)).await
    }

    /// The snapshots that are kept for `owner`. They lack their `head`.
    pub async fn claims(&self, project: &Path, owner: Id) -> Result<Vec<Snapshot>> {
        self.with(project, move |repository| repository.claimed_snapshots(owner)).await
    }

    /// No snapshot is collected while `work` runs.
    pub(crate) async fn with<T: Send + 'static>(
        &self,
        project: &Path,
        work: impl FnOnce(&Repository) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let repository = self.repository(project).await?;
        self.blocking(move || {
            let _held = repository.hold()?;
            work(&repository)
        })
        .await
    }

    /// Like `with`, for work on snapshots that may have been taken on another machine.
    async fn with_files<const N: usize, T: Send + 'static>(
        &self,
        project: &Path,
        snapshots: [&Snapshot; N],
        work: impl FnOnce(&Repository, [&Snapshot; N]) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let snapshots = snapshots.map(Snapshot::clone);
        self.with(project, move |repository| {
            snapshots.iter().try_for_each(|snapshot| repository.obtain(snapshot))?;
            work(repository, snapshots.each_ref())
        })
        .await
    }

    /// Makes a snapshot, which is on disk and claimed for `owner` when this returns.
    async fn claimed<const N: usize>(
        &self,
        project: &Path,
        owner: Id,
        from: [&Snapshot; N],
        make: impl FnOnce(&Repository, [&Snapshot; N]) -> Result<Snapshot> + Send + 'static,
    ) -> Result<Snapshot> {
        self.with_files(project, from, move |repository, from| {
            let snapshot = make(repository, from)?;
            repository.claim(owner, &snapshot).map(|()| snapshot)
        })
        .await
    }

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

    /// False once `gc` has freed it.
    pub async fn has(&self, project: &Path, snapshot: &Snapshot) -> Result<bool> {
        self.with_files(project, [snapshot], |repository, [snapshot]| repository.has(snapshot)).await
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

    /// The agent's next workspace gets a repository that is like the user's again.
    pub async fn forget_commits(&self, project: &Path, owner: Id) -> Result<()> {
        let folder = repository::owner_folder(&self.environment, project, owner);
        let histories = history::kept_histories(&folder);
        if histories.exists() && !history::side_work::names(&folder).is_empty() {
            disk::make_folder(&history::side_work::set_aside(&folder))?;
            return disk::rename(
                &histories,
                &history::side_work::set_aside(&folder).join(disk::random_name()),
            );
        }
        self.throw(histories).await
    }

    pub async fn forget_kept(&self, project: &Path, owner: Id) -> Result<()> {
        self.throw(self.kept_folder(project, owner)).await
    }

    /// Drops the owner's tree, kept files and claims.
    pub async fn discard(&self, project: &Path, owner: Id) -> Result<()> {
        let (environment, project) = (self.environment.clone(), project.to_owned());
        self.blocking(move || repository::discard(&environment, &project, owner)).await
    }

    pub async fn forget_temp(&self, root: Id) -> Result<()> {
        self.throw(policy::temp_folder(&self.environment, root)).await
    }

    async fn throw(&self, folder: PathBuf) -> Result<()> {
        let trash = repository::trash(&self.environment);
        self.blocking(move || trash.throw(&folder)).await
    }

    async fn projects(&self) -> Result<Vec<PathBuf>> {
        let all = repository::projects(&self.environment);
        let project_of = |folder: &PathBuf| repository::project_of(folder).transpose();
        self.blocking(move || disk::children(&all)?.iter().filter_map(project_of).collect()).await
    }

    /// Who holds anything, with the project.
    pub async fn owners(&self) -> Result<Vec<(PathBuf, Id)>> {
        let mut all = Vec::new();
        for project in self.projects().await? {
            let folder = repository::folder(&self.environment, &project);
            let owners = self.blocking(move || repository::owners(&folder)).await?;
            all.extend(owners.into_iter().map(|owner| (project.clone(), owner)));
        }
        Ok(all)
    }

    /// Frees what nobody owns or uses, and returns its bytes.
    pub async fn gc(&self) -> Result<u64> {
        self.shared_copies.release_idle();
        let trash = repository::trash(&self.environment);
        let mut freed = self
            .blocking(move || {
                let size = disk::size(&trash.0);
                trash.empty().map(|()| size)
            })
            .await?;
        for project in self.projects().await? {
            let repository = self.repository(&project).await?;
            freed += self.blocking(move || repository.collect()).await?;
        }
        Ok(freed)
    }

    /// Where the files that `Workspace::close` names are.
    pub fn kept_folder(&self, project: &Path, owner: Id) -> PathBuf {
        Kept::of(&repository::owner_folder(&self.environment, project, owner)).0
    }
}
