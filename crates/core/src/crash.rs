//! Lets a test end the process at an exact point, as a kill would.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

static ARMED: OnceLock<(String, AtomicU64)> = OnceLock::new();

/// The process will end when it passes, for the `nth` time, a point whose name starts with `prefix`.
pub fn arm_crash_point(prefix: &str, nth: u64) {
    ARMED.get_or_init(|| (prefix.to_owned(), AtomicU64::new(nth)));
}

pub fn crash_point(name: &str) {
    if let Some((prefix, left)) = ARMED.get()
        && name.starts_with(prefix)
        && left.fetch_sub(1, Ordering::Relaxed) == 1
    {
        std::process::exit(137);
    }
}
