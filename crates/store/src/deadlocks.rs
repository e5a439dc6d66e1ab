//! Agents that all wait for each other. The change of status that closes the circle also breaks it.

use std::collections::HashSet;

use subcontract_core::{Id, Reason, Result, Status};

use crate::sql::Tx;
use crate::{Agent, Topic};

/// The rows of the index `driven_agents` that are in the tree `?1`.
const DRIVEN: &str = "root = ?1 AND worker IS NOT NULL AND kind = 'agent'";

impl Tx<'_> {
    /// If nobody in the tree, or in its root's council, can go on, queues those who wait for mail.
    /// To find itself queued with an empty mailbox is how a driver learns of the deadlock.
    pub(crate) fn break_deadlock(&self, root: Id) -> Result<()> {
        let any = |reason: &str| {
            let sql = format!("SELECT 1 FROM agents WHERE {DRIVEN} AND reason {reason} LIMIT 1");
            Ok(self.optional::<bool>(&sql, &[&root])?.is_some())
        };
        let circle = match self.council_of(root)? {
            Some(council) => {
                let mut seated = Vec::new();
                for seat in self.seats(&council)? {
                    // A person or a host may write at any time.
                    let Some(agent) = seat.agent.map(|id| self.agent(id)).transpose()? else { return Ok(()) };
                    if !agent.status.has_ended() && agent.reason != Some(Reason::Message) {
                        return Ok(());
                    }
                    seated.extend(Some(agent).filter(|agent| !agent.status.has_ended()));
                }
                // The first to arrive waits for others to join.
                if seated.len() > 1 { seated } else { Vec::new() }
            }
            None if !any("= 'message'")? || any("IS NULL")? || any("IN ('approval', 'question')")? => {
                return Ok(());
            }
            None => self.agents_where(DRIVEN, &[&root])?,
        };
        let ids = HashSet::from_iter(circle.iter().map(|agent| agent.id));
        for agent in &circle {
            if !self.is_stuck(agent, &circle, &ids)? {
                return Ok(());
            }
        }
        for agent in circle.iter().filter(|agent| agent.reason == Some(Reason::Message)) {
            self.set_status(agent.id, Status::Queued, None, None)?;
            self.ring(Topic::Control, agent.id);
        }
        Ok(())
    }

    fn is_stuck(&self, agent: &Agent, circle: &[Agent], ids: &HashSet<Id>) -> Result<bool> {
        let any_within = |children: &[Id]| children.iter().any(|child| ids.contains(child));
        Ok(match (agent.reason, &agent.awaits) {
            (Some(Reason::Children), Some(children)) => any_within(children),
            (Some(Reason::Message), Some(children)) => {
                (children.is_empty() || any_within(children)) && self.unread_bytes(agent.id)? == 0
            }
            (Some(Reason::Lock), _) => {
                let lock = self.contract(&agent.contract)?.lock;
                let others = circle.iter().filter(|other| other.reason != Some(Reason::Lock));
                let contracts = HashSet::<&str>::from_iter(others.map(|other| other.contract.as_str()));
                let locks = contracts.into_iter().map(|digest| Ok(self.contract(digest)?.lock));
                locks.collect::<Result<Vec<_>>>()?.contains(&lock)
            }
            _ => false,
        })
    }
}
