//! Looking at agents and runs. None of this starts or resumes work.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subcontract_core::{Error, Id, Result, Status};
use subcontract_runtime::{Details, Event, Listing, Span, Summary};

use super::Agents;
use crate::http::input::{Asked, Client, Named, Subject};
use crate::http::output::{Failure, Reply};

const MAX_PAGE: u64 = 1000;

#[derive(Deserialize, JsonSchema)]
pub struct List {
    /// Descendants too, and not only roots.
    #[serde(default)]
    all: bool,
    /// Only the children of this agent or run.
    parent: Option<String>,
    /// Only those with all of these tags, with commas between them.
    tags: Option<String>,
    status: Option<Status>,
    /// Only those of this owner, or of one below it.
    owner: Option<String>,
    /// The `next` of the previous page.
    before: Option<String>,
    /// By default, 50.
    #[schemars(range(min = 1, max = MAX_PAGE))]
    limit: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct AgentPage {
    agents: Vec<Summary>,
    /// Give it as `before` for the next page. Null on the last.
    next: Option<Id>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Read {
    /// The `position` of the last event that was read.
    after: Option<u64>,
    /// By default, 200.
    #[schemars(range(min = 1, max = MAX_PAGE))]
    limit: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct LogPage {
    events: Vec<Event>,
    /// Give it as `after` for the next page. Null at the present end.
    next: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Timeline {
    spans: Vec<Span>,
}

fn page_size(limit: Option<u64>, default: u64) -> Result<u64> {
    let limit = Some(limit.unwrap_or(default)).filter(|limit| (1..=MAX_PAGE).contains(limit));
    limit.ok_or_else(|| Error::usage(format!("`limit` must be from 1 to {MAX_PAGE}")))
}

/// Cuts the items to one page, and gives its last if more follow.
fn last_of_page<T>(items: &mut Vec<T>, size: u64) -> Option<&T> {
    let has_more = items.len() as u64 > size;
    items.truncate(size as usize);
    items.last().filter(|_| has_more)
}

pub async fn list(Client(bounded): Client, Asked(asked): Asked<List>) -> Reply<AgentPage> {
    let List { all, parent, tags, status, owner, before, limit } = asked;
    let size = page_size(limit, 50)?;
    let tags = tags.iter().flat_map(|tags| tags.split(',')).map(|tag| tag.trim().to_owned()).collect();
    let listing = Listing { all, parent, tags, status, owner, before, limit: Some(size + 1) };
    let mut agents = bounded.runtime.list(&bounded.caller, listing).await?;
    Ok(Json(AgentPage { next: last_of_page(&mut agents, size).map(|last| last.id), agents }))
}

pub async fn show(Subject(bounded, id): Subject) -> Reply<Details> {
    Ok(Json(bounded.runtime.details(id).await?))
}

pub async fn show_by_key(Client(bounded): Client, Named(key): Named) -> Reply<Details> {
    let id = bounded.runtime.id_of_key(&bounded.caller, &key).await.map_err(Failure::not_found)?;
    show(Subject(bounded, id)).await
}

pub async fn tree(Subject(bounded, id): Subject) -> Reply<Agents> {
    Ok(Json(Agents { agents: bounded.runtime.tree(id).await? }))
}

pub async fn log(Subject(bounded, id): Subject, Asked(asked): Asked<Read>) -> Reply<LogPage> {
    let (size, mut log, mut events) =
        (page_size(asked.limit, 200)?, bounded.runtime.log(id).await?, Vec::new());
    while events.len() as u64 <= size
        && let Some(more) = log.read().await?
    {
        events.extend(more.into_iter().filter(|event| Some(event.position) > asked.after));
    }
    Ok(Json(LogPage { next: last_of_page(&mut events, size).map(|last| last.position), events }))
}

pub async fn timeline(Subject(bounded, id): Subject) -> Reply<Timeline> {
    Ok(Json(Timeline { spans: bounded.runtime.timeline(id).await? }))
}
