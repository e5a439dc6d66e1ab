//! What becomes of an agent's changes.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use subcontract_core::Result;
use subcontract_runtime::{Bounded, Diff, Integration, Summary};

use super::{Agents, summary};
use crate::http::Site;
use crate::http::input::{Asked, Body, Subject};
use crate::http::output::{Failure, Patch, Reply};
use crate::http::site::Whose;

#[derive(Deserialize, JsonSchema)]
pub struct Integrate {
    /// A command that must pass, in the sandbox, on the merged files before anything lands.
    check: Option<String>,
    /// Hand a conflict back to the agent, then land what it makes of it.
    #[serde(default)]
    resolve: bool,
    /// Commit to this branch, and leave the user's files alone.
    branch: Option<String>,
    /// Run the check unconfined.
    #[serde(default)]
    no_sandbox: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct IntegrateSeveral {
    /// Of one project.
    #[schemars(length(min = 1))]
    ids: Vec<String>,
    #[serde(flatten)]
    how: Integrate,
}

impl Integrate {
    async fn each(self, bounded: &Bounded, ids: &[String]) -> Result<Vec<Summary>> {
        let Self { check, resolve, branch, no_sandbox } = self;
        bounded.integrate_all(ids, &Integration { check, branch, no_sandbox }, resolve).await
    }
}

pub async fn diff(Subject(bounded, id): Subject) -> Reply<Diff> {
    let patch = bounded.runtime.diff(&bounded.caller, id.as_str()).await?;
    Ok(Json(Diff::new(bounded.runtime.summary(id).await?, &patch)))
}

pub async fn patch(Subject(bounded, id): Subject) -> Result<Patch, Failure> {
    Ok(Patch(bounded.runtime.diff(&bounded.caller, id.as_str()).await?))
}

pub async fn integrate(Subject(bounded, id): Subject, Body(how): Body<Integrate>) -> Reply<Summary> {
    Ok(Json(how.each(&bounded, &[id.into()]).await?.remove(0)))
}

pub async fn integrate_several(
    site: State<Arc<Site>>,
    Asked(whose): Asked<Whose>,
    Body(asked): Body<IntegrateSeveral>,
) -> Reply<Agents> {
    let (bounded, _) = site.find(&whose, &asked.ids[0]).await?;
    Ok(Json(Agents { agents: asked.how.each(&bounded, &asked.ids).await? }))
}

pub async fn discard(Subject(bounded, id): Subject) -> Reply<Summary> {
    summary(&bounded, bounded.discard(id.as_str()).await?).await
}
