//! Holding a finished result against the contract, and coming to rest.

use std::path::Path;

use subcontract_core::{Entry, ErrorKind, Fate, Flow, Outcome, Reason, Result, Status, text};

use super::Driver;
use super::journal::Commit;

impl Driver {
    /// `None` if the agent has more to do, or has been halted.
    pub(super) async fn conclude(&mut self) -> Result<Option<Outcome>> {
        if !self.journal.state.uncollected.is_empty() {
            return self.hear_children().await.map(|()| None);
        }
        if let Some(phase) = self.journal.state.phase(&self.contract) {
            let problem = format!("the phase {} is still open.", phase.name);
            return Ok(self.reject(Reason::Check, &problem, "Close each phase with the `phase` tool."));
        }
        self.quiesce().await?;
        if let Some((reason, problem, advice)) = self.fault_in_files().await? {
            return Ok(self.reject(reason, &problem, advice));
        }
        if let Some(check) = self.contract.check.clone() {
            let Some(ran) = self.run_check(&check).await? else { return Ok(None) };
            if !ran.passed {
                let problem = format!("the check `{check}` failed:\n{}", self.hide_keys(ran.result.text));
                return Ok(self.reject(Reason::Check, &problem, "Mend that, then give your report again."));
            }
        }
        if self.contract.integrate
            && self.journal.state.work.is_pending()
            && !self.contract.authority.in_place
        {
            let is_overtaken =
                self.commit_with(|commit| Ok(commit.halt.is_some() || commit.deliver_urgent_mail()?));
            return if is_overtaken.await? { Ok(None) } else { self.land(true).await.map(Some) };
        }
        Ok(Some(Outcome::COMPLETED))
    }

    pub(super) fn reject(&mut self, reason: Reason, problem: &str, advice: &str) -> Option<Outcome> {
        if self.is_terminal() {
            // What we would say to it might run as a command.
            let advice =
                "A terminal program is not asked to mend that: say what to type with `subcontract continue`.";
            return Some(Outcome::failed(reason, format!("{problem}\n{advice}")));
        }
        let rejected = self.journal.state.reject(reason, problem, advice).map(|entry| self.record(entry));
        rejected.map(|()| self.reopen_writing_phase()).err()
    }

    async fn fault_in_files(&self) -> Result<Option<(Reason, String, &'static str)>> {
        let (work, authority) = (&self.journal.state.work, &self.contract.authority);
        let outside =
            Vec::from_iter(work.changes.iter().filter(|path| !authority.scope.allows(Path::new(path))));
        // In place the user may be at work too, and without a command none of this is the agent's.
        if !outside.is_empty() && (!authority.in_place || self.journal.state.has_run_commands) {
            let problem = format!(
                "these changes are outside your scope ({}): {}",
                authority.scope,
                text::list(&outside, 30)
            );
            let advice =
                "Undo those that you made, and leave what others changed. Then give your report again.";
            return Ok(Some((Reason::Scope, problem, advice)));
        }
        if let (true, Some(base), Some(files)) = (work.conflicted, &work.base, &work.files)
            && self.runtime.has_conflict_markers(&self.contract.project, base, files).await?
        {
            let advice = "Resolve each conflict, remove the markers, then give your report again.";
            return Ok(Some((Reason::Check, "your files still hold conflict markers.".into(), advice)));
        }
        Ok(None)
    }

    /// A conflict leaves it completed, with an error and its work kept.
    pub(super) async fn land(&mut self, was_checked: bool) -> Result<Outcome> {
        let (work, contract) = (self.journal.state.work.clone(), &self.contract);
        let landing = crate::integrate::Landing {
            agent: &self.agent,
            contract,
            work: &work,
            check: contract.check.as_deref(),
        };
        Ok(match self.runtime.land(landing, was_checked).await {
            Ok(Ok(())) => {
                self.record(Entry::Settled { fate: Fate::Landed });
                Outcome::COMPLETED
            }
            Ok(Err(failure)) => Outcome::failed(Reason::Check, failure.to_string()),
            Err(error) if error.kind == ErrorKind::Conflict => {
                Outcome { error: Some(error.to_string()), ..Outcome::COMPLETED }
            }
            Err(error) => return Err(error),
        })
    }

    /// Returns false if the agent must go on after all.
    pub(super) async fn rest(&mut self, mut outcome: Outcome) -> Result<bool> {
        if outcome.reason == Some(Reason::Quota) {
            // The others would only meet the same refusal.
            let (root, pause) = (self.agent.root, outcome.clone());
            self.commit_with(move |commit| commit.halt(root, true, &pause)).await?;
        }
        self.release_slot();
        self.settle_children(&outcome).await?;
        let put_away = self.put_away_files(outcome.status.has_ended()).await;
        if self.tolerate(put_away)?.is_none() && outcome.status == Status::Completed {
            outcome = Outcome::failed(Reason::Executor, "its workspace could not be read; see the warnings");
        }
        self.end_phases(&outcome);
        let mut state = self.journal.state.clone();
        state.apply(&Entry::Stopped(outcome.clone()));
        let mut standing = state.standing();
        self.ending.iter().for_each(|ending| super::run::describe(&mut standing, ending));
        if let Some(lessons) = Flow::lessons(&standing.phases) {
            standing.report =
                Some(format!("{}\n\nLessons: {lessons}", standing.report.as_deref().unwrap_or_default()));
        }
        // Any status but running books all of the clock's time. `Stopped` then overwrites it.
        self.journal.set_status(Status::Queued, None, None);
        let stop = move |commit: &mut Commit| {
            let is_overruled = !outcome.status.has_ended()
                && commit.halt.as_ref().is_some_and(|halt| halt.status.has_ended());
            if is_overruled || outcome.status == Status::Completed && commit.deliver_urgent_mail()? {
                return Ok(false);
            }
            if outcome.status == Status::Completed {
                let notices = commit.take_mail(commit.agent)?.into_iter().map(|notice| notice.text);
                standing.warnings.extend(notices.filter(|text| !crate::mail::is_quoted(text)));
            }
            commit.entries.push(Entry::Stopped(outcome));
            commit.set_standing(commit.agent, &standing).map(|()| true)
        };
        let stopped = self.commit_with(stop).await?;
        if let (false, Some(files)) = (stopped, self.journal.state.work.files.clone())
            && self.journal.state.work.is_integrated()
        {
            self.record(Entry::starting_from(files));
        }
        Ok(stopped)
    }

    async fn put_away_files(&mut self, is_done: bool) -> Result<()> {
        self.quiesce().await?;
        let work = &self.journal.state.work;
        if self.contract.authority.in_place && work.is_pending() {
            self.record(Entry::Settled { fate: Fate::Landed });
        }
        let paths = self.workspace.close(is_done && self.journal.state.moving_from.is_none()).await?;
        if is_done && paths != self.journal.state.work.kept {
            self.record(Entry::Kept { paths });
        }
        Ok(())
    }
}
