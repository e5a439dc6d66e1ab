//! Driving a workflow run: one pass over its script.

use std::sync::Arc;

use subcontract_core::{Entry, Fate, Outcome, Reason, Result, Snapshot, Standing, Status, text};
use subcontract_script::{Ending, Progress, Record, Run};
use subcontract_store::{Agent, Tx};

use super::Driver;
use super::host::RunHost;
use crate::integrate::{Landing, settle};
use crate::workflow::{add_warnings, program_of};

/// Of each finished call's result, when the run shows those in place of an output.
const SHOWN_BYTES: usize = 1000;

impl Driver {
    pub(super) async fn drive_run(&mut self) -> Result<()> {
        self.has_children = true;
        if self.control.halt.is_none() {
            self.take_slot().await?;
            // Its calls need the slots.
            self.release_slot();
        }
        self.commit().await?;
        self.stand_aside();
        let stored = self.journal.records().await?;
        let (mut records, mut base, mut had_ended) = (Vec::new(), None, false);
        // `--script` and `--key` name the script anew. Only a plain `resume` asks for all to be tried again.
        let mut was_given_script = false;
        for subcontract_store::Record { entry, .. } in &stored {
            match entry {
                Entry::Based { base: first, .. } if base.is_none() => base = Some(first.clone()),
                Entry::Stopped(outcome) => had_ended |= outcome.status.has_ended(),
                Entry::Program(_) => was_given_script = true,
                Entry::Script(_) => (had_ended, was_given_script) = (false, false),
                _ => {}
            }
            records.extend(Record::from_entry(entry)?);
        }
        let base = base.filter(|_| !self.contract.authority.in_place);
        let mut ending = if self.control.halt.is_some() {
            Ending { outcome: None, output: None, finished: Vec::new(), progress: Progress::of(&records) }
        } else {
            let (program, parent) = (program_of(&stored)?, self.as_parent().await?);
            drop(stored);
            let copy = self.runtime.stand_in_files(self.agent.root, &self.contract).await?;
            let files = copy.as_ref().map_or(&self.contract.project, |copy| &copy.project.location);
            let pass = Run {
                base: base.clone(),
                budget: parent.accounts[0].given.max_tokens,
                retry_failures: had_ended,
                spare_lost_commands: was_given_script,
                ..self.runtime.pass(
                    &*self.runtime.stored_contract(&self.agent.contract).await?,
                    files,
                    &program,
                )?
            };
            let host = RunHost::new(
                self.runtime.clone(),
                self.journal.claim(),
                Arc::clone(&self.tree),
                parent,
                program.role,
                self.shift.clone(),
            );
            subcontract_script::run(Arc::new(host), pass, records).await?
        };
        self.take_head(ending.progress.head.clone().or(base)).await?;
        self.commit().await?;
        if ending.outcome.is_none() && self.control.halt.is_none() && self.is_shift_over() {
            return Err(super::travel::leave());
        }
        // A cancellation ends commands, and the script may have run to its end on their failures.
        let halt = self.control.halt.clone();
        let cancellation = halt.clone().filter(|halt| halt.status.has_ended());
        let mut outcome =
            cancellation.or(ending.outcome.clone()).or(halt).unwrap_or(Outcome::paused(Reason::User));
        if outcome.status == Status::Completed {
            outcome = self.conclude_run().await?;
        }
        self.settle_calls(&ending.progress).await?;
        self.hear_calls(&mut ending).await?;
        self.ending = Some(Box::new(ending));
        while !self.rest(outcome).await? {
            outcome = self.control.halt.clone().unwrap_or(Outcome::CANCELLED);
        }
        Ok(())
    }

    async fn take_head(&mut self, head: Option<Snapshot>) -> Result<()> {
        // In place, its calls have changed the checkout, which `rest` then captures.
        self.has_processes = self.contract.authority.in_place;
        let work = &self.journal.state.work;
        let Some((files, known)) =
            head.zip(work.files.clone()).filter(|(head, known)| head.tree != known.tree)
        else {
            return Ok(());
        };
        // After an integration, what counts is how this pass differs from what landed.
        let base = work.base.clone().filter(|_| work.fate != Some(Fate::Landed)).unwrap_or(known);
        let changes = self.runtime.workspaces.changes(&self.contract.project, &base, &files).await?;
        self.record(Entry::Based { base, files: files.clone(), changes: changes.clone(), conflicted: false });
        self.record(Entry::Captured { files, changes });
        Ok(())
    }

    async fn conclude_run(&mut self) -> Result<Outcome> {
        let (work, contract) = (&self.journal.state.work, &self.contract);
        if contract.integrate && work.is_pending() {
            return self.land(false).await;
        }
        let landing = Landing { agent: &self.agent, contract, work, check: contract.check.as_deref() };
        let files = work.files.clone().filter(|_| !contract.authority.in_place);
        let checked = self.runtime.check_files(&landing, files, "the run's files").await?;
        Ok(checked.map_or_else(
            |failure| Outcome::failed(Reason::Check, failure.to_string()),
            |()| Outcome::COMPLETED,
        ))
    }

    /// Takes over its agents' warnings. If the script did not get to its end, their reports are all
    /// that the run has to show.
    async fn hear_calls(&mut self, ending: &mut Ending) -> Result<()> {
        let calls = ending.progress.calls.iter();
        let calls = Vec::from_iter(calls.filter_map(|call| Some((call.label.clone(), call.standing.agent?))));
        let is_cut_short =
            ending.outcome.as_ref().is_none_or(|outcome| outcome.reason == Some(Reason::Script));
        let mut warnings = std::mem::take(&mut ending.progress.warnings);
        let read = move |tx: &Tx| {
            let mut finished = Vec::new();
            for (label, agent) in calls {
                let Some(Agent { identity, status, standing, .. }) = tx.find_agent(agent)? else { continue };
                add_warnings(&mut warnings, standing.warnings);
                if is_cut_short && status == Status::Completed {
                    let result = standing.output.map(|output| output.to_string()).or(standing.report);
                    let result = text::clip(result.as_deref().unwrap_or_default(), SHOWN_BYTES);
                    finished.push(format!("{label} ({}): {result}", identity.id));
                }
            }
            Ok((warnings, finished))
        };
        (ending.progress.warnings, ending.finished) = self.runtime.store.read(read).await?;
        Ok(())
    }

    /// The work of a call that is in the run's files needs no keeping of its own.
    async fn settle_calls(&mut self, progress: &Progress) -> Result<()> {
        let merged = Vec::from_iter(
            progress.calls.iter().filter(|call| call.merged).filter_map(|call| call.standing.agent),
        );
        self.commit_with(move |commit| {
            for call in merged {
                let call = commit.agent(call)?;
                if call.standing.work.is_pending() {
                    settle(commit, &call, Fate::Merged(commit.agent))?;
                }
            }
            Ok(())
        })
        .await
    }
}

/// Adds to a run's standing what its script did.
pub(super) fn describe(standing: &mut Standing, ending: &Ending) {
    let progress = &ending.progress;
    standing.output.clone_from(&ending.output);
    standing.report = (!ending.finished.is_empty()).then(|| {
        format!("The script has not returned. These calls have finished:\n\n{}", ending.finished.join("\n\n"))
    });
    standing.failures =
        progress.failures().iter().filter_map(|failure| serde_json::to_value(failure).ok()).collect();
    standing.logs.clone_from(&progress.logs);
    standing.warnings.extend_from_slice(&progress.warnings);
    standing.work.apart = progress.apart().filter_map(|call| call.standing.agent).collect();
    let apart = Vec::from_iter(
        progress.apart().filter_map(|call| Some(format!("{} ({})", call.label, call.standing.agent?))),
    );
    if !apart.is_empty() {
        standing
            .warnings
            .push(format!("the work of these calls stayed apart from the run's: {}", text::list(&apart, 50)));
    }
}
