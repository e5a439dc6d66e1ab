//! A seeded simulation: the real runtime and real SQLite against the scripted model over HTTP.
//!
//! A seed fixes what the user does, and the dice that the model throws. Threads are not scheduled
//! by it, so a failure may take several runs of its seed to come back.
//!
//! `SUBCONTRACT_SEEDS` is one seed (`17`) or a range (`0..10000`).

mod history;
mod model;
mod rules;
mod user;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use history::History;
use user::User;
use world::World;

const DEFAULT_SEEDS: Range<u64> = 0..36;
/// Seeds that run side by side, so that one's back-off leaves no core idle.
const THREADS: usize = 4;
const MOST_FAILURES: usize = 5;

/// How often each kind of thing happened.
type Tally = BTreeMap<String, usize>;

/// A failure keeps the seed's folder, and says where it is.
fn simulate(seed: u64) -> Result<Tally, String> {
    let world = World::new(seed);
    let mut user = User::new(seed, &world);
    let checked = catch_unwind(AssertUnwindSafe(|| {
        user.live();
        let history = History::read(&world);
        rules::check(&world, &user, &history);
        let mut tally = history.tally();
        user.diary.iter().for_each(|(kind, _)| *tally.entry(format!("user: {kind}")).or_default() += 1);
        tally
    }));
    let diary = Vec::from_iter(user.diary.iter().map(|(kind, detail)| format!("{kind} {detail}")));
    checked.map_err(|panic| {
        let rule = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        format!(
            "SUBCONTRACT_SEEDS={seed} failed: {}\n  the user did: {}\n  SUBCONTRACT_HOME={}",
            rule.unwrap_or_default(),
            diary.join("; "),
            world.keep().display()
        )
    })
}

#[test]
fn the_rules_hold_under_random_work_faults_and_crashes() {
    let (seeds, start) = (subcontract_testkit::given_seeds().unwrap_or(DEFAULT_SEEDS), Instant::now());
    let (left, tally, failures) =
        (Mutex::new(seeds.clone()), Mutex::new(Tally::new()), Mutex::new(Vec::new()));
    let next = || left.lock().unwrap().next().filter(|_| failures.lock().unwrap().len() < MOST_FAILURES);
    let work = || {
        while let Some(seed) = next() {
            match simulate(seed) {
                Ok(more) => {
                    let mut tally = tally.lock().unwrap();
                    more.into_iter().for_each(|(kind, count)| *tally.entry(kind).or_default() += count);
                }
                Err(failure) => failures.lock().unwrap().push(failure),
            }
        }
    };
    thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(work))));
    let (tally, failures) = (tally.into_inner().unwrap(), failures.into_inner().unwrap());
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
    println!("seeds {seeds:?} took {:.1?}: {tally:#?}", start.elapsed());
    if seeds.count() >= DEFAULT_SEEDS.count() {
        for kind in ["children", "forks", "letters", "requests failed", "requests lost", "files written"] {
            assert!(tally.get(kind).is_some_and(|count| *count > 0), "the simulation had no {kind}");
        }
    }
}
