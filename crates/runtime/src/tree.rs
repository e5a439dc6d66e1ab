//! What the agents of one tree share within a process: slots, clocks and the queue for the budget.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use subcontract_core::Id;
use tokio::sync::{Notify, OnceCell, OwnedSemaphorePermit, Semaphore};

use crate::catalog::Catalog;
use crate::runtime::locked;

pub(crate) struct Tree {
    slots: Arc<Semaphore>,
    clocks: Mutex<HashMap<Id, Clock>>,
    /// Held by the first of those who wait for room in the budget, so that they go in order.
    pub budget_queue: tokio::sync::Mutex<()>,
    pub settled: Notify,
    pub catalog: OnceCell<Arc<Catalog>>,
}

/// Runs while an agent, or any of its descendants, holds a slot.
struct Clock {
    working: u32,
    since: Instant,
    unbooked: Duration,
}

pub(crate) struct Slot {
    tree: Arc<Tree>,
    ancestry: Arc<[Id]>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Clock {
    fn catch_up(&mut self) -> &mut Self {
        let since = std::mem::replace(&mut self.since, Instant::now());
        if self.working > 0 {
            self.unbooked += self.since - since;
        }
        self
    }
}

impl Tree {
    pub fn new(concurrency: u32) -> Self {
        Self {
            slots: Arc::new(Semaphore::new(concurrency as usize)),
            clocks: Mutex::default(),
            budget_queue: tokio::sync::Mutex::default(),
            settled: Notify::new(),
            catalog: OnceCell::new(),
        }
    }

    pub async fn slot(self: Arc<Self>, ancestry: Arc<[Id]>) -> Slot {
        let permit = Arc::clone(&self.slots).acquire_owned().await.expect("the semaphore is never closed");
        self.at_work(ancestry, Some(permit))
    }

    /// The clocks run while the result lives. A run's command needs no permit.
    pub fn at_work(self: Arc<Self>, ancestry: Arc<[Id]>, permit: Option<OwnedSemaphorePermit>) -> Slot {
        let stopped = || Clock { working: 0, since: Instant::now(), unbooked: Duration::ZERO };
        for agent in ancestry.iter() {
            locked(&self.clocks).entry(*agent).or_insert_with(stopped).catch_up().working += 1;
        }
        Slot { tree: self, ancestry, _permit: permit }
    }

    /// Takes the time that the ledger lacks from those clocks that have at least `least` of it.
    pub fn take_time(&self, ancestry: &[Id], least: Duration) -> Vec<(Id, Duration)> {
        let mut clocks = locked(&self.clocks);
        let take = |agent: &Id| {
            let clock = clocks.get_mut(agent)?.catch_up();
            (clock.unbooked > least).then(|| (*agent, std::mem::take(&mut clock.unbooked)))
        };
        ancestry.iter().filter_map(take).collect()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut clocks = locked(&self.tree.clocks);
        for agent in self.ancestry.iter() {
            clocks.entry(*agent).and_modify(|clock| clock.catch_up().working -= 1);
        }
    }
}
