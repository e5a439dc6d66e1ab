//! What an agent must hold to work, and how it waits without holding it.

use std::fs::File;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use subcontract_core::{Id, Kind, Reason, Result, Status, text};
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

use super::Driver;
use super::journal::Commit;
use crate::Runtime;
use crate::fleet::Shift;
use crate::runtime::{acquire, blocking};
use crate::tree::Slot;

/// Another worker may free a place in the tree, and that rings no bell here.
const ROOM_RECHECK: Duration = Duration::from_secs(1);
const QUEUED: Option<(Status, Option<Reason>)> = Some((Status::Queued, None));
const WAITING_FOR_LOCK: Option<(Status, Option<Reason>)> = Some((Status::Waiting, Some(Reason::Lock)));

#[derive(Default)]
pub(super) struct Holdings {
    /// One of its tree's, and in a fleet one of the worker's.
    slot: Option<(Slot, Option<OwnedSemaphorePermit>)>,
    /// One of the `[limits] roots`.
    root_permit: Option<OwnedSemaphorePermit>,
    lock: Option<Lock>,
}

/// The contract's `--lock`.
enum Lock {
    /// The kernel takes it back if the worker dies.
    OnMachine {
        _file: File,
        _turn: OwnedMutexGuard<()>,
    },
    InStore,
}

impl Holdings {
    pub fn has_slot(&self) -> bool {
        self.slot.is_some()
    }
}

impl Driver {
    /// Returns with a slot, or with a halt.
    pub(super) async fn take_slot(&mut self) -> Result<()> {
        if self.take_lock_and_permit().await?.is_none() {
            return Ok(());
        }
        loop {
            let of_worker =
                self.runtime.station.get().map(|station| Arc::clone(&station.slots).acquire_owned());
            let of_tree = Arc::clone(&self.tree).slot(Arc::clone(&self.ancestry));
            let slot = async {
                let of_worker = OptionFuture::from(of_worker).await.and_then(Result::ok);
                (of_tree.await, of_worker)
            };
            self.holdings.slot = self.idle(QUEUED, slot).await?;
            if !self.holdings.has_slot() {
                return Ok(());
            }
            if self.shift.is_none() || self.agent.kind == Kind::Run {
                self.journal.set_status(Status::Running, None, None);
            } else if !Box::pin(self.find_room_in_fleet()).await? {
                self.stand_aside();
                self.idle(None, tokio::time::sleep(ROOM_RECHECK)).await?;
                continue;
            }
            self.prepare_workspace();
            return Ok(());
        }
    }

    /// Never waits for one while it holds the other: a root that has a permit may have a child that
    /// needs the lock. `None` on a halt.
    async fn take_lock_and_permit(&mut self) -> Result<Option<()>> {
        loop {
            if let Some(name) = self.contract.lock.clone().filter(|_| self.holdings.lock.is_none()) {
                self.holdings.lock = match self.runtime.store.is_shared() {
                    true => Box::pin(self.lock_in_store(name)).await?,
                    false => self.lock_on_machine(name).await?,
                };
                if self.holdings.lock.is_none() {
                    return Ok(None);
                }
            }
            if self.agent.parent.is_some() || self.holdings.root_permit.is_some() || self.shift.is_some() {
                return Ok(Some(()));
            }
            let roots = self.roots().await?;
            self.holdings.root_permit = Arc::clone(&roots).try_acquire_owned().ok();
            if self.holdings.root_permit.is_none() {
                if let Some(Lock::InStore) = self.holdings.lock.take() {
                    self.commit_with(|commit| commit.let_go_of_lock(commit.agent)).await?;
                }
                let Some(permit) = self.idle(QUEUED, roots.acquire_owned()).await? else { return Ok(None) };
                self.holdings.root_permit = permit.ok();
            }
        }
    }

    async fn lock_on_machine(&mut self, name: String) -> Result<Option<Lock>> {
        let mut lock = pin!(self.runtime.clone().take_lock(name));
        let mut taken = tokio::task::unconstrained(&mut lock).now_or_never();
        if taken.is_none() {
            self.holdings.root_permit = None;
            taken = self.idle(WAITING_FOR_LOCK, lock).await?;
        }
        taken.transpose()
    }

    async fn lock_in_store(&mut self, name: String) -> Result<Option<Lock>> {
        let runtime = self.runtime.clone();
        let take = move |commit: &mut Commit| match commit.lock_holder(&name)? {
            Some(other) if other.id != commit.agent && runtime.has_live_worker(commit, &other)? => {
                Ok(Some(other.id))
            }
            _ => commit.take_lock(&name, commit.agent).map(|()| None),
        };
        while let Some(holder) = self.commit_with(take.clone()).await? {
            self.holdings.root_permit = None;
            self.stand_aside();
            let runtime = self.runtime.clone();
            let freed = runtime.until_undriven(holder, |tx, holder| Ok(!tx.holds_lock(holder.id)?));
            if self.idle(WAITING_FOR_LOCK, freed).await?.transpose()?.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(Lock::InStore))
    }

    async fn roots(&self) -> Result<Arc<Semaphore>> {
        let roots = &self.runtime.worker()?.roots;
        if let Some(roots) = roots.get() {
            return Ok(Arc::clone(roots));
        }
        let (environment, contract) = (Arc::clone(&self.runtime.environment), Arc::clone(&self.contract));
        let settings =
            blocking(move || subcontract_config::Settings::load(&environment, &contract.project)).await??;
        Ok(Arc::clone(roots.get_or_init(|| Arc::new(Semaphore::new(settings.roots as usize)))))
    }

    /// Awaits `event`, or gives `None` on a halt. If that takes any time, what was recorded is
    /// committed first, with `status`.
    pub(super) async fn idle<T>(
        &mut self,
        status: Option<(Status, Option<Reason>)>,
        event: impl Future<Output = T>,
    ) -> Result<Option<T>> {
        let mut event = pin!(event);
        if let Some(value) = tokio::task::unconstrained(&mut event).now_or_never() {
            return Ok(Some(value));
        }
        if let Some((status, reason)) = status {
            self.journal.set_status(status, reason, None);
        }
        if self.journal.has_pending() {
            self.commit().await?;
        }
        tokio::select! {
            biased;
            () = self.control.halted() => Ok(None),
            value = event => Ok(Some(value)),
            () = Shift::over(self.shift.as_deref()) => Err(super::travel::leave()),
        }
    }

    /// Like `idle`, but the agent shows as waiting and gives up its slot.
    pub(super) async fn wait_for<T>(
        &mut self,
        reason: Reason,
        awaits: Option<Vec<Id>>,
        event: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        self.holdings.slot = None;
        if matches!(reason, Reason::Approval | Reason::Question) && self.holdings.lock.is_none() {
            self.holdings.root_permit = None;
        }
        self.journal.set_status(Status::Waiting, Some(reason), awaits);
        self.commit().await?;
        self.stand_aside();
        self.idle(None, event).await?.transpose()
    }

    pub(super) fn release_slot(&mut self) {
        self.holdings.slot = None;
    }
}

impl Runtime {
    async fn take_lock(self, name: String) -> Result<Lock> {
        let turn = self.lock_queues.get_or(name.clone(), Default::default).lock_owned().await;
        let file = self.lock_file("locks", &text::digest(name)[..32])?;
        let file = if file.try_lock().is_ok() { file } else { acquire(file, File::lock).await? };
        Ok(Lock::OnMachine { _file: file, _turn: turn })
    }
}
