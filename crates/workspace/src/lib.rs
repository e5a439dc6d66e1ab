//! Snapshots, workspaces and integration for Subcontract.
//!
//! A snapshot holds files byte for byte as they were on disk, in a repository of our own. So no
//! filter, driver or hook has to run to take, restore, merge or land one.

mod access;
mod blob;
mod both;
mod branch;
mod checkout;
mod clone;
mod dependencies;
mod disk;
mod folder;
mod gc;
mod git;
mod history;
mod import;
mod kept;
mod land;
mod listing;
mod merge;
mod policy;
mod pool;
mod project;
mod remote;
mod replica;
mod repository;
mod setup;
mod travel;
mod tree;
mod view;
mod walk;
mod workspace;
mod workspaces;
mod written;

pub use merge::Merge;
pub use project::{Project, way_into};
pub use remote::Remote;
pub use subcontract_sandbox::{Policy, Probe, Shell, Tier};
pub use travel::Published;
pub use view::{Root, View};
pub use workspace::{Spec, Workspace};
pub use workspaces::{CheckoutLock, Workspaces};
