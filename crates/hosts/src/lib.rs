//! Other coding agents as Subcontract's executors and callers.

mod acp;
mod confine;
mod home;
pub mod hook;
pub mod setup;
mod terminal;
mod tokens;

use subcontract_core::{Environment, ExecutorKind, Result};
use subcontract_runtime::Runtime;

/// A runtime that can drive other coding agents too.
pub fn open_runtime(environment: Environment) -> Result<Runtime> {
    let runtime = Runtime::open(environment)?;
    runtime.add_launcher(ExecutorKind::Acp, acp::Acp);
    runtime.add_launcher(ExecutorKind::Terminal, terminal::Terminal);
    Ok(runtime)
}
