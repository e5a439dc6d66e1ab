//! This process as a worker: it holds a file lock while it lives, and runs a driver for each claim.

mod handover;
mod liveness;
mod revive;

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use subcontract_core::{Context, Error, ErrorKind, Id, Result};
use subcontract_store::{Claim, Topic};
use tokio::sync::{Semaphore, watch};

pub(crate) use handover::Handover;
pub(crate) use liveness::Deaths;
pub(crate) use revive::{Revival, is_ordered_to_end, outlives};

use crate::runtime::locked;
use crate::{Runtime, driver};

const FOLDER: &str = "workers";
/// Long enough that commands in a loop find the same worker.
const LINGER: Duration = Duration::from_secs(2);

pub(crate) struct Worker {
    pub id: Id,
    lock: Mutex<Option<File>>,
    /// The epoch under which each agent is being driven.
    driven: watch::Sender<HashMap<Id, u64>>,
    /// Set when the store fails. Nothing can be recorded then, so the worker dies as in a crash.
    broken: watch::Sender<Option<Error>>,
    /// Sized by the configuration of the first root, which is part of what makes a pool.
    pub roots: OnceLock<Arc<Semaphore>>,
}

impl Worker {
    /// It names its own process in the file: whoever started it may die before it could.
    fn new(runtime: &Runtime, id: Id, mut lock: File) -> Result<Self> {
        runtime.store.announce(id)?;
        write!(lock, "{}", std::process::id()).or_system(|| "cannot write a worker's lock file")?;
        Ok(Self {
            id,
            lock: Mutex::new(Some(lock)),
            driven: watch::Sender::default(),
            broken: watch::Sender::default(),
            roots: OnceLock::new(),
        })
    }

    /// The cause follows the pid in the lock file, whose block has room even on a full disk.
    fn break_down(&self, error: Error) {
        if let Some(mut lock) = locked(&self.lock).as_ref().filter(|_| self.broken.borrow().is_none()) {
            write!(lock, "\n{error}").ok();
        }
        self.broken.send_replace(Some(error));
    }

    pub async fn breakdown(&self) -> Error {
        let mut broken = self.broken.subscribe();
        let error = broken.wait_for(Option::is_some).await.ok().and_then(|error| error.clone());
        error.expect("the worker holds the sender")
    }

    async fn until_driving(&self, is_driving: bool) {
        self.driven.subscribe().wait_for(|driven| driven.is_empty() != is_driving).await.ok();
    }
}

impl Runtime {
    pub(crate) fn worker(&self) -> Result<&Worker> {
        let become_worker = || {
            let (id, lock) = self.new_worker_lock()?;
            Worker::new(self, id, lock)
        };
        self.worker.get_or_init(become_worker).as_ref().map_err(Clone::clone)
    }

    fn new_worker_lock(&self) -> Result<(Id, File)> {
        let id = Id::random();
        let lock = self.lock_file(FOLDER, id.as_str())?;
        lock.lock().or_system(|| "cannot lock a worker's file")?;
        Ok((id, lock))
    }

    fn launch(&self, claim: Claim) {
        let Ok(worker) = self.worker() else { return };
        let is_new = worker.driven.send_if_modified(|driven| {
            let is_new = driven.get(&claim.agent).is_none_or(|epoch| *epoch < claim.epoch);
            is_new && driven.insert(claim.agent, claim.epoch) != Some(claim.epoch)
        });
        if is_new {
            tokio::spawn(self.clone().supervise(claim));
        }
    }

    async fn supervise(self, claim: Claim) {
        let Ok(worker) = self.worker() else { return };
        tokio::select! {
            result = driver::drive(&self, claim, None) => match result {
                Err(error) if error.kind != ErrorKind::Fenced => worker.break_down(error),
                _ => {}
            },
            _ = worker.breakdown() => {}
        }
        worker.driven.send_modify(|driven| {
            if driven.get(&claim.agent) == Some(&claim.epoch) {
                driven.remove(&claim.agent);
            }
            if driven.is_empty() && worker.broken.borrow().is_some() {
                locked(&worker.lock).take();
            }
        });
    }

    /// Returns once this process drives nothing. Call it before exiting: what is still being
    /// driven here would be interrupted.
    pub async fn finish(&self) -> Result<()> {
        let Some(Ok(worker)) = self.worker.get() else { return Ok(()) };
        worker.until_driving(false).await;
        worker.broken.borrow().clone().map_or(Ok(()), Err)
    }

    /// The life of a detached worker. `lock` is the locked file that its starter handed it.
    pub async fn work(&self, id: Id, lock: File) -> Result<()> {
        let worker =
            self.worker.get_or_init(|| Worker::new(self, id, lock)).as_ref().map_err(Clone::clone)?;
        let mut queue = self.store.listen(Topic::Queue, id)?;
        loop {
            self.store
                .read(move |tx| tx.claims_of(id))
                .await?
                .into_iter()
                .for_each(|claim| self.launch(claim));
            let idle = async {
                worker.until_driving(false).await;
                tokio::time::timeout(LINGER, worker.until_driving(true)).await.is_err()
            };
            let is_idle = tokio::select! {
                () = queue.rung() => false,
                is_idle = idle => is_idle,
                error = worker.breakdown() => return Err(error),
            };
            if is_idle && self.store.write(move |tx| tx.retire_worker(id)).await? {
                return Ok(());
            }
        }
    }

    /// Removes this process's lock file, and tidies the store. Only for a process that is about to exit.
    #[doc(hidden)]
    pub fn retire(&self) {
        if let Some(Ok(worker)) = self.worker.get() {
            std::fs::remove_file(self.worker_file(worker.id)).ok();
            self.store.shorten_log().ok();
        }
    }
}
