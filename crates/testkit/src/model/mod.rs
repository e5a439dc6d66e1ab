//! A scripted model behind real HTTP. Nothing here panics, since the product's demo runs it.

mod answer;
mod cache;
mod gate;
mod provider;
mod reply;
mod request;
mod rules;
mod server;
mod stream;
mod usage;
mod wire;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use answer::Answer;
pub use gate::Gate;
pub use request::{Call, Image, Request, ToolResult};
pub use server::Server;
pub use usage::{Price, Usage};
pub use wire::Api;

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
