//! Runs a script against placeholders: no model, no command, no question and no journal.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use subcontract_core::{Error, Id, Result, Snapshot, Usage};
use tokio::sync::Notify;

use crate::placeholder::{self, placeholder};
use crate::{
    AgentCall, AgentEnd, Answer, CommandCall, CommandEnd, Conflict, Edits, Ending, Host, Merge, Question,
    Record, Report, Run,
};

/// A loop that waits for a certain answer may never get it from a placeholder.
const MAX_CALLS: usize = 20_000;

#[derive(Debug)]
pub struct DryRun {
    /// Without an outcome if it was stopped for making too many calls.
    pub ending: Ending,
    /// In the order in which the script made them.
    pub agents: Vec<AgentCall>,
    /// What `exec()` would run, each once.
    pub commands: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct CallGroup {
    pub phase: Option<String>,
    /// `None` is the role's or the run's.
    pub model: Option<String>,
    pub calls: usize,
}

pub async fn dry_run(run: Run) -> Result<DryRun> {
    let host = Arc::new(Placeholders::default());
    let ending = crate::run(host.clone(), Run { base: None, ..run }, Vec::new()).await?;
    let mut made = host.made();
    let agents = ending.progress.calls.iter().filter_map(|call| made.agents.remove(&call.key)).collect();
    let mut seen = HashSet::new();
    let commands = ending.progress.calls.iter().filter_map(|call| made.commands.remove(&call.key));
    let commands = commands.filter(|command| seen.insert(command.clone())).collect();
    Ok(DryRun { ending, agents, commands })
}

impl DryRun {
    /// The agents by phase and model, in the order of the phases.
    pub fn groups(&self) -> Vec<CallGroup> {
        let mut groups: Vec<CallGroup> = Vec::new();
        for call in &self.agents {
            match groups
                .iter_mut()
                .rfind(|group| group.phase == call.phase && group.model == call.terms.model)
            {
                Some(group) => group.calls += 1,
                None => groups.push(CallGroup {
                    phase: call.phase.clone(),
                    model: call.terms.model.clone(),
                    calls: 1,
                }),
            }
        }
        let phases = &self.ending.progress.phases;
        groups
            .sort_by_cached_key(|group| phases.iter().position(|title| Some(title) == group.phase.as_ref()));
        groups
    }
}

#[derive(Default)]
struct Placeholders {
    made: Mutex<Made>,
    too_many: Notify,
}

#[derive(Default)]
struct Made {
    agents: HashMap<String, AgentCall>,
    commands: HashMap<String, String>,
    calls: usize,
}

impl Placeholders {
    fn made(&self) -> std::sync::MutexGuard<'_, Made> {
        self.made.lock().expect("nothing panics under this lock")
    }
}

impl Host for Placeholders {
    async fn append(&self, records: Vec<Record>) -> Result<()> {
        let mut made = self.made();
        made.calls += records.iter().filter(|record| matches!(record, Record::Called { .. })).count();
        if made.calls > MAX_CALLS {
            self.too_many.notify_one();
        }
        Ok(())
    }

    async fn agent(&self, call: AgentCall) -> Result<AgentEnd> {
        let report =
            Report { text: placeholder::TEXT.into(), output: call.terms.schema.as_ref().map(placeholder) };
        self.made().agents.insert(call.key.clone(), call);
        Ok(AgentEnd { agent: Id::from_random(0), result: Ok(report), usage: Usage::default(), edits: None })
    }

    async fn resolve(&self, _: Conflict) -> Result<AgentEnd> {
        Err(Error::system("a dry run has no files"))
    }

    async fn reports(&self, _: &[Id]) -> Result<Vec<Option<Report>>> {
        Err(Error::system("a dry run has no journal"))
    }

    async fn merge(&self, _: &Snapshot, _: &Edits) -> Result<Merge> {
        Err(Error::system("a dry run has no files"))
    }

    async fn command(&self, call: CommandCall) -> Result<CommandEnd> {
        self.made().commands.insert(call.key, call.command);
        Ok(CommandEnd { result: Ok(0), output: placeholder::TEXT.into(), files: None })
    }

    /// Nothing is done on this answer, and it shows the calls that an approval would cost.
    async fn ask(&self, question: Question) -> Result<Answer> {
        Ok(question.example)
    }

    async fn halted(&self) {
        self.too_many.notified().await;
    }
}
