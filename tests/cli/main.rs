//! The real binary, real git and real SQLite, against a scripted model over real HTTP.

mod agent;
mod contexts;
mod delegation;
mod executors;
mod fleet;
mod http;
mod isolation;
mod mcp_client;
mod mcp_server;
mod project;
mod real_hosts;
mod shorthand;
mod soak;
mod teams;
mod workflows;
mod workspaces;

use subcontract_testkit::{Cli, Server};

/// A scratch project and home, with no model.
fn bare() -> Cli {
    Cli::new(env!("CARGO_BIN_EXE_subcontract"))
}

fn cli(model: &Server) -> Cli {
    bare().model(model)
}
