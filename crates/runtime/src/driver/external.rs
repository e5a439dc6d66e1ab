//! Turns of another program: starting it, prompting it, and taking its answer.

mod briefing;
mod typing;
mod updates;

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use subcontract_core::{Entry, Error, Outcome, Purpose, Reason, Reply, Result, Stop, Usage};
use subcontract_store::Answer;
use tokio::time::{Instant, sleep_until};

use self::briefing::briefing;
use self::typing::Typing;
use super::Driver;
use super::journal::Commit;
use super::shell::UNSANDBOXED;
use crate::executor::{Conversation, Launch, Launcher, TurnEnd};
use crate::runtime::{blocking, locked};
use crate::schema;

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
        let mut entries = Vec::from_iter(self.journal.records().await?.into_iter().map(|it| it.entry));
        if let Some(obstacle) = self.typing(&entries).and_then(|due| due.obstacle()) {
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
            Ok((time_left, commit.entries.clone()))
        };
        let (time_left, added) = self.commit_with(start).await?;
        let Some(mut conversation) = self.conversation.take_if(|_| self.control.halt.is_none()) else {
            return Ok(None);
        };
        entries.extend(added);
        let end = self.prompt(&mut *conversation, entries, is_new, time_left).await;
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

    /// `None` for a program that is briefed instead.
    fn typing(&self, entries: &[Entry]) -> Option<Typing> {
        self.is_terminal().then(|| Typing::after(entries))
    }

    /// The last of `entries` asks for the turn.
    async fn prompt(
        &mut self,
        conversation: &mut dyn Conversation,
        entries: Vec<Entry>,
        is_new: bool,
        time_left: Option<Duration>,
    ) -> Result<TurnEnd> {
        let prompt = match self.typing(&entries[..entries.len() - 1]) {
            None => briefing(&self.contract, &entries, is_new && !conversation.remembers()),
            Some(due) => {
                if due.has_other_mail {
                    let text = "a message from another agent was not typed at the terminal".into();
                    self.record(Entry::Warned { text });
                }
                let Some(text) = due.text() else {
                    return Ok(TurnEnd {
                        stop: Some(Stop::End),
                        text: due.last_answer,
                        usage: Usage::default(),
                    });
                };
                text
            }
        };
        drop(entries);
        self.attend(conversation, prompt, time_left).await
    }

    fn failure(&self, error: &Error) -> Outcome {
        Outcome::failed(Reason::Executor, self.fit_to_store(&error.to_string()))
    }

    fn fail_turn(&mut self, error: Error) -> Result<Option<Outcome>> {
        use subcontract_core::ErrorKind::{Fenced, Store};
        if matches!(error.kind, Store | Fenced) {
            return Err(error);
        }
        self.record(Entry::RequestLost { usage: Usage::default() });
        Ok(self.control.halt.is_none().then(|| self.failure(&error)))
    }

    fn launcher(&self) -> Option<Arc<dyn Launcher>> {
        locked(&self.runtime.launchers).get(&self.contract.executor.as_ref()?.kind).cloned()
    }

    fn launch(&self) -> Launch {
        Launch {
            agent: self.agent.id,
            contract: Arc::clone(&self.contract),
            environment: Arc::clone(&self.runtime.environment),
            workspace: Arc::clone(&self.workspace),
            session: self.journal.state.session.clone(),
            session_cost: self.journal.state.session_cost,
            tokens: self.tokens.clone(),
        }
    }

    /// Every way to `discard` and `gc` leads through here, since an interrupted agent must first be stopped.
    pub(super) async fn recover_executor(&self) -> Result<()> {
        let Some(launcher) = self.launcher() else { return Ok(()) };
        let launch = self.launch();
        blocking(move || launcher.recover(&launch)).await?
    }

    /// Leaves no conversation on a halt.
    async fn connect(&mut self) -> Result<Option<Outcome>> {
        let contract = Arc::clone(&self.contract);
        let executor = contract.executor.as_ref().expect("only such an agent takes these turns");
        if self.lacks_sandbox().await? {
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
        let launcher = self
            .launcher()
            .ok_or_else(|| Error::usage(format!("this program cannot drive {} executors", executor.kind)))?;
        let (name, session) = (&executor.name, self.journal.state.session.clone());
        let had_begun = session.is_some() || self.journal.state.steps > 0;
        // From here on its files may change.
        self.record(Entry::Connected { session });
        let deadline = self.commit_with(hold_to_budget).await?.map(after);
        self.has_processes = true;
        let launching = launcher.launch(self.launch());
        let conversation = tokio::select! {
            launched = launching => launched,
            () = self.control.halted() => return Ok(None),
            () = until(deadline) => return Ok(None),
        };
        let conversation = match conversation {
            Ok(conversation) => conversation,
            Err(error) => return Ok(Some(self.failure(&error))),
        };
        if had_begun && !conversation.remembers() {
            let text = format!(
                "{name} could not load its earlier conversation, so it was started anew, with its files"
            );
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

    async fn take_answer(&mut self, stop: Stop, text: String, usage: Usage) -> Result<Option<Outcome>> {
        let text = self.hide_keys(text);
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
        // Concluding ends the program, which may then forget what a message builds on.
        let goes_on = stop == Stop::End && outcome.is_none();
        self.commit_with(move |commit| {
            Ok(goes_on && commit.halt.is_none() && commit.deliver_urgent_mail()?)
        })
        .await?;
        Ok(outcome)
    }
}
