//! Kills the real binary at random moments of random trees and runs, with full disks, dropped
//! connections and suspended processes in between, and checks that nothing is lost or repeated.
//!
//! A seed fixes the work and the faults, but not the moments at which they strike.

mod disk;
mod plan;
mod rules;
mod world;

use std::collections::BTreeMap;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use subcontract_testkit::{given_seeds, is_thorough, skipped};

use self::world::World;

const THOROUGH_KILLS: usize = 1000;
const MOST_FAILURES: usize = 5;

/// How often each kind of thing happened.
type Tally = BTreeMap<&'static str, usize>;

/// A failure keeps the seed's folder, and says where it is.
fn soak(seed: u64, has_sandbox: bool, most_kills: usize) -> Result<Tally, String> {
    let mut world = World::new(seed, has_sandbox);
    let checked = catch_unwind(AssertUnwindSafe(|| {
        world.work(most_kills);
        let ran = rules::check_work(&mut world);
        world.integrate();
        rules::check_files(&world, &ran);
        world.count("commands", ran.len());
        world.count("edits", world.plan.edits.len());
    }));
    if checked.is_ok() {
        world.count("seeds", 1);
        return Ok(world.tally);
    }
    world.cli.kill_workers();
    let kept =
        tempfile::TempDir::with_prefix_in("subcontract-soak-", disk::lasting_temp_folder()).unwrap().keep();
    world.cli.scratch.program("cp", ["-R", ".", kept.to_str().unwrap()]).run();
    fs::write(kept.join("diary"), world.diary.join("\n\n")).unwrap();
    Err(format!("SUBCONTRACT_SEEDS={seed} failed; its files are in {}", kept.display()))
}

#[test]
fn random_kills_and_faults_lose_nothing_and_repeat_nothing() {
    if !disk::is_small() {
        if disk::rerun_on_small_disk() {
            return;
        }
        skipped("full disks, as a small disk cannot be mounted here");
    }
    let has_sandbox = crate::bare().run(["doctor", "--json"]).json()["sandbox"]["tier"] != "none";
    let (seeds, most_kills) = if is_thorough() { (0..u64::MAX, 60) } else { (0..2, 5) };
    let (mut tally, mut failures) = (Tally::from([("kills", 0)]), Vec::new());
    for seed in given_seeds().unwrap_or(seeds) {
        match soak(seed, has_sandbox, most_kills) {
            Ok(more) => more.into_iter().for_each(|(kind, count)| *tally.entry(kind).or_default() += count),
            Err(failure) => failures.push(failure),
        }
        println!("after seed {seed}: {tally:?}");
        if tally["kills"] >= THOROUGH_KILLS && given_seeds().is_none() || failures.len() == MOST_FAILURES {
            break;
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    let mut wanted = vec!["kills", "commands"];
    if is_thorough() && given_seeds().is_none() {
        wanted.extend(["kills after a stored step", "suspensions", "connections dropped"]);
        wanted.extend(disk::is_small().then_some("full disks"));
    }
    assert!(wanted.iter().all(|kind| tally.get(kind).is_some_and(|count| *count > 0)), "{tally:?}");
}
