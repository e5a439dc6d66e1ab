//! Taking an agent through its flow.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use subcontract_core::{
    Entry, Outcome, Phase, PhaseRecord, PhaseStatus, PhaseTask, PhaseUse, Reason, Result, Speaker, Status,
    ToolResult, text,
};
use subcontract_store::{Agent, Answer, Timestamp, Topic, Tx};

use super::Driver;
use super::calls::{Allowed, arguments};
use super::talk::{letter, siblings};
use crate::mail::MAX_LETTER_BYTES;

/// How long an agent waits for siblings that have yet to predict or to read its prediction.
const CONSENSUS_WAIT: Duration = Duration::from_secs(20);
const MAX_OUTPUT_BYTES: usize = 8000;

fn milliseconds() -> u64 {
    Timestamp::now().0 / 1000
}

impl Driver {
    pub(super) fn phase_may_write(&self) -> bool {
        let is_writing = |phase: &Phase| matches!(phase.task, PhaseTask::Agent(_, PhaseUse::Writing));
        self.contract.team.flow.is_none() || self.journal.state.phase(&self.contract).is_some_and(is_writing)
    }

    fn open_phase(&self) -> Option<&PhaseRecord> {
        self.journal.state.assignment.phases.last().filter(|record| !record.has_ended())
    }

    fn end_phase(&mut self, status: PhaseStatus, output: Option<String>, error: Option<String>) {
        if let Some(open) = self.open_phase().cloned() {
            self.record(Entry::Phase(PhaseRecord {
                status,
                output,
                error,
                ended_at: Some(milliseconds()),
                ..open
            }));
        }
    }

    fn prediction(&self) -> String {
        let flow = self.contract.team.flow;
        let output =
            flow.and_then(|flow| flow.output(&self.journal.state.assignment.phases, PhaseUse::Prediction));
        output.unwrap_or_default().to_owned()
    }

    pub(super) async fn enter_phase(&mut self, phase: &'static Phase) -> Result<Option<Outcome>> {
        let is_new = self.open_phase().is_none();
        if is_new {
            let started_at = Some(milliseconds());
            self.record(Entry::Phase(PhaseRecord {
                started_at,
                ..PhaseRecord::new(phase.name, PhaseStatus::InProgress)
            }));
        }
        let output = match phase.task {
            PhaseTask::Agent(instruction, _) => {
                let text = format!(
                    "The phase {} begins. {instruction} Then call `phase` with its name and your output.",
                    phase.name
                );
                self.record(Entry::Told { by: Speaker::Runtime, text });
                return Ok(None);
            }
            PhaseTask::GatherContext => {
                let team = &self.contract.team;
                format!(
                    "{} context values, {} context files, {} tags",
                    team.context.len(),
                    team.context_files.len(),
                    team.tags.len()
                )
            }
            PhaseTask::Register => format!("registered as {}", self.agent.id),
            PhaseTask::Consensus => return self.seek_consensus(is_new).await.map(|()| None),
            PhaseTask::Approval => {
                let origin = format!("{} of assignment {}", phase.name, self.journal.state.assignments);
                let consensus = self
                    .journal
                    .state
                    .assignment
                    .phases
                    .iter()
                    .rev()
                    .find_map(|record| record.output.as_deref());
                let text = format!(
                    "Let this agent go on to change files? Its task: {}\nIt predicts: {}\nConsensus: {}",
                    self.agent.title,
                    self.prediction(),
                    consensus.unwrap_or_default()
                );
                match self.approval(&origin, "flow", text).await? {
                    None => return Ok(None),
                    Some(Answer::Approved) => "approved".into(),
                    Some(_) => {
                        return Ok(Some(Outcome::failed(
                            Reason::Denied,
                            "approval to change files was denied",
                        )));
                    }
                }
            }
        };
        self.end_phase(PhaseStatus::Completed, Some(output), None);
        Ok(None)
    }

    async fn seek_consensus(&mut self, is_new: bool) -> Result<()> {
        let (agent, prediction, flow) = (self.agent.clone(), self.prediction(), self.contract.team.flow);
        let announcement = format!("I expect to change this. If you object, `send` me why.\n{prediction}");
        let (announcer, announcement) =
            (agent.clone(), text::clip(&announcement, MAX_LETTER_BYTES).into_owned());
        // The phase's start and these letters are one transaction, so that they are sent once.
        let audience = self.commit_with(move |commit| {
            let mut audience = siblings(commit, &announcer)?;
            audience.retain(|sibling| !sibling.status.has_ended());
            for sibling in audience.iter().filter(|_| is_new) {
                commit.post(sibling.id, &letter(&announcer, "sibling", Some("request"), &announcement))?;
            }
            Ok(audience.len())
        });
        let audience = audience.await?;
        let (store, listener) = (self.runtime.store.clone(), agent.clone());
        // A sibling that has stopped running has had its say, or cannot have it in time.
        let have_all_spoken = move |tx: &Tx| {
            let is_busy = |sibling: &Agent| matches!(sibling.status, Status::Queued | Status::Running);
            Ok((!siblings(tx, &listener)?.iter().any(is_busy)).then_some(()))
        };
        let root = agent.root;
        let spoken = async {
            let spoken =
                tokio::time::timeout(CONSENSUS_WAIT, store.first(Topic::Tree, root, have_all_spoken));
            spoken.await.unwrap_or(Ok(()))
        };
        if audience > 0 && self.wait_for(Reason::Message, None, spoken).await?.is_none() {
            return Ok(());
        }
        let read = move |tx: &Tx| Ok((siblings(tx, &agent)?, tx.mail(agent.id)?));
        let (siblings, mail) = self.runtime.store.read(read).await?;
        let (own, mut findings) = (paths_in(&prediction), Vec::new());
        for sibling in siblings
            .iter()
            .filter(|sibling| !sibling.status.has_ended() || sibling.standing.work.is_pending())
        {
            let predicted = flow.and_then(|flow| flow.output(&sibling.standing.phases, PhaseUse::Prediction));
            let mut theirs = paths_in(predicted.unwrap_or_default());
            theirs.extend(sibling.standing.work.changes.iter().map(String::as_str));
            let shared = Vec::from_iter(own.intersection(&theirs));
            findings.extend(
                (!shared.is_empty())
                    .then(|| format!("overlap with {} in {}", sibling.id, text::list(&shared, 20))),
            );
        }
        let findings = if findings.is_empty() { "no overlap".into() } else { findings.join("; ") };
        let letters = String::from_iter(mail.iter().map(|letter| format!("\n{}", letter.text)));
        let output =
            text::clip(&format!("{audience} siblings were asked: {findings}.{letters}"), MAX_OUTPUT_BYTES)
                .into_owned();
        self.record(Entry::Told {
            by: Speaker::Runtime,
            text: format!("Your prediction went to {audience} siblings: {findings}."),
        });
        self.end_phase(PhaseStatus::Completed, Some(output), None);
        Ok(())
    }

    pub(super) async fn close_phase(&mut self, call: &Allowed) -> Result<Option<ToolResult>> {
        #[derive(Deserialize)]
        struct Arguments {
            name: String,
            output: Value,
        }
        let Arguments { name, output } = arguments!(call);
        let Some(open) = self.open_phase().map(|open| open.name.clone()) else {
            return Ok(Some(ToolResult::failed(
                "No phase is open. Wait until you are told that the next begins, or give your report.",
            )));
        };
        if !open.eq_ignore_ascii_case(name.trim()) {
            return Ok(Some(ToolResult::denied(format!("Phases go in order, and the open one is {open}."))));
        }
        if self.phase_may_write() {
            // Nothing that this phase started may write in the next.
            self.quiesce().await?;
        }
        let output = output.as_str().map_or_else(|| output.to_string(), str::to_owned);
        self.end_phase(
            PhaseStatus::Completed,
            Some(text::clip(&output, MAX_OUTPUT_BYTES).into_owned()),
            None,
        );
        let last = if self.journal.state.phase(&self.contract).is_none() {
            " It was the last: give your report."
        } else {
            ""
        };
        Ok(Some(ToolResult::ok(format!("{open} is completed.{last}"))))
    }

    /// An agent that ends early has failed its open phase, and skipped the rest.
    pub(super) fn end_phases(&mut self, outcome: &Outcome) {
        if outcome.status.has_ended() {
            self.end_phase(
                PhaseStatus::Failed,
                None,
                outcome.error.clone().or(Some(outcome.status.to_string())),
            );
            while let Some(phase) = self.journal.state.phase(&self.contract) {
                self.record(Entry::Phase(PhaseRecord::new(phase.name, PhaseStatus::Skipped)));
            }
        }
    }
}

/// The words of a text that look like paths of files.
fn paths_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| letter.is_whitespace() || "\"'`,;:()[]{}".contains(letter));
    let words = words.map(|word| word.trim_end_matches('.').trim_start_matches("./"));
    words
        .filter(|word| {
            word.len() > 2 && word.contains(['/', '.']) && !["e.g", "i.e", "and/or"].contains(word)
        })
        .collect()
}
