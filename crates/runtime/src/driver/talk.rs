//! The `peers` and `send` tools.

use std::collections::VecDeque;
use std::fmt::Write;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::Value;
use subcontract_core::{Entry, Id, Kind, Result, Speaker, Status, ToolResult, text};
use subcontract_store::{Agent, Answer, Council, Identity, Letter, Tx};

use super::Driver;
use super::calls::{Allowed, arguments};
use crate::mail::{MAX_LETTER_BYTES, MAX_UNREAD_BYTES};

const SENDS_A_MINUTE: usize = 60;
const TYPES: [&str; 3] = ["request", "update", "result"];

#[derive(Default)]
pub(super) struct Rate(VecDeque<Instant>);

impl Rate {
    fn admits_one_more(&mut self) -> bool {
        self.0.retain(|sent| sent.elapsed() < Duration::from_secs(60));
        let admits = self.0.len() < SENDS_A_MINUTE;
        self.0.extend(admits.then(Instant::now));
        admits
    }
}

/// Another agent's words, marked as such. `relation` is what the sender is to the recipient.
pub(super) fn letter(sender: &Identity, relation: &str, kind: Option<&str>, text: &str) -> Letter {
    let name = sender.name.as_ref().map(|name| format!(" name=\"{name}\"")).unwrap_or_default();
    let kind = kind.map(|kind| format!(" type=\"{kind}\"")).unwrap_or_default();
    let attributes = format!("from=\"{}\"{name} relation=\"{relation}\"{kind}", sender.id);
    Letter { by: Speaker::Agent(sender.id), text: crate::mail::quoted(&attributes, text) }
}

/// The agent's siblings, or the other agents of its council.
pub(super) fn peers_of(tx: &Tx, agent: &Identity) -> Result<Vec<Agent>> {
    let mut peers = match (agent.parent, tx.council_of(agent.id)?) {
        (Some(parent), _) => tx.children(parent)?,
        (None, Some(council)) => {
            let seated = tx.seats(&council)?.into_iter().filter_map(|seat| seat.agent);
            seated.map(|id| tx.agent(id)).collect::<Result<_>>()?
        }
        (None, None) => Vec::new(),
    };
    peers.retain(|peer| peer.id != agent.id);
    Ok(peers)
}

impl Driver {
    pub(super) fn council(&self) -> Option<Council> {
        self.contract.team.council.clone().map(|name| Council { project: self.agent.project.clone(), name })
    }

    pub(super) async fn peers(&mut self) -> Result<Option<ToolResult>> {
        let (agent, council) = (self.agent.clone(), self.council());
        let read = move |tx: &Tx| {
            Ok((peers_of(tx, &agent)?, council.map(|council| tx.seats(&council)).transpose()?))
        };
        let (mut siblings, seats) = self.runtime.store.read(read).await?;
        // If the list is cut, those who can still be reached stay.
        siblings.sort_by_key(|sibling| sibling.status.has_ended());
        let mut lines = String::new();
        for sibling in siblings {
            let authority = &self.runtime.contract(&sibling).await?.authority;
            let scope = if authority.read_only { "read-only".into() } else { authority.scope.to_string() };
            let name = sibling.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
            let phase = sibling
                .standing
                .phases
                .iter()
                .rfind(|phase| phase.status != subcontract_core::PhaseStatus::Skipped)
                .map(|phase| format!("; phase: {}", phase.name))
                .unwrap_or_default();
            let status = self.runtime.present_status(&sibling).await?;
            let _ = writeln!(
                lines,
                "{}{name}: {status}{phase}; scope: {scope}; task: {}",
                sibling.id, sibling.title
            );
        }
        for (index, seat) in seats.iter().flatten().enumerate() {
            let you = if seat.agent == Some(self.agent.id) { " (you)" } else { "" };
            let _ = writeln!(lines, "seat {}{you}{}", seat.name, if index == 0 { ": the chair" } else { "" });
        }
        let lines = if lines.is_empty() { "You have no siblings." } else { &lines };
        Ok(Some(ToolResult::ok(text::clip(lines, self.output_limit(1)))))
    }

    pub(super) async fn send(&mut self, call: &Allowed) -> Result<Option<ToolResult>> {
        #[derive(Deserialize)]
        struct Arguments {
            to: String,
            text: Value,
            r#type: Option<String>,
        }
        let Arguments { to, text, r#type } = arguments!(call);
        let text = text.as_str().map_or_else(|| text.to_string(), str::to_owned);
        let kind = r#type.filter(|kind| !kind.is_empty()).map(|kind| kind.to_ascii_lowercase());
        if kind.as_ref().is_some_and(|kind| !TYPES.contains(&kind.as_str())) {
            return Ok(Some(ToolResult::failed(format!("`type` is one of: {}.", TYPES.join(", ")))));
        }
        if text.trim().is_empty() || text.len() > MAX_LETTER_BYTES {
            return Ok(Some(ToolResult::failed(format!(
                "A message has 1 to {MAX_LETTER_BYTES} bytes. Nothing was sent."
            ))));
        }
        if !self.sends.admits_one_more() {
            return Ok(Some(ToolResult::denied(format!(
                "You may send {SENDS_A_MINUTE} messages a minute. Nothing was sent."
            ))));
        }
        let (agent, council, number) = (self.agent.clone(), self.council(), call.number);
        // The letters and the call's result are one transaction, so that nothing is sent twice.
        self.commit_with(move |commit| {
            let is_named = |name: &str| name.eq_ignore_ascii_case(to.trim());
            let result = match council
                .filter(|council| ["council", "siblings", &council.name].into_iter().any(is_named))
            {
                Some(council) => {
                    crate::council::write_note(commit, &council, &crate::council::seat_of(&agent), &text)?;
                    ToolResult::ok("The note went to the council.")
                }
                None => deliver(commit, &agent, to.trim(), kind.as_deref(), &text)?,
            };
            commit.entries.push(Entry::CallFinished { call: number, result });
            Ok(None)
        })
        .await
    }
}

/// Whom `to` names, and what the sender is to them.
fn recipients(tx: &Tx, sender: &Identity, to: &str) -> Result<(Vec<(Id, Status)>, &'static str)> {
    let named = match &*to.to_ascii_lowercase() {
        "siblings" => return Ok((tx.siblings(sender)?, "sibling")),
        "parent" => sender.parent.map(|parent| tx.agent(parent)).transpose()?,
        _ => (tx.relatives_named(sender, to)?.into_iter())
            .max_by_key(|agent| (!agent.status.has_ended(), agent.depth, agent.created_at)),
    };
    let Some(named) = named.filter(|agent| agent.kind == Kind::Agent) else { return Ok((Vec::new(), "")) };
    let relation = match named.depth.cmp(&sender.depth) {
        std::cmp::Ordering::Less => "child",
        std::cmp::Ordering::Equal => "sibling",
        std::cmp::Ordering::Greater => "parent",
    };
    Ok((vec![(named.id, named.status)], relation))
}

fn deliver(tx: &Tx, sender: &Identity, to: &str, kind: Option<&str>, text: &str) -> Result<ToolResult> {
    let (recipients, relation) = recipients(tx, sender, to)?;
    if recipients.is_empty() {
        return Ok(ToolResult::denied(format!(
            "Nothing was sent: `{}` names no parent, sibling or child of yours. `peers` lists your siblings.",
            text::head(to, 100)
        )));
    }
    let questions = if relation == "parent" { tx.open_items(Some(sender.root))? } else { Vec::new() };
    let letter = letter(sender, relation, kind, text);
    let (mut sent, mut ended, mut full) = (Vec::new(), Vec::new(), Vec::new());
    for (recipient, status) in recipients {
        let question =
            questions.iter().find(|item| item.agent == recipient && item.addressee == Some(sender.id));
        let list = if status.has_ended() {
            &mut ended
        } else if let Some(question) = question {
            tx.answer_item(question, &Answer::Text(text.to_owned())).map(|()| &mut sent)?
        } else if tx.unread_bytes(recipient)? >= MAX_UNREAD_BYTES {
            &mut full
        } else {
            tx.post(recipient, &letter).map(|()| &mut sent)?
        };
        list.push(recipient);
    }
    let outcomes = [
        (&sent, "Sent to"),
        (&ended, "Not sent, because it has ended:"),
        (&full, "Not sent, because its mailbox is full:"),
    ];
    let lines = outcomes
        .iter()
        .filter(|(ids, _)| !ids.is_empty())
        .map(|(ids, words)| format!("{words} {}.", text::list(ids, 10)));
    Ok(ToolResult { failed: sent.is_empty(), ..ToolResult::ok(Vec::from_iter(lines).join("\n")) })
}
