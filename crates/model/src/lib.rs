//! Talks to models: one module a wire format, and the pacing and prices that they share.

mod catalog;
mod client;
mod events;
mod failure;
mod family;
mod history;
mod listing;
mod prefix;
mod stream;
mod throttle;
mod transport;
mod tuning;
mod warmth;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use catalog::complete;
pub use client::{Attempt, Client};
pub use history::History;
pub use throttle::{Permit, Throttle, backoff};
pub use transport::root_cause;

/// No lock here guards data that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
