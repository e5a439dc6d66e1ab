//! Contracts, journal entries, the agent state machine and budget arithmetic. No I/O.

#[macro_use]
mod names;

pub mod budget;
mod contract;
mod crash;
mod entry;
mod environment;
mod error;
mod executor;
mod flow;
mod id;
mod limits;
mod mcp_server;
mod message;
mod model;
mod next;
#[cfg(test)]
mod next_tests;
mod outside;
mod scope;
mod secret;
mod snapshot;
mod state;
mod status;
mod team;
pub mod text;
mod tool;
mod usage;
mod window;

pub use contract::{Approvals, Authority, Contract, WorkspaceSettings};
pub use crash::{arm_crash_point, crash_point};
pub use entry::{Entry, Intent, Program, Purpose, Speaker};
pub use environment::Environment;
pub use error::{Context, Error, ErrorKind, Result};
pub use executor::{Executor, ExecutorKind, Observation, Terminal};
pub use flow::{Flow, Phase, PhaseRecord, PhaseStatus, PhaseTask, PhaseUse};
pub use id::Id;
pub use limits::Limits;
pub use mcp_server::{McpServer, McpTransport};
pub use message::{Call, Failure, FailureClass, Image, Reply, Stop, ToolResult};
pub use model::{Api, Effort, Endpoint, Model, Price, Rates};
pub use next::{Action, Request};
pub use outside::{Offer, OutsideAuthority, OutsideTool, ToolPattern, ToolPatterns};
#[doc(hidden)]
pub use schemars;
pub use scope::Scope;
pub use secret::is_secret;
pub use snapshot::Snapshot;
pub use state::{Assignment, OpenCall, State, Turn};
pub use status::{Fate, Kind, Outcome, Reason, Standing, Status, Work};
pub use team::Team;
pub use tool::{EditIntent, Tool, ToolDefinition, ToolSet};
pub use usage::{Money, Usage};
