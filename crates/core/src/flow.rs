//! Flows: ordered phases, whose order, write access and gates the runtime enforces.

use serde::{Deserialize, Serialize};

named_enum! {
    pub enum Flow: "flow" {
        NinePhase = "nine-phase",
    }
}

named_enum! {
    pub enum PhaseStatus: "phase status" {
        Pending = "pending",
        InProgress = "in_progress",
        Completed = "completed",
        Failed = "failed",
        Skipped = "skipped",
    }
}

#[derive(Debug)]
pub struct Phase {
    pub name: &'static str,
    pub task: PhaseTask,
}

/// Who does what in a phase.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PhaseTask {
    GatherContext,
    Register,
    /// Shows the prediction to the siblings, and brings back overlaps and objections.
    Consensus,
    Approval,
    /// The agent follows this instruction, and closes the phase with the `phase` tool.
    Agent(&'static str, PhaseUse),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PhaseUse {
    Plain,
    /// Its output is what the consensus and the approval are about.
    Prediction,
    Writing,
    /// Its output goes to the parent with the report.
    Lessons,
}

const NINE_PHASES: &[Phase] = {
    use PhaseTask::*;
    use PhaseUse::*;
    const fn phase(name: &'static str, task: PhaseTask) -> Phase {
        Phase { name, task }
    }
    &[
        phase("CONTEXT_PREP", GatherContext),
        phase("RECEIVED", Register),
        phase(
            "PREDICTING",
            Agent("State the paths of the files that you expect to change, and the risks.", Prediction),
        ),
        phase("ANALYZING", Agent("Read what you need, and state what you found.", Plain)),
        phase("CONSENSUS_CHECK", Consensus),
        phase("AWAITING_APPROVAL", Approval),
        phase("STRATEGIZING", Agent("Plan the change.", Plain)),
        phase(
            "EXECUTING",
            Agent("Carry out your plan. This is the only phase in which you may write.", Writing),
        ),
        phase("LEARNING", Agent("State what you learned that would help whoever asked you.", Lessons)),
    ]
};

impl Flow {
    pub fn phases(self) -> &'static [Phase] {
        match self {
            Self::NinePhase => NINE_PHASES,
        }
    }

    /// The first phase that has not ended.
    pub fn current(self, records: &[PhaseRecord]) -> Option<&'static Phase> {
        self.phases().get(records.iter().take_while(|record| record.has_ended()).count())
    }

    /// The phase that has this use.
    pub fn phase(self, wanted: PhaseUse) -> Option<&'static Phase> {
        self.phases().iter().find(|phase| matches!(phase.task, PhaseTask::Agent(_, used) if used == wanted))
    }

    /// The lessons in these records, whichever flow they are of.
    pub fn lessons(records: &[PhaseRecord]) -> Option<&str> {
        Self::ALL.iter().find_map(|flow| flow.output(records, PhaseUse::Lessons))
    }

    /// The output of the phase that has this use.
    pub fn output(self, records: &[PhaseRecord], wanted: PhaseUse) -> Option<&str> {
        let name = self.phase(wanted)?.name;
        records.iter().find(|record| record.name == name)?.output.as_deref()
    }

    /// `records`, followed by the phases that have not begun.
    pub fn overview(self, records: &[PhaseRecord]) -> Vec<PhaseRecord> {
        let pending = self.phases().iter().skip(records.len());
        let pending = pending.map(|phase| PhaseRecord::new(phase.name, PhaseStatus::Pending));
        records.iter().cloned().chain(pending).collect()
    }
}

/// What became of a phase. Times are milliseconds since 1970.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PhaseRecord {
    pub name: String,
    pub status: PhaseStatus,
    pub output: Option<String>,
    pub error: Option<String>,
    pub started_at: Option<u64>,
    pub ended_at: Option<u64>,
}

impl PhaseRecord {
    pub fn new(name: &str, status: PhaseStatus) -> Self {
        Self { name: name.to_owned(), status, output: None, error: None, started_at: None, ended_at: None }
    }

    pub fn has_ended(&self) -> bool {
        !matches!(self.status, PhaseStatus::Pending | PhaseStatus::InProgress)
    }
}
