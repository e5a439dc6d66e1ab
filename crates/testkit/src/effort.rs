//! How much the random and the exhaustive tests try: a sample, or with `SUBCONTRACT_THOROUGH` a great deal.

use std::env;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

const THOROUGH_TIME: Duration = Duration::from_secs(60);
/// A sweep that samples takes one point of this many.
const STRIDE: usize = 4;

pub fn is_thorough() -> bool {
    env::var_os("SUBCONTRACT_THOROUGH").is_some_and(|value| !value.is_empty() && value != "0")
}

/// `SUBCONTRACT_SEEDS`, which is one seed (`17`) or a range (`0..10000`).
pub fn given_seeds() -> Option<Range<u64>> {
    let given = env::var("SUBCONTRACT_SEEDS").ok()?;
    let number = |text: &str| text.trim().parse().expect("SUBCONTRACT_SEEDS is a number, or FROM..TO");
    let seeds = match given.split_once("..") {
        Some((from, to)) => number(from)..number(to),
        None => number(&given)..number(&given) + 1,
    };
    assert!(!seeds.is_empty(), "SUBCONTRACT_SEEDS names no seed");
    Some(seeds)
}

/// The given seeds. Else the `usual` number of them, and in a thorough run more until a minute is over.
pub fn seeds(usual: u64) -> impl Iterator<Item = u64> + Send {
    let (given, start, is_thorough) = (given_seeds(), Instant::now(), is_thorough());
    given.clone().unwrap_or(0..u64::MAX).take_while(move |seed| {
        let goes_on = given.is_some() || *seed < usual || is_thorough && start.elapsed() < THOROUGH_TIME;
        if !goes_on {
            println!("{}: {seed} seeds", test_name());
        }
        goes_on
    })
}

/// Tries crash points from the first on, until `crashes_at` says that there is no such point. There must be
/// about `at_least`. Unless the run is thorough it takes a sample, which differs from test to test.
#[track_caller]
pub fn sweep(at_least: usize, mut crashes_at: impl FnMut(usize) -> bool) {
    let stride = if is_thorough() { 1 } else { STRIDE };
    let first = 1 + test_name().bytes().map(usize::from).sum::<usize>() % stride;
    let end = (first..).step_by(stride).find(|nth| !crashes_at(*nth)).unwrap_or_default();
    assert!(end > at_least, "there is no crash point {end}");
}

pub(crate) fn test_name() -> String {
    thread::current().name().unwrap_or("a test").to_owned()
}
