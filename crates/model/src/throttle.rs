//! When a request may go: after a rate limit, and after the sibling that warms its cache.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use subcontract_core::{Failure, FailureClass};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::failure::LONGEST_WAIT;
use crate::prefix::Prefix;
use crate::warmth::Lead;
use crate::{History, lock};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// Without `Retry-After` the shared cool-down stays short: each agent backs off by itself too.
const LONGEST_GUESS: Duration = Duration::from_secs(2);
const LONGEST_SPREAD: Duration = Duration::from_secs(5);
/// What a success adds to the number of requests in flight.
const RECOVERY: f64 = 0.25;
/// A rate limit is forgotten this long after its cool-down.
const MEMORY: Duration = Duration::from_secs(60);

/// How long to wait before trying again. `attempt` counts the failures so far, from 1.
pub fn backoff(attempt: u32, failure: &Failure) -> Duration {
    let own = doubled(attempt).min(LONGEST_BACKOFF);
    match failure.retry_after {
        Some(asked) => asked.min(LONGEST_WAIT) + jitter(own.min(asked / 4)),
        None => own - jitter(own / 2),
    }
}

fn doubled(attempt: u32) -> Duration {
    FIRST_BACKOFF * (1 << attempt.saturating_sub(1).min(16))
}

fn jitter(most: Duration) -> Duration {
    most.mul_f64(fastrand::f64())
}

/// Make one a process.
#[derive(Default)]
pub struct Throttle {
    /// By the model's full name.
    lanes: Mutex<HashMap<String, Arc<Lane>>>,
}

impl Throttle {
    /// Waits until the request may be sent. Dropping the future or the permit gives its place up.
    pub async fn admit(&self, history: &History) -> Permit {
        let prefix = history.prefix.clone();
        let lead = match &prefix.warmth {
            Some(warmth) => warmth.wait().await,
            None => None,
        };
        let lane = lock(&self.lanes).entry(prefix.model.name()).or_default().clone();
        let round = lane.enter().await;
        Permit { lane, round, prefix, lead: Mutex::new(lead) }
    }
}

/// A request's place among those in flight.
pub struct Permit {
    lane: Arc<Lane>,
    round: u64,
    prefix: Arc<Prefix>,
    lead: Mutex<Option<Lead>>,
}

impl Permit {
    /// The response has begun, so its prefix can be read from the cache.
    pub fn began(&self) {
        if let Some(warmth) = &self.prefix.warmth {
            warmth.renew();
        }
        lock(&self.lead).take();
    }

    pub fn finish(self, failure: Option<&Failure>) {
        let mut traffic = lock(&self.lane.traffic);
        match failure {
            Some(failure) if failure.class == FailureClass::Throttled => {
                traffic.slow_down(self.round, failure.retry_after);
            }
            Some(_) => {}
            None => traffic.recover(self.round),
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        lock(&self.lane.traffic).in_flight -= 1;
        self.lane.freed.notify_one();
    }
}

/// The requests to one model of one provider.
#[derive(Default)]
struct Lane {
    traffic: Mutex<Traffic>,
    /// Only the first in line waits for a place, so that a freed one wakes one request.
    line: tokio::sync::Mutex<()>,
    freed: Notify,
}

#[derive(Default)]
struct Traffic {
    in_flight: usize,
    /// Rises with each cut. Answers to requests of an earlier round say nothing of the present rate.
    round: u64,
    restraint: Option<Restraint>,
}

#[derive(Clone, Copy)]
struct Restraint {
    cool_until: Instant,
    /// Those that waited start at random within this time.
    spread: Duration,
    places: f64,
    /// Cuts since the last success.
    strikes: u32,
}

impl Lane {
    /// Takes a place, and gives the round.
    async fn enter(&self) -> u64 {
        loop {
            let restraint = {
                let _first = self.line.lock().await;
                loop {
                    let place = lock(&self.traffic).take_place();
                    match place {
                        Ok(round) => return round,
                        Err(restraint) if restraint.cool_until > Instant::now() => break restraint,
                        Err(restraint) => {
                            let _ = timeout_at(restraint.cool_until + MEMORY, self.freed.notified()).await;
                        }
                    }
                }
            };
            sleep_until(restraint.cool_until + jitter(restraint.spread)).await;
        }
    }
}

impl Traffic {
    fn take_place(&mut self) -> Result<u64, Restraint> {
        let now = Instant::now();
        self.restraint.take_if(|restraint| now >= restraint.cool_until + MEMORY);
        let blocks = |held: &Restraint| now < held.cool_until || self.in_flight >= held.places as usize;
        if let Some(restraint) = self.restraint.filter(blocks) {
            return Err(restraint);
        }
        self.in_flight += 1;
        Ok(self.round)
    }

    fn slow_down(&mut self, round: u64, asked: Option<Duration>) {
        let now = Instant::now();
        let fresh = Restraint { cool_until: now, spread: Duration::ZERO, places: f64::MAX, strikes: 0 };
        let cuts = round == self.round || self.restraint.is_none();
        let restraint = self.restraint.get_or_insert(fresh);
        if cuts {
            self.round += 1;
            restraint.strikes += 1;
            restraint.places = (restraint.places.min(self.in_flight as f64) / 2.0).max(1.0);
        }
        let wait = asked.unwrap_or(doubled(restraint.strikes).min(LONGEST_GUESS)).min(LONGEST_WAIT);
        if now + wait > restraint.cool_until {
            restraint.cool_until = now + wait;
            restraint.spread = (wait / 2).min(LONGEST_SPREAD);
        }
    }

    fn recover(&mut self, round: u64) {
        if let Some(restraint) = self.restraint.as_mut().filter(|_| round == self.round) {
            restraint.places += RECOVERY;
            restraint.strikes = 0;
        }
    }
}
