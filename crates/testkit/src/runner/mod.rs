//! Runs the real binary in a world of its own.

mod cli;
mod folder;
mod invocation;
mod output;
mod running;
mod workers;

pub use cli::Cli;
pub use folder::Folder;
pub use invocation::Invocation;
pub use output::Output;
pub use running::Running;
pub use workers::Worker;
