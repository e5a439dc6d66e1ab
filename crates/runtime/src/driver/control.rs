//! Hears demands from outside while the driver is busy with something else.

use std::time::Duration;

use subcontract_core::{Outcome, Status};
use subcontract_store::{Claim, Listener, Store};

pub(super) struct Control {
    pub halt: Option<Outcome>,
    /// The driver's own reason to stop, which nothing from outside overrides.
    own_demand: Option<Outcome>,
    store: Store,
    claim: Claim,
    listener: Listener,
    /// The bell rang, and the read that follows it was cut short.
    is_stale: bool,
}

impl Control {
    pub fn new(
        store: Store,
        claim: Claim,
        listener: Listener,
        halt: Option<Outcome>,
        own_demand: Option<Outcome>,
    ) -> Self {
        Self { halt: own_demand.clone().or(halt), own_demand, store, claim, listener, is_stale: false }
    }

    pub fn heard(&mut self, halt: Option<Outcome>) {
        self.halt = self.own_demand.clone().or(halt);
    }

    /// Returns once any halt is demanded.
    pub async fn halted(&mut self) {
        self.until(|_| true).await;
    }

    /// Returns once the agent is to end. A pause lets work in flight finish.
    pub async fn ended(&mut self) {
        self.until(|halt| halt.status != Status::Paused).await;
    }

    /// Returns once the agent is to end, or `grace` after it was told to pause.
    pub async fn halted_with_grace(&mut self, grace: Duration) {
        self.halted().await;
        tokio::time::timeout(grace, self.ended()).await.ok();
    }

    async fn until(&mut self, matters: fn(&Outcome) -> bool) {
        while !self.halt.as_ref().is_some_and(matters) {
            if !self.is_stale {
                self.listener.rung().await;
            }
            self.is_stale = true;
            let claim = self.claim;
            // A lost claim or a failed store stops the work too; the next commit reports it.
            let halt = self.store.read(move |tx| tx.fence(claim)).await.unwrap_or(Some(Outcome::CANCELLED));
            self.heard(halt);
            self.is_stale = false;
        }
    }
}
