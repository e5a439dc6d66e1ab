//! Taking an agent through its flow.

mod consensus;

use serde::Deserialize;
use serde_json::Value;
use subcontract_core::{
    Approvals, Entry, Outcome, Phase, PhaseRecord, PhaseStatus, PhaseTask, PhaseUse, Reason, Result, Speaker,
    ToolResult, text,
};
use subcontract_store::{Answer, Timestamp};

use super::Driver;
use super::calls::{Allowed, arguments};

const MAX_OUTPUT_BYTES: usize = 8000;

fn milliseconds() -> u64 {
    Timestamp::now().0 / 1000
}

impl Driver {
    pub(super) fn phase_may_write(&self) -> bool {
        self.contract.team.flow.is_none_or(|flow| {
            flow.phase(PhaseUse::Writing)
                .zip(self.open_phase())
                .is_some_and(|(own, open)| own.name == open.name)
        })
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

    fn begin_phase(&mut self, phase: &Phase) {
        let started_at = Some(milliseconds());
        self.record(Entry::Phase(PhaseRecord {
            started_at,
            ..PhaseRecord::new(phase.name, PhaseStatus::InProgress)
        }));
        if let PhaseTask::Agent(instruction, _) = phase.task {
            let text = format!(
                "The phase {} begins. {instruction} Then call `phase` with its name and your output.",
                phase.name
            );
            self.record(Entry::Told { by: Speaker::Runtime, text });
        }
    }

    /// A result that is sent back can only be mended in the phase that may write.
    pub(super) fn reopen_writing_phase(&mut self) {
        if let Some(flow) = self.contract.team.flow
            && self.journal.state.phase(&self.contract).is_none()
            && let Some(phase) = flow.phase(PhaseUse::Writing)
        {
            self.begin_phase(phase);
        }
    }

    pub(super) async fn enter_phase(&mut self, phase: &'static Phase) -> Result<Option<Outcome>> {
        let is_new = self.open_phase().is_none();
        if is_new {
            self.begin_phase(phase);
        }
        let output = match phase.task {
            PhaseTask::Agent(..) => return Ok(None),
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
            PhaseTask::Consensus => match self.seek_consensus(is_new).await? {
                Some(findings) => text::clip(&findings, MAX_OUTPUT_BYTES).into_owned(),
                None => return Ok(None),
            },
            PhaseTask::Approval => {
                // A resume after a denial begins the phase anew, and so asks anew.
                let begun = self.open_phase().and_then(|open| open.started_at).unwrap_or_default();
                let origin = format!("{} at {begun}", phase.name);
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
                        let error = match self.contract.authority.approvals {
                            Approvals::Ask => "approval to change files was denied",
                            Approvals::Deny => {
                                "approval to change files was denied, as nobody may be asked (see --approvals)"
                            }
                        };
                        return Ok(Some(Outcome::failed(Reason::Denied, error)));
                    }
                }
            }
        };
        self.end_phase(PhaseStatus::Completed, Some(output), None);
        Ok(None)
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
            let children = Vec::from_iter(&self.journal.state.uncollected);
            if !children.is_empty() {
                return Ok(Some(ToolResult::failed(format!(
                    "{open} stays open until you `wait` for or `cancel` these agents: {}.",
                    text::list(&children, 20)
                ))));
            }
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
