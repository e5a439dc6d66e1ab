//! What an agent must hold to work, and how it waits without holding it.

use std::fs::File;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use subcontract_core::{Id, Reason, Result, Status, text};
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

use super::Driver;
use crate::Runtime;
use crate::runtime::{acquire, blocking};
use crate::tree::Slot;

const QUEUED: Option<(Status, Option<Reason>)> = Some((Status::Queued, None));

#[derive(Default)]
pub(super) struct Holdings {
    slot: Option<Slot>,
    /// One of the `[limits] roots`.
    root_permit: Option<OwnedSemaphorePermit>,
    /// The contract's lock, which the kernel takes back if the worker dies.
    lock: Option<(File, OwnedMutexGuard<()>)>,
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
        let slot = Arc::clone(&self.tree).slot(Arc::clone(&self.ancestry));
        self.holdings.slot = self.idle(QUEUED, slot).await?;
        if self.holdings.has_slot() {
            self.journal.set_status(Status::Running, None, None);
            self.prepare_workspace();
        }
        Ok(())
    }

    /// Never waits for one while it holds the other: a root that has a permit may have a child that
    /// needs the lock. `None` on a halt.
    async fn take_lock_and_permit(&mut self) -> Result<Option<()>> {
        loop {
            if let Some(name) = self.contract.lock.clone().filter(|_| self.holdings.lock.is_none()) {
                let mut lock = pin!(self.runtime.clone().take_lock(name));
                let mut taken = tokio::task::unconstrained(&mut lock).now_or_never();
                if taken.is_none() {
                    self.holdings.root_permit = None;
                    taken = self.idle(Some((Status::Waiting, Some(Reason::Lock))), lock).await?;
                }
                let Some(lock) = taken else { return Ok(None) };
                self.holdings.lock = Some(lock?);
            }
            if self.agent.parent.is_some() || self.holdings.root_permit.is_some() {
                return Ok(Some(()));
            }
            let roots = self.roots().await?;
            self.holdings.root_permit = Arc::clone(&roots).try_acquire_owned().ok();
            if self.holdings.root_permit.is_none() {
                self.holdings.lock = None;
                let Some(permit) = self.idle(QUEUED, roots.acquire_owned()).await? else { return Ok(None) };
                self.holdings.root_permit = permit.ok();
            }
        }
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
        Ok(tokio::select! {
            biased;
            () = self.control.halted() => None,
            value = event => Some(value),
        })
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
        self.idle(None, event).await?.transpose()
    }

    pub(super) fn release_slot(&mut self) {
        self.holdings.slot = None;
    }
}

impl Runtime {
    async fn take_lock(self, name: String) -> Result<(File, OwnedMutexGuard<()>)> {
        let turn = self.lock_queues.get_or(name.clone(), Default::default).lock_owned().await;
        let file = self.lock_file("locks", &text::digest(name)[..32])?;
        Ok((if file.try_lock().is_ok() { file } else { acquire(file, File::lock).await? }, turn))
    }
}
