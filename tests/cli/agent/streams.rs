//! Streams that stall or break, and providers that refuse for a while.

use std::net::TcpListener;
use std::time::Duration;

use subcontract_testkit::{Answer, Api, ScriptedModel};

use super::{events, read};
use crate::cli;

#[test]
fn a_stream_that_goes_wrong_is_tried_again_and_its_text_is_not_doubled() {
    let half = || Answer::text("Half of it, and the rest.");
    let stalled = [half().stalls(), half().pings_forever(), Answer::endless_whitespace("read")];
    let broken = [half().drops(), half().ends_early(), Answer::hang_up(), Answer::overloaded().in_stream()];
    std::thread::scope(|scope| {
        for api in Api::ALL {
            let faults = stalled.iter().chain(&broken).cloned();
            scope.spawn(move || {
                for fault in faults {
                    let model = ScriptedModel::in_order([fault, Answer::text("Whole.")]);
                    let cli = cli(&model).api(api).idle_timeout("400ms");
                    let output = cli.run(["run", "Go", "--json", "--read-only"]).success();
                    assert!(!events(&cli, &output.id(), "request_failed").is_empty());
                    output.json_has("/report", "Whole.");
                    assert_eq!(model.request(0).body, model.last_request().body);
                }
            });
        }
    });
}

#[test]
fn retry_after_is_waited_out() {
    let wait = Duration::from_secs(1);
    let model = ScriptedModel::in_order([Answer::rate_limited(wait), Answer::text("Done.")]);
    cli(&model).run(["run", "Go", "--json"]).success().json_has("/usage/estimated", false);
    assert!(model.request(1).arrived - model.request(0).arrived >= wait);
}

#[test]
fn retries_are_bounded() {
    for (status, exit, reason, requests) in [(500, 1, "provider", 9), (429, 3, "quota", 21)] {
        let model = ScriptedModel::steps([Answer::error(status, "Later.").header("retry-after-ms", "1")]);
        cli(&model).run(["run", "Go", "--json"]).exits(exit).json_has("/reason", reason);
        assert_eq!(model.request_count(), requests);
    }
}

#[test]
fn a_spent_quota_pauses_at_once() {
    for api in Api::ALL {
        let model = ScriptedModel::in_order([read("README.md"), Answer::quota(), Answer::text("Done.")]);
        let cli = cli(&model).api(api);
        let id = cli.run(["run", "Go", "--json"]).exits(3).json_has("/reason", "quota").id();
        assert_eq!(model.request_count(), 2);
        cli.run(["resume", &id, "--json"]).success().json_has("/error", ());
    }
}

#[test]
fn refused_reasoning_state_is_dropped_and_the_work_goes_on() {
    for api in [Api::Anthropic, Api::Responses] {
        let answers = [read("README.md"), Answer::stale_reasoning(), read("."), Answer::text("Done.")];
        let model = ScriptedModel::in_order(answers);
        cli(&model).api(api).run(["run", "Go"]).success();
        assert!(model.request(2).body.len() < model.request(1).body.len());
    }
}

#[test]
fn an_unreachable_server_is_named_and_costs_nothing() {
    // The near end of a connection holds its port, and accepts nothing on it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let url = format!("http://{}/v1", holder.local_addr().unwrap());
    let model = ScriptedModel::steps([Answer::text("Never.")]);
    let cli = cli(&model).config(&format!("providers.scripted.base_url = '{url}'"));
    let output = cli.run(["run", "Go"]).exits(1).stderr_has("cannot reach").stderr_has(&url);
    output.stderr_has("0 requests");
}

#[test]
fn a_reply_with_too_many_calls_fails_the_agent_and_none_is_run() {
    for api in Api::ALL {
        let calls = (0..1001).map(|_| ("glob", subcontract_testkit::json!({"pattern": "*"})));
        let model = ScriptedModel::in_order([Answer::calls(calls)]);
        let cli = cli(&model).api(api);
        let output = cli.run(["run", "Go", "--json", "--read-only"]).exits(1);
        assert!(events(&cli, &output.id(), "result").is_empty());
        output.json_has("/reason", "provider").stdout_has("more than 1000 tool calls");
        assert_eq!(model.request_count(), 1);
    }
}
