//! What a project has besides agents.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subcontract_core::{Context, Id};
use subcontract_runtime::{
    Bounded, Collected, Diagnosis, RoleSummary, SavedWorkflow, SessionSummary, Spending,
};

use crate::http::Site;
use crate::http::fields::Time;
use crate::http::input::{Asked, Body, Client, Named};
use crate::http::output::Reply;

#[derive(Serialize, JsonSchema)]
pub struct Projects {
    /// Their roots. The first is the default.
    projects: Vec<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
pub struct Roles {
    roles: Vec<RoleSummary>,
    /// What is wrong with the role files that could not be read.
    problems: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Workflows {
    workflows: Vec<SavedWorkflow>,
}

#[derive(Serialize, JsonSchema)]
pub struct Sessions {
    sessions: Vec<SessionSummary>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Branch {
    parent: String,
    name: String,
}

#[derive(Serialize, JsonSchema)]
pub struct DeletedSession {
    name: String,
    /// The agents whose work is kept until it is integrated or discarded.
    kept: Vec<Id>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Since {
    /// From the day (UTC) on which this span began, such as `7d`.
    #[schemars(with = "Option<String>")]
    since: Option<Time>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Gc {
    /// Also remove the transcripts of trees that ended this long ago.
    older_than: Option<Time>,
}

pub async fn projects(site: State<Arc<Site>>) -> Reply<Projects> {
    Ok(Json(Projects {
        projects: site.projects.iter().map(|served| served.caller.project().into()).collect(),
    }))
}

pub async fn roles(Client(Bounded { runtime, caller, .. }): Client) -> Reply<Roles> {
    let load = move || subcontract_runtime::roles(runtime.environment(), &caller, None);
    let (roles, problems) =
        tokio::task::spawn_blocking(load).await.or_system(|| "cannot read the roles")??;
    Ok(Json(Roles { roles, problems }))
}

pub async fn workflows(Client(bounded): Client) -> Reply<Workflows> {
    Ok(Json(Workflows { workflows: bounded.runtime.workflows(&bounded.caller).await? }))
}

pub async fn sessions(Client(bounded): Client) -> Reply<Sessions> {
    Ok(Json(Sessions { sessions: bounded.runtime.sessions(&bounded.caller).await? }))
}

pub async fn branch_session(Client(bounded): Client, Body(asked): Body<Branch>) -> Reply<SessionSummary> {
    Ok(Json(bounded.runtime.branch_session(&bounded.caller, &asked.parent, &asked.name).await?))
}

pub async fn delete_session(Client(bounded): Client, Named(name): Named) -> Reply<DeletedSession> {
    Ok(Json(DeletedSession { kept: bounded.runtime.delete_session(&bounded.caller, &name).await?, name }))
}

pub async fn usage(Client(bounded): Client, Asked(asked): Asked<Since>) -> Reply<Spending> {
    Ok(Json(bounded.runtime.spending(&bounded.caller, false, asked.since.map(|since| since.0)).await?))
}

pub async fn gc(Client(bounded): Client, Body(asked): Body<Gc>) -> Reply<Collected> {
    Ok(Json(bounded.gc(asked.older_than.map(|age| age.0)).await?))
}

pub async fn doctor(Client(bounded): Client) -> Reply<Diagnosis> {
    Ok(Json(subcontract_runtime::diagnose(bounded.runtime.environment().clone(), &bounded.caller).await))
}
