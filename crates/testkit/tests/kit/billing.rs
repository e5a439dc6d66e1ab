use subcontract_testkit::*;

use crate::client::{Client, Response};

/// The usage on the wire, read by each API's own rules.
fn reported(api: Api, response: &Response) -> Usage {
    let events = response.events();
    let last =
        |pointer: &str| events.iter().rev().find_map(|event| event.pointer(pointer)?.as_u64()).unwrap_or(0);
    let openai = |usage: &str, input: &str, output: &str| Usage {
        input: last(&format!("{usage}/{input}_tokens")),
        cached: last(&format!("{usage}/{input}_tokens_details/cached_tokens")),
        cache_write: 0,
        output: last(&format!("{usage}/{output}_tokens")),
    };
    match api {
        Api::Responses => openai("/response/usage", "input", "output"),
        Api::Chat => openai("/usage", "prompt", "completion"),
        Api::Anthropic => {
            let [plain, cached, cache_write] = ["", "cache_read_", "cache_creation_"]
                .map(|kind| last(&format!("/message/usage/{kind}input_tokens")));
            Usage {
                input: plain + cached + cache_write,
                cached,
                cache_write,
                output: last("/usage/output_tokens"),
            }
        }
    }
}

/// 2,000 tokens of prompt, marked for the cache.
fn long_client(model: &Server, api: Api) -> Client {
    let mut client = Client::new(model, api, &"word".repeat(2000));
    client.body["cache_control"] = json!({"type": "ephemeral"});
    client
}

#[test]
fn the_bill_is_what_was_reported_and_a_growing_history_reads_the_cache() {
    for api in Api::ALL {
        let model = ScriptedModel::steps([Answer::text("four".repeat(10)).reasoning("mull".repeat(5))]);
        let mut client = long_client(&model, api);
        let first = reported(api, &client.step());
        client.say("more");
        let second = reported(api, &client.step());

        assert!((2000..2030).contains(&first.input), "{first:?}");
        assert_eq!((first.output, second.input), (15, first.input + 15 + 1));
        assert_eq!((first.cached, second.cached), (0, first.input));
        let written = if api == Api::Anthropic { second.input } else { 0 };
        assert_eq!(first.cache_write + second.cache_write, written);
        assert_eq!(model.billed(), [first, second].into_iter().sum());
    }
}

#[test]
fn each_kind_of_token_has_its_price() {
    let usage = Usage { input: 7_000_000, cached: 2_000_000, cache_write: 4_000_000, output: 3_000_000 };
    assert_eq!(usage.usd(Price { input: 1.0, cached: 10.0, cache_write: 100.0, output: 1000.0 }), 3421.0);
}

#[test]
fn the_cache_misses_a_short_an_unmarked_and_a_differently_keyed_prompt() {
    let model = ScriptedModel::steps([Answer::text("ok")]);
    let mut keyed = long_client(&model, Api::Responses);
    keyed.send();
    keyed.body["prompt_cache_key"] = json!("another");
    keyed.send();
    for client in
        [Client::new(&model, Api::Chat, "short"), Client::new(&model, Api::Anthropic, &"word".repeat(2000))]
    {
        client.send();
        client.send();
    }
    assert_eq!((model.request_count(), model.billed().cached, model.billed().cache_write), (6, 0, 0));
}

#[test]
fn a_cache_mark_looks_twenty_blocks_back() {
    for (blocks, hits) in [(20, true), (21, false)] {
        let model = ScriptedModel::steps([Answer::text("ok")]);
        let mut client = long_client(&model, Api::Anthropic);
        client.send();
        (0..blocks).for_each(|_| client.say("more"));
        client.send();
        assert_eq!(model.billed().cached > 0, hits);
    }
}

#[test]
fn a_cache_entry_is_readable_once_its_response_has_begun() {
    let (before, midway) = (Gate::new(), Gate::new());
    let model = ScriptedModel::steps([Answer::text("ok").held(&before).held_midway(&midway)]);
    let client = long_client(&model, Api::Anthropic);
    let mut connections = Vec::new();
    for arrivals in 1..=3 {
        connections.push(client.open("1.1"));
        before.wait_for(arrivals);
        if arrivals == 2 {
            before.release(1);
            midway.wait_for(1);
        }
    }
    assert_eq!(
        Vec::from_iter(model.requests().iter().map(|request| request.billed.cached > 0)),
        [false, false, true]
    );
}

#[test]
fn an_abandoned_request_is_billed_and_a_refused_one_is_not() {
    let gate = Gate::new();
    let lost = Answer::text("lost").input_tokens(70).output_tokens(30).held(&gate);
    let model = ScriptedModel::in_order([Answer::overloaded(), Answer::quota().in_stream(), lost]);
    let client = Client::new(&model, Api::Anthropic, "go");
    assert_eq!((client.send().status, client.send().status, model.billed().tokens()), (529, 200, 0));
    let connection = client.open("1.1");
    gate.wait_for(1);
    assert_eq!(model.in_flight(), 1);
    drop(connection);
    eventually("the request is abandoned", || model.in_flight() == 0);
    assert_eq!((model.billed().tokens(), model.peak_in_flight()), (100, 1));
}

#[test]
fn usage_that_is_not_reported_is_still_billed() {
    for api in Api::ALL {
        let model = ScriptedModel::steps([Answer::text("ok").without_usage()]);
        assert!(!Client::new(&model, api, "go").send().body.contains("_tokens"));
        assert!(model.billed().tokens() > 0);
    }
}

#[test]
fn nothing_is_sent_or_billed_past_the_output_cap() {
    let long = format!("{}END", "☃".repeat(100));
    for (api, stop) in Api::ALL.into_iter().zip(["max_tokens", "response.incomplete", "length"]) {
        let answers = [
            (Answer::text(&long).and_call("END", json!({})), true),
            (Answer::call("read", json!({"path": long})), true),
            (Answer::text("ok").output_tokens(u64::MAX), false),
        ];
        for (answer, is_cut_off) in answers {
            let model = ScriptedModel::steps([answer]);
            let response = Client::new(&model, api, "go").cap(20).send();
            assert_eq!((reported(api, &response).output, model.billed().output), (20, 20));
            assert_eq!(response.body.contains(&format!("{stop:?}")), is_cut_off, "{}", response.body);
            assert!(!response.body.contains("END"));
        }
    }
}
