//! Setting work going. It is left to detached workers, and so outlives the server.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use subcontract_runtime::{Bounded, Brief, Id, Plan, Problem, Summary, Workflow};

use super::summary;
use crate::http::Site;
use crate::http::fields::{LimitFields, TermFields};
use crate::http::input::{Asked, Body, Client, Subject};
use crate::http::output::{Failure, Reply};
use crate::http::site::Whose;

#[derive(Deserialize, JsonSchema)]
pub struct Assignment {
    /// What to do.
    #[schemars(length(min = 1))]
    prompt: String,
    #[serde(flatten)]
    terms: TermFields,
}

#[derive(Deserialize, JsonSchema)]
pub struct Spawn {
    #[serde(flatten)]
    assignment: Assignment,
    #[serde(flatten)]
    whose: Whose,
}

#[derive(Deserialize, JsonSchema)]
pub struct Fork {
    #[serde(flatten)]
    assignment: Assignment,
    /// Share the history up to this step; 0 is the first prompt. By default, the last whole step.
    #[schemars(range(max = u32::MAX))]
    at: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Resume {
    #[serde(flatten)]
    limits: LimitFields,
    /// For a run: go on with this edited script.
    script: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Resumed {
    agents: Vec<Summary>,
    /// Those that stay interrupted, as for want of their key.
    refused: Vec<Refused>,
}

#[derive(Serialize, JsonSchema)]
pub struct Refused {
    id: Id,
    #[serde(flatten)]
    problem: Problem,
}

#[derive(Deserialize, JsonSchema)]
pub struct Run {
    /// A file in the project, or the name of a saved workflow.
    script: String,
    /// The script's `args`.
    args: Option<Value>,
    /// Complete even if calls failed.
    #[serde(default)]
    allow_failures: bool,
    #[serde(flatten)]
    terms: TermFields,
    #[serde(flatten)]
    whose: Whose,
}

impl Assignment {
    fn brief(self) -> Brief {
        self.terms.brief(self.prompt)
    }
}

impl Run {
    fn parts(self, site: &Site, query: Whose) -> Result<(Bounded, Workflow, Brief), Failure> {
        let Self { script, args, allow_failures, terms, whose } = self;
        let bounded = terms.narrow(site.caller(&whose.or(query))?);
        Ok((bounded, Workflow { script, args, allow_failures }, terms.brief(String::new())))
    }
}

pub async fn spawn(
    site: State<Arc<Site>>,
    Asked(whose): Asked<Whose>,
    Body(asked): Body<Spawn>,
) -> Reply<Summary> {
    let bounded = asked.assignment.terms.narrow(site.caller(&asked.whose.or(whose))?);
    summary(&bounded, bounded.spawn(asked.assignment.brief()).await?).await
}

pub async fn continue_agent(Subject(bounded, id): Subject, Body(asked): Body<Assignment>) -> Reply<Summary> {
    summary(&bounded, bounded.continue_agent(id.as_str(), asked.brief()).await?).await
}

pub async fn fork(Subject(bounded, id): Subject, Body(asked): Body<Fork>) -> Reply<Summary> {
    summary(&bounded, bounded.fork(id.as_str(), asked.at, asked.assignment.brief()).await?).await
}

pub async fn resume(Subject(bounded, id): Subject, Body(asked): Body<Resume>) -> Reply<Summary> {
    summary(&bounded, bounded.resume(id.as_str(), asked.limits.into(), asked.script.as_deref()).await?).await
}

pub async fn resume_interrupted(Client(bounded): Client, Body(limits): Body<LimitFields>) -> Reply<Resumed> {
    let (mut resumed, mut refused) = (Vec::new(), Vec::new());
    for id in bounded.runtime.interrupted(&bounded.caller).await? {
        match bounded.resume(id.as_str(), limits.into(), None).await {
            Ok(id) => resumed.push(id),
            Err(error) => refused.push(Refused { id, problem: Problem::from(&error) }),
        }
    }
    Ok(Json(Resumed { agents: bounded.runtime.summaries(resumed).await?, refused }))
}

pub async fn run_workflow(
    site: State<Arc<Site>>,
    Asked(query): Asked<Whose>,
    Body(run): Body<Run>,
) -> Reply<Summary> {
    let (bounded, workflow, brief) = run.parts(&site, query)?;
    summary(&bounded, bounded.run_workflow(workflow, brief).await?).await
}

pub async fn dry_run(
    site: State<Arc<Site>>,
    Asked(query): Asked<Whose>,
    Body(run): Body<Run>,
) -> Reply<Plan> {
    let (bounded, workflow, brief) = run.parts(&site, query)?;
    Ok(Json(Plan::from(&bounded.dry_run(workflow, brief).await?)))
}
