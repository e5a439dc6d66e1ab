//! Doing two things at once.

use subcontract_core::{Context, Result};

/// Runs `second` on a thread of its own meanwhile.
pub fn both<A, B: Send>(
    first: impl FnOnce() -> Result<A>,
    second: impl FnOnce() -> Result<B> + Send,
) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let second = std::thread::Builder::new().spawn_scoped(scope, second);
        let second = second.or_system(|| "cannot start a thread")?;
        Ok((first()?, second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
    })
}
