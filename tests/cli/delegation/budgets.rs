//! Limits hold against what the model billed.

use std::time::Duration;

use subcontract_testkit::Price;

use super::*;
use crate::cli;

/// Each reply uses all the output that it is allowed.
fn greedy() -> Answer {
    look().output_tokens(1_000_000)
}

fn usd(agent: &Value) -> f64 {
    agent["usage"]["cost_usd"].as_f64().unwrap()
}

fn tokens(usage: &Value) -> u64 {
    usage["input_tokens"].as_u64().unwrap() + usage["output_tokens"].as_u64().unwrap()
}

/// The limit as flags, its reason, and the share of it that a bill is.
type Limit = ([&'static str; 2], &'static str, fn(subcontract_testkit::Usage) -> f64);
const LIMITS: [Limit; 2] = [
    (["--max-cost", "20"], "cost", |billed| billed.usd(Price::DEFAULT) / 20.0),
    (["--max-tokens", "1200000"], "tokens", |billed| billed.tokens() as f64 / 1.2e6),
];
const WIDE: [&str; 6] = ["run", "--json", "--read-only", "--max-agents=32", "--concurrency=32", "Root"];

#[track_caller]
fn assert_root_is_the_sum(cli: &Cli) -> Value {
    let all = Vec::from_iter(agents(cli).iter().map(|agent| show(cli, agent["id"].as_str().unwrap())));
    let own = Vec::from_iter(all.iter().flat_map(|agent| agent["assignments"].as_array().unwrap()));
    assert_eq!(own.iter().map(|own| tokens(&own["usage"])).sum::<u64>(), tokens(&all[0]["usage"]));
    assert!((own.iter().map(|own| usd(own)).sum::<f64>() - usd(&all[0])).abs() < 1e-6);
    all[0].clone()
}

#[test]
fn thirty_two_children_never_exceed_a_limit() {
    for (flags, reason, share) in LIMITS {
        let model = cast([("Root", vec![tasks("Child", 32), done()]), ("Child", vec![greedy()])]);
        let cli = cli(&model);
        cli.run(WIDE.iter().chain(&flags)).exits(3).json_has("/reason", reason);
        let billed = model.billed();
        assert!((0.98..=1.0).contains(&share(billed)), "{billed:?}");
        // The limit may be met before the last children are started.
        let statuses = statuses(&cli);
        assert!(statuses.len() > 8 && statuses.iter().all(|status| status == "paused"), "{statuses:?}");
        let root = assert_root_is_the_sum(&cli);
        assert_eq!(tokens(&root["usage"]), billed.tokens());
        assert!((usd(&root) - billed.usd(Price::DEFAULT)).abs() < 1e-6);
    }
}

#[test]
fn repeated_kills_never_exceed_a_limit() {
    for (flags, reason, share) in LIMITS {
        let gate = Gate::new();
        let model =
            cast([("Root", vec![tasks("Child", 32), done()]), ("Child", vec![greedy().held_midway(&gate)])]);
        let cli = cli(&model);
        let (mut command, mut kills, mut sent) = (cli.start(WIDE.iter().chain(&flags)), 0, 0);
        loop {
            eventually("a request or the end", || {
                gate.arrivals() > sent + 1 || command.has_exited() || kills > 3 && gate.arrivals() > sent
            });
            if command.has_exited() || kills == 8 {
                break;
            }
            command.kill();
            cli.kill_workers();
            eventually("the requests are abandoned", || model.in_flight() == 0);
            (kills, sent) = (kills + 1, gate.arrivals());
            command = cli.start(["resume", "--json", &id_of(&cli, "Root")]);
        }
        gate.open();
        command.wait().exits(3).json_has("/reason", reason).json_has("/usage/estimated", true);
        assert!(kills > 3 && share(model.billed()) <= 1.0, "{kills} kills, {:?}", model.billed());
        assert!(tokens(&assert_root_is_the_sum(&cli)["usage"]) >= model.billed().tokens());
    }
}

#[test]
fn one_kill_of_sixteen_busy_children_leaves_half_of_the_budget() {
    let gate = Gate::new();
    let model = cast([("Root", vec![tasks("Child", 16), done()]), ("Child", vec![held(&gate)])]);
    let cli = cli(&model);
    let id = spawn(&cli, "--read-only --max-cost 4", "Root");
    gate.wait_for(7);
    eventually("all are busy", || statuses(&cli).iter().filter(|status| *status == "running").count() == 16);
    let left = 4.0 - usd(&show(&cli, &id));
    cli.kill_workers();
    cli.run(["pause", &id]).success();
    let after = 4.0 - usd(&show(&cli, &id));
    assert!(after >= left / 2.0 && after < left * 0.6, "{left} before, {after} after");
    gate.open();
    cli.run(["resume", &id]).success();
}

#[test]
fn a_raised_limit_goes_on_from_that_step() {
    let model =
        cast([("Root", vec![tasks("Child", 3), done()]), ("Child", vec![greedy(), greedy(), done()])]);
    let cli = cli(&model);
    let id = cli.run(["run", "--json", "--max-cost", "0.6", "Root"]).exits(3).id();
    let sent = model.request_count();
    cli.run(["resume", "--json", &id]).exits(3).json_has("/reason", "cost");
    assert_eq!(model.request_count(), sent);
    cli.run(["resume", "--json", &id, "--max-cost", "5"]).success().json_has("/usage/requests", 11);
    assert_eq!((model.repeats(), statuses(&cli)), (0, vec!["completed".to_owned(); 4]));
}

#[test]
fn requests_are_counted_over_the_tree() {
    let model = cast([("Root", vec![tasks("Child", 8), done()]), ("Child", vec![look()])]);
    cli(&model)
        .run(["run", "--json", "--max-requests", "12", "Root"])
        .exits(3)
        .json_has("/reason", "requests");
    assert_eq!(model.request_count(), 12);
}

#[test]
fn time_is_counted_over_the_tree() {
    let slow = look().after(Duration::from_millis(100));
    let model = cast([("Root", vec![task("Child"), done()]), ("Child", vec![slow])]);
    let cli = cli(&model);
    let id =
        cli.run(["run", "--json", "--max-time", "500ms", "Root"]).exits(3).json_has("/reason", "time").id();
    assert!(model.request_count() <= 7);
    cli.run(["resume", "--json", &id]).exits(3).json_has("/reason", "time");
}

#[test]
fn a_looping_tree_stops_by_default_and_shows_its_spend_meanwhile() {
    let gate = Gate::new();
    let model = cast([
        ("Root", vec![task("Child")]),
        ("Child", vec![greedy(), greedy().held_midway(&gate), greedy()]),
    ]);
    let cli = cli(&model);
    let id = spawn(&cli, "", "Root");
    gate.wait_for(1);
    assert!(usd(&show(&cli, &id_of(&cli, "Child"))) > 0.24 && usd(&show(&cli, &id)) > 0.24);
    gate.open();
    cli.run(["wait", "--json", &id]).exits(3).json_has("/0/reason", "cost");
    assert!(model.billed().usd(Price::DEFAULT) <= 20.0);
}

#[test]
fn usage_is_shown_by_assignment_day_model_and_role() {
    let explore = task_with("Child", json!({"role": "explore"}));
    let model = cast([("Root", vec![explore, done()]), ("Child", vec![done()])]);
    let cli = cli(&model);
    let id = cli.run(["run", "--json", "Root"]).success().id();
    cli.run(["continue", &id, "More"]).success();
    cli.run(["show", "--json", &id])
        .json_has("/assignments/0/usage/requests", 2)
        .json_has("/assignments/1/usage/requests", 1);
    cli.run(["gc", "--older-than", "0"]).success();
    cli.run(["usage", "--json"])
        .json_has("/total/input_tokens", model.billed().input)
        .json_has("/by_model/0/name", Cli::MODEL)
        .json_has("/by_role/0/name", "explore")
        .json_has("/by_role/1/requests", 3);
    cli.run(["usage"]).success().stdout_has("DAY").stdout_has("4 requests");
}

#[test]
fn a_cost_limit_that_was_given_or_configured_refuses_an_unpriced_model() {
    let model = ScriptedModel::steps([done()]);
    let cli = cli(&model).unpriced();
    cli.run(["run", "--max-cost", "1", "Root"]).exits(2).stderr_has("price");
    let id = cli.run(["run", "--json", "Root"]).success().json_has("/usage/cost_usd", Value::Null).id();
    cli.run(["continue", &id, "--max-cost", "1", "More"]).exits(2).stderr_has("price");
    cli.config("[limits]\nmax_cost = 1").run(["run", "Root"]).exits(2).stderr_has("price");
    assert_eq!(model.request_count(), 1);
}

#[test]
fn a_cost_limit_is_not_escaped_through_an_unpriced_child() {
    let child = task_with("Child", json!({"model": "scripted/unpriced"}));
    let model = cast([("Root", vec![child, done()]), ("Child", vec![look()])]);
    let cli = cli(&model);
    cli.run(["run", "--max-cost", "1", "Root"]).success();
    assert_has(&results_of(&model, "Root")[0], "price of scripted/unpriced is unknown");
    let paused = cli.run(["run", "--json", "--max-requests", "2", "Root"]).exits(3);
    let id = paused.json_has("/usage/estimated", true).id();
    cli.run(["usage", "--json"]).json_has("/total/estimated", true).json_has("/by_model/0/estimated", false);
    cli.run(["resume", &id, "--max-requests", "9", "--max-cost", "1"])
        .exits(2)
        .stderr_has("scripted/unpriced");
}

#[test]
fn unreported_usage_shows_as_null_and_still_meets_the_limit() {
    let model = ScriptedModel::steps([look().without_usage()]);
    let cli = cli(&model).api(subcontract_testkit::Api::Chat);
    cli.run(["run", "--json", "--max-tokens", "30000", "Root"])
        .exits(3)
        .json_has("/reason", "tokens")
        .json_has("/usage/input_tokens", Value::Null)
        .json_has("/usage/cost_usd", Value::Null);
    assert!(model.billed().tokens() <= 30_000);
}

#[test]
fn time_spent_waiting_for_a_person_is_not_counted() {
    let ask = Answer::call("ask", json!({"question": "Which port?"}));
    let model = ScriptedModel::steps([ask, done()]);
    let cli = cli(&model);
    let id = spawn(&cli, "--read-only", "Root");
    let item = cli.run(["wait", "--json", &id]).exits(3).json()[0]["waiting_on"].as_str().unwrap().to_owned();
    let seconds = || show(&cli, &id)["seconds"].as_f64().unwrap();
    let before = seconds();
    cli.run(["pause", &id]).success();
    assert_eq!(seconds(), before);
    cli.run(["answer", &item, "8080"]).success();
    cli.run(["resume", &id]).success();
    assert!(seconds() > before);
}

#[test]
fn what_a_dead_worker_held_does_not_stall_the_rest_of_its_tree() {
    let (gate, root_gate) = (Gate::new(), Gate::new());
    let model = cast([
        ("Root", vec![task("Child"), look().held(&root_gate), done()]),
        ("Child", vec![done(), held(&gate).then(done())]),
    ]);
    let cli = cli(&model);
    let id = spawn(&cli, "--read-only --max-cost 1.1", "Root");
    root_gate.wait_for(1);
    let apart = cli.start(["continue", &id_of(&cli, "Child"), "More"]);
    gate.wait_for(1);
    apart.kill();
    cli.run(["send", &id, &"word ".repeat(6000)]).success();
    root_gate.open();
    cli.run(["wait", &id]).success();
    eventually("the child was taken up", || statuses(&cli) == ["completed"; 2]);
}
