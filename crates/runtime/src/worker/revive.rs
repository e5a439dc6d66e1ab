//! Taking up agents that nobody drives.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use subcontract_config::Settings;
use subcontract_core::{Entry, Id, Kind, Limits, Outcome, Reason, Result, Standing, Status, Turn};
use subcontract_store::{Agent, Remains, Tx, fleet};
use subcontract_workspace::Remote;

use super::Handover;
use crate::lineage::fold;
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
        let (mut handover, mut is_embedded) = (self.handover(place), false);
        if !matches!(revival, Revival::Halt) {
            // A tree stays together, on this machine or in the fleet.
            let root = first.root;
            let root = self.store.read(move |tx| tx.agent(root)).await?;
            let may_leave =
                Remote::names(&root.project) && self.queue_for(&*self.contract(&root).await?).is_some();
            let will_work =
                |agent: &&Agent| agent.halt.as_ref().is_none_or(|halt| halt.status == Status::Paused);
            let by_contract = due.iter().filter(will_work).map(|agent| (&agent.contract, agent));
            for agent in BTreeMap::from_iter(by_contract).into_values() {
                let contract = self.contract(agent).await?;
                is_embedded |= self.toolbox.place_for(&contract, Place::Detached)? == Place::Here;
                if may_leave { self.check_key(&contract)? } else { self.key(&contract).map(drop)? }
            }
            // Met only by the driver, a mistake in the configuration would fail the agent.
            let contract = self.contract(first).await?;
            let gets_files = |entry: &Entry| matches!(entry, Entry::Based { .. });
            if !matches!(&revival, Revival::Resume { first, .. } if first.iter().any(gets_files)) {
                self.check_files_are_here(first.id, &contract, &first.standing.work).await?;
            }
            let settings = Settings::load(&self.environment, &contract.project)?;
            let place = if is_embedded { Place::Here } else { place };
            handover = match may_leave && !is_embedded {
                true => self.handover_for(place, &settings, &contract, &root.project).await?,
                false => self.handover_on_machine(place, &settings, &contract),
            };
        }
        let runtime = self.clone();
        self.dispatch(handover, move |tx, handover| runtime.take_up(tx, handover, top, revival, is_embedded))
            .await
    }

    fn due(&self, tx: &Tx, top: Id, revival: &Revival) -> Result<Vec<Agent>> {
        let ancestry = tx.ancestry(top)?;
        let is_paused_from_above = |agent: &Agent| {
            agent.status == Status::Paused && agent.halted_by.is_some_and(|by| ancestry.contains(&by))
        };
        let mut due = match revival {
            Revival::Restart => Vec::new(),
            // A run's script takes up the calls that it still makes.
            Revival::Resume { .. } if tx.agent(top)?.kind == Kind::Run => vec![tx.agent(top)?],
            Revival::Resume { .. } | Revival::Halt => tx.subtree(top)?,
        };
        if let Revival::Halt = revival {
            due.retain(|agent| {
                is_ordered_to_end(agent) || agent.halt.is_some() && !agent.status.is_at_rest()
            });
        } else {
            let can_go_on = |agent: &Agent| {
                agent.status.is_at_rest() && (agent.kind == Kind::Run || agent.status != Status::Completed)
            };
            due.retain(|agent| if agent.id == top { can_go_on(agent) } else { is_paused_from_above(agent) });
            let root = tx.agent(ancestry[ancestry.len() - 1])?;
            let is_root_driven = self.has_live_worker(tx, &root)?;
            if is_root_driven && root.halt.is_some() {
                due.clear();
            }
            due.extend(tx.unsettled(if is_root_driven { top } else { root.id })?);
        }
        let mut lives = HashMap::new();
        for worker in BTreeSet::from_iter(due.iter().filter_map(|agent| agent.worker)) {
            lives.insert(Some(worker), self.is_alive(tx, worker)?);
        }
        let mut undriven = Vec::new();
        for agent in due.into_iter().filter(|agent| agent.remains == Remains::Whole) {
            // Stopping takes no key and no slot, and must not wait for a fleet that has none free.
            let can_be_taken = matches!(revival, Revival::Halt) && tx.is_unclaimed(&agent)?;
            undriven.extend((can_be_taken || lives.get(&agent.worker) != Some(&true)).then_some(agent));
        }
        Ok(undriven)
    }

    /// With `is_embedded`, no suspect is sent to a worker of its own, which would lack the custom tools.
    fn take_up(
        &self,
        tx: &Tx,
        handover: &mut Handover,
        top: Id,
        revival: Revival,
        is_embedded: bool,
    ) -> Result<()> {
        let due = self.due(tx, top, &revival)?;
        let workers = due.iter().filter_map(|agent| agent.worker).filter(|worker| *worker != fleet());
        for worker in BTreeSet::from_iter(workers) {
            tx.count_death(worker, SUSPECT)?;
        }
        let (mut suspects, mut apart) = (0, Vec::new());
        for agent in &due {
            let crashes = match agent.worker {
                None => 0,
                Some(_) if agent.crashes >= GUILTY => agent.crashes + 1,
                Some(_) => tx.agent(agent.id)?.crashes,
            };
            tx.set_crashes(agent.id, crashes)?;
            if let Revival::Resume { limits, first } = &revival {
                let (limits, first) =
                    if agent.id == top { (*limits, &first[..]) } else { Default::default() };
                resume(tx, agent, limits, first)?;
                if agent.parent.is_none() && agent.status.has_ended() {
                    crate::council::seat_agent(tx, agent, &tx.contract(&agent.contract)?)?;
                }
            }
            if !outlives(tx, agent, crashes)? {
                continue;
            }
            let has_own_process = || -> Result<bool> {
                let is_here = agent.id == top && handover.place() == Place::Here;
                Ok(is_here && tx.claims_of(self.worker()?.id)?.is_empty())
            };
            let stays = is_embedded || handover.queue.is_some() || matches!(revival, Revival::Halt);
            if crashes < SUSPECT || stays || has_own_process()? {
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

/// Ends an agent that has crashed too often. Returns whether it is to be driven, if only to stop.
pub(crate) fn outlives(tx: &Tx, agent: &Agent, crashes: u32) -> Result<bool> {
    match crashes {
        GUILTY if !is_ordered_to_end(agent) => tx.halt(agent.id, true, &crashed())?,
        more if more > GUILTY => give_up(tx, agent)?,
        _ => {}
    }
    Ok(crashes <= GUILTY)
}

pub(crate) fn is_ordered_to_end(agent: &Agent) -> bool {
    agent.halt.as_ref().is_some_and(|halt| halt.status.has_ended())
}

fn crashed() -> Outcome {
    Outcome::failed(Reason::Crash, "its worker died again and again")
}

fn resume(tx: &Tx, agent: &Agent, limits: Limits, first: &[Entry]) -> Result<()> {
    // One that crashed on its way to a pause would otherwise only finish pausing.
    let was_pausing = agent.halt.is_some() && !is_ordered_to_end(agent);
    if was_pausing {
        tx.lift_halt(agent.id)?;
    }
    tx.append(agent.id, first)?;
    if was_pausing || agent.status.is_at_rest() || limits != Limits::default() {
        tx.append(agent.id, &[Entry::Resumed { limits }])?;
    }
    Ok(())
}

/// For an agent that kills even the worker that is to bring it to rest in good order.
fn give_up(tx: &Tx, agent: &Agent) -> Result<()> {
    // A reservation that stayed would hold up the rest of its tree for ever.
    if let Turn::InFlight { reserved } = fold(&tx.records(agent.id, 0..agent.length)?).turn {
        tx.append(agent.id, &[Entry::RequestLost { usage: reserved }])?;
    }
    tx.append(agent.id, &[Entry::Stopped(crashed())])?;
    tx.set_standing(agent.id, &Standing { error: crashed().error, ..agent.standing.clone() })
}
