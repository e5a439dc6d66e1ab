//! The way in: everything that is about a project rather than one agent's workspace.

mod keeping;
mod landing;
mod snapshots;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use subcontract_core::{Context, Environment, Error, ErrorKind, Id, Result, Snapshot};
use subcontract_sandbox::{Probe, Tier};
use tokio::sync::{OnceCell, OwnedMutexGuard, Semaphore};

use crate::disk::Lock;
use crate::git::Git;
use crate::pool::SharedCopies;
use crate::repository::{self, Repository};
use crate::{Published, Remote, Spec, Workspace, policy};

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

    /// To be called before `root` starts. With mounts its temp folder covers `/tmp`, so if the user came
    /// to the project by a link there, the temp folder gets that link too.
    pub fn mirror_link(&self, project: &Path, root: Id) -> Result<()> {
        policy::mirror_link(&self.environment, project, root)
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
}
