//! Many agents on one model: rate limits, and a shared cache.

use std::time::Duration;

use super::*;
use crate::cli;

#[test]
fn a_rate_limit_cools_all_siblings_down_and_then_they_spread_out() {
    let (gate, pause) = (Gate::new(), Duration::from_secs(2));
    let refused = Answer::rate_limited(pause).held(&gate).then(done());
    let model = cast([("Root", vec![tasks("Child", 16), done()]), ("Child", vec![look(), refused])]);
    let cli = cli(&model);
    let run = cli.start(["run", "--read-only", "Root"]);
    gate.wait_for(16);
    let limited = std::time::Instant::now();
    gate.open();
    run.wait().success();
    let retries = model.requests().into_iter().filter(|request| request.attempt > 0);
    let delays = Vec::from_iter(retries.map(|request| request.arrived - limited));
    let (first, last) = (*delays.iter().min().unwrap(), *delays.iter().max().unwrap());
    assert!(delays.len() == 16 && first >= pause && last - first > pause / 20, "{delays:?}");
    assert_eq!(statuses(&cli), ["completed"; 17]);
}

#[test]
fn a_lasting_rate_limit_pauses_the_tree_after_a_bounded_number_of_requests() {
    let limited = Answer::rate_limited(Duration::from_millis(1));
    let model = cast([("Root", vec![tasks("Child", 14), done()]), ("Child", vec![limited])]);
    let cli = cli(&model);
    let id = cli.run(["run", "--json", "--read-only", "Root"]).exits(3).json_has("/reason", "quota").id();
    assert!(model.request_count() <= 1 + 14 * 21);
    assert_eq!(statuses(&cli), ["paused"; 15]);
    model.set_script(|_| done());
    cli.run(["resume", &id]).success();
    assert_eq!(statuses(&cli), ["completed"; 15]);
}

#[test]
fn a_spent_quota_pauses_the_tree_and_is_not_retried() {
    let model = cast([("Root", vec![tasks("Child", 4), done()]), ("Child", vec![Answer::quota()])]);
    cli(&model).run(["run", "--json", "Root"]).exits(3).json_has("/reason", "quota");
    assert_eq!((model.repeats(), requests_of(&model, "Root").len()), (0, 1));
}

#[test]
fn siblings_read_the_cache_that_the_first_one_wrote() {
    let slow = done().after(Duration::from_millis(100));
    let model = cast([("Root", vec![tasks("Child", 8), done()]), ("Child", vec![slow])]);
    let cli = cli(&model);
    cli.project.write("AGENTS.md", "Keep to the house style. ".repeat(900));
    cli.run(["run", "Root"]).success();
    let cached = requests_of(&model, "Child").into_iter().filter(|request| request.billed.cached > 5000);
    assert_eq!(cached.count(), 7);
}
