//! Snapshots, workspaces and integration for Subcontract.

mod view;

pub use view::{Root, View};
