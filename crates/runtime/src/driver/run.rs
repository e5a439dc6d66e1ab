//! Driving a workflow run: one pass over its script.

use std::sync::Arc;

use subcontract_core::{Entry, Fate, Outcome, Reason, Result, Snapshot, Standing, Status, text};
use subcontract_script::{Ending, Progress, Record, Run};

use super::Driver;
use super::host::RunHost;
use crate::integrate::{Landing, settle};
use crate::workflow::program_of;

impl Driver {
    pub(super) async fn drive_run(&mut self) -> Result<()> {
        self.has_children = true;
        if self.control.halt.is_none() {
            self.take_slot().await?;
            // Its calls need the slots.
            self.release_slot();
        }
        self.commit().await?;
        let stored = self.journal.records().await?;
        let (mut records, mut base, mut had_ended) = (Vec::new(), None, false);
        for subcontract_store::Record { entry, .. } in &stored {
            match entry {
                Entry::Based { base: first, .. } if base.is_none() => base = Some(first.clone()),
                Entry::Stopped(outcome) => had_ended |= outcome.status.has_ended(),
                Entry::Script(_) => had_ended = false,
                _ => {}
            }
            records.extend(Record::from_entry(entry)?);
        }
        let base = base.filter(|_| !self.contract.authority.in_place);
        let ending = if self.control.halt.is_some() {
            Ending { outcome: None, output: None, progress: Progress::of(&records) }
        } else {
            let (program, parent) = (program_of(&stored)?, self.as_parent().await?);
            drop(stored);
            let pass = Run {
                base: base.clone(),
                budget: parent.accounts[0].given.max_tokens,
                retry_failures: had_ended,
                ..self.runtime.pass(&self.contract, &program)?
            };
            let host = RunHost::new(self.runtime.clone(), self.journal.claim(), parent, program.role);
            subcontract_script::run(Arc::new(host), pass, records).await?
        };
        self.take_head(ending.progress.head.clone().or(base)).await?;
        self.commit().await?;
        let mut outcome =
            ending.outcome.clone().or(self.control.halt.clone()).unwrap_or(Outcome::paused(Reason::User));
        if outcome.status == Status::Completed {
            outcome = self.conclude_run().await?;
        }
        self.settle_calls(&ending.progress).await?;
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
        let checked =
            self.runtime.check(&landing, work.files.clone().filter(|_| !contract.authority.in_place)).await?;
        Ok(checked.map_or_else(
            |failure| Outcome::failed(Reason::Check, failure.to_string()),
            |()| Outcome::COMPLETED,
        ))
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
