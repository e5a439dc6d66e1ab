//! A durable runtime for LLM sub-agents.
//!
//! Describe the machine in an [`Environment`], open a [`Runtime`], say who is asking with a [`Caller`],
//! and hand it a [`Brief`]. All that takes is exported here, so an embedder needs no other crate of ours.
//!
//! | To | Use |
//! |---|---|
//! | Start work | [`Runtime::spawn`], [`Runtime::continue_agent`], [`Runtime::fork`], [`Runtime::run_workflow`] |
//! | Wait for it | [`Runtime::join`], [`Runtime::wait`]; before exiting, [`Runtime::finish`] |
//! | Watch it | [`Runtime::log`], [`Runtime::summary`], [`Runtime::details`] |
//! | Answer it | [`Runtime::next_item`], [`Runtime::approve`], [`Runtime::answer`] |
//! | Take its changes | [`Runtime::diff`], [`Runtime::integrate`], [`Runtime::discard`] |
//! | Give it tools of your own | [`CustomTool`], [`Runtime::with_tools`] |
//! | Serve callers whom you trust less | [`Bounded`] |
//! | Be the sandbox's and the workers' binary | [`helper_main_if_asked`] |
//!
//! The programs in `examples/` run against a scripted model, with no key.

mod batch;
mod caller;
mod catalog;
mod ceiling;
mod contexts;
mod control;
mod council;
mod custom;
mod details;
mod diagnosis;
mod driver;
#[doc(hidden)]
pub mod executor;
mod executor_terms;
mod feed;
#[doc(hidden)]
pub mod fleet;
mod gc;
mod helper;
mod inbox;
mod integrate;
mod lineage;
mod log;
mod mail;
mod metrics;
mod plan;
mod problem;
mod projects;
mod prompt;
mod report;
mod resolve;
mod roles;
mod runtime;
mod schema;
mod sessions;
mod sharing;
mod spawn;
mod summary;
mod terms;
mod timeline;
mod toolbox;
mod tree;
mod units;
mod usage;
mod wait;
mod worker;
mod workflow;

pub use caller::Caller;
pub use ceiling::Bounded;
pub use contexts::{
    CONTEXT_LABEL, Claimant, ContextBrief, ContextSummary, Contexts, HOST_KEY_LABEL, Sighting,
    whole_context_id,
};
pub use control::Quiesced;
pub use council::{CouncilSummary, NoteSummary};
pub use custom::{CustomCall, CustomTool};
pub use details::{AssignmentUsage, ContractSummary, Details, LimitsSummary, PhaseSummary};
pub use gc::Collected;
pub use helper::helper_main_if_asked;
pub use inbox::InboxItem;
pub use integrate::Integration;
pub use log::{CallSummary, Event, Happening, Log};
pub use roles::{RoleSummary, roles};
pub use runtime::Runtime;
pub use serde_json::{Value, json};
pub use sessions::SessionSummary;
pub use sharing::Copied;
pub use subcontract_core::{
    Approvals, Effort, Environment, Error, ErrorKind, Fate, Flow, Id, Image, Kind, Limits, Money, Outcome,
    PhaseStatus, Reason, Result, Scope, Status, ToolResult,
};
pub use subcontract_script::{CallProgress, CallState, DryRun, Progress};
pub use subcontract_store::{ContextStatus, ContextTerms, Dispatch, ItemKind};
pub use summary::{Listing, Summary, UsageSummary};
pub use terms::{Brief, MAX_PROMPT_BYTES, Place, Terms};
pub use usage::{Share, Spending};
pub use wait::Wait;
pub use workflow::{SavedWorkflow, Workflow};

// For the command line and the servers. These may change in any version.
#[doc(hidden)]
pub use self::{
    diagnosis::{Diagnosis, SandboxSummary, diagnose},
    feed::{Feed, News},
    integrate::Diff,
    metrics::Metrics,
    plan::Plan,
    problem::{Problem, ProblemKind},
    resolve::MAX_CONTEXT_BYTES,
    schema::MAX_SCHEMA_BYTES,
    timeline::{Activity, Span},
    units::parse_duration,
    workflow::MAX_ARGS_BYTES,
};
#[doc(hidden)]
pub use subcontract_script::DECLARATIONS as WORKFLOW_DECLARATIONS;
