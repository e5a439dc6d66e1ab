//! Whether a worker lives. The kernel drops its lock when it dies, and at no other time. For one on another
//! machine, PostgreSQL does the same.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use subcontract_core::{Context, Id, Kind, Result, Status};
use subcontract_store::{Agent, Store, Tx, fleet};

use super::FOLDER;
use crate::Runtime;
use crate::runtime::{acquire, locked};

/// PostgreSQL tells nobody when a lock comes free, short of a connection that waits for it.
const ASK_AGAIN: Duration = Duration::from_secs(1);

/// One thread watches each worker that anyone here waits on.
pub(crate) type Deaths = std::sync::Mutex<HashMap<Id, futures_util::future::Shared<Death>>>;
type Death = futures_util::future::BoxFuture<'static, Result<()>>;

impl Runtime {
    pub(super) fn worker_file(&self, worker: Id) -> PathBuf {
        self.environment.state_folder.join(FOLDER).join(worker.as_str()).with_extension("lock")
    }

    /// The worker's file, if it is locked.
    fn held_file(&self, worker: Id) -> Result<Option<File>> {
        let cannot_tell = || format!("cannot tell whether worker {worker} lives");
        let file = match File::open(self.worker_file(worker)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file.or_system(cannot_tell)?,
        };
        match file.try_lock_shared() {
            Err(TryLockError::WouldBlock) => Ok(Some(file)),
            free => free.map(|()| None).or_system(cannot_tell),
        }
    }

    /// Why a worker gave up, if it did.
    pub(crate) fn last_words(&self, worker: Id) -> Option<String> {
        Some(std::fs::read_to_string(self.worker_file(worker)).ok()?.split_once('\n')?.1.to_owned())
    }

    fn is_this_process(&self, worker: Id) -> bool {
        matches!(self.worker.get(), Some(Ok(own)) if own.id == worker)
    }

    /// `None` if this machine knows nothing of it.
    pub(crate) fn is_alive_here(&self, worker: Id) -> Result<Option<bool>> {
        let lives = self.is_this_process(worker) || self.held_file(worker)?.is_some();
        Ok((lives || self.worker_file(worker).exists()).then_some(lives))
    }

    pub(crate) fn is_alive(&self, tx: &Tx, worker: Id) -> Result<bool> {
        Ok(worker == fleet() || self.is_alive_here(worker)?.map_or_else(|| tx.is_present(worker), Ok)?)
    }

    pub(crate) fn has_live_worker(&self, tx: &Tx, agent: &Agent) -> Result<bool> {
        agent.worker.map_or(Ok(false), |worker| self.is_alive(tx, worker))
    }

    pub(crate) async fn is_driven(&self, agent: &Agent) -> Result<bool> {
        let (runtime, Some(worker)) = (self.clone(), agent.worker) else { return Ok(false) };
        self.store.read(move |tx| runtime.is_alive(tx, worker)).await
    }

    /// The agent's status, given what has become of its worker.
    pub(crate) fn status(&self, tx: &Tx, agent: &Agent) -> Result<Status> {
        self.status_under(tx, agent.kind, agent.status, agent.worker)
    }

    pub(crate) async fn present_status(&self, agent: &Agent) -> Result<Status> {
        let (runtime, kind, stored, worker) = (self.clone(), agent.kind, agent.status, agent.worker);
        self.store.read(move |tx| runtime.status_under(tx, kind, stored, worker)).await
    }

    pub(crate) fn status_under(
        &self,
        tx: &Tx,
        kind: Kind,
        stored: Status,
        worker: Option<Id>,
    ) -> Result<Status> {
        let needs_worker = kind != Kind::Context && !stored.is_at_rest();
        let is_interrupted = needs_worker && !worker.map_or(Ok(false), |worker| self.is_alive(tx, worker))?;
        Ok(if is_interrupted { Status::Interrupted } else { stored })
    }

    /// Returns when the worker is dead. If it is this process, fails when that breaks down.
    pub(crate) async fn death(&self, worker: Id) -> Result<()> {
        use futures_util::FutureExt;
        if worker == fleet() {
            return std::future::pending().await;
        }
        if self.is_this_process(worker) {
            return Err(self.worker()?.breakdown().await);
        }
        let watch = match self.held_file(worker)? {
            Some(file) => acquire(file, File::lock_shared).map(|file| file.map(drop)).boxed(),
            None if self.store.is_shared() && !self.worker_file(worker).exists() => {
                death_elsewhere(self.store.clone(), worker).boxed()
            }
            None => return Ok(()),
        };
        let death = locked(&self.deaths).entry(worker).or_insert_with(|| watch.shared()).clone();
        let result = death.await;
        locked(&self.deaths).remove(&worker);
        result
    }

    /// Deletes the files of dead workers. A file is locked just after it is made, so new ones stay.
    pub(crate) fn sweep_workers(&self) -> Result<()> {
        let files =
            std::fs::read_dir(self.environment.state_folder.join(FOLDER)).into_iter().flatten().flatten();
        for file in files {
            let worker = file.path().file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            if let Some(worker) = worker
                && file.metadata().is_ok_and(|metadata| metadata.len() > 0)
                && self.is_alive_here(worker)? == Some(false)
            {
                std::fs::remove_file(file.path()).ok();
            }
        }
        Ok(())
    }
}

async fn death_elsewhere(store: Store, worker: Id) -> Result<()> {
    while store.read(move |tx| tx.is_present(worker)).await? {
        tokio::time::sleep(ASK_AGAIN).await;
    }
    Ok(())
}
