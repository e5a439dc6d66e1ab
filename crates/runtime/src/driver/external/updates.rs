//! In the course of a turn: what the program does is journaled, and what it asks is held to the contract.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use subcontract_core::{Entry, Id, Observation, Outcome, Reason, Result, Tool, Usage, text};
use subcontract_store::Answer;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use super::{Driver, after, hold_to_budget, until};
use crate::executor::{Conversation, Link, Permission, TurnEnd, Update};

/// How long a program has to end its turn in good order.
const STOP_GRACE: Duration = Duration::from_secs(5);
const MAX_OBSERVED_BYTES: usize = 40_000;

impl Driver {
    pub(super) async fn attend(
        &mut self,
        conversation: &mut dyn Conversation,
        prompt: String,
        time_left: Option<Duration>,
    ) -> Result<TurnEnd> {
        let ((updates, mut received), (stop, stop_receiver)) = (mpsc::channel(64), watch::channel(false));
        let longest = conversation.longest_turn().filter(|_| time_left.is_none());
        let mut turn = conversation.prompt(prompt, Link { updates, stop: stop_receiver });
        let (mut deadline, mut turn_limit) = (time_left.map(after), longest.map(after));
        let end = loop {
            let is_stopping = *stop.borrow();
            tokio::select! {
                biased;
                () = self.control.halted(), if !is_stopping => {
                    stop.send_replace(true);
                    deadline = Some(Instant::now() + STOP_GRACE);
                }
                () = until(turn_limit), if !is_stopping => {
                    let minutes = longest.unwrap_or_default().as_secs() / 60;
                    let error = Some(format!("a turn took {minutes} minutes, and no --max-time allows more"));
                    let pause = Outcome { error, ..Outcome::paused(Reason::Time) };
                    self.commit_with(move |commit| commit.halt(commit.agent, true, &pause)).await?;
                    self.commit().await?;
                }
                () = until(deadline) => {
                    if is_stopping {
                        break Ok(TurnEnd { stop: None, text: String::new(), usage: Usage::default() });
                    }
                    deadline = self.commit_with(hold_to_budget).await?.map(after);
                }
                Some(update) = received.recv() => {
                    let (began, is_question) = (Instant::now(), matches!(update, Update::Permission(..)));
                    self.take_update(update, received.is_empty()).await?;
                    // The time that a person takes to answer is not the program's.
                    if is_question {
                        turn_limit = turn_limit.map(|limit| limit + began.elapsed());
                    }
                }
                end = &mut turn => break end,
            }
        };
        drop(turn);
        while let Ok(update) = received.try_recv() {
            self.take_update(update, false).await?;
        }
        end
    }

    /// A burst of updates is committed with its last.
    async fn take_update(&mut self, update: Update, is_last: bool) -> Result<()> {
        match update {
            Update::Observed(observation) => {
                let is_finished = matches!(observation, Observation::Finished { .. });
                self.record(Entry::Observed(self.bounded(observation)));
                if is_finished && is_last {
                    self.capture().await?;
                }
            }
            Update::Spent(usage) => {
                self.record(Entry::Charged { usage });
                self.commit_with(hold_to_budget).await?;
            }
            Update::Warning(text) => self.record(Entry::Warned { text: self.fit_to_store(&text) }),
            Update::Permission(permission, answer) => {
                let text = self.hide_keys(&permission.text);
                let is_allowed = match self.judge_permission(&permission).await? {
                    Some(is_allowed) => is_allowed,
                    None => {
                        let (origin, question) =
                            (format!("permission {}", Id::random()), format!("Allow this: {text}"));
                        self.approval(&origin, "executor", question).await? == Some(Answer::Approved)
                    }
                };
                if self.control.halt.is_none() {
                    if !is_allowed {
                        self.record(Entry::Warned { text: format!("denied: {}", text::head(&text, 300)) });
                    }
                    answer.send(is_allowed).ok();
                }
            }
        }
        if is_last && self.journal.has_pending() { self.commit().await } else { Ok(()) }
    }

    /// `None` where only a person can say.
    async fn judge_permission(&self, Permission { tool, paths, .. }: &Permission) -> Result<Option<bool>> {
        let (contract, view) = (&self.contract, self.workspace.reading().await?);
        let is_in_scope = |path: &Path| {
            let inside =
                view.project.names.iter().find_map(|name| path.strip_prefix(name).ok()).unwrap_or(path);
            let is_allowed = |allowed: &PathBuf| path.starts_with(allowed);
            !path.components().any(|part| part == Component::ParentDir)
                && (contract.authority.scope.allows(inside)
                    || contract.authority.allow_write.iter().any(is_allowed)
                    || inside.has_root() && view.temp.iter().flat_map(|temp| &temp.names).any(is_allowed))
        };
        Ok(match tool {
            _ if self.control.halt.is_some() => Some(false),
            Some(Tool::Edit | Tool::Write) => {
                let may_write = [Tool::Edit, Tool::Write].iter().any(|tool| contract.tools.contains(tool));
                Some(may_write && paths.iter().all(|path| is_in_scope(path)))
            }
            Some(Tool::Fetch) if !contract.authority.network => None,
            Some(tool) => Some(contract.tools.contains(tool)),
            None => None,
        })
    }

    fn bounded(&self, observation: Observation) -> Observation {
        let clean = |text: &str| self.fit_to_store(text);
        match observation {
            Observation::Shown { .. } => observation,
            Observation::Said { text } => Observation::Said { text: clean(&text) },
            Observation::Called { id, tool, arguments } => {
                let arguments = clean(&arguments.to_string());
                Observation::Called {
                    id,
                    tool: clean(&tool),
                    arguments: serde_json::from_str(&arguments).unwrap_or(arguments.into()),
                }
            }
            Observation::Finished { id, tool, text, failed } => {
                Observation::Finished { id, tool: clean(&tool), text: clean(&text), failed }
            }
        }
    }

    pub(super) fn fit_to_store(&self, text: &str) -> String {
        text::clip(&self.hide_keys(text), MAX_OBSERVED_BYTES).into_owned()
    }
}
