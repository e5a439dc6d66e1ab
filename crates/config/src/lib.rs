//! Settings and role files of Subcontract. Every call blocks, and none prints.

mod boundary;
mod instructions;
mod roles;
mod settings;
mod text;
mod tool_names;

pub use instructions::instructions;
pub use roles::{Role, Roles};
pub use settings::{ModelWish, Settings, executor_installation, trust};
pub use text::read_text;
pub use tool_names::parse_tools;
