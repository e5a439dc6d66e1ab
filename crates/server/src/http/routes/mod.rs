//! Every operation of the API.

mod changes;
mod looking;
mod people;
mod project;
mod starting;
mod steering;
mod streams;

use axum::Json;
use subcontract_core::Id;
use subcontract_runtime::{Bounded, Summary};

use super::api::Api;
use super::api::Verb::{Await, Delete, Get, Post};
use super::output::Reply;

#[rustfmt::skip]
pub fn all() -> Api {
    Api::new()
        .add(Post, "/v1/agents", starting::spawn, "Start an agent, and return at once")
        .add(Get, "/v1/agents", looking::list, "List agents and runs, newest first")
        .add(Get, "/v1/agents/{id}", looking::show, "The status, contract, usage, children and changes")
        .add(Get, "/v1/keys/{key}", looking::show_by_key, "Find an agent or a run by its key")
        .add(Get, "/v1/agents/{id}/tree", looking::tree, "It and its descendants, parents first")
        .add(Get, "/v1/agents/{id}/log", looking::log, "A page of the transcript")
        .add(Get, "/v1/agents/{id}/timeline", looking::timeline, "When it was at work, and on what")
        .add(Get, "/v1/agents/{id}/events", streams::follow_log, "The transcript as `log` events, and `end` once it is not driven")
        .add(Get, "/v1/events", streams::follow_project, "An `agent` event for each change in the project, and `inbox` events")
        .add(Await, "/v1/agents/{id}/wait", steering::wait, "Wait until it has ended, is paused or needs a person")
        .add(Await, "/v1/wait", steering::wait_for_several, "Wait for all, or any, of several")
        .add(Post, "/v1/agents/{id}/send", steering::send, "Steer: it gets the message before its next step")
        .add(Post, "/v1/agents/{id}/pause", steering::pause, "Pause the subtree, and return once it is quiet")
        .add(Post, "/v1/agents/{id}/cancel", steering::cancel, "Cancel the subtree, and return once it is quiet")
        .add(Post, "/v1/quiesce", steering::quiesce, "Cancel what an owner owns, within a timeout")
        .add(Post, "/v1/agents/{id}/resume", starting::resume, "Go on; each limit given is a new total")
        .add(Post, "/v1/resume", starting::resume_interrupted, "Go on with all of the project's interrupted work")
        .add(Post, "/v1/agents/{id}/continue", starting::continue_agent, "Give it a further assignment")
        .add(Post, "/v1/agents/{id}/fork", starting::fork, "Start a new agent from its history and files")
        .add(Post, "/v1/runs", starting::run_workflow, "Start a workflow run, and return at once")
        .add(Post, "/v1/dry-runs", starting::dry_run, "The calls that a script would make")
        .add(Get, "/v1/agents/{id}/diff", changes::diff, "Its changes")
        .add(Get, "/v1/agents/{id}/patch", changes::patch, "Its changes, as the bytes that `git apply` takes")
        .add(Post, "/v1/agents/{id}/integrate", changes::integrate, "Merge its changes into the user's files")
        .add(Post, "/v1/integrate", changes::integrate_several, "Merge several, each all or nothing, in order")
        .add(Post, "/v1/agents/{id}/discard", changes::discard, "Drop its changes for good")
        .add(Get, "/v1/inbox", people::inbox, "What waits for a person, oldest first")
        .add(Post, "/v1/inbox/{item}/approve", people::approve, "Approve an item")
        .add(Post, "/v1/inbox/{item}/deny", people::deny, "Deny an item")
        .add(Post, "/v1/inbox/{item}/answer", people::answer, "Answer a question")
        .add(Post, "/v1/councils/{name}/join", people::join_council, "Take a seat; the first is the chair")
        .add(Post, "/v1/councils/{name}/leave", people::leave_council, "Give up a seat")
        .add(Post, "/v1/councils/{name}/notes", people::write_note, "Write a note to every seat")
        .add(Get, "/v1/councils/{name}/notes", people::notes, "The notes, oldest first")
        .add(Get, "/v1/sessions", project::sessions, "The project's sessions")
        .add(Post, "/v1/sessions", project::branch_session, "Start a session that sees its parent's agents")
        .add(Delete, "/v1/sessions/{name}", project::delete_session, "Cancel its agents and remove their transcripts")
        .add(Get, "/v1/projects", project::projects, "The projects that are served")
        .add(Get, "/v1/roles", project::roles, "The roles that can be named")
        .add(Get, "/v1/workflows", project::workflows, "The saved and the built-in workflows")
        .add(Get, "/v1/usage", project::usage, "What the project has spent, by day, model and role")
        .add(Post, "/v1/gc", project::gc, "Free what nothing in the project needs; pending changes are kept")
        .add(Get, "/v1/doctor", project::doctor, "The version, the capabilities and the state of the machine")
}

async fn summary(bounded: &Bounded, id: Id) -> Reply<Summary> {
    Ok(Json(bounded.runtime.summary(id).await?))
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Agents {
    agents: Vec<Summary>,
}
