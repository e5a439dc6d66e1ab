//! A project's figures, for monitoring.

use std::collections::BTreeMap;

use subcontract_core::{Kind, Result, Status};
use subcontract_store::Tx;

use crate::{Caller, Runtime, UsageSummary};

pub struct Metrics {
    /// The project's name in the store: its remote's URL, or its path.
    pub project: String,
    /// By the names of kind and status.
    pub agents: BTreeMap<(&'static str, &'static str), u64>,
    pub steps: u64,
    pub usage: UsageSummary,
    pub requests_in_flight: u64,
    /// Handed to the fleet, and not yet taken by a worker.
    pub unclaimed: u64,
}

impl Runtime {
    #[doc(hidden)]
    pub async fn metrics(&self, caller: &Caller) -> Result<Metrics> {
        let (runtime, project) = (self.clone(), caller.project.clone());
        let read = move |tx: &Tx| {
            let totals = tx.totals(&project)?;
            // A series that is missing would not read as zero.
            let of_kind =
                |kind: Kind| Status::ALL.iter().map(move |status| ((kind.name(), status.name()), 0));
            let mut agents = BTreeMap::from_iter([Kind::Agent, Kind::Run].into_iter().flat_map(of_kind));
            for ((kind, status), worker, count) in totals.agents {
                let status = runtime.status_under(tx, kind, status, worker)?;
                *agents.entry((kind.name(), status.name())).or_default() += count;
            }
            let (steps, requests_in_flight, unclaimed) = (totals.steps, totals.in_flight, totals.unclaimed);
            Ok(Metrics { project, agents, steps, usage: totals.spend.into(), requests_in_flight, unclaimed })
        };
        self.store.read(read).await
    }

    /// Returns once the store has answered.
    #[doc(hidden)]
    pub async fn reach_store(&self) -> Result<()> {
        self.store.read(|tx| tx.worker_of_pool("").map(drop)).await
    }
}
