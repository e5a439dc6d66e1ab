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
        if let Some(name) = self.contract.lock.clone().filter(|_| self.holdings.lock.is_none()) {
            let lock = self.runtime.clone().take_lock(name);
            let Some(lock) = self.idle(Some((Status::Waiting, Some(Reason::Lock))), lock).await? else {
                return Ok(());
            };
            self.holdings.lock = Some(lock?);
        }
        let queued = Some((Status::Queued, None));
        if self.agent.parent.is_none() && self.holdings.root_permit.is_none() {
            let roots = self.roots().await?;
            let Some(permit) = self.idle(queued, roots.acquire_owned()).await? else { return Ok(()) };
            self.holdings.root_permit = permit.ok();
        }
        let slot = Arc::clone(&self.tree).slot(Arc::clone(&self.ancestry));
        self.holdings.slot = self.idle(queued, slot).await?;
        if self.holdings.has_slot() {
            self.journal.set_status(Status::Running, None, None);
            self.prepare_workspace();
        }
        Ok(())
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
        if matches!(reason, Reason::Approval | Reason::Question) {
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
