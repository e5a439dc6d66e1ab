//! Interrupts a script that computes for too long, or that nobody waits for any more.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// A promise's constructor swallows interruptions, so a script can outlive any number of them.
const MAX_INTERRUPTIONS: u32 = 1000;

pub struct Watchdog {
    busy: Duration,
    abandoned: Arc<AtomicBool>,
    since: Cell<Duration>,
    interruptions: Cell<u32>,
}

pub fn complaint(busy: Duration) -> String {
    format!("the script computed for {busy:?} without waiting for a call; look for an endless loop")
}

/// Not the wall clock, so that a loaded machine or a stopped process is not taken for a loop.
fn computed() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

impl Watchdog {
    pub fn new(busy: Duration, abandoned: Arc<AtomicBool>) -> Self {
        Self { busy, abandoned, since: Cell::new(computed()), interruptions: Cell::new(0) }
    }

    /// Starts the clock anew, and says whether the script was interrupted since the last time.
    pub fn reset(&self) -> bool {
        self.since.set(computed());
        self.interruptions.replace(0) > 0
    }

    pub fn should_interrupt(&self) -> bool {
        if computed().saturating_sub(self.since.get()) < self.busy && !self.abandoned.load(Ordering::Relaxed)
        {
            return false;
        }
        self.interruptions.set(self.interruptions.get() + 1);
        // A thread cannot be killed, but it can be kept from using a core for the rest of the process.
        while self.interruptions.get() > MAX_INTERRUPTIONS {
            std::thread::park();
        }
        true
    }
}
