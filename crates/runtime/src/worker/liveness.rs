//! Whether a worker lives. The kernel drops its lock when it dies, and at no other time.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::PathBuf;

use subcontract_core::{Context, Id, Kind, Result, Status};
use subcontract_store::Agent;

use super::FOLDER;
use crate::Runtime;
use crate::runtime::{acquire, locked};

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

    pub(crate) fn is_alive(&self, worker: Id) -> Result<bool> {
        Ok(self.is_this_process(worker) || self.held_file(worker)?.is_some())
    }

    pub(crate) fn has_live_worker(&self, agent: &Agent) -> Result<bool> {
        agent.worker.map_or(Ok(false), |worker| self.is_alive(worker))
    }

    /// The agent's status, given what has become of its worker.
    pub(crate) fn status(&self, agent: &Agent) -> Result<Status> {
        let needs_worker = agent.kind != Kind::Context && !agent.status.is_at_rest();
        let is_interrupted = needs_worker && !self.has_live_worker(agent)?;
        Ok(if is_interrupted { Status::Interrupted } else { agent.status })
    }

    /// Returns when the worker is dead. If it is this process, fails when that breaks down.
    pub(crate) async fn death(&self, worker: Id) -> Result<()> {
        use futures_util::FutureExt;
        if self.is_this_process(worker) {
            return Err(self.worker()?.breakdown().await);
        }
        let Some(file) = self.held_file(worker)? else { return Ok(()) };
        let watch = || acquire(file, File::lock_shared).map(|file| file.map(drop)).boxed().shared();
        let death = locked(&self.deaths).entry(worker).or_insert_with(watch).clone();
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
                && !self.is_alive(worker)?
            {
                std::fs::remove_file(file.path()).ok();
            }
        }
        Ok(())
    }
}
