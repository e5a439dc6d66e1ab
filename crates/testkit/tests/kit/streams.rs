use std::io::Read;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use subcontract_testkit::*;

use crate::client::{Client, Response, read_until};

fn last_event(api: Api) -> &'static str {
    match api {
        Api::Anthropic => "message_stop",
        Api::Responses => "response.completed",
        Api::Chat => "[DONE]",
    }
}

#[test]
fn a_chain_of_answers_follows_the_attempts_of_each_conversation() {
    let throttled = Answer::rate_limited(Duration::from_millis(1500));
    let model = ScriptedModel::steps([throttled.then(Answer::overflow()).then(Answer::text("ok"))]);
    for api in Api::ALL {
        let client = Client::new(&model, api, "go");
        let responses = [(); 4].map(|()| client.send());
        assert_eq!(responses.each_ref().map(|response| response.status), [429, 400, 200, 200]);
        assert!(
            responses[0].head.contains("retry-after: 1.5") && responses[3].body.contains(last_event(api))
        );
    }
    assert_eq!(model.repeats(), 9);
}

#[test]
fn a_broken_stream_has_its_first_delta_and_no_end() {
    let text = || Answer::text("HEADTAIL");
    let failing = Answer::error(500, "it broke").in_stream().and_text("HEADTAIL");
    for api in Api::ALL {
        for (answer, ends_properly) in
            [(text().drops(), false), (text().ends_early(), true), (failing.clone(), true)]
        {
            let model = ScriptedModel::steps([answer]);
            let Response { status, body, .. } = Response::read(Client::new(&model, api, "go").open("1.1"));
            assert!(status == 200 && body.contains("HEAD") && !body.contains("TAIL"), "{body}");
            assert!(!body.contains(last_event(api)));
            assert_eq!(body.ends_with("\r\n0\r\n\r\n"), ends_properly);
        }
        let model = ScriptedModel::in_order([failing.clone(), Answer::hang_up()]);
        let client = Client::new(&model, api, "go");
        assert_eq!(client.send().events().last().unwrap()["error"]["message"], "it broke");
        assert_eq!(client.open("1.1").read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn an_endless_stream_lasts_until_its_client_leaves() {
    for api in Api::ALL {
        let ping = if api == Api::Anthropic { "event: ping" } else { ": keep-alive" };
        for (answer, words, times) in [
            (Answer::text("HEADTAIL").stalls(), "HEAD", 1),
            (Answer::text("HEADTAIL").pings_forever(), ping, 4),
            (Answer::endless_whitespace("read"), r#":" ""#, 4),
        ] {
            let model = ScriptedModel::steps([answer]);
            let mut connection = Client::new(&model, api, "go").open("1.0");
            assert!(!read_until(&mut connection, words, times).contains("TAIL"));
            assert_eq!(model.in_flight(), 1);
            drop(connection);
            eventually("the stream is abandoned", || model.in_flight() == 0);
        }
    }
}

#[test]
fn a_gate_that_too_few_reach_says_so() {
    let error = Gate::new().try_wait_for(2, Duration::ZERO).unwrap_err();
    assert!(error.to_string().contains("only 0 of 2"));
}

/// The clients are a second run of this test, so that neither process needs files for both ends.
#[test]
fn ten_thousand_requests_are_held_at_once() {
    const REQUESTS: usize = 10_000;
    let maximum = getrlimit(Resource::Nofile).maximum;
    if maximum.is_some_and(|files| files < REQUESTS as u64 + 1000) || cfg!(target_os = "macos") {
        return skipped("a process may not open enough files");
    }
    if let Ok(address) = std::env::var("SCRIPTED_MODEL_ADDRESS") {
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
        let client = Client::at(address.parse().unwrap(), Api::Chat, "go");
        for connection in Vec::from_iter((0..REQUESTS).map(|_| client.open("1.0"))) {
            assert!(Response::read(connection).body.ends_with("[DONE]\n\n"));
        }
        return;
    }
    let gate = Gate::new();
    let model = ScriptedModel::steps([Answer::text("ok").held(&gate)]);
    let cli = Cli::new(std::env::current_exe().unwrap())
        .variable("SCRIPTED_MODEL_ADDRESS", model.address().to_string());
    let clients = cli.start(["ten_thousand_requests_are_held_at_once"]);
    gate.wait_for(REQUESTS);
    assert_eq!(model.in_flight(), REQUESTS);
    gate.open();
    clients.wait().success();
}
