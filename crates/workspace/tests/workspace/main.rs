mod branches;
mod commands;
mod fixture;
mod fuzz;
mod landing;
mod processes;
mod snapshots;
mod trees;

subcontract_sandbox::become_helper_if_asked!();
