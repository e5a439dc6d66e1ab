//! This process as one of a fleet's workers.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use subcontract_config::Settings;
use subcontract_core::{Endpoint, Error, ErrorKind, Id, Result, Status};
use subcontract_store::{Claim, Tx, fleet};
use tokio::sync::{Mutex, Notify, Semaphore, watch};

use crate::runtime::Registry;
use crate::{Runtime, driver, worker};

/// How often a worker looks for wake-ups that others have failed to relay.
const SWEEP: Duration = Duration::from_secs(5);

pub(crate) struct Station {
    pub queue: String,
    /// Bounds the agents at work here. Temporal's slots do not, since an agent that has waited holds none.
    pub slots: Arc<Semaphore>,
    /// A wake-up may have come due.
    pub due: Notify,
    endpoints: Vec<Endpoint>,
    /// A driver that has lost its claim must be out of the agent's tree before the next goes in.
    turns: Registry<Id, Mutex<()>>,
    _alone: File,
}

/// One worker's time with one agent: what an activity and its driver tell each other.
#[derive(Default)]
pub struct Shift {
    waits: watch::Sender<bool>,
    is_over: watch::Sender<bool>,
}

impl Shift {
    /// Returns once the agent waits for others, and so needs no slot.
    pub async fn waiting(&self) {
        self.waits.subscribe().wait_for(|waits| *waits).await.ok();
    }

    /// The driver stops before its next request, and hands the agent back to the fleet.
    pub fn end(&self) {
        self.is_over.send_replace(true);
    }

    pub(crate) fn stand_aside(&self) {
        self.waits.send_replace(true);
    }

    pub(crate) fn is_over(&self) -> bool {
        *self.is_over.borrow()
    }

    /// Never, where there is no shift.
    pub(crate) async fn over(shift: Option<&Self>) {
        match shift {
            Some(shift) => {
                Box::pin(async { drop(shift.is_over.subscribe().wait_for(|is_over| *is_over).await) }).await
            }
            None => std::future::pending().await,
        }
    }
}

impl Station {
    /// A contract is written on another machine, and must not send this one's key to a place of its choice.
    pub fn check(&self, wanted: &Endpoint) -> Result<()> {
        let is_ours = |own: &Endpoint| (&own.base_url, &own.key_env) == (&wanted.base_url, &wanted.key_env);
        match &wanted.key_env {
            Some(key) if !self.endpoints.iter().any(is_ours) => {
                Err(Error::usage(format!("the worker does not send {key} to {}", wanted.base_url))
                    .hint("give the workers' config.toml the same provider, restart them, and resume"))
            }
            _ => Ok(()),
        }
    }
}

impl Runtime {
    /// From now on the children of what this process drives go to `queue`.
    #[doc(hidden)]
    pub fn join_fleet(&self, queue: &str, slots: usize) -> Result<()> {
        if !self.store.is_shared() {
            return Err(Error::usage("a worker of a fleet needs the shared store")
                .hint("set `url` under [store] in config.toml, or SUBCONTRACT_STORE_URL"));
        }
        let alone = self.lock_file("locks", "fleet")?;
        if alone.try_lock().is_err() {
            return Err(Error::conflict("another worker of a fleet uses this state folder")
                .hint("give that one more --slots, or this one a SUBCONTRACT_HOME of its own"));
        }
        let settings = Settings::load(&self.environment, &self.environment.config_folder)?;
        let station = Station {
            queue: queue.to_owned(),
            slots: Arc::new(Semaphore::new(slots)),
            due: Notify::new(),
            endpoints: settings.providers().cloned().collect(),
            turns: Registry::default(),
            _alone: alone,
        };
        self.station.set(station).map_err(|_| Error::usage("this runtime has joined a fleet already"))
    }

    fn joined(&self) -> &Station {
        self.station.get().expect("`join_fleet` comes first")
    }

    /// Relays what is due, once there may be anything. A worker calls it again and again.
    #[doc(hidden)]
    pub async fn relay_next(&self) -> Result<()> {
        tokio::time::timeout(SWEEP, self.joined().due.notified()).await.ok();
        self.relay().await
    }

    /// Drives the agent until it is at rest, or another has it. After an error it is to be tried again.
    #[doc(hidden)]
    pub async fn drive_placed(&self, agent: Id, ticket: u64, attempt: u32, shift: Arc<Shift>) -> Result<()> {
        let station = self.joined();
        let Some(claim) = self.store.write(move |tx| take_over(tx, agent, ticket, attempt)).await? else {
            return Ok(());
        };
        let turn = station.turns.get_or(agent, Default::default).lock_owned().await;
        let driven = driver::drive(self, claim, Some(shift)).await;
        drop(turn);
        station.due.notify_one();
        let Err(error) = driven else { return Ok(()) };
        let (queue, has_left) = (station.queue.clone(), error.kind == ErrorKind::Fenced);
        let hand_back = move |tx: &Tx| {
            let present = tx.agent(agent)?;
            match (present.claim() == claim && present.worker == Some(fleet()), has_left) {
                (false, _) => Ok(()),
                (true, true) => tx.place(agent, &queue),
                // So that it does not count as a crash.
                (true, false) => tx.set_status(agent, Status::Queued, None, None),
            }
        };
        self.store.write(hand_back).await?;
        if has_left { self.relay().await } else { Err(error) }
    }
}

fn take_over(tx: &Tx, agent: Id, ticket: u64, attempt: u32) -> Result<Option<Claim>> {
    let Some((claim, left)) = tx.claim_placed(agent, ticket, attempt)? else { return Ok(None) };
    let crashes = left.crashes + u32::from(left.status == Status::Running);
    tx.set_crashes(agent, crashes)?;
    Ok(worker::outlives(tx, &left, crashes)?.then_some(claim))
}
