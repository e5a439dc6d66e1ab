//! Handing agents to a fleet. A wake-up commits with its cause, and is relayed to Temporal afterwards.

mod station;

use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
pub use subcontract_config::Fleet;
use subcontract_core::{Contract, Error, Result};
use subcontract_store::Tx;
pub use subcontract_store::Wakeup;

pub use self::station::Shift;
pub(crate) use self::station::Station;
use crate::{Place, Runtime};

/// A wake-up that Temporal has taken is relayed again this seldom, in case it has lost its data.
const HEARTBEATS_BETWEEN_RELAYS: u32 = 2;

/// The way to Temporal.
pub trait Dispatcher: Send + Sync + 'static {
    /// Fails if work that is handed over now could not be placed.
    fn check(&self) -> BoxFuture<'_, Result<()>>;

    /// After how long Temporal gives up on a silent worker.
    fn heartbeat(&self) -> Duration;

    /// Returns, once Temporal has the wake-up, whether it was new there. Harmless twice.
    fn wake(&self, wakeup: Wakeup) -> BoxFuture<'_, Result<bool>>;
}

pub fn not_built_in() -> Error {
    Error::usage("this program was built without the fleet").hint("install it with `--features fleet`")
}

impl Runtime {
    /// Where the configuration sends work.
    #[doc(hidden)]
    pub fn fleet(&self) -> Option<&Fleet> {
        self.sharing.fleet.as_ref()
    }

    #[doc(hidden)]
    pub fn add_dispatcher(&self, dispatcher: impl Dispatcher) {
        self.dispatcher.set(Box::new(dispatcher)).ok();
    }

    /// Why an agent works on this machine although there is a fleet.
    pub(crate) fn tie_to_machine(&self, contract: &Contract) -> Option<String> {
        let (authority, remote) = (&contract.authority, self.fleet().and(self.sharing.remote.as_ref())?);
        let has_custom_tools =
            self.toolbox.place_for(contract, Place::Detached).ok() != Some(Place::Detached);
        let ties = [
            (authority.in_place, "--in-place changes this checkout".to_owned()),
            (!self.travels(contract), format!("this project has no git remote named `{remote}`")),
            (contract.integrate, "--integrate changes this checkout".into()),
            (!authority.allow_read.is_empty(), "--allow-read names its files".into()),
            (!authority.allow_write.is_empty(), "--allow-write names its files".into()),
            (has_custom_tools, "its custom tools are here".into()),
        ];
        ties.into_iter().find_map(|(holds, tie)| holds.then_some(tie))
    }

    /// The queue to which this process hands an agent, if it does not work on this machine.
    pub(crate) fn queue_for(&self, contract: &Contract) -> Option<&str> {
        let configured = || self.fleet().filter(|_| self.tie_to_machine(contract).is_none());
        self.station.get().map(|station| &*station.queue).or_else(|| Some(&configured()?.queue))
    }

    /// Keys stay on a fleet's workers, so only work for this machine needs one here.
    pub(crate) fn check_key(&self, contract: &Contract) -> Result<()> {
        if self.queue_for(contract).is_some() {
            return Ok(());
        }
        self.key(contract).map(drop).map_err(|error| match self.tie_to_machine(contract) {
            Some(tie) => Error {
                message: format!("{}; it works on this machine, since {tie}", error.message),
                ..error
            },
            None => error,
        })
    }

    pub(crate) async fn check_fleet(&self) -> Result<()> {
        // A worker's wake-ups wait in the store until Temporal is back.
        if self.station.get().is_some() {
            Ok(())
        } else {
            self.dispatcher.get().ok_or_else(not_built_in)?.check().await
        }
    }

    /// How long a worker of the fleet may be silent, and still count as alive.
    pub(crate) fn heartbeat(&self) -> Duration {
        self.dispatcher.get().map_or(Fleet::USUAL_HEARTBEAT, |dispatcher| dispatcher.heartbeat())
    }

    /// Passes on the wake-ups that are due. Those that Temporal does not take come due again.
    pub(crate) async fn relay(&self) -> Result<()> {
        let Some(dispatcher) = self.dispatcher.get() else { return Ok(()) };
        loop {
            let wakeups = self.store.write(|tx| tx.take_wakeups()).await?;
            if wakeups.is_empty() {
                return Ok(());
            }
            let answers = join_all(wakeups.iter().map(|wakeup| dispatcher.wake(wakeup.clone()))).await;
            let taken = wakeups
                .into_iter()
                .zip(&answers)
                .filter_map(|(wakeup, answer)| Some((wakeup, answer.clone().ok()?)));
            let (taken, again_after) =
                (Vec::from_iter(taken), dispatcher.heartbeat() * HEARTBEATS_BETWEEN_RELAYS);
            let acknowledge = move |tx: &Tx| {
                taken.iter().try_for_each(|(wakeup, is_new)| tx.acknowledge(wakeup, *is_new, again_after))
            };
            self.store.write(acknowledge).await?;
            answers.into_iter().collect::<Result<Vec<_>>>()?;
        }
    }
}
