//! Answers a host's hook: binds its own child to a context, tells it the contract, and holds it to that.
//!
//! It runs before every tool call of every conversation, so one with no context costs no more than a
//! look for one file.

mod claim;
mod guard;
mod payload;
mod shell;

use std::time::Duration;

use serde_json::{Value, json};
use subcontract_core::{Context, Environment, Error, Result};
use subcontract_runtime::{Claimant, ContextStatus, ContextSummary, Contexts, Sighting, whole_context_id};

use self::claim::Claim;
pub use self::claim::forget_children;
pub(crate) use self::payload::Event;
use self::payload::Payload;
pub(crate) use self::shell::quoted;
use crate::setup::Host;

pub const MAX_INPUT_BYTES: u64 = 64 << 20;
/// A host lets the tool run when a hook times out, so we give up well before it does.
const PATIENCE: Duration = Duration::from_secs(4);
pub(crate) const TIMEOUT_SECONDS: u64 = 15;

pub enum Answer {
    Nothing,
    Json(Value),
    /// For stderr, with exit status 2: the one refusal that needs no event's name.
    Block(String),
}

pub async fn answer(host: Host, environment: &Environment, input: &[u8]) -> Answer {
    let payload = Payload::read(&String::from_utf8_lossy(input));
    if payload.event == Some(Event::Other) {
        return Answer::Nothing;
    }
    let admitted = match claim::find(host, environment, &payload) {
        Ok(None) => return Answer::Nothing,
        Ok(Some(claim)) => admit(environment, &payload, claim).await,
        Err(error) => Err(error),
    };
    let reply = |mut fields: Value| {
        fields["hookEventName"] = payload.event_name.as_str().into();
        Answer::Json(json!({"hookSpecificOutput": fields}))
    };
    // Never `allow`, which would skip the host's own questions.
    let deny = |reason| reply(json!({"permissionDecision": "deny", "permissionDecisionReason": reason}));
    let tell = |text| reply(json!({"additionalContext": text}));
    match (payload.event, admitted) {
        (Some(Event::Stop | Event::SubagentStop), _) => Answer::Nothing,
        (None, Err(error)) => Answer::Block(stop(&error)),
        (Some(Event::PreToolUse), Err(error)) => deny(stop(&error)),
        (_, Err(error)) => tell(stop(&error)),
        (Some(Event::PreToolUse), Ok((context, is_new))) => {
            match (guard::objection(&context, &payload), is_new) {
                (Some(objection), true) => deny(format!("{objection}\n\n{}", context.contract)),
                (Some(objection), false) => deny(objection),
                (None, true) => tell(context.contract),
                (None, false) => Answer::Nothing,
            }
        }
        (_, Ok((context, _))) => tell(context.contract),
    }
}

fn stop(error: &Error) -> String {
    format!(
        "You are a child agent with no valid contract: {}. You are not the main conversation. Stop now: use no \
         tool, and answer `status: needs_context` with this reason.",
        error.message
    )
}

async fn admit(environment: &Environment, payload: &Payload, claim: Claim) -> Result<(ContextSummary, bool)> {
    if !payload.is_whole {
        return Err(Error::usage("the hook's input cannot be read"));
    }
    if environment.variable("SUBCONTRACT_AGENT").is_some() {
        return Err(Error::usage("one of Subcontract's own agents cannot take a context"));
    }
    let sighting = match payload.event {
        Some(Event::PreToolUse) => Sighting::Working,
        Some(Event::UserPromptSubmit | Event::SubagentStart) => Sighting::Prompted,
        Some(Event::Stop | Event::SubagentStop) if !claim.is_inherited => {
            let message = payload.text("last_assistant_message").unwrap_or_default().to_owned();
            Sighting::Stopped { reported: reported_status(&message), message }
        }
        _ => Sighting::Present,
    };
    let Claim { context, host_key, child, native_id, .. } = claim;
    let claimant = Claimant { context: whole_context_id(&context)?, host_key, child, native_id };
    let environment = environment.clone();
    let admit = async {
        let open = tokio::task::spawn_blocking(move || Contexts::open(&environment));
        open.await.or_system(|| "cannot open the store")??.admit(claimant, sighting).await
    };
    tokio::time::timeout(PATIENCE, admit).await.or_system(|| "the store does not answer")?
}

/// From lines such as `status: success` or `**Status:** blocked, because …`. A report may quote
/// such a line, so one in quotes or in a fence does not count, and a success must be unopposed.
fn reported_status(message: &str) -> Option<ContextStatus> {
    let unfenced = message.split("```").step_by(2).flat_map(str::lines);
    // A report may be nothing but a fenced block.
    status_in(unfenced)
        .or_else(|| status_in(message.lines().filter(|_| message.trim_start().starts_with("```"))))
}

fn status_in<'a>(lines: impl Iterator<Item = &'a str>) -> Option<ContextStatus> {
    let found = lines.filter_map(|line| {
        let (label, rest) = line.split_once(':').filter(|(label, _)| !label.contains('"'))?;
        let is_markup = |letter: char| !letter.is_alphabetic();
        let mut words = rest.trim_start_matches(is_markup).split(|letter| is_markup(letter) && letter != '_');
        let status = words.next()?.parse().ok().filter(|status| ContextStatus::OUTCOMES.contains(status));
        status.filter(|_| label.trim_matches(is_markup).eq_ignore_ascii_case("status"))
    });
    found.min_by_key(|status| *status == ContextStatus::Success)
}
