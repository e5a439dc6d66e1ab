//! Settings and role files of Subcontract. Every call blocks, and none prints.

mod boundary;
mod instructions;
mod mcp;
mod roles;
mod settings;
mod skills;
mod text;
mod tool_names;

pub use instructions::instructions;
pub use mcp::Mcp;
pub use roles::{Role, Roles, formal_role};
pub use settings::{Fleet, ModelWish, Settings, Sharing, executor_installation, trust};
pub use skills::{Skill, skills};
pub use text::{read_json, read_text};
pub use tool_names::{outside_patterns, parse_tools};
