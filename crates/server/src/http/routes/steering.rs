//! Waiting for work, steering it and stopping it.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use subcontract_runtime::{Quiesced, Summary, Wait};

use super::{Agents, summary};
use crate::http::Site;
use crate::http::fields::Time;
use crate::http::input::{Asked, Body, Client, Subject};
use crate::http::output::Reply;
use crate::http::site::Whose;

/// Shorter than the time after which proxies and clients commonly give up.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct Patience {
    /// Return after this long, with the work going on. By default, 30 seconds.
    timeout: Option<Time>,
}

#[derive(Deserialize, JsonSchema)]
pub struct WaitForSeveral {
    /// Of one project.
    #[schemars(length(min = 1))]
    ids: Vec<String>,
    /// Return when the first is ready.
    #[serde(default)]
    any: bool,
    #[serde(flatten)]
    patience: Patience,
}

#[derive(Deserialize, JsonSchema)]
pub struct Send {
    message: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Quiesce {
    /// `NAME/RUN/NODE/ATTEMPT`, or the start of that.
    owner: String,
    /// Only these, which must be the owner's.
    #[serde(default)]
    ids: Vec<String>,
    #[serde(flatten)]
    patience: Patience,
}

impl Patience {
    fn timeout(self) -> Duration {
        self.timeout.map_or(TIMEOUT, |time| time.0)
    }
}

pub async fn wait(Subject(bounded, id): Subject, Body(patience): Body<Patience>) -> Reply<Summary> {
    let wait = Wait { any: false, timeout: Some(patience.timeout()) };
    Ok(Json(bounded.runtime.wait(&bounded.caller, &[id.into()], wait).await?.remove(0)))
}

pub async fn wait_for_several(
    site: State<Arc<Site>>,
    Asked(whose): Asked<Whose>,
    Body(asked): Body<WaitForSeveral>,
) -> Reply<Agents> {
    let (bounded, _) = site.find(&whose, &asked.ids[0]).await?;
    let wait = Wait { any: asked.any, timeout: Some(asked.patience.timeout()) };
    Ok(Json(Agents { agents: bounded.runtime.wait(&bounded.caller, &asked.ids, wait).await? }))
}

pub async fn send(Subject(bounded, id): Subject, Body(asked): Body<Send>) -> Reply<Summary> {
    summary(&bounded, bounded.send(id.as_str(), &asked.message).await?).await
}

pub async fn pause(Subject(bounded, id): Subject) -> Reply<Summary> {
    bounded.runtime.pause(&bounded.caller, &[id.into()]).await?;
    summary(&bounded, id).await
}

pub async fn cancel(Subject(bounded, id): Subject) -> Reply<Summary> {
    bounded.runtime.cancel(&bounded.caller, &[id.into()]).await?;
    summary(&bounded, id).await
}

pub async fn quiesce(Client(bounded): Client, Body(asked): Body<Quiesce>) -> Reply<Quiesced> {
    let Quiesce { owner, ids, patience } = asked;
    Ok(Json(bounded.runtime.quiesce(&bounded.caller, &owner, &ids, patience.timeout()).await?))
}
