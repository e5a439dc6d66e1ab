//! Whether a provider has a prefix in its cache.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, timeout};

use crate::lock;

/// A little under the five minutes that an entry lives.
const CACHE_LIFE: Duration = Duration::from_secs(270);
const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// Held by the request that writes the cache, until its response begins.
pub(crate) type Lead = OwnedMutexGuard<()>;

#[derive(Default)]
pub(crate) struct Warmth {
    lead: Arc<tokio::sync::Mutex<()>>,
    renewed: Mutex<Option<Instant>>,
}

impl Warmth {
    /// Waits while another request writes the cache. Gives the lead if that falls to this one.
    pub(crate) async fn wait(&self) -> Option<Lead> {
        if self.is_warm() {
            return None;
        }
        let lead = timeout(LONGEST_WAIT, self.lead.clone().lock_owned()).await.ok()?;
        (!self.is_warm()).then_some(lead)
    }

    pub(crate) fn renew(&self) {
        *lock(&self.renewed) = Some(Instant::now());
    }

    fn is_warm(&self) -> bool {
        lock(&self.renewed).is_some_and(|renewed| renewed.elapsed() < CACHE_LIFE)
    }
}
