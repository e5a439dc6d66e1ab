//! One turn of another program: what it does is journaled, and what it asks is held to the contract.

use std::future::pending;
use std::path::{Component, Path};
use std::sync::Arc;
use std::time::Duration;

use subcontract_core::{
    Entry, Error, Id, Observation, Outcome, Purpose, Reason, Reply, Result, Stop, Tool, Usage, text,
};
use subcontract_store::{Answer, Record};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use super::Driver;
use super::briefing::briefing;
use super::journal::Commit;
use super::shell::UNSANDBOXED;
use super::typing::Typing;
use crate::executor::{Conversation, Launch, Link, Permission, TurnEnd, Update};
use crate::runtime::locked;
use crate::schema;

/// How long a program has to end its turn in good order.
const STOP_GRACE: Duration = Duration::from_secs(5);
/// Programs report their spend as a turn ends, if at all, so only time can stop one that runs away.
const LONGEST_TURN: Duration = Duration::from_secs(3600);
const MAX_OBSERVED_BYTES: usize = 40_000;

/// The clock is booked in grains, so the last of a limit may take another look.
fn after(time: Duration) -> Instant {
    Instant::now() + time.clamp(Duration::from_millis(60), Duration::from_secs(u32::MAX.into()))
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(time) => sleep_until(time).await,
        None => pending().await,
    }
}

/// Pauses the highest agent whose budget is used up. Otherwise returns the time that is left.
fn hold_to_budget(commit: &mut Commit) -> Result<Option<Duration>> {
    let accounts = commit.accounts(commit.agent)?;
    let spent = accounts.iter().rev().find_map(|account| Some((account.agent, account.used_up()?)));
    if let Some((agent, reason)) = spent.filter(|_| commit.halt.is_none()) {
        commit.halt(agent, true, &Outcome::paused(reason))?;
        commit.halt = Some(Outcome::paused(reason));
    }
    Ok(accounts.iter().filter_map(|account| account.time_left()).min())
}

impl Driver {
    pub(super) fn is_terminal(&self) -> bool {
        self.contract.executor.as_ref().is_some_and(|executor| executor.is_terminal())
    }

    pub(super) async fn external_turn(&mut self) -> Result<Option<Outcome>> {
        self.commit_with(hold_to_budget).await?;
        if self.control.halt.is_some() {
            return Ok(None);
        }
        if self.is_terminal()
            && let Some(obstacle) = Typing::after(&self.journal.records().await?).obstacle()
        {
            return Ok(Some(obstacle));
        }
        let is_new = self.conversation.is_none();
        if is_new && let Some(denial) = self.connect().await? {
            return Ok(Some(denial));
        }
        let start = |commit: &mut Commit| {
            let time_left = hold_to_budget(commit)?;
            if commit.halt.is_none() {
                // What an earlier program asked, nobody waits for any more.
                commit.withdraw_items(commit.agent)?;
                commit.deliver_mail()?;
                commit.entries.push(Entry::Requested { purpose: Purpose::Step, reserved: Usage::default() });
            }
            Ok(time_left)
        };
        let time_left = self.commit_with(start).await?;
        let Some(mut conversation) = self.conversation.take_if(|_| self.control.halt.is_none()) else {
            return Ok(None);
        };
        let records = self.journal.records().await?;
        let end = match self.is_terminal() {
            true => self.type_at(&mut *conversation, &records, time_left).await,
            false => {
                let prompt = briefing(&self.contract, &records, is_new && !conversation.remembers());
                self.attend(&mut *conversation, prompt, time_left).await
            }
        };
        drop(records);
        self.conversation = Some(conversation);
        match end {
            Ok(TurnEnd { stop: Some(stop), text, usage }) => self.take_answer(stop, text, usage).await,
            Ok(TurnEnd { stop: None, usage, .. }) => {
                self.record(Entry::RequestLost { usage });
                let stopped = || Outcome::failed(Reason::Executor, "the program gave up its turn unasked");
                Ok(self.control.halt.is_none().then(stopped))
            }
            Err(error) => self.fail_turn(error),
        }
    }

    /// The last of `records` asks for the turn.
    async fn type_at(
        &mut self,
        conversation: &mut dyn Conversation,
        records: &[Record],
        time_left: Option<Duration>,
    ) -> Result<TurnEnd> {
        let due = Typing::after(&records[..records.len() - 1]);
        if due.has_other_mail {
            self.record(Entry::Warned {
                text: "a message from another agent was not typed at the terminal".into(),
            });
        }
        match due.text() {
            Some(text) => self.attend(conversation, text, time_left).await,
            None => Ok(TurnEnd { stop: Some(Stop::End), text: due.last_answer, usage: Usage::default() }),
        }
    }

    fn fail_turn(&mut self, error: Error) -> Result<Option<Outcome>> {
        use subcontract_core::ErrorKind::{Fenced, Store};
        if matches!(error.kind, Store | Fenced) {
            return Err(error);
        }
        self.record(Entry::RequestLost { usage: Usage::default() });
        Ok(self
            .control
            .halt
            .is_none()
            .then(|| Outcome::failed(Reason::Executor, self.without_keys(&error.to_string()))))
    }

    /// Leaves no conversation on a halt.
    async fn connect(&mut self) -> Result<Option<Outcome>> {
        let (contract, environment) = (Arc::clone(&self.contract), Arc::clone(&self.runtime.environment));
        let executor = contract.executor.as_ref().expect("only such an agent takes these turns");
        if self.lacks_sandbox().await {
            let origin = format!("the executor of assignment {}", self.journal.state.assignments);
            match self
                .approval(&origin, "unsandboxed", format!("Run {} {UNSANDBOXED}", executor.name))
                .await?
            {
                None => return Ok(None),
                Some(Answer::Approved) => {}
                Some(_) => {
                    let denial = format!("approval to run {} {UNSANDBOXED} was denied", executor.name);
                    return Ok(Some(Outcome::failed(Reason::Denied, denial)));
                }
            }
        }
        let launcher = locked(&self.runtime.launchers).get(&executor.kind).cloned();
        let launcher = launcher
            .ok_or_else(|| Error::usage(format!("this program cannot drive {} executors", executor.kind)))?;
        let (name, session) = (executor.name.clone(), self.journal.state.session.clone());
        let had_begun = session.is_some() || self.journal.state.steps > 0;
        // From here on its files may change.
        self.record(Entry::Connected { session: session.clone() });
        let deadline = self.commit_with(hold_to_budget).await?.map(after);
        self.has_processes = true;
        let launch = Launch {
            agent: self.agent.id,
            contract,
            environment,
            workspace: Arc::clone(&self.workspace),
            session,
            session_cost: self.journal.state.session_cost,
        };
        let conversation = tokio::select! {
            launched = launcher.launch(launch) => launched,
            () = self.control.halted() => return Ok(None),
            () = until(deadline) => return Ok(None),
        };
        let conversation = match conversation {
            Ok(conversation) => conversation,
            Err(error) => {
                return Ok(Some(Outcome::failed(Reason::Executor, self.without_keys(&error.to_string()))));
            }
        };
        if had_begun && !conversation.remembers() {
            let text = match self.is_terminal() {
                true => {
                    format!("{name} was started anew, with its files and nothing else of the earlier turns")
                }
                false => format!(
                    "{name} could not load its earlier conversation, so it began a new one, with its files"
                ),
            };
            self.record(Entry::Warned { text });
        }
        if self.as_parent().await?.accounts.iter().any(|account| account.given.max_cost.is_some()) {
            let text =
                format!("the cost limit is held only against what {name} reports, so it may be overshot");
            self.record(Entry::Warned { text });
        }
        self.record(Entry::Connected { session: conversation.session() });
        self.conversation = Some(conversation);
        Ok(None)
    }

    async fn attend(
        &mut self,
        conversation: &mut dyn Conversation,
        prompt: String,
        time_left: Option<Duration>,
    ) -> Result<TurnEnd> {
        let ((updates, mut received), (stop, stop_receiver)) = (mpsc::channel(64), watch::channel(false));
        let mut turn = conversation.prompt(prompt, Link { updates, stop: stop_receiver });
        let mut deadline = time_left.map(after);
        let turn_limit = (time_left.is_none() && !self.is_terminal()).then(|| after(LONGEST_TURN));
        let end = loop {
            let is_stopping = *stop.borrow();
            tokio::select! {
                biased;
                () = self.control.halted(), if !is_stopping => {
                    stop.send_replace(true);
                    deadline = Some(Instant::now() + STOP_GRACE);
                }
                () = until(turn_limit), if !is_stopping => {
                    let error = Some("a turn took an hour, and no --max-time allows more; `resume` goes on".into());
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
                Some(update) = received.recv() => self.take_update(update, received.is_empty()).await?,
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
                // The ledger has the charge only once this is in.
                self.commit().await?;
                self.commit_with(hold_to_budget).await?;
            }
            Update::Secret(secret) => self.secrets.push(secret),
            Update::Warning(text) => self.record(Entry::Warned { text: self.without_keys(&text) }),
            Update::Permission(permission, answer) => {
                let text = self.without_keys(&permission.text);
                let is_allowed = match self.judge_permission(&permission).await? {
                    Some(is_allowed) => is_allowed,
                    None => {
                        let (origin, question) =
                            (format!("permission {}", Id::random()), format!("Allow this: {text}"));
                        self.approval(&origin, "executor", question).await? == Some(Answer::Approved)
                    }
                };
                if !is_allowed && self.control.halt.is_none() {
                    self.record(Entry::Warned { text: format!("denied: {}", text::head(&text, 300)) });
                }
                answer.send(is_allowed).ok();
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
            let is_allowed = |allowed: &std::path::PathBuf| path.starts_with(allowed);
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

    async fn take_answer(&mut self, stop: Stop, text: String, usage: Usage) -> Result<Option<Outcome>> {
        let text = self.without_keys(&text);
        let output = self
            .contract
            .schema
            .as_ref()
            .filter(|_| stop == Stop::End)
            .map(|wanted| schema::output_in(wanted, &text));
        self.record(Entry::Replied { reply: Reply { text, calls: Vec::new(), stop, native: None }, usage });
        let outcome = match output {
            Some(Ok(output)) => {
                self.record(Entry::Reported { output });
                None
            }
            Some(Err(problem)) => self.reject(Reason::Schema, &problem, "Answer again, with only the JSON."),
            None => None,
        };
        // Concluding ends the program, and a terminal program would forget what a message builds on.
        let goes_on = self.is_terminal() && outcome.is_none();
        self.commit_with(move |commit| {
            Ok(goes_on && commit.halt.is_none() && commit.deliver_urgent_mail()?)
        })
        .await?;
        Ok(outcome)
    }

    fn bounded(&self, observation: Observation) -> Observation {
        let clean = |text: &str| text::clip(&self.without_keys(text), MAX_OBSERVED_BYTES).into_owned();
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

    /// The program has keys in its environment, and may print them.
    fn without_keys(&self, text: &str) -> String {
        let is_key = |name: &&String| {
            ["KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|word| name.to_uppercase().contains(word))
        };
        let names = self.contract.executor.iter().flat_map(|executor| &executor.env).filter(is_key);
        let keys = names.filter_map(|name| self.runtime.environment.variable(name)).map(str::to_owned);
        let keys = keys.chain(self.secrets.iter().cloned());
        keys.filter(|key| key.len() >= 8).fold(text.to_owned(), |text, key| text.replace(&key, "[a key]"))
    }
}
