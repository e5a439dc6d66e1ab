//! Taking up agents that nobody drives.

use std::collections::{BTreeSet, HashMap};

use subcontract_config::Settings;
use subcontract_core::{Entry, Id, Kind, Limits, Outcome, Reason, Result, Status};
use subcontract_store::{Agent, Remains, Tx};

use super::{Handover, Pool};
use crate::{Place, Runtime};

/// After this many crashes an agent is kept apart from the others, and only crashes that it has
/// on its own count further.
const SUSPECT: u32 = 3;
const GUILTY: u32 = 6;
/// Suspects are split over this many workers, again and again, until one is alone.
const SUSPECT_WORKERS: usize = 8;

#[derive(Clone, Debug)]
pub(crate) enum Revival {
    /// Whatever a dead worker left in the tree.
    Restart,
    /// That, and also the agent if it is at rest, with those below it that paused for its sake.
    Resume { limits: Limits, first: Vec<Entry> },
    /// Only those in the subtree of which a halt is demanded, so that they can obey it.
    Halt,
}

impl Runtime {
    pub(crate) async fn revive(&self, top: Id, revival: Revival, place: Place) -> Result<()> {
        let (runtime, wanted) = (self.clone(), revival.clone());
        let due = self.store.read(move |tx| runtime.due(tx, top, &wanted)).await?;
        let Some(first) = due.first() else { return Ok(()) };
        let mut pool = Pool::default();
        if !matches!(revival, Revival::Halt) {
            let will_work =
                |agent: &&Agent| agent.halt.as_ref().is_none_or(|halt| halt.status == Status::Paused);
            for digest in BTreeSet::from_iter(due.iter().filter(will_work).map(|agent| &agent.contract)) {
                self.key(&*self.contract(digest).await?)?;
            }
        }
        if place == Place::Detached {
            let contract = self.contract(&first.contract).await?;
            pool = Pool::new(
                &self.environment,
                &Settings::load(&self.environment, &contract.project)?,
                &contract,
            );
        }
        let runtime = self.clone();
        self.dispatch(self.handover(place, pool), move |tx, handover| {
            runtime.take_up(tx, handover, top, revival)
        })
        .await
    }

    fn due(&self, tx: &Tx, top: Id, revival: &Revival) -> Result<Vec<Agent>> {
        let ancestry = tx.ancestry(top)?;
        let is_paused_from_above = |agent: &Agent| {
            agent.status == Status::Paused && agent.halted_by.is_some_and(|by| ancestry.contains(&by))
        };
        let is_ordered_to_end =
            |agent: &Agent| agent.halt.as_ref().is_some_and(|halt| halt.status.has_ended());
        let mut due = match revival {
            Revival::Restart => Vec::new(),
            Revival::Resume { .. } | Revival::Halt => tx.subtree(top)?,
        };
        if let Revival::Halt = revival {
            due.retain(|agent| {
                is_ordered_to_end(agent) || agent.halt.is_some() && !agent.status.is_at_rest()
            });
        } else {
            // A run's script takes up the calls that it still makes.
            let is_run = due.first().is_some_and(|top| top.kind == Kind::Run);
            due.retain(|agent| {
                agent.status.is_at_rest() && (agent.id == top || !is_run && is_paused_from_above(agent))
            });
            let root = tx.agent(ancestry[ancestry.len() - 1])?;
            let is_root_driven = self.has_live_worker(&root)?;
            if is_root_driven && root.halt.is_some() {
                due.clear();
            }
            due.extend(tx.unsettled(if is_root_driven { top } else { root.id })?);
        }
        let mut lives = HashMap::new();
        for worker in BTreeSet::from_iter(due.iter().filter_map(|agent| agent.worker)) {
            lives.insert(Some(worker), self.is_alive(worker)?);
        }
        due.retain(|agent| lives.get(&agent.worker) != Some(&true) && agent.remains == Remains::Whole);
        Ok(due)
    }

    fn take_up(&self, tx: &Tx, handover: &mut Handover, top: Id, revival: Revival) -> Result<()> {
        let due = self.due(tx, top, &revival)?;
        let crashes: Vec<u32> = due.iter().map(|agent| count_crashes(tx, agent)).collect::<Result<_>>()?;
        let (mut suspects, mut apart) = (0, Vec::new());
        for (agent, crashes) in due.iter().zip(crashes) {
            tx.set_crashes(agent.id, crashes)?;
            if let Revival::Resume { limits, first } = &revival {
                if agent.halt.as_ref().is_some_and(|halt| halt.status == Status::Paused) {
                    tx.lift_halt(agent.id)?;
                }
                let (limits, first) =
                    if agent.id == top { (*limits, &first[..]) } else { Default::default() };
                tx.append(agent.id, first)?;
                if agent.status.is_at_rest() || limits != Limits::default() {
                    tx.append(agent.id, &[Entry::Resumed { limits }])?;
                }
            }
            let crashed =
                || Outcome::failed(Reason::Crash, "its worker died again and again, also when it ran alone");
            let has_own_process = agent.id == top && handover.place() == Place::Here;
            match crashes {
                GUILTY => tx.halt(agent.id, true, &crashed())?,
                // Even bringing it to rest in good order kills the worker.
                more if more > GUILTY => {
                    tx.append(agent.id, &[Entry::Stopped(crashed())])?;
                    continue;
                }
                _ => {}
            }
            if crashes < SUSPECT || has_own_process || matches!(revival, Revival::Halt) {
                handover.hand(tx, agent.id)?;
                continue;
            }
            if apart.len() < SUSPECT_WORKERS {
                apart.push(handover.new_worker()?);
            }
            tx.hand_to(agent.id, apart[suspects % SUSPECT_WORKERS])?;
            suspects += 1;
        }
        Ok(())
    }
}

fn count_crashes(tx: &Tx, agent: &Agent) -> Result<u32> {
    let Some(worker) = agent.worker else { return Ok(0) };
    let counts =
        agent.status == Status::Running && (agent.crashes < SUSPECT || tx.count_running(worker)? == 1);
    Ok(agent.crashes + u32::from(counts || agent.crashes >= GUILTY))
}
