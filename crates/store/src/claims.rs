//! Who drives an agent, what it is doing, and demands that it stop.

use subcontract_core::{Error, ErrorKind, Id, Outcome, Reason, Result, Status};

use crate::agents::SUBTREE;
use crate::sql::{Json, Tx};
use crate::{Agent, Topic};

/// The right to write an agent's journal, until someone else takes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claim {
    pub agent: Id,
    pub epoch: u64,
}

impl Agent {
    pub fn claim(&self) -> Claim {
        Claim { agent: self.id, epoch: self.epoch }
    }
}

impl Tx<'_> {
    /// Fails unless the claim still holds. Returns the halt that is demanded of the agent.
    pub fn fence(&self, claim: Claim) -> Result<Option<Outcome>> {
        let sql = "SELECT halt FROM agents WHERE id = ?1 AND epoch = ?2";
        match self.optional::<Option<Json<Outcome>>>(sql, &[&claim.agent, &claim.epoch])? {
            Some(halt) => Ok(halt.map(|Json(halt)| halt)),
            None => {
                Err(Error::new(ErrorKind::Fenced, format!("another command took {} meanwhile", claim.agent))
                    .hint(format!("see `subcontract show {}`", claim.agent)))
            }
        }
    }

    /// Queues the agent for a worker, and voids all earlier claims.
    pub fn hand_to(&self, agent: Id, worker: Id) -> Result<Claim> {
        let sql = "UPDATE agents SET worker = ?2, epoch = epoch + 1 WHERE id = ?1 RETURNING epoch";
        let epoch = self.one(sql, &[&agent, &worker])?;
        self.unplace(agent)?;
        self.set_status(agent, Status::Queued, None, None)?;
        Ok(Claim { agent, epoch })
    }

    /// Tells a worker in another process to look at its claims.
    pub fn call_worker(&self, worker: Id) {
        self.ring(Topic::Queue, worker);
    }

    pub fn set_status(
        &self,
        agent: Id,
        status: Status,
        reason: Option<Reason>,
        awaits: Option<&[Id]>,
    ) -> Result<()> {
        let root = self.one(
            "UPDATE agents SET status = ?2, reason = ?3, awaits = ?4, updated_at = ?5 WHERE id = ?1 RETURNING root",
            &[&agent, &status, &reason, &awaits.map(Json), &self.now],
        )?;
        self.ring(Topic::Status, agent);
        if matches!(status, Status::Queued | Status::Running) { Ok(()) } else { self.break_deadlock(root) }
    }

    pub(crate) fn release(&self, agent: Id, status: Status, reason: Option<Reason>) -> Result<()> {
        self.execute("UPDATE agents SET worker = NULL WHERE id = ?1", &[&agent])?;
        self.unplace(agent)?;
        self.let_go_of_lock(agent)?;
        self.set_status(agent, status, reason, None)
    }

    pub fn set_crashes(&self, agent: Id, crashes: u32) -> Result<()> {
        self.execute("UPDATE agents SET crashes = ?2 WHERE id = ?1", &[&agent, &crashes])
    }

    /// Demands `outcome` of the descendants of `top`, and of itself if `inclusive`. A pause leaves
    /// an earlier demand standing, and those at rest alone; a cancel also reaches the paused.
    pub fn halt(&self, top: Id, inclusive: bool, outcome: &Outcome) -> Result<()> {
        let reached = match outcome.status {
            Status::Paused => "status IN ('queued', 'running', 'waiting') AND halt IS NULL",
            _ => "status IN ('queued', 'running', 'waiting', 'paused')",
        };
        let sql = format!(
            "UPDATE agents SET halt = ?2, halted_by = ?1 WHERE id IN {SUBTREE} AND (?3 = 1 OR id <> ?1) AND {reached}
             RETURNING id"
        );
        for agent in self.all(&sql, &[&top, &Json(outcome), &inclusive])? {
            self.ring(Topic::Control, agent);
        }
        Ok(())
    }

    /// Makes a pause that an ancestor's caused the subtree's own, so that it outlasts the ancestor's.
    pub fn adopt_pauses(&self, top: Id, pause: &Outcome) -> Result<()> {
        let above = self.ancestry(top)?.split_off(1);
        for agent in self.subtree(top)? {
            let is_from_above = agent.halted_by.is_some_and(|by| above.contains(&by));
            if is_from_above && agent.halt.as_ref().is_some_and(|halt| halt.status == Status::Paused) {
                let reason = if agent.status == Status::Paused { pause.reason } else { agent.reason };
                let sql = "UPDATE agents SET halt = ?2, halted_by = ?3, reason = ?4 WHERE id = ?1";
                self.execute(sql, &[&agent.id, &Json(pause), &top, &reason])?;
            }
        }
        Ok(())
    }

    pub fn lift_halt(&self, agent: Id) -> Result<()> {
        self.execute("UPDATE agents SET halt = NULL, halted_by = NULL WHERE id = ?1", &[&agent])
    }

    /// What a worker has been handed and has not brought to rest.
    pub fn claims_of(&self, worker: Id) -> Result<Vec<Claim>> {
        let sql = "SELECT id, epoch FROM agents WHERE worker = ?1 ORDER BY created_at";
        Ok(self.all(sql, &[&worker])?.into_iter().map(|(agent, epoch)| Claim { agent, epoch }).collect())
    }

    /// Counts a worker's death against the agents that it was running, once for all of them. One that
    /// has `suspect` crashes already is blamed only if it ran alone.
    pub fn count_death(&self, worker: Id, suspect: u32) -> Result<()> {
        let running = "worker = ?1 AND status = 'running'";
        let count: u64 = self.one(&format!("SELECT count(*) FROM agents WHERE {running}"), &[&worker])?;
        let sql = format!(
            "UPDATE agents SET status = 'queued',
             crashes = crashes + CASE WHEN crashes < ?2 OR ?3 = 1 THEN 1 ELSE 0 END WHERE {running}"
        );
        self.execute(&sql, &[&worker, &suspect, &count])
    }

    /// Grows with each entry in the journals of `top` and its descendants.
    pub fn progress(&self, top: Id) -> Result<u64> {
        self.one(&format!("SELECT CAST(sum(length) AS BIGINT) FROM agents WHERE id IN {SUBTREE}"), &[&top])
    }

    pub fn worker_of_pool(&self, pool: &str) -> Result<Option<Id>> {
        self.optional("SELECT id FROM workers WHERE pool = ?1", &[&pool])
    }

    pub fn enlist_worker(&self, pool: &str, worker: Id) -> Result<()> {
        let sql = "INSERT INTO workers VALUES (?1, ?2) ON CONFLICT (pool) DO UPDATE SET id = ?2";
        self.execute(sql, &[&pool, &worker])
    }

    /// Returns false if the worker has work. Otherwise it is handed no more.
    pub fn retire_worker(&self, worker: Id) -> Result<bool> {
        let is_idle = self.claims_of(worker)?.is_empty();
        if is_idle {
            self.execute("DELETE FROM workers WHERE id = ?1", &[&worker])?;
        }
        Ok(is_idle)
    }

    /// The store's own random text, which `fresh` becomes if there is none yet.
    pub fn salt(&self, fresh: &str) -> Result<String> {
        self.execute("INSERT INTO settings VALUES ('salt', ?1) ON CONFLICT DO NOTHING", &[&fresh])?;
        self.one("SELECT value FROM settings WHERE name = 'salt'", &[])
    }
}
