//! Streams that are split anywhere, and streams and errors that are damaged anywhere.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use subcontract_core::{Api, Failure, ToolResult};
use subcontract_model::backoff;
use subcontract_testkit::{mutations, seeds};

use crate::corpus::split;
use crate::support::{Answer, KEY, Server, delta, event, finish};

const APIS: [Api; 3] = [Api::Anthropic, Api::Responses, Api::Chat];

/// A reply that thinks, says `text` and calls `read`, each in these deltas. It used 70 and 9 tokens.
fn events(api: Api, text: &[&str], arguments: &[&str]) -> Vec<Value> {
    let each =
        |parts: &[&str], make: &dyn Fn(&str) -> Value| Vec::from_iter(parts.iter().map(|part| make(part)));
    match api {
        Api::Anthropic => {
            let start = |index: u8, block| json!({"type": "content_block_start", "index": index, "content_block": block});
            let more =
                |index: u8, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
            let usage = json!({"input_tokens": 60, "cache_read_input_tokens": 10});
            let end = json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}});
            [
                vec![
                    json!({"type": "message_start", "message": {"id": "m", "usage": usage}}),
                    start(0, json!({"type": "thinking", "thinking": "Hm."})),
                    more(0, json!({"type": "signature_delta", "signature": "s"})),
                    start(1, json!({"type": "text", "text": ""})),
                ],
                each(text, &|part| more(1, json!({"type": "text_delta", "text": part}))),
                vec![start(2, json!({"type": "tool_use", "id": "c", "name": "read", "input": {}}))],
                each(arguments, &|part| more(2, json!({"type": "input_json_delta", "partial_json": part}))),
                vec![end, json!({"type": "message_stop"})],
            ]
            .concat()
        }
        Api::Responses => {
            let done = |index: u8, item| json!({"type": "response.output_item.done", "output_index": index, "item": item});
            let call = json!({"type": "function_call", "call_id": "c", "name": "read", "arguments": arguments.concat()});
            let usage = json!({"input_tokens": 70, "output_tokens": 9, "total_tokens": 79});
            let rest = vec![
                done(0, json!({"type": "reasoning", "id": "r", "encrypted_content": "s"})),
                done(
                    1,
                    json!({"type": "message", "content": [{"type": "output_text", "text": text.concat()}]}),
                ),
                done(2, call),
                json!({"type": "response.completed", "response": {"output": [], "usage": usage}}),
            ];
            [each(text, &|part| json!({"type": "response.output_text.delta", "delta": part})), rest].concat()
        }
        Api::Chat => {
            let call = |fields: Value| delta(json!({"tool_calls": [fields]}));
            let usage =
                json!({"prompt_tokens": 70, "completion_tokens": 9, "total_tokens": 79, "cost": 0.01});
            [
                vec![delta(json!({"reasoning": "Hm.", "reasoning_details": [{"type": "reasoning.text", "text": "Hm."}]}))],
                each(text, &|part| delta(json!({"content": part}))),
                vec![call(json!({"index": 0, "id": "c", "function": {"name": "read"}, "extra_content": {"s": 1}}))],
                each(arguments, &|part| call(json!({"index": 0, "function": {"arguments": part}}))),
                vec![finish("tool_calls"), json!({"choices": [], "usage": usage})],
            ]
            .concat()
        }
    }
}

fn deltas<'a>(mut text: &'a str, random: &mut Rng) -> Vec<&'a str> {
    let mut deltas = Vec::new();
    while !text.is_empty() {
        let (delta, rest) = text.split_at(text.ceil_char_boundary(random.usize(1..8)));
        deltas.push(delta);
        text = rest;
    }
    deltas
}

/// In one of the many ways in which servers write the same events.
fn written(events: &[Value], random: &mut Rng) -> String {
    let mut body = String::from(random.choice(["", "\u{feff}"]).unwrap());
    for event in events {
        body += random.choice(["", "", ": ping\n\n", "event: x\n", "id: 1\nretry: 5\n", "\n"]).unwrap();
        let data = if random.bool() { event.to_string() } else { format!("{event:#}") };
        let start = random.choice(["data: ", "data:"]).unwrap();
        body.extend(data.lines().flat_map(|line| [start, line, "\n"]).chain(["\n"]));
    }
    body.replace('\n', random.choice(["\n", "\r\n", "\r"]).unwrap())
}

#[tokio::test]
async fn a_reply_is_the_same_however_it_is_written_and_split() {
    let server = Server::start().await;
    for seed in seeds(300) {
        let random = &mut Rng::with_seed(seed);
        let pieces =
            ["a", " ", "é", "€", "😀", "\n\n", "\r", "\"", "\\", "}", "data: ", "[DONE]", "\u{2028}"];
        let mut words = || String::from_iter((0..12).map(|_| random.choice(pieces).unwrap())) + ".";
        let (text, arguments) = (words(), json!({"path": words()}).to_string());
        let api = random.choice(APIS).unwrap();
        let events = events(api, &deltas(&text, random), &deltas(&arguments, random));
        let pieces = split(written(&events, random).as_bytes(), random);

        let attempt = server
            .exchange(&server.history(api, "test/model"), Answer { pieces, ..Answer::new(200, "") })
            .await;

        let reply = attempt.outcome.unwrap_or_else(|failure| panic!("seed {seed}: {failure:?}"));
        let calls = Vec::from_iter(reply.calls.into_iter().map(|call| (call.name, call.arguments)));
        assert_eq!((reply.text, calls), (text, vec![("read".into(), Some(arguments))]), "seed {seed}");
        assert_eq!((attempt.usage.input, attempt.usage.output), (Some(70), Some(9)), "seed {seed}");
    }
}

#[track_caller]
fn assert_fit_to_show(failure: &Failure) {
    let message = &failure.message;
    assert!(
        message.len() <= 2000 && !message.contains(char::is_control) && !message.contains(KEY),
        "{message:?}"
    );
    assert!(backoff(1, failure).as_secs() <= 600);
}

async fn read_damaged_streams(api: Api) {
    let server = Server::start().await;
    let whole = String::from_iter(events(api, &["Hel", "lo."], &["{\"path\":", "\"a\"}"]).iter().map(event));
    let failed =
        event(&json!({"type": "error", "error": {"type": "overloaded_error", "code": 529, "message": KEY}}));
    for body in mutations(&[&whole, &whole, &whole, &failed], 300) {
        let mut history = server.history(api, "test/model");
        let attempt = server.exchange(&history, Answer::new(200, body)).await;
        // The store adds these up, in 63 bits.
        assert!(attempt.usage.tokens() < 1 << 44 && attempt.usage.cost.unwrap_or_default().0 < 1 << 54);
        let reply = match attempt.outcome {
            Ok(reply) => reply,
            Err(failure) => {
                assert_fit_to_show(&failure);
                continue;
            }
        };
        for call in &reply.calls {
            let is_object = |text: &String| serde_json::from_str::<Map<_, _>>(text).is_ok();
            assert!(!call.id.is_empty() && call.arguments.iter().all(is_object), "{call:?}");
            assert_eq!(reply.calls.iter().filter(|other| other.id == call.id).count(), 1);
        }
        let result = ToolResult::ok("done");
        history.push_reply(&reply, true);
        history.push_results(&Vec::from_iter(reply.calls.iter().map(|call| (call, &result))));
        assert!(server.request(&history).await.json().is_object());
        server.log.lock().unwrap().requests.clear();
    }
}

#[tokio::test]
async fn a_damaged_anthropic_stream_fails_or_gives_a_reply_that_can_be_sent_back() {
    read_damaged_streams(Api::Anthropic).await;
}

#[tokio::test]
async fn a_damaged_responses_stream_fails_or_gives_a_reply_that_can_be_sent_back() {
    read_damaged_streams(Api::Responses).await;
}

#[tokio::test]
async fn a_damaged_chat_stream_fails_or_gives_a_reply_that_can_be_sent_back() {
    read_damaged_streams(Api::Chat).await;
}

/// An input's first line is the `Retry-After`, and the rest is the body.
#[tokio::test]
async fn any_error_is_fit_to_show() {
    let server = Server::start().await;
    let history = server.history(Api::Chat, "test/model");
    let examples = [
        format!(
            "1.5\n{}",
            json!({"error": {"message": format!("Bad key {KEY}"), "type": "rate_limit", "metadata": {"raw": "x"}}})
        ),
        format!("\n{}", json!({"error": {"code": "429", "details": [{"retryDelay": "31s"}]}})),
        "Mon, 04 Jan 2027 10:00:00 GMT\n<html>Bad gateway</html>".into(),
    ];
    for input in mutations(&examples, 500) {
        let (wait, body) = input.split_at(input.iter().position(|byte| *byte == b'\n').unwrap_or(0));
        let wait = String::from_iter(wait.iter().take(200).map(|byte| char::from((*byte).clamp(b' ', b'~'))));
        let status = [302, 400, 401, 402, 413, 429, 429, 500][input.len() % 8];
        let answer = Answer::new(status, body).header("retry-after", &wait);
        assert_fit_to_show(&server.failure(&history, answer).await);
        server.log.lock().unwrap().requests.clear();
    }
}
