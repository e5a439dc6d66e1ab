//! Agents that a fleet drives, and their wake-ups on the way to Temporal.

use std::time::Duration;

use subcontract_core::{Id, Result, Status};

use crate::sql::{FromRow, Row, Timestamp, Tx};
use crate::{Agent, Claim, Topic};

/// Whoever takes a wake-up to relay has this long, before another takes it.
const RELAY_TIME: Duration = Duration::from_secs(15);
const MOST_AT_ONCE: u32 = 64;

/// The worker of every agent that a fleet drives. It never dies: Temporal replaces its machines.
pub fn fleet() -> Id {
    Id::from_random(0)
}

/// All that Temporal is told of an agent.
#[derive(Clone, Debug)]
pub struct Wakeup {
    pub agent: Id,
    /// Tells this wake-up from the agent's earlier ones.
    pub ticket: u64,
    pub queue: String,
    /// A worker has had it, so Temporal must know it.
    pub was_claimed: bool,
}

impl FromRow for Wakeup {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self { agent: row.take()?, ticket: row.take()?, queue: row.take()?, was_claimed: row.take()? })
    }
}

impl Tx<'_> {
    /// Hands the agent to the fleet. A child that has yet to start waits for room in its tree.
    pub fn place(&self, agent: Id, queue: &str) -> Result<()> {
        let sql = "SELECT parent IS NULL OR worker IS NOT NULL AND steps > 0 FROM agents WHERE id = ?1";
        let relay_at = self.one::<bool>(sql, &[&agent])?.then_some(Timestamp(0));
        self.hand_to(agent, fleet())?;
        self.execute(
            "INSERT INTO placements SELECT id, root, ?2, epoch, 0, ?3, ?4 FROM agents WHERE id = ?1",
            &[&agent, &queue, &Timestamp::now(), &relay_at],
        )
    }

    pub(crate) fn unplace(&self, agent: Id) -> Result<()> {
        if self.is_shared() {
            self.execute("DELETE FROM placements WHERE agent = ?1", &[&agent])
        } else {
            Ok(())
        }
    }

    /// Whether it waits for a worker of the fleet.
    pub fn is_unclaimed(&self, agent: &Agent) -> Result<bool> {
        let sql = "SELECT count(*) FROM placements WHERE agent = ?1 AND attempt = 0";
        Ok(agent.worker == Some(fleet()) && self.one(sql, &[&agent.id])?)
    }

    /// Wake-ups that are due, and that nobody else will relay for a while.
    pub fn take_wakeups(&self) -> Result<Vec<Wakeup>> {
        for root in self.all("SELECT DISTINCT root FROM placements WHERE relay_at IS NULL", &[])? {
            let at_work: u32 = self.one(
                "SELECT count(*) FROM placements JOIN agents ON id = agent WHERE placements.root = ?1
                 AND relay_at IS NOT NULL AND kind = 'agent' AND status IN ('queued', 'running')",
                &[&root],
            )?;
            let room = self.concurrency(root)?.saturating_sub(at_work);
            self.execute(
                "UPDATE placements SET relay_at = 0 WHERE agent IN
                 (SELECT agent FROM placements WHERE root = ?1 AND relay_at IS NULL ORDER BY placed_at LIMIT ?2)",
                &[&root, &room],
            )?;
        }
        self.all(
            "UPDATE placements SET relay_at = ?2 WHERE agent IN
             (SELECT agent FROM placements WHERE relay_at <= ?1 ORDER BY relay_at, placed_at LIMIT ?3)
             RETURNING agent, ticket, queue, attempt",
            &[&self.now, &self.now.after(RELAY_TIME), &MOST_AT_ONCE],
        )
    }

    /// With `was_unknown`, Temporal has started afresh on it, and so counts its attempts from one again.
    pub fn acknowledge(&self, wakeup: &Wakeup, was_unknown: bool, again_after: Duration) -> Result<()> {
        let sql = "UPDATE placements SET relay_at = ?3 WHERE agent = ?1 AND ticket = ?2 RETURNING 1";
        let holds =
            self.optional::<bool>(sql, &[&wakeup.agent, &wakeup.ticket, &self.now.after(again_after)])?;
        if holds.is_some() && was_unknown && wakeup.was_claimed {
            self.place(wakeup.agent, &wakeup.queue)
        } else {
            Ok(())
        }
    }

    /// Lets whoever has told the agent to end take it from a worker that does not answer.
    pub fn unclaim(&self, agent: Id) -> Result<()> {
        self.execute("UPDATE placements SET attempt = 0 WHERE agent = ?1", &[&agent])
    }

    /// Whether one more agent of the tree may be running.
    pub fn has_room(&self, root: Id) -> Result<bool> {
        let sql = "SELECT count(*) FROM agents WHERE root = ?1 AND worker IS NOT NULL AND kind = 'agent' AND status = 'running'";
        Ok(self.one::<u32>(sql, &[&root])? < self.concurrency(root)?)
    }

    fn concurrency(&self, root: Id) -> Result<u32> {
        Ok(self.account(root)?.limits.concurrency.unwrap_or(1))
    }

    /// Voids all earlier claims, and returns the agent as it was left. `None` if the wake-up is
    /// outdated, or a later attempt has come first.
    pub fn claim_placed(&self, agent: Id, ticket: u64, attempt: u32) -> Result<Option<(Claim, Agent)>> {
        let sql = "UPDATE placements SET attempt = ?3 WHERE agent = ?1 AND ticket = ?2 AND attempt < ?3 RETURNING 1";
        if self.optional::<bool>(sql, &[&agent, &ticket, &attempt])?.is_none() {
            return Ok(None);
        }
        let left = self.agent(agent)?;
        let epoch =
            self.one("UPDATE agents SET epoch = epoch + 1 WHERE id = ?1 RETURNING epoch", &[&agent])?;
        self.set_status(agent, Status::Queued, None, None)?;
        // A driver that still lives is to notice at once.
        self.ring(Topic::Control, agent);
        Ok(Some((Claim { agent, epoch }, left)))
    }
}
