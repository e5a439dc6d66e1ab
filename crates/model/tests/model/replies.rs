//! Streams of kinds that no recording shows.

use serde_json::{Value, json};
use subcontract_core::{Api, FailureClass, Money, Price, Rates, Reply, Stop};

use crate::support::{Answer, Ending, Server, delta, event, finish, started};

/// The reply, and the messages that it becomes after a trip through the journal.
async fn round_trip(api: Api, events: &[Value], with_reasoning: bool) -> (Reply, Vec<Value>) {
    let server = Server::start().await;
    let mut contract = server.contract(api, "test/model");
    contract.system.clear();
    let mut history = started(&contract);
    let reply = server.exchange(&history, Answer::events(events)).await.outcome.unwrap();
    let reply: Reply = serde_json::from_str(&serde_json::to_string(&reply).unwrap()).unwrap();
    history.push_reply(&reply, with_reasoning);
    let sent = server.request(&history).await.json();
    (reply, sent[if api == Api::Responses { "input" } else { "messages" }].as_array().unwrap()[1..].to_vec())
}

/// A Messages stream of blocks, each with its deltas.
fn message(blocks: &[(Value, Vec<Value>)], stop_reason: &str) -> Vec<Value> {
    let usage =
        json!({"input_tokens": 10, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 50});
    let start = json!({"type": "message_start", "message": {"id": "m", "usage": usage}});
    let mut events = vec![start.clone(), start, json!({"type": "a_future_event"})];
    for (index, (block, deltas)) in blocks.iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 7}}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn tool_use(arguments: &str) -> (Value, Vec<Value>) {
    let block = json!({"type": "tool_use", "id": "t", "name": "read", "input": {}});
    (block, vec![json!({"type": "input_json_delta", "partial_json": arguments})])
}

fn thinking() -> (Value, Vec<Value>) {
    (
        json!({"type": "thinking", "thinking": ""}),
        vec![json!({"type": "signature_delta", "signature": "signed"})],
    )
}

fn response(items: &[Value]) -> Vec<Value> {
    let done = items.iter().map(|item| json!({"type": "response.output_item.done", "item": item}));
    done.chain([json!({"type": "response.completed", "response": {"output": []}})]).collect()
}

fn fragment(index: Option<u32>, id: &str, name: Option<&str>, arguments: &str) -> Value {
    delta(
        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
    )
}

#[tokio::test]
async fn thinking_goes_back_in_order_unless_it_is_dropped() {
    let redacted = json!({"type": "redacted_thinking", "data": "opaque"});
    let events = message(&[thinking(), (redacted.clone(), Vec::new()), tool_use(r#"{"n": 1}"#)], "tool_use");
    let called = json!({"type": "tool_use", "id": "t", "name": "read", "input": {"n": 1}});
    let signed = json!({"type": "thinking", "thinking": "", "signature": "signed"});
    assert_eq!(
        round_trip(Api::Anthropic, &events, true).await.1[0]["content"],
        json!([signed, redacted, called])
    );
    assert_eq!(round_trip(Api::Anthropic, &events, false).await.1[0]["content"], json!([called]));
}

#[tokio::test]
async fn a_reply_of_thinking_alone_does_not_end_in_it() {
    let (reply, sent) = round_trip(Api::Anthropic, &message(&[thinking()], "end_turn"), true).await;
    assert_eq!((reply.text.as_str(), &sent[0]["content"][1]["type"]), ("", &json!("text")));
}

#[tokio::test]
async fn a_cut_off_call_has_no_arguments_and_a_refused_one_is_discarded() {
    for arguments in ["", r#"{"path": "a"#] {
        let (reply, sent) =
            round_trip(Api::Anthropic, &message(&[tool_use(arguments)], "max_tokens"), true).await;
        assert_eq!((reply.stop, &reply.calls[0].arguments), (Stop::Length, &None));
        assert!(reply.native.is_none());
        assert_eq!(sent[0]["content"][0]["input"], json!({}));
    }
    let (reply, _) = round_trip(Api::Anthropic, &message(&[tool_use("{}")], "refusal"), true).await;
    assert_eq!((reply.stop, reply.calls.len()), (Stop::Refusal, 0));
}

#[tokio::test]
async fn a_reply_that_the_provider_stopped_is_no_answer() {
    let server = Server::start().await;
    let ending = async |api, events: &[Value]| {
        let attempt = server.exchange(&server.history(api, "test/model"), Answer::events(events)).await;
        attempt.outcome.map(|reply| reply.stop).map_err(|failure| failure.class)
    };
    for (reason, expected) in [
        ("aborted", Err(FailureClass::Retry)),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", Err(FailureClass::Retry)),
        ("content_filter: RECITATION", Ok(Stop::Refusal)),
        ("SAFETY", Ok(Stop::Refusal)),
        ("MAX_TOKENS", Ok(Stop::Length)),
        ("eos", Ok(Stop::End)),
    ] {
        let events = [delta(json!({"content": "Half"})), finish(reason)];
        assert_eq!(ending(Api::Chat, &events).await, expected, "{reason}");
    }
    let events = message(&[tool_use("{}")], "schema_enforcement_failed");
    assert_eq!(ending(Api::Anthropic, &events).await, Err(FailureClass::Retry));
}

#[tokio::test]
async fn a_made_up_tool_name_goes_back_in_a_form_that_providers_take() {
    let long = "x".repeat(300);
    for (name, expected) in [("functions.read", "functions_read"), (" read\n", "read"), (&long, &long[..64])]
    {
        let call = json!({"type": "function_call", "call_id": "a", "name": name, "arguments": "{}"});
        let sealed = json!({"type": "reasoning", "encrypted_content": "opaque"});
        let (reply, sent) = round_trip(Api::Responses, &response(&[sealed, call]), true).await;
        assert_eq!((reply.calls[0].name.as_str(), &sent[1]["name"]), (expected, &json!(expected)));
    }
}

#[tokio::test]
async fn the_messages_of_one_response_are_paragraphs() {
    let said = |text| json!({"type": "message", "content": [{"type": "output_text", "text": text}]});
    let events = response(&[said("Looking."), said(" "), said("# Report")]);
    assert_eq!(round_trip(Api::Responses, &events, true).await.0.text, "Looking.\n\n# Report");
}

#[tokio::test]
async fn a_call_closed_as_empty_at_the_cap_is_cut_off() {
    let usage = json!({"usage": {"prompt_tokens": 5, "completion_tokens": 16_000}});
    let events = [fragment(Some(0), "a", Some("read"), "{}"), finish("tool_calls"), usage];
    let (reply, _) = round_trip(Api::Chat, &events, true).await;
    assert_eq!((reply.stop, &reply.calls[0].arguments), (Stop::Length, &None));
}

#[tokio::test]
async fn reasoning_items_go_back_only_with_their_content_and_a_follower() {
    let sealed = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"});
    let bare = json!({"type": "reasoning", "id": "rs_2", "summary": []});
    let said = json!({
        "type": "message", "id": "m", "role": "assistant", "phase": "commentary",
        "content": [{"type": "output_text", "text": "Looking."}],
    });
    let sent =
        round_trip(Api::Responses, &response(&[sealed.clone(), said.clone(), sealed.clone()]), true).await.1;
    assert_eq!(sent, [sealed.clone(), said.clone()]);
    let sent = round_trip(Api::Responses, &response(&[bare, said]), true).await.1;
    assert_eq!((sent.len(), &sent[0]["id"], &sent[0]["phase"]), (1, &Value::Null, &json!("commentary")));
    assert!(round_trip(Api::Responses, &response(&[sealed]), true).await.0.native.is_none());
}

#[tokio::test]
async fn chat_reasoning_goes_back_under_the_name_that_it_came_with() {
    let detail =
        |name: &str, text| delta(json!({"reasoning_details": [{"type": "reasoning.text", name: text}]}));
    let signature = json!({"google": {"thought_signature": "signed"}});
    let events = [
        delta(json!({"reasoning_content": "Hm"})),
        delta(json!({"reasoning_content": "m."})),
        detail("text", "Hm"),
        detail("text", "m."),
        detail("signature", "sealed"),
        fragment(None, "a", Some("read"), "{}"),
        delta(json!({"extra_content": signature})),
        finish("stop"),
    ];
    let (reply, sent) = round_trip(Api::Chat, &events, true).await;
    assert_eq!(reply.stop, Stop::ToolCalls);
    assert_eq!(sent[0]["reasoning_content"], "Hmm.");
    assert_eq!(
        sent[0]["reasoning_details"],
        json!([{"type": "reasoning.text", "text": "Hmm.", "signature": "sealed"}])
    );
    assert_eq!(sent[0]["tool_calls"][0]["extra_content"], signature);
}

#[tokio::test]
async fn calls_are_told_apart_whatever_their_indexes_and_ids() {
    let read = Some("read");
    let (one, two) = (r#"{"n":1}"#, r#"{"n":2}"#);
    let streams = [
        vec![fragment(None, "", read, one), fragment(None, "", read, two)],
        vec![
            fragment(Some(0), "a", read, one),
            fragment(Some(0), "b", read, ""),
            fragment(Some(0), "", None, two),
        ],
        vec![fragment(Some(0), "same", read, one), fragment(Some(1), "same", read, two)],
        vec![
            fragment(Some(1), "a", read, r#"{"n""#),
            fragment(Some(2), "b", read, two),
            fragment(Some(1), "a", read, ":1}"),
        ],
    ];
    for mut events in streams {
        events.push(finish("stop"));
        let calls = round_trip(Api::Chat, &events, true).await.0.calls;
        assert_eq!(
            calls.iter().map(|call| call.arguments.as_deref()).collect::<Vec<_>>(),
            [Some(one), Some(two)]
        );
        assert!(calls[0].id != calls[1].id && calls.iter().all(|call| !call.id.is_empty()), "{calls:?}");
    }
}

#[tokio::test]
async fn an_id_from_an_earlier_step_is_replaced() {
    let server = Server::start().await;
    let mut history = server.history(Api::Chat, "test/model");
    let answer = Answer::events(&[fragment(Some(0), "call_0", Some("read"), "{}"), finish("tool_calls")]);
    let first = server.exchange(&history, answer.clone()).await.outcome.unwrap();
    history.push_reply(&first, true);
    assert_eq!(first.calls[0].id, "call_0");
    assert_ne!(server.exchange(&history, answer).await.outcome.unwrap().calls[0].id, "call_0");
}

#[tokio::test]
async fn loose_framing_reads_the_same_wherever_it_is_split() {
    let body = format!(
        "\u{feff}data:{{\"choices\":\r\ndata: [{{\"delta\":{{\"content\":\"naïve 🦀\"}}}}]}}\r\n\r\n\
         : keep-alive\n\nunknown: field\nno colon\n\ndata: {}",
        finish("stop")
    );
    let server = Server::start().await;
    let history = server.history(Api::Chat, "test/model");
    for at in 0..body.len() {
        let pieces = <[_; 2]>::from(body.as_bytes().split_at(at)).map(Vec::from).into();
        let attempt = server.exchange(&history, Answer { pieces, ..Answer::new(200, "") }).await;
        assert_eq!(attempt.outcome.unwrap().text, "naïve 🦀", "split at {at}");
    }
}

#[tokio::test]
async fn cost_is_the_providers_or_else_from_the_price_and_never_a_guess() {
    let server = Server::start().await;
    let cost = async |api, answer| {
        let mut contract = server.contract(api, "test/model");
        let base = Rates { input: 1.0, cached: 0.1, cache_write: 2.0, output: 10.0 };
        contract.model.price = Some(Price { base, tiers: Vec::new() });
        let attempt = server.exchange(&started(&contract), answer).await;
        assert!(attempt.billed && attempt.outcome.is_ok());
        attempt.usage.cost
    };
    let chat = |usage| Answer::events(&[finish("stop"), json!({"usage": usage})]);
    assert_eq!(cost(Api::Anthropic, Answer::events(&message(&[], "end_turn"))).await, Some(Money(190_000)));
    let hidden_reasoning = json!({"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109});
    assert_eq!(cost(Api::Chat, chat(hidden_reasoning)).await, Some(Money(775_000)));
    let own_key = json!({"cost": 0.25, "is_byok": true, "cost_details": {"upstream_inference_cost": 1.0}});
    assert_eq!(cost(Api::Chat, chat(own_key)).await, Some(Money::from_usd(1.25)));
    assert_eq!(cost(Api::Chat, chat(json!({"prompt_tokens": 0, "completion_tokens": 0}))).await, None);
    assert_eq!(cost(Api::Chat, Answer::new(200, event(&finish("stop"))).ending(Ending::Cut)).await, None);
}
