//! These run on a simulated clock.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use subcontract_core::{Api, Failure, FailureClass};
use subcontract_model::{History, Permit, Throttle, backoff};
use tokio::time::{Instant, advance};

use crate::support::{contract, started};

const SECOND: Duration = Duration::from_secs(1);

fn limited(retry_after: Option<Duration>) -> Failure {
    Failure { class: FailureClass::Throttled, message: String::new(), retry_after }
}

fn history(name: &str, system_bytes: usize) -> History {
    let mut contract = contract(Api::Anthropic, name);
    contract.system = "x".repeat(system_bytes);
    started(&contract)
}

/// As many of 16 requests as may go at once.
fn admitted(throttle: &Throttle, history: &History) -> Vec<Permit> {
    (0..16).filter_map(|_| tokio::task::unconstrained(throttle.admit(history)).now_or_never()).collect()
}

#[tokio::test(start_paused = true)]
async fn after_a_rate_limit_all_wait_and_then_spread_out() {
    let (throttle, other, history) =
        (Throttle::default(), history("test/other", 0), history("test/model", 0));
    let start = Instant::now();
    for permit in admitted(&throttle, &history) {
        permit.finish(Some(&limited(Some(2 * SECOND))));
    }
    assert_eq!(admitted(&throttle, &other).len(), 16);
    let waits = join_all((0..16).map(async |_| {
        throttle.admit(&history).await.finish(None);
        start.elapsed()
    }));
    let waits: BTreeSet<_> = waits.await.into_iter().collect();
    assert!(waits.len() > 8 && waits.iter().all(|wait| (2 * SECOND..4 * SECOND).contains(wait)), "{waits:?}");
}

#[tokio::test(start_paused = true)]
async fn one_burst_of_rate_limits_halves_the_requests_in_flight_and_successes_restore_them() {
    let (throttle, history) = (Throttle::default(), history("test/model", 0));
    admitted(&throttle, &history).into_iter().for_each(|permit| permit.finish(Some(&limited(None))));
    assert_eq!(admitted(&throttle, &history).len(), 0);
    advance(SECOND).await;
    let rounds =
        [(); 5].map(|()| admitted(&throttle, &history).into_iter().map(|permit| permit.finish(None)).count());
    assert_eq!(rounds, [8, 10, 12, 15, 16]);
}

#[tokio::test(start_paused = true)]
async fn a_lasting_rate_limit_leaves_one_request_at_a_time_and_is_forgotten_later() {
    let (throttle, history) = (Throttle::default(), history("test/model", 0));
    join_all((0..14).map(async |_| {
        for _ in 0..20 {
            throttle.admit(&history).await.finish(Some(&limited(None)));
        }
    }))
    .await;
    advance(5 * SECOND).await;
    let held = admitted(&throttle, &history);
    assert_eq!(held.len(), 1);
    let start = Instant::now();
    tokio::join!(throttle.admit(&history), async { drop(held) });
    assert_eq!(start.elapsed(), Duration::ZERO);
    advance(60 * SECOND).await;
    assert_eq!(admitted(&throttle, &history).len(), 16);
}

#[tokio::test(start_paused = true)]
async fn siblings_wait_for_the_first_response_to_begin() {
    let throttle = Throttle::default();
    let (first, sibling) = (history("test/siblings", 8000), history("test/siblings", 8000));
    let start = Instant::now();
    let lead = throttle.admit(&first).await;
    assert_eq!(admitted(&throttle, &sibling).len(), 0);
    assert_eq!(admitted(&throttle, &history("test/siblings", 8001)).len(), 1);
    assert_eq!(admitted(&throttle, &history("test/siblings", 100)).len(), 16);
    tokio::join!(join_all((0..16).map(|_| throttle.admit(&sibling))), async { lead.began() });
    assert_eq!(start.elapsed(), Duration::ZERO);
    advance(300 * SECOND).await;
    assert_eq!(admitted(&throttle, &sibling).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_first_request_that_fails_or_hangs_does_not_hold_its_siblings() {
    let (throttle, history) = (Throttle::default(), history("test/hanging", 8000));
    drop(throttle.admit(&history).await);
    let next = admitted(&throttle, &history);
    assert_eq!(next.len(), 1);
    let start = Instant::now();
    join_all((0..16).map(|_| throttle.admit(&history))).await;
    assert_eq!(start.elapsed().as_secs(), 3);
}

#[test]
fn backoff_starts_short_grows_to_a_bound_and_honours_retry_after() {
    assert!(backoff(1, &limited(None)) <= SECOND / 4);
    let late: BTreeSet<_> = (0..8).map(|_| backoff(u32::MAX, &limited(None))).collect();
    assert!(late.len() > 1 && late.iter().all(|wait| (15 * SECOND..=30 * SECOND).contains(wait)));
    assert!((2 * SECOND..3 * SECOND).contains(&backoff(9, &limited(Some(2 * SECOND)))));
    assert!(backoff(1, &limited(Some(Duration::MAX))) < 301 * SECOND);
}
