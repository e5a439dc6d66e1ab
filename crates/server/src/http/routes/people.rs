//! Where people and agents meet: the inbox, and councils.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subcontract_runtime::{CouncilSummary, InboxItem, NoteSummary};

use crate::http::input::{Asked, Body, Client, Named};
use crate::http::output::Reply;

#[derive(Serialize, JsonSchema)]
pub struct Inbox {
    items: Vec<InboxItem>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Approve {
    /// Also approve all of this kind that its tree asks for, now and later.
    #[serde(default)]
    tree: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct Answer {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Seat {
    /// Your name in the council.
    seat: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Note {
    seat: String,
    text: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct After {
    /// Only those after the note with this number.
    #[serde(default)]
    after: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Notes {
    notes: Vec<NoteSummary>,
}

pub async fn inbox(Client(bounded): Client) -> Reply<Inbox> {
    Ok(Json(Inbox { items: bounded.runtime.inbox(&bounded.caller).await? }))
}

pub async fn approve(
    Client(bounded): Client,
    Named(item): Named,
    Body(asked): Body<Approve>,
) -> Reply<InboxItem> {
    Ok(Json(bounded.runtime.approve(&bounded.caller, &item, asked.tree).await?))
}

pub async fn deny(Client(bounded): Client, Named(item): Named) -> Reply<InboxItem> {
    Ok(Json(bounded.runtime.deny(&bounded.caller, &item).await?))
}

pub async fn answer(
    Client(bounded): Client,
    Named(item): Named,
    Body(asked): Body<Answer>,
) -> Reply<InboxItem> {
    Ok(Json(bounded.answer(&item, &asked.text).await?))
}

pub async fn join_council(
    Client(bounded): Client,
    Named(name): Named,
    Body(asked): Body<Seat>,
) -> Reply<CouncilSummary> {
    Ok(Json(bounded.runtime.join_council(&bounded.caller, &name, &asked.seat).await?))
}

pub async fn leave_council(
    Client(bounded): Client,
    Named(name): Named,
    Body(asked): Body<Seat>,
) -> Reply<CouncilSummary> {
    Ok(Json(bounded.runtime.leave_council(&bounded.caller, &name, &asked.seat).await?))
}

pub async fn write_note(
    Client(bounded): Client,
    Named(name): Named,
    Body(note): Body<Note>,
) -> Reply<NoteSummary> {
    Ok(Json(bounded.runtime.write_note(&bounded.caller, &name, &note.seat, &note.text).await?))
}

pub async fn notes(Client(bounded): Client, Named(name): Named, Asked(asked): Asked<After>) -> Reply<Notes> {
    Ok(Json(Notes { notes: bounded.runtime.notes(&bounded.caller, &name, asked.after).await? }))
}
