//! Real processes in every tier, aimed only at files, processes and loopback servers that a test made.
#![cfg(target_os = "linux")]

mod commands;
mod files;
mod fixture;
mod lifetime;
mod mounts;
mod network;
mod tiers;

subcontract_sandbox::become_helper_if_asked!();
