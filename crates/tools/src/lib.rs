//! The tools that Subcontract gives to a model.

mod arguments;
pub mod bash;
mod change;
mod content;
mod definition;
mod fetch;
mod files;
mod found;
mod glob;
mod grep;
mod guard;
mod image;
pub mod mcp;
mod open;
mod place;
mod read;
mod slot;
mod walk;

pub use arguments::arguments;
pub use change::{Change, Reconciled};
pub use definition::definition;
pub use fetch::fetch;
pub use files::Files;
