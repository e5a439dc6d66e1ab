//! Subcontract on Temporal, which places agents on machines, notices dead ones and tries again.
//!
//! Each wake-up is a workflow of one activity. Only an agent's id and a number pass through Temporal.

mod connection;
mod worker;
mod workflow;

pub use connection::Temporal;
pub use worker::work;
