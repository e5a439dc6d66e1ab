//! All that `show` tells of one agent or run.

use std::path::PathBuf;

use serde::Serialize;
use subcontract_core::{
    Approvals, Effort, Entry, Flow, Id, Kind, Limits, Observation, PhaseStatus, Result, Scope, Status,
};
use subcontract_script::{Progress, Record};
use subcontract_store::{Remains, Timestamp, Tx};

use crate::summary::timestamp;
use crate::{ContextSummary, Runtime, Summary, UsageSummary};

/// What `show` prints.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Details {
    #[serde(flatten)]
    pub summary: Summary,
    pub project: PathBuf,
    pub contract: ContractSummary,
    pub limits: LimitsSummary,
    pub children: Vec<Id>,
    pub siblings: Vec<Id>,
    pub tags: Vec<String>,
    pub context_keys: Vec<String>,
    /// Mail delivered to it.
    pub messages: u32,
    pub tool_calls: u32,
    /// The time for which it, or a descendant, was at work.
    pub seconds: f64,
    pub phases: Vec<PhaseSummary>,
    /// Its own spend, without its descendants'.
    pub assignments: Vec<AssignmentUsage>,
    pub kept_folder: Option<PathBuf>,
    /// The shell command that shows a terminal program's screen, while it runs.
    pub attach: Option<String>,
    pub has_transcript: bool,
    /// A run's phases and calls.
    pub progress: Option<Progress>,
    /// The assignment and the binding of a host's own child.
    #[schemars(with = "Option<serde_json::Value>")]
    pub context: Option<ContextSummary>,
}

/// The terms that were frozen at spawn.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct ContractSummary {
    /// `None` is our own loop.
    pub executor: Option<String>,
    pub tools: Vec<String>,
    pub effort: Option<Effort>,
    pub read_only: bool,
    pub scope: Scope,
    pub in_place: bool,
    pub network: bool,
    pub no_sandbox: bool,
    pub allow_read: Vec<PathBuf>,
    pub allow_write: Vec<PathBuf>,
    pub approvals: Approvals,
    pub check: Option<String>,
    pub integrate: bool,
    pub lock: Option<String>,
    pub schema: Option<serde_json::Value>,
    pub flow: Option<Flow>,
    pub council: Option<String>,
}

/// The limits that hold now.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct LimitsSummary {
    pub max_steps: Option<u32>,
    pub max_cost: Option<f64>,
    pub max_tokens: Option<u64>,
    pub max_requests: Option<u64>,
    pub max_seconds: Option<f64>,
    pub max_agents: Option<u32>,
    pub max_depth: Option<u32>,
    pub concurrency: Option<u32>,
}

/// One phase of a flow.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct PhaseSummary {
    pub name: String,
    pub status: PhaseStatus,
    pub output: Option<String>,
    pub error: Option<String>,
    pub started_at: Option<String>,
    pub duration_ms: Option<u64>,
}

/// What one assignment spent.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct AssignmentUsage {
    /// Counts from 1.
    pub assignment: u32,
    pub usage: UsageSummary,
}

impl From<Limits> for LimitsSummary {
    fn from(limits: Limits) -> Self {
        let Limits { max_steps, max_tokens, max_requests, max_agents, max_depth, concurrency, .. } = limits;
        let (max_cost, max_seconds) =
            (limits.max_cost.map(|cost| cost.usd()), limits.max_time.map(|time| time.as_secs_f64()));
        Self {
            max_steps,
            max_cost,
            max_tokens,
            max_requests,
            max_seconds,
            max_agents,
            max_depth,
            concurrency,
        }
    }
}

impl Runtime {
    /// Its summary, with its contract, limits, children and phases.
    pub async fn details(&self, id: Id) -> Result<Details> {
        let runtime = self.clone();
        self.store.read(move |tx| runtime.detail(tx, id)).await
    }

    fn detail(&self, tx: &Tx, id: Id) -> Result<Details> {
        let (mut agent, account) = (tx.agent(id)?, tx.account(id)?);
        let contract = tx.contract(&agent.contract)?;
        let tools = contract.tool_names().into_iter().map(String::from).collect();
        let subcontract_core::Contract {
            model,
            authority,
            schema,
            check,
            integrate,
            lock,
            project,
            team,
            executor,
            ..
        } = contract;
        let mut siblings = agent.parent.map(|parent| tx.child_ids(parent)).transpose()?.unwrap_or_default();
        siblings.retain(|sibling| *sibling != id);
        let phases = team.flow.map(|flow| flow.overview(&agent.standing.phases)).unwrap_or_default();
        let phases = phases.into_iter().map(|phase| PhaseSummary {
            started_at: phase.started_at.map(|milliseconds| timestamp(Timestamp(milliseconds * 1000))),
            duration_ms: phase.ended_at.zip(phase.started_at).map(|(end, start)| end.saturating_sub(start)),
            name: phase.name,
            status: phase.status,
            output: phase.output,
            error: phase.error,
        });
        let spend = tx.spend_by_assignment(id)?.into_iter();
        let mut progress = None;
        if agent.kind == Kind::Run {
            let progress = progress.insert(Progress::default());
            for record in tx.records(id, 0..agent.length)? {
                Record::from_entry(&record.entry)?.inspect(|record| progress.apply(record));
            }
            if agent.remains == Remains::Whole {
                agent.standing.logs.clone_from(&progress.logs);
            }
        }
        let mut attach = None;
        if executor.as_ref().is_some_and(|executor| executor.is_terminal())
            && self.status(tx, &agent)? == Status::Running
        {
            for record in tx.records(id, 0..agent.length)? {
                match record.entry {
                    Entry::Observed(Observation::Shown { attach: command }) => attach = Some(command),
                    entry if entry.settlement().is_some() => attach = None,
                    _ => {}
                }
            }
        }
        let is_context = agent.kind == Kind::Context;
        Ok(Details {
            context: tx.context(id)?.map(Into::into),
            attach,
            progress,
            contract: ContractSummary {
                executor: executor.map(|executor| executor.name).or(is_context.then(|| agent.model.clone())),
                tools,
                effort: model.effort,
                read_only: authority.read_only,
                scope: authority.scope,
                in_place: authority.in_place,
                network: authority.network,
                no_sandbox: authority.no_sandbox,
                allow_read: authority.allow_read,
                allow_write: authority.allow_write,
                approvals: authority.approvals,
                check,
                integrate,
                lock,
                schema,
                flow: team.flow,
                council: team.council,
            },
            limits: if is_context { account.given } else { account.limits }.into(),
            children: tx.child_ids(id)?,
            siblings,
            tags: team.tags.into_iter().collect(),
            context_keys: team.context.into_keys().chain(team.context_files.into_keys()).collect(),
            messages: agent.messages,
            tool_calls: agent.tool_calls,
            seconds: account.elapsed.as_secs_f64(),
            phases: phases.collect(),
            assignments: spend
                .map(|(assignment, spend)| AssignmentUsage { assignment, usage: spend.into() })
                .collect(),
            kept_folder: (!agent.standing.work.kept.is_empty())
                .then(|| self.workspaces.kept_folder(&project, id)),
            has_transcript: agent.remains == Remains::Whole,
            project,
            summary: self.summarise(tx, agent)?,
        })
    }
}
