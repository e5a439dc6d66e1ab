//! Runs the real binary in a world of its own.

mod cli;
mod folder;
mod invocation;
mod output;
mod running;
mod workers;

pub use cli::{Cli, STORE_VARIABLE, shared_store};
pub use folder::Folder;
pub use invocation::Invocation;
pub use output::Output;
pub use running::Running;
pub use workers::Worker;
