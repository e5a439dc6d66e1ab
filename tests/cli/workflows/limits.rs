//! Budgets, quotas and rate limits in a run.

use std::time::Duration;

use subcontract_testkit::{Answer, json};

use super::lab::{Lab, SCRIPT};

const THREE: &str =
    "const texts = []; for (const name of ['a', 'b', 'c']) texts.push(await agent(name)); return texts";

#[test]
fn a_spent_budget_pauses_the_run_shows_what_finished_and_carries_over() {
    let lab = Lab::new(THREE);
    let paused = lab.run(&["--max-requests", "2"]).exits(3).json_has("/reason", "requests");
    paused.json_has("/failures", json!([])).json_has("/output", json!(null)).stdout_has("): B");
    assert_eq!(lab.asked(), ["a#0", "b#0"]);
    let id = lab.show().id();
    lab.cli.run(["resume", &id]).exits(3).stdout_has("): A").stderr_has("--max-requests");
    lab.asked_nothing();
    let resumed = lab.resume(&["--max-requests", "3"]).success().json_has("/output", json!(["A", "B", "C"]));
    resumed.json_has("/usage/requests", 3).json_has("/usage/output_tokens", lab.model.billed().output);
    assert_eq!(lab.asked(), ["c#0"]);
}

#[test]
fn a_cost_limit_holds_under_fan_out() {
    let lab = Lab::new(
        "return (await parallel(Array.from({length: 12}, (_, n) => () => agent('item ' + n)))).length",
    );
    lab.model.set_script(|_| Answer::text("done").output_tokens(4000));
    let paused = lab.run(&["--max-cost", "0.3"]).exits(3).json_has("/reason", "cost").json();
    assert!(paused["usage"]["cost_usd"].as_f64().unwrap() <= 0.3, "{paused}");
    lab.resume(&["--max-cost", "5"]).success().json_has("/output", 12);
    assert_eq!(lab.asked().len(), 12);
}

#[test]
fn a_spent_quota_pauses_the_run_without_a_retry() {
    let lab = Lab::new(THREE);
    lab.answer("b", 0, Answer::quota());
    lab.run(&[]).exits(3).json_has("/reason", "quota").json_has("/failures", json!([]));
    assert_eq!(lab.asked(), ["a#0", "b#0"]);
    lab.mend();
    lab.resume(&[]).success().json_has("/output", json!(["A", "B", "C"]));
    assert_eq!(lab.asked(), ["b#0", "c#0"]);
}

#[test]
fn a_permanent_rate_limit_makes_no_more_agents_and_few_requests() {
    let lab = Lab::new("return parallel(Array.from({length: 14}, (_, n) => () => agent('item ' + n)))");
    lab.model.set_script(|_| Answer::rate_limited(Duration::from_millis(1)));
    assert_ne!(lab.run(&[]).code, Some(0));
    assert_eq!(lab.show().json()["children"].as_array().unwrap().len(), 14);
    assert!(lab.model.request_count() <= 14 * 21, "{}", lab.model.request_count());
}

#[test]
fn the_budget_counts_output_tokens_against_the_users_limit() {
    let lab = Lab::new("await agent('a'); return [budget.total, budget.spent(), budget.remaining()]");
    lab.answer("a", 0, Answer::text("A").output_tokens(70));
    lab.run(&["--max-tokens", "500000"]).success().json_has("/output", json!([500_000, 70, 499_930]));
}

#[test]
fn a_call_that_meets_its_own_limit_is_null() {
    let lab = Lab::new("return [await agent('write a 1; write b 1; write c 1'), await agent('d')]");
    let run = lab.run(&["--max-steps", "2"]).exits(1).json_has("/output", json!([null, "D"]));
    run.json_has("/failures/0/reason", "steps").json_has("/changes", json!([]));
    lab.resume(&["--max-steps", "9"]).success().json_has("/changes", json!(["a", "b", "c"]));
}

#[test]
fn the_limit_on_agents_ends_an_endless_loop_and_can_be_raised() {
    let lab = Lab::new(THREE);
    lab.run(&["--max-agents", "2"]).exits(1).stdout_has("--max-agents");
    lab.asked();
    lab.resume(&["--max-agents", "3"]).success();
    assert_eq!(lab.asked(), ["c#0"]);
}

#[test]
fn no_more_agents_work_at_once_than_allowed() {
    let lab = Lab::new("return parallel(Array.from({length: 8}, () => () => agent('a')))");
    let gate = lab.hold("a", 0);
    let run = lab.cli.start(["workflow", "run", SCRIPT, "--concurrency", "3"]);
    gate.wait_for(3);
    gate.open();
    run.wait().success();
    assert_eq!((lab.model.peak_in_flight(), lab.model.request_count()), (3, 8));
}
