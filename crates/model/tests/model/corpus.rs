//! Recorded traffic of real providers, from the folder that `SUBCONTRACT_CORPUS` names.

use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};
use subcontract_core::{FailureClass, ToolResult};
use subcontract_model::Attempt;

use crate::support::{Answer, Server};

/// Each expected reading in these folders, with its path. None without a corpus.
fn readings(folders: &[&str]) -> Vec<(PathBuf, Value)> {
    let Some(corpus) = std::env::var_os("SUBCONTRACT_CORPUS").map(PathBuf::from) else {
        // Written directly, since the test harness hides what a passing test prints.
        writeln!(std::io::stderr(), "skipped {folders:?}: SUBCONTRACT_CORPUS is not set").ok();
        return Vec::new();
    };
    let files = folders.iter().flat_map(|folder| std::fs::read_dir(corpus.join(folder)).unwrap());
    let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    assert!(!paths.is_empty());
    let read = |path: PathBuf| (path.clone(), serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap());
    paths.into_iter().map(read).collect()
}

fn summary(attempt: &Attempt) -> Value {
    let usage = attempt.usage;
    let usage = json!({"input": usage.input, "cached": usage.cached, "cache_write": usage.cache_write, "output": usage.output});
    let Ok(reply) = &attempt.outcome else { return json!({"stop": "error", "usage": usage}) };
    let parse = |text: &String| serde_json::from_str::<Value>(text).unwrap();
    let calls = reply
        .calls
        .iter()
        .map(|call| json!({"name": call.name, "arguments": call.arguments.as_ref().map(parse)}));
    json!({"stop": reply.stop, "usage": usage, "text": reply.text, "tool_calls": calls.collect::<Value>()})
}

fn wanted(reading: &Value) -> Value {
    let (stop, usage) = (&reading["stop"], &reading["usage"]);
    if stop == "error" {
        return json!({"stop": stop, "usage": usage});
    }
    let text = &reading[if stop == "refusal" { "refusal" } else { "text" }];
    json!({"stop": stop, "usage": usage, "text": text, "tool_calls": reading["tool_calls"]})
}

pub fn split(mut body: &[u8], random: &mut fastrand::Rng) -> Vec<Vec<u8>> {
    let mut pieces = Vec::new();
    while !body.is_empty() {
        let longest = if random.bool() { 4 } else { 600 };
        let (piece, rest) = body.split_at(random.usize(1..=longest.min(body.len())));
        pieces.push(piece.to_vec());
        body = rest;
    }
    pieces
}

#[tokio::test]
async fn recorded_streams_read_as_expected_however_they_are_split_and_can_be_sent_back() {
    let server = Server::start().await;
    let mut random = fastrand::Rng::with_seed(7);
    let mut wrong = Vec::new();
    for (path, reading) in readings(&["streams/anthropic", "streams/chat", "streams/responses"]) {
        let api = serde_json::from_value(reading["api"].clone()).unwrap();
        let mut history = server.history(api, &format!("{}/model", reading["provider"].as_str().unwrap()));
        let body = std::fs::read_to_string(path.with_extension("sse")).unwrap();
        let pieces = split(body.replace('\n', "\r\n").as_bytes(), &mut random);
        let in_pieces = server.exchange(&history, Answer { pieces, ..Answer::new(200, "") }).await;
        let whole = server.exchange(&history, Answer::new(200, body)).await;
        let mut readings = [summary(&whole), summary(&in_pieces)].into_iter();
        if let Some(got) = readings.find(|got| *got != wanted(&reading)) {
            wrong.push(format!("{}\n   got {got}\nwanted {}", path.display(), wanted(&reading)));
        }

        let Ok(reply) = whole.outcome else { continue };
        let traits = reading["traits"].to_string();
        if reading["stop"] == "tool_calls"
            && ["thinking", "reasoning"].iter().any(|word| traits.contains(word))
        {
            let kept = reply.native.is_some();
            assert!(
                kept || (api == subcontract_core::Api::Responses && !traits.contains("encrypted")),
                "{path:?}"
            );
        }
        let result = ToolResult::ok("done");
        history.push_reply(&reply, true);
        history.push_results(&reply.calls.iter().map(|call| (call, &result)).collect::<Vec<_>>());
        let sent = server.request(&history).await.json().to_string();
        for call in &reply.calls {
            assert_eq!(sent.matches(&format!("\"{}\"", call.id)).count(), 2, "{path:?}");
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn recorded_errors_fall_in_their_class() {
    let server = Server::start().await;
    for (path, reading) in readings(&["errors"]) {
        let history = server.history(serde_json::from_value(reading["api"].clone()).unwrap(), "test/model");
        let mut answer =
            Answer::new(reading["status"].as_u64().unwrap() as u16, reading["body"].as_str().unwrap());
        for (name, value) in reading["headers"].as_object().unwrap() {
            answer = answer.header(name, value.as_str().unwrap());
        }
        let failure = server.failure(&history, answer).await;
        let class =
            if failure.class == FailureClass::Throttled { FailureClass::Retry } else { failure.class };
        assert_eq!(class.name(), reading["class"], "{path:?}: {}", failure.message);
    }
}
