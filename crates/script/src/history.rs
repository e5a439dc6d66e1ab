//! What earlier passes over the script left for this one to reuse.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;
use subcontract_core::{Id, Result, Snapshot};

use crate::{Attempt, CallResult, End, Host, Record};

/// What `budget` shows the script, in output tokens.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Budget {
    pub total: Option<u64>,
    pub spent: u64,
}

#[derive(Default)]
pub struct History {
    calls: HashMap<String, Past>,
    merges: HashMap<(Attempt, String), Snapshot>,
    /// As the script saw it when it first started.
    pub first_budget: Option<Budget>,
    /// As it stands after the last record.
    pub budget: Budget,
}

/// The latest attempt at a call.
pub struct Past {
    pub attempt: u32,
    pub retries_used: u32,
    pub stage: Stage,
}

pub enum Stage {
    Unstarted,
    Unfinished,
    Ended(Box<Recorded>),
}

pub struct Recorded {
    /// Its place in the journal.
    pub order: usize,
    pub end: End,
    pub value: Value,
    pub budget: Budget,
}

impl Past {
    const NONE: Self = Self { attempt: 1, retries_used: 0, stage: Stage::Unstarted };

    fn next_attempt(&mut self) {
        self.attempt += 1;
        self.stage = Stage::Unstarted;
    }
}

impl History {
    pub async fn load(records: Vec<Record>, host: &impl Host) -> Result<Self> {
        let mut history = Self::default();
        for (order, record) in records.into_iter().enumerate() {
            history.apply(order, record);
        }
        history.fetch_reports(host).await?;
        Ok(history)
    }

    /// A pass makes each call once, so what is known of it can be given away.
    pub fn take(&mut self, key: &str) -> Past {
        self.calls.remove(key).unwrap_or(Past::NONE)
    }

    pub fn merged(&mut self, call: &Attempt, onto: &Snapshot) -> Option<Snapshot> {
        self.merges.remove(&(call.clone(), onto.tree.clone()))
    }

    fn apply(&mut self, order: usize, record: Record) {
        match record {
            Record::Began { retry, spare_lost_commands, budget, .. } => {
                self.budget.total = budget;
                self.first_budget.get_or_insert(self.budget);
                if retry {
                    self.void_failures(spare_lost_commands);
                }
            }
            Record::Called { call, .. } => {
                let past = self.past(&call);
                if past.attempt != call.1 || matches!(past.stage, Stage::Unstarted) {
                    (past.attempt, past.stage) = (call.1, Stage::Unfinished);
                }
            }
            Record::Dropped(end) => {
                self.budget.spent += end.output_tokens();
                let past = self.past(&end.call);
                past.retries_used += u32::from(end.result.is_failure());
                past.next_attempt();
            }
            Record::Ended(mut end) => {
                self.budget.spent += end.output_tokens();
                let (key, attempt) = (end.call.0.clone(), end.call.1);
                let value = match &mut end.result {
                    CallResult::Value(value) => value.take(),
                    _ => Value::Null,
                };
                let stage = Stage::Ended(Box::new(Recorded { order, end, value, budget: self.budget }));
                self.calls.insert(key, Past { attempt, retries_used: 0, stage });
            }
            Record::Merged { call, onto, head } => {
                self.merges.insert((call, onto), head);
            }
            Record::Phase(_) | Record::Logged(_) | Record::Warned(_) | Record::Swallowed(_) => {}
        }
    }

    fn past(&mut self, call: &Attempt) -> &mut Past {
        self.calls.entry(call.0.clone()).or_insert(Past::NONE)
    }

    fn void_failures(&mut self, spare_lost_commands: bool) {
        for past in self.calls.values_mut() {
            if let Stage::Ended(recorded) = &past.stage
                && matches!(recorded.end.result, CallResult::Failed(_) | CallResult::Unanswered)
                && !(spare_lost_commands && recorded.end.is_lost_command())
            {
                past.next_attempt();
            }
        }
    }

    /// A call whose agent is gone, or was given more work since, has to be made again.
    async fn fetch_reports(&mut self, host: &impl Host) -> Result<()> {
        let (agents, calls): (Vec<Id>, Vec<&mut Past>) = self
            .calls
            .values_mut()
            .filter_map(|past| match &past.stage {
                Stage::Ended(recorded) if matches!(recorded.end.result, CallResult::Reported(_)) => {
                    Some((recorded.end.agent?, past))
                }
                _ => None,
            })
            .unzip();
        if agents.is_empty() {
            return Ok(());
        }
        let mut reports = host.reports(&agents).await?.into_iter();
        for past in calls {
            match (&mut past.stage, reports.next().flatten().map(|report| report.into_value())) {
                (Stage::Ended(recorded), Some(value))
                    if recorded.end.result == CallResult::reported(&value) =>
                {
                    recorded.value = value;
                }
                _ => past.next_attempt(),
            }
        }
        Ok(())
    }
}
