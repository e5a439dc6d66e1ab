//! Appending to journals, and reading them through their forks.

use subcontract_core::{Entry, Id, Observation, Result, Standing, Status};

use crate::sql::{Json, Timestamp, Tx};
use crate::{Remains, Topic};

#[derive(Debug)]
pub struct Record {
    pub position: u64,
    pub at: Timestamp,
    pub entry: Entry,
}

/// What a batch of entries adds to the counts in an agent's row.
#[derive(Default)]
struct Progress {
    steps: u32,
    tool_calls: u32,
    assignments: u32,
}

impl Progress {
    fn of(entries: &[Entry]) -> Self {
        let mut progress = Self::default();
        for entry in entries {
            match entry {
                Entry::Assigned { .. } => progress.assignments += 1,
                Entry::Replied { reply, .. } => {
                    progress.steps += 1;
                    progress.tool_calls += reply.calls.len() as u32;
                }
                Entry::Observed(Observation::Called { .. }) => progress.tool_calls += 1,
                _ => {}
            }
        }
        progress
    }
}

impl Tx<'_> {
    /// Appends, and does to the ledger and the agent's row what the entries say.
    /// The caller has checked its claim.
    pub fn append(&self, agent: Id, entries: &[Entry]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let (progress, count) = (Progress::of(entries), entries.len() as u64);
        let (length, assignment): (u64, u32) = self.one(
            "UPDATE agents SET length = length + ?2, steps = steps + ?3, tool_calls = tool_calls + ?4,
             assignments = assignments + ?5, updated_at = ?6 WHERE id = ?1 RETURNING length, assignments",
            &[&agent, &count, &progress.steps, &progress.tool_calls, &progress.assignments, &self.now],
        )?;
        for (position, entry) in (length - count..).zip(entries) {
            let sql = "INSERT INTO entries VALUES (?1, ?2, ?3, ?4)";
            self.execute(sql, &[&agent, &position, &self.now, &Json(entry)])?;
            if let Some(charge) = entry.settlement() {
                self.settle(agent, assignment, charge)?;
            }
            match entry {
                Entry::Requested { reserved, .. } => self.reserve(agent, assignment, reserved)?,
                Entry::Assigned { limits, .. } | Entry::Resumed { limits } => {
                    self.raise_limits(agent, *limits)?
                }
                Entry::Charged { usage } => self.charge(&self.ancestry(agent)?, assignment, 0, *usage)?,
                Entry::Stopped(outcome) => {
                    self.release(agent, outcome.status, outcome.reason)?;
                    self.decline_questions_to(agent)?;
                    if outcome.status != Status::Paused {
                        self.end(agent)?;
                    }
                }
                _ => {}
            }
        }
        self.ring(Topic::Journal, agent);
        Ok(())
    }

    fn end(&self, agent: Id) -> Result<()> {
        self.lift_halt(agent)?;
        self.execute("DELETE FROM inbox WHERE agent = ?1 AND answer IS NULL", &[&agent])?;
        self.execute("DELETE FROM touches WHERE agent = ?1", &[&agent])?;
        self.execute("UPDATE seats SET joined = NULL WHERE agent = ?1", &[&agent])
    }

    pub fn set_standing(&self, agent: Id, standing: &Standing) -> Result<()> {
        self.execute("UPDATE agents SET standing = ?2 WHERE id = ?1", &[&agent, &Json(standing)])
    }

    /// The entries at `positions`, those that a fork shares included. One that cannot be decoded
    /// is handed out as a warning that names it.
    pub fn records(&self, agent: Id, positions: std::ops::Range<u64>) -> Result<Vec<Record>> {
        let (source, own_from): (Option<Id>, u64) =
            self.one("SELECT forked_from, fork_position FROM agents WHERE id = ?1", &[&agent])?;
        let mut records = match source {
            Some(source) if positions.start < own_from => {
                self.records(source, positions.start..positions.end.min(own_from))?
            }
            _ => Vec::new(),
        };
        let own: Vec<(u64, Timestamp, Result<Json<Entry>>)> = self.all(
            "SELECT position, at, body FROM entries WHERE agent = ?1 AND position >= ?2 AND position < ?3
             ORDER BY position",
            &[&agent, &positions.start, &positions.end],
        )?;
        records.extend(own.into_iter().map(|(position, at, body)| {
            let skipped = |_| Entry::Warned {
                text: format!("record {position} of {agent} cannot be read, and was skipped"),
            };
            Record { position, at, entry: body.map_or_else(skipped, |Json(entry)| entry) }
        }));
        Ok(records)
    }

    /// Removes an agent's transcript, but for what its forks share, and voids all claims.
    pub fn bury(&self, agent: Id, remains: Remains) -> Result<()> {
        let sql = "UPDATE agents SET remains = ?2, epoch = epoch + 1 WHERE id = ?1";
        self.execute(sql, &[&agent, &remains])?;
        if remains == Remains::Deleted {
            self.execute("UPDATE agents SET title = '', standing = '{}' WHERE id = ?1", &[&agent])?;
        }
        self.execute("DELETE FROM mail WHERE recipient = ?1", &[&agent])?;
        self.execute("DELETE FROM inbox WHERE agent = ?1", &[&agent])?;
        self.execute("DELETE FROM contexts WHERE agent = ?1", &[&agent])?;
        let mut next = Some(agent);
        while let Some(buried) = next {
            let needed = self.needed_length(buried)?;
            self.execute("DELETE FROM entries WHERE agent = ?1 AND position >= ?2", &[&buried, &needed])?;
            next = self.one("SELECT forked_from FROM agents WHERE id = ?1", &[&buried])?;
        }
        self.ring(Topic::Status, agent);
        Ok(())
    }

    /// How much of a journal its agent, or a fork at any remove, can still read.
    fn needed_length(&self, agent: Id) -> Result<u64> {
        if self.one::<Remains>("SELECT remains FROM agents WHERE id = ?1", &[&agent])? == Remains::Whole {
            return Ok(u64::MAX);
        }
        let forks: Vec<(Id, u64)> =
            self.all("SELECT id, fork_position FROM agents WHERE forked_from = ?1", &[&agent])?;
        forks
            .into_iter()
            .try_fold(0, |most, (fork, position)| Ok(self.needed_length(fork)?.min(position).max(most)))
    }
}
