use subcontract_testkit::*;

use crate::client::Client;

/// A conversation whose call `one` has yet to be answered.
fn after_a_call(api: Api) -> (ScriptedModel, Client) {
    let model = ScriptedModel::steps([
        Answer::call("read", json!({"path": "a"})).call_id("one"),
        Answer::text("done"),
    ]);
    let mut client = Client::new(&model, api, "first words");
    client.step();
    (model, client)
}

fn after_a_result(api: Api) -> (ScriptedModel, Client) {
    let (model, mut client) = after_a_call(api);
    client.give_result("one", "its content");
    (model, client)
}

#[track_caller]
fn assert_refused(model: &Server, client: &Client, reason: &str) {
    let (billed, response) = (model.billed(), client.send());
    assert!(response.status == 400 && response.body.contains(reason), "{:?}: {}", client.api, response.body);
    assert_eq!((model.take_violations().len(), model.billed()), (1, billed));
}

#[track_caller]
fn every_api_refuses(reason: &str, start: fn(Api) -> (ScriptedModel, Client), tamper: fn(&mut Client)) {
    for api in Api::ALL {
        let (model, mut client) = start(api);
        tamper(&mut client);
        assert_refused(&model, &client, reason);
    }
}

#[test]
fn a_script_sees_the_same_request_in_every_api() {
    for api in Api::ALL {
        let calls = Answer::calls([("read", json!({"path": "é☃"})), ("read", json!({}))]);
        let model = ScriptedModel::steps([calls.and_text("Looking."), Answer::text("done")]);
        let mut client = Client::new(&model, api, "go");
        client.step();
        let history = client.body.to_string();
        let ids = history
            .split('"')
            .filter(|word| word.strip_prefix("call_").is_some_and(|n| n.parse::<u64>().is_ok()));
        ids.zip(["first", "second"]).for_each(|(id, text)| client.give_result(id, text));
        client.step();
        client.say("again");
        client.step();

        let (middle, last) = (model.request(1), model.last_request());
        assert_eq!((middle.step, middle.last_text.as_str(), middle.last_results().len()), (1, "second", 2));
        assert_eq!((last.step, last.prompt.as_str(), last.system.as_str()), (2, "go", "Be brief."));
        assert_eq!((last.max_output, last.key(), last.last_results().len()), (Some(1000), Some("dummy"), 0));
        assert_eq!(last.user_texts, ["go", "again"]);
        assert_eq!(last.calls[0].arguments, r#"{"path":"é☃"}"#);
        assert!(last.offers("read") && last.mentions("first") && !last.mentions("Looking"));
        assert!(last.extends(&middle) && !middle.extends(&last));
    }
}

#[test]
fn an_image_is_seen_wherever_its_api_puts_it() {
    let url = "data:image/png;base64,AAAA";
    for api in Api::ALL {
        let (model, mut client) = after_a_result(api);
        let history = client.history();
        let result = history.last_mut().unwrap();
        match api {
            Api::Anthropic => {
                let source = json!({"type": "base64", "media_type": "image/png", "data": "AAAA"});
                result["content"][0]["content"] = json!([{"type": "image", "source": source}]);
                result["content"][0]["is_error"] = json!(true);
            }
            Api::Responses => result["output"] = json!([{"type": "input_image", "image_url": url}]),
            Api::Chat => {
                history.push(
                    json!({"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}),
                );
            }
        }
        client.step();
        let request = model.last_request();
        assert_eq!(request.images, [Image { media_type: "image/png".into(), base64: "AAAA".into() }]);
        assert_eq!(request.results[0].failed, api == Api::Anthropic);
    }
}

#[test]
fn a_call_needs_its_result_before_anything_else() {
    every_api_refuses("has no result", after_a_call, |client| client.say("go on"));
    every_api_refuses("has no result", after_a_call, |client| {
        client.say("go on");
        client.give_result("one", "late");
    });
}

#[test]
fn a_result_needs_an_open_call() {
    every_api_refuses("has no open call", after_a_result, |client| client.give_result("one", "twice"));
    every_api_refuses("has no open call", after_a_result, |client| client.give_result("other", "stray"));
}

#[test]
fn a_call_id_is_used_once() {
    every_api_refuses("repeated", after_a_result, |client| {
        let asked = client.history().iter().position(|item| item["role"] == "user").unwrap();
        client.history().extend_from_within(asked + 1..);
    });
}

#[test]
fn a_message_needs_content() {
    every_api_refuses("empty content", after_a_result, |client| {
        client.history().push(json!({"role": "assistant", "content": []}));
        client.say("go on");
    });
    let (model, mut client) = after_a_result(Api::Anthropic);
    client.say(" \n");
    assert_refused(&model, &client, "blank");
}

#[test]
fn reasoning_state_comes_back_unchanged() {
    every_api_refuses("was dropped", after_a_result, Client::drop_reasoning);
    every_api_refuses("was changed", after_a_result, |client| client.replace("Thinking.", "Thinking!"));
}

#[test]
fn a_changed_prefix_is_legal_only_without_reasoning_state() {
    for api in Api::ALL {
        for (from, to) in
            [("Be brief.", "Be long."), ("first words", "other words"), ("object\"", "object\",\"a\":1")]
        {
            let (model, mut client) = after_a_result(api);
            client.replace(from, to);
            assert_refused(&model, &client, "the prefix was changed");
            client.drop_reasoning();
            client.step();
            client.say("and on");
            client.step();
        }
    }
}

#[test]
fn reasoning_state_that_was_refused_may_be_dropped() {
    for api in Api::ALL {
        let (model, mut client) = after_a_result(api);
        model.set_script(
            |request| if request.number == 1 { Answer::stale_reasoning() } else { Answer::text("ok") },
        );
        assert_eq!(client.send().status, 400);
        client.drop_reasoning();
        client.step();
    }
}

#[test]
fn cache_marks_may_move_and_number_four() {
    let (model, mut client) = after_a_result(Api::Anthropic);
    let mark = json!({"type": "ephemeral"});
    client.body["cache_control"] = mark.clone();
    client.body["tools"][0]["cache_control"] = mark.clone();
    client.body["system"] = json!([{"type": "text", "text": "Be brief.", "cache_control": mark}]);
    client.history()[2]["content"][0]["cache_control"] = mark.clone();
    assert_eq!(client.send().status, 200);
    client.history()[1]["content"][1]["cache_control"] = mark;
    assert_refused(&model, &client, "more than 4 cache marks");
}

#[test]
#[should_panic = "call one has no result"]
fn a_violation_fails_the_test() {
    let (_model, mut client) = after_a_call(Api::Chat);
    client.say("go on");
    client.send();
}

#[test]
fn a_bad_body_and_a_panicking_script_are_reported() {
    let server = Server::start(|_| panic!("out of answers")).unwrap();
    for api in Api::ALL {
        let mut client = Client::new(&server, api, "go");
        assert_refused(&server, &client, "out of answers");
        client.body = json!([1]);
        assert_refused(&server, &client, "not a JSON object");
    }
}
