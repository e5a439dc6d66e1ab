//! Workspaces, the shell and landing, as a user meets them.

mod approvals;
mod branches;
mod checks;
mod desk;
mod in_place;
mod keeping;
mod landing;
mod paths;
mod projects;
mod secrets;
mod shell;
mod starting;
