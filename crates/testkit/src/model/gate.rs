//! Holds requests until their test lets them go.

use std::io;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::lock;

/// Starts shut. Its clones are the same gate.
#[derive(Clone, Debug)]
pub struct Gate(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    arrivals: Mutex<usize>,
    arrived: Condvar,
    passes: Semaphore,
}

impl Default for Gate {
    fn default() -> Self {
        Self(Arc::new(Shared { arrivals: Mutex::new(0), arrived: Condvar::new(), passes: Semaphore::new(0) }))
    }
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// How many requests have come to it, those that have passed or were abandoned included.
    pub fn arrivals(&self) -> usize {
        *lock(&self.0.arrivals)
    }

    /// Blocks until `count` requests have arrived in all.
    pub fn try_wait_for(&self, count: usize, timeout: Duration) -> io::Result<()> {
        let waited = self.0.arrived.wait_timeout_while(lock(&self.0.arrivals), timeout, |seen| *seen < count);
        let (seen, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if *seen < count {
            let problem = format!("only {seen} of {count} requests reached the gate in {timeout:?}");
            return Err(io::Error::new(io::ErrorKind::TimedOut, problem));
        }
        Ok(())
    }

    /// Lets `count` more requests through, oldest first, now or when they come.
    pub fn release(&self, count: u32) {
        self.0.passes.add_permits(count as usize);
    }

    /// Lets all requests through from now on.
    pub fn open(&self) {
        self.0.passes.close();
    }

    pub(super) async fn pass(&self) {
        *lock(&self.0.arrivals) += 1;
        self.0.arrived.notify_all();
        if let Ok(pass) = self.0.passes.acquire().await {
            pass.forget();
        }
    }
}
