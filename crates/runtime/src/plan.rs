//! What a dry run found, as every interface shows it.

use serde::Serialize;
use serde_json::Value;
use subcontract_core::Status;
use subcontract_script::{CallGroup, DryRun};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Plan {
    pub status: Status,
    pub error: Option<String>,
    /// How many the script started, on placeholder answers.
    pub agents: usize,
    /// Those agents by phase and model.
    pub calls: Vec<CallGroup>,
    /// The commands that it would run.
    pub commands: Vec<String>,
    pub output: Option<Value>,
    pub warnings: Vec<String>,
    pub logs: Vec<String>,
}

impl From<&DryRun> for Plan {
    fn from(dry: &DryRun) -> Self {
        let endless = "the dry run was stopped: on placeholder answers the script makes calls without end";
        let (status, error) = match &dry.ending.outcome {
            Some(outcome) => (outcome.status, outcome.error.clone()),
            None => (Status::Failed, Some(endless.into())),
        };
        Self {
            status,
            error,
            agents: dry.agents.len(),
            calls: dry.groups(),
            commands: dry.commands.clone(),
            output: dry.ending.output.clone(),
            warnings: dry.ending.progress.warnings.clone(),
            logs: dry.ending.progress.logs.clone(),
        }
    }
}
