//! Waiting for children, hearing their results, and stopping them.

use std::future::pending;
use std::time::Duration;

use futures_util::future::try_join_all;
use serde::Deserialize;
use subcontract_core::{Entry, Error, Id, Kind, Outcome, Reason, Result, Speaker, Status, ToolResult, text};
use subcontract_store::{Agent, Answer, Topic, Tx};

use super::Driver;
use super::calls::{Allowed, arguments};
use super::delegate::refusal;
use crate::report;

/// A wait for mail with no timeout of its own gets this one.
const MAIL_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Awaited<'a> {
    pub children: &'a [Id],
    pub mail: bool,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Woken {
    AllAtRest,
    /// A child needs this agent's answer.
    Asked,
    Mail,
    Deadlock,
    TimedOut,
}

#[derive(Deserialize)]
pub(super) struct Ids {
    #[serde(default)]
    ids: Vec<String>,
    id: Option<String>,
    timeout_s: Option<f64>,
    pub offset: Option<usize>,
    mail: Option<bool>,
}

impl Driver {
    /// `None` on a halt.
    pub(super) async fn await_children(&mut self, awaited: Awaited<'_>) -> Result<Option<Woken>> {
        let Awaited { children, mail, timeout } = awaited;
        let longest = timeout.or(mail.then_some(MAIL_TIMEOUT));
        let (runtime, store, agent, root) =
            (self.runtime.clone(), self.runtime.store.clone(), self.agent.id, self.agent.root);
        let is_asked = move |tx: &Tx| {
            Ok(tx
                .open_items(Some(root))?
                .iter()
                .any(|item| item.addressee == Some(agent))
                .then_some(Woken::Asked))
        };
        let has_mail = move |tx: &Tx| match tx.unread_bytes(agent)? {
            0 => Ok((tx.agent(agent)?.status != Status::Waiting).then_some(Woken::Deadlock)),
            _ => Ok(Some(Woken::Mail)),
        };
        let woken = async {
            tokio::select! {
                biased;
                rested = try_join_all(children.iter().map(|child| runtime.until_at_rest(*child))), if !children.is_empty() => {
                    rested.map(|_| Woken::AllAtRest)
                }
                woken = store.first(Topic::Control, agent, has_mail), if mail => woken,
                woken = store.first(Topic::Status, agent, is_asked) => woken,
                () = async { match longest { Some(time) => tokio::time::sleep(time).await, None => pending().await } } => {
                    Ok(Woken::TimedOut)
                }
            }
        };
        let reason = if mail { Reason::Message } else { Reason::Children };
        // An agent on its own that gives a time can only be waiting for the user.
        let is_alone = self.agent.parent.is_none() && !self.has_children && self.council().is_none();
        let can_deadlock = timeout.is_none() || mail && !is_alone;
        let awaits = can_deadlock.then(|| children.to_vec());
        let woken = self.wait_for(reason, awaits, woken).await?;
        // Children that were halted with this agent may be at rest before it has heard of the halt.
        self.journal.set_status(Status::Queued, None, None);
        self.commit().await?;
        Ok(woken.filter(|_| self.control.halt.is_none()))
    }

    /// What the agent is told of each child. Together they fit one step's output.
    pub(super) async fn collect(&mut self, children: &[Id], offset: usize) -> Result<Vec<ToolResult>> {
        let (ids, agent, limit) = (children.to_vec(), self.agent.id, self.output_limit(children.len()));
        let read = move |tx: &Tx| {
            let budget = tx.accounts(agent)?;
            let describe = |id| {
                let child = tx.agent(id)?;
                let result = report::for_parent(&child, &tx.account(id)?, &budget, offset, limit);
                Ok((child.status.is_at_rest().then_some(id), result))
            };
            ids.into_iter().map(describe).collect::<Result<(Vec<_>, Vec<_>)>>()
        };
        let (at_rest, results) = self.runtime.store.read(read).await?;
        for child in at_rest.into_iter().flatten() {
            if self.journal.state.uncollected.contains(&child) {
                self.record(Entry::Collected { child });
            }
        }
        Ok(results)
    }

    /// The agent would end, and has children whose results it has not heard.
    pub(super) async fn hear_children(&mut self) -> Result<()> {
        let root = self.agent.root;
        let has_news = self.commit_with(move |commit| {
            let has_news = commit.deliver_urgent_mail()?;
            // It has had each question before it, and has ended its turn without answering.
            for item in commit
                .open_items(Some(root))?
                .iter()
                .filter(|item| !has_news && item.addressee == Some(commit.agent))
            {
                commit.answer_item(item, &Answer::Denied)?;
            }
            Ok(has_news)
        });
        let has_news = has_news.await?;
        let children = Vec::from_iter(self.journal.state.uncollected.iter().copied());
        if !has_news
            && self.await_children(Awaited { children: &children, ..Awaited::default() }).await?
                == Some(Woken::AllAtRest)
        {
            let results =
                Vec::from_iter(self.collect(&children, 0).await?.into_iter().map(|result| result.text));
            let text = format!(
                "Your background agents have stopped. Take their results into your report.\n\n{}",
                results.join("\n\n")
            );
            self.record(Entry::Told { by: Speaker::Runtime, text });
        }
        Ok(())
    }

    pub(super) async fn wait(&mut self, call: &Allowed) -> Result<Option<ToolResult>> {
        let arguments: Ids = arguments!(call);
        let mut children = match self.descendants(&arguments).await {
            Ok(children) => children,
            Err(error) => return refusal(error).map(Some),
        };
        if children.is_empty() && arguments.mail != Some(true) {
            children.extend(&self.journal.state.uncollected);
        }
        let mail = arguments.mail == Some(true) || children.is_empty();
        let timeout = arguments.timeout_s.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let awaited = Awaited { children: &children, mail, timeout };
        let Some(woken) = self.await_children(awaited).await? else { return Ok(None) };
        let why = match woken {
            Woken::AllAtRest => None,
            Woken::Asked => Some("A child waits for your answer. Give it with `send`."),
            Woken::Mail => Some("You have mail; it follows."),
            Woken::Deadlock => Some(
                "No mail can come: every other agent has ended or is waiting too (a deadlock). Go on without it.",
            ),
            Woken::TimedOut => Some("The wait timed out."),
        };
        let results = self.collect(&children, arguments.offset.unwrap_or(0)).await?;
        let parts = why.into_iter().chain(results.iter().map(|result| result.text.as_str()));
        Ok(Some(ToolResult::ok(Vec::from_iter(parts).join("\n\n"))))
    }

    pub(super) async fn cancel(&mut self, call: &Allowed) -> Result<Option<ToolResult>> {
        let children = match self.some_descendants(&arguments!(call)).await {
            Ok(children) => children,
            Err(error) => return refusal(error).map(Some),
        };
        self.stand_aside();
        self.runtime.halt(&children, Outcome::CANCELLED).await?;
        let results = Vec::from_iter(self.collect(&children, 0).await?.into_iter().map(|result| result.text));
        Ok(Some(ToolResult::ok(results.join("\n\n"))))
    }

    /// No child outlives its parent's work: they pause with it, and are cancelled if it ends early.
    pub(super) async fn settle_children(&mut self, outcome: &Outcome) -> Result<()> {
        if !self.has_children {
            return Ok(());
        }
        let agent = self.agent.id;
        if outcome.status != Status::Completed || self.agent.kind == Kind::Run {
            let demand = if outcome.status == Status::Paused { outcome.clone() } else { Outcome::CANCELLED };
            self.commit_with(move |commit| commit.halt(agent, false, &demand)).await?;
            self.stand_aside();
            self.runtime.until_halted(agent, false).await?;
        }
        if outcome.status.has_ended() && self.agent.kind == Kind::Agent {
            let children = self.runtime.store.read(move |tx| tx.children(agent)).await?;
            let apart = Vec::from_iter(
                children.iter().filter(|child| child.standing.work.is_pending()).map(|child| child.id),
            );
            if !apart.is_empty() {
                self.record(Entry::Warned {
                    text: format!("the changes of {} were not integrated", text::list(&apart, 20)),
                });
            }
        }
        Ok(())
    }

    pub(super) async fn some_descendants(&self, arguments: &Ids) -> Result<Vec<Id>> {
        let ids = self.descendants(arguments).await?;
        if ids.is_empty() { Err(Error::usage("name at least one agent in `ids`")) } else { Ok(ids) }
    }

    async fn descendants(&self, arguments: &Ids) -> Result<Vec<Id>> {
        let names = arguments.ids.iter().chain(&arguments.id).filter(|name| !name.trim().is_empty());
        let names = Vec::from_iter(names);
        let below = if names.is_empty() { Vec::new() } else { self.below().await? };
        let mut ids = Vec::new();
        for name in names {
            let id = named(&below, name)?.id;
            ids.extend(Some(id).filter(|id| !ids.contains(id)));
        }
        Ok(ids)
    }

    pub(super) async fn descendant(&self, name: &str) -> Result<Agent> {
        named(&self.below().await?, name).cloned()
    }

    async fn below(&self) -> Result<Vec<Agent>> {
        let agent = self.agent.id;
        self.runtime.store.read(move |tx| Ok(tx.subtree(agent)?.split_off(1))).await
    }
}

/// The newest of the nearest with that name, or the only one whose id starts so.
fn named<'a>(agents: &'a [Agent], given: &str) -> Result<&'a Agent> {
    let name = given.trim();
    let has_name = |agent: &&Agent| agent.name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name));
    let by_name = agents.iter().filter(has_name);
    let mut by_id = agents.iter().filter(|agent| name.len() >= 4 && agent.id.as_str().starts_with(name));
    by_name
        .max_by_key(|agent| (std::cmp::Reverse(agent.depth), agent.created_at))
        .or_else(|| by_id.next().filter(|_| by_id.next().is_none()))
        .ok_or_else(|| {
            Error::conflict(format!("`{}` is not one of your descendants", text::head(given, 100)))
        })
}
