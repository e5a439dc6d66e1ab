//! The tools, run on real files.

mod bash;
mod definitions;
mod editing;
mod guards;
mod project;
mod reading;
mod recovery;
mod searching;
