//! The workflow interpreter and its replay, against a [`Host`] that does the work.

mod checkpoint;
mod dry_run;
mod engine;
mod history;
mod host;
mod library;
mod literal;
mod machine;
mod placeholder;
mod progress;
mod record;
mod request;
mod run;
mod script;

pub use dry_run::{CallGroup, DryRun, dry_run};
pub use engine::{Ending, run};
pub use host::{
    AgentCall, AgentEnd, Answer, CallError, CommandCall, CommandEnd, Conflict, Edits, Host, Merge, Question,
    Report, Terms,
};
pub use library::{Library, Saved};
pub use machine::check;
pub use progress::{CallProgress, CallStanding, CallState, Progress, RunFailure};
pub use record::{Attempt, CallKind, CallResult, End, Record};
pub use run::{Bounds, Run};
pub use script::{Meta, Phase, Script};

/// The types of a script's globals, for editors.
pub const DECLARATIONS: &str = include_str!("../workflows/workflow.d.ts");
