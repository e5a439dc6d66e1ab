//! Snapshots, workspaces and integration for Subcontract.
