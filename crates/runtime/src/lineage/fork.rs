//! Starting a new agent from a point in another's history.

use std::sync::Arc;

use subcontract_core::{Contract, Entry, Error, Id, Intent, Result, State, Turn, Work};
use subcontract_store::{Agent, Identity, Record, Topic, Tx};

use super::{check_conversation, fold};
use crate::caller::Access;
use crate::{Brief, Caller, Place, Runtime};

/// How long a fork waits for the snapshot of a step that has just ended.
const CAPTURE_WAIT: std::time::Duration = std::time::Duration::from_secs(30);

/// The point in an agent's history at which a fork begins.
pub(crate) struct Cut {
    pub source: Id,
    pub contract: Arc<Contract>,
    pub position: u64,
    pub work: Work,
    pub stands_for: Option<Id>,
    /// A session's fork is, to the model, the same conversation going on.
    pub is_announced: bool,
    /// The history up to here was made under a prefix that the source no longer has.
    pub has_other_prefix: bool,
}

impl Cut {
    pub fn new(source: &Identity, contract: &Arc<Contract>, position: u64, work: Work) -> Self {
        Self {
            source: source.id,
            contract: Arc::clone(contract),
            position,
            work,
            stands_for: None,
            is_announced: true,
            has_other_prefix: false,
        }
    }

    /// For an agent that forks itself: the reply that asks for the fork is left out.
    pub fn before_last_request(source: &Identity, contract: &Arc<Contract>, records: &[Record]) -> Self {
        let last = records.iter().rfind(|record| matches!(record.entry, Entry::Requested { .. }));
        Self::new(source, contract, last.map_or(0, |record| record.position), Work::default())
    }
}

/// Where each whole step ends, with its files. Step 0 is the first prompt.
fn step_ends(records: &[Record]) -> Vec<(u64, Work)> {
    let (mut state, mut ends) = (State::default(), Vec::<(u64, Work)>::new());
    // A step's snapshot is taken beside the next request, so it may come after the next step's end too.
    let mut settled = 0;
    for record in records {
        if changes_files(&record.entry) {
            ends[settled..].iter_mut().for_each(|(_, work)| work.clone_from(&state.work));
            settled = ends.len();
        }
        state.apply(&record.entry);
        let is_between_steps = state.assignments > 0 && !matches!(state.turn, Turn::Calls(_));
        if is_between_steps && ends.len() == state.steps as usize {
            ends.push((record.position + 1, Work::default()));
        }
    }
    ends[settled..].iter_mut().for_each(|(_, work)| work.clone_from(&state.work));
    ends
}

/// The agent's files at a position, with the snapshot of them that was still to come.
pub(super) fn work_at(records: &[Record], position: u64) -> Work {
    let (before, after) = records.split_at(records.partition_point(|record| record.position < position));
    let mut state = fold(before);
    for record in after.iter().take_while(|record| !changes_files(&record.entry)) {
        if state.work.uncaptured && matches!(record.entry, Entry::Captured { .. }) {
            state.apply(&record.entry);
        }
    }
    state.work
}

fn changes_files(entry: &Entry) -> bool {
    matches!(
        entry,
        Entry::CallStarted { intent: Intent::Edit(_) | Intent::Command, .. }
            | Entry::Based { .. }
            | Entry::Forked { .. }
    )
}

impl Runtime {
    /// Starts a new root from an agent's history and files, up to `step` or else its last whole step.
    pub async fn fork(
        &self,
        caller: &Caller,
        id: &str,
        step: Option<u32>,
        brief: Brief,
        place: Place,
    ) -> Result<Id> {
        brief.check()?;
        let source = self.find(caller, id, Access::Fork).await?;
        let at = step.map(|step| step.to_string()).unwrap_or_default();
        let key_terms = brief.key_terms(&[("forked agent", source.id.as_str()), ("step", &at)]);
        if let Some(known) = self.take_up_key(caller, &brief, &key_terms, place).await? {
            return Ok(known);
        }
        check_conversation(&source)?;
        let (id, contract, visible) =
            (source.id, self.contract(&source).await?, self.visible_length(caller, &source).await?);
        let ends = move |tx: &Tx| Ok(step_ends(&tx.records(id, 0..visible)?));
        if visible == u64::MAX && self.is_driven(&source).await? {
            let is_captured =
                move |tx: &Tx| Ok(ends(tx)?.last().is_none_or(|(_, work)| !work.uncaptured).then_some(()));
            tokio::time::timeout(CAPTURE_WAIT, self.store.first(Topic::Journal, id, is_captured))
                .await
                .unwrap_or(Ok(()))?;
        }
        let mut ends = self.store.read(ends).await?;
        while ends.last().is_some_and(|(_, work)| work.uncaptured) {
            ends.pop();
        }
        let last = ends.len().saturating_sub(1);
        let (position, work) =
            ends.into_iter().nth(step.map_or(last, |step| step as usize)).ok_or_else(|| {
                Error::usage(format!("{id} has {last} whole steps"))
                    .hint(format!("give --at a step from 0 to {last}"))
            })?;
        let later = position..source.fork_position + 1;
        let changes_prefix =
            |record: &Record| matches!(record.entry, Entry::Forked { keeps_prefix: false, .. });
        let has_other_prefix =
            self.store.read(move |tx| tx.records(id, later)).await?.iter().any(changes_prefix);
        let cut = Cut { has_other_prefix, ..Cut::new(&source, &contract, position, work) };
        self.spawn_root(caller, brief, key_terms, Some(cut), place).await
    }

    /// A session sees an ancestor's agent as it stood at the branch point.
    async fn visible_length(&self, caller: &Caller, agent: &Agent) -> Result<u64> {
        if caller.session.is_empty() || caller.session == agent.session {
            return Ok(u64::MAX);
        }
        let (caller, agent) = (caller.clone(), agent.clone());
        self.store
            .read(move |tx| {
                crate::sessions::branch_point(tx, &caller, &agent)?
                    .ok_or_else(|| crate::sessions::too_young(&agent))
            })
            .await
    }
}
