//! Figures of a whole project, for monitoring.

use subcontract_core::{Id, Kind, Result, Status};

use crate::Spend;
use crate::ledger::SUMS;
use crate::sql::Tx;

pub struct Totals {
    /// How many there are of each kind and stored status, by their worker.
    pub agents: Vec<((Kind, Status), Option<Id>, u64)>,
    pub steps: u64,
    pub spend: Spend,
    pub in_flight: u64,
    /// Handed to a fleet, and not yet taken by any of its workers.
    pub unclaimed: u64,
}

impl Tx<'_> {
    pub fn totals(&self, project: &str) -> Result<Totals> {
        let agents = "SELECT kind, status, worker, count(*) FROM agents
                      WHERE project = ?1 AND remains <> 'deleted' GROUP BY 1, 2, 3";
        let select = |figures: &str, table: &str, condition: &str| {
            format!("SELECT {figures} FROM {table} JOIN agents ON id = agent WHERE project = ?1 {condition}")
        };
        let steps = select("CAST(coalesce(sum(steps), 0) AS BIGINT)", "accounts", "");
        Ok(Totals {
            agents: self.all(agents, &[&project])?,
            steps: self.one(&steps, &[&project])?,
            spend: self.one(&select(SUMS, "charges", ""), &[&project])?,
            in_flight: self.one(&select("count(held)", "accounts", "AND worker IS NOT NULL"), &[&project])?,
            unclaimed: self.one(&select("count(*)", "placements", "AND attempt = 0"), &[&project])?,
        })
    }
}
