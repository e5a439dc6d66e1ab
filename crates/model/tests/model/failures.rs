use std::time::Duration;

use serde_json::json;
use subcontract_core::Api;
use subcontract_core::FailureClass::{
    Auth, Fatal, Overflow, Quota, Reasoning, Retry, Throttled, Unreachable,
};

use crate::support::{Answer, Ending, KEY, Server, client, contract, delta, event, finish, started};

#[tokio::test]
async fn refusals_are_classed_by_cause_and_not_billed() {
    let cases = [
        (429, json!({"type": "insufficient_quota", "message": "Pay."}), Quota),
        (
            429,
            json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}),
            Quota,
        ),
        (429, json!({"details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}]}), Quota),
        (400, json!({"message": "You have reached your specified API usage limits."}), Quota),
        (402, json!({"message": "Insufficient Balance"}), Quota),
        (403, json!({"message": "Key limit exceeded (total limit)."}), Quota),
        (429, json!({"message": "Your prepayment credits are depleted."}), Quota),
        (
            429,
            json!({"message": "Tokens a minute: over the maximum context length for your tier"}),
            Throttled,
        ),
        (529, json!({"type": "overloaded_error"}), Throttled),
        (503, json!({"code": "server_is_overloaded"}), Throttled),
        (400, json!({"message": "prompt is too long: 210000 tokens > 200000 maximum"}), Overflow),
        (413, json!({"type": "request_too_large"}), Overflow),
        (400, json!({"message": "The block is bound to a different conversation."}), Reasoning),
        (408, json!(null), Retry),
        (502, json!("<html>Bad gateway</html>"), Retry),
        (403, json!({"code": 403}), Auth),
        (422, json!({"code": null}), Fatal),
    ];
    let server = Server::start().await;
    let history = server.history(Api::Chat, "test/model");
    for (status, error, class) in cases {
        for body in [json!({"error": error}), json!([{"error": error}])] {
            let attempt = server.exchange(&history, Answer::new(status, body.to_string())).await;
            assert_eq!((attempt.outcome.unwrap_err().class, attempt.billed), (class, false), "{body}");
        }
    }
}

#[tokio::test]
async fn an_error_inside_a_stream_is_never_a_success() {
    let cases = [
        (
            Api::Anthropic,
            json!({"type": "error", "error": {"type": "overloaded_error", "message": "No."}}),
            Throttled,
        ),
        (Api::Anthropic, json!({"type": "error", "error": {"type": "api_error", "message": "No."}}), Retry),
        (
            Api::Responses,
            json!({"type": "error", "code": "context_length_exceeded", "message": "No."}),
            Overflow,
        ),
        (
            Api::Responses,
            json!({"type": "error", "error": {"type": "insufficient_quota", "message": "No."}}),
            Quota,
        ),
        (
            Api::Responses,
            json!({"type": "response.failed", "response": {"error": {"message": "No."}}}),
            Retry,
        ),
        (
            Api::Responses,
            json!({"type": "error", "code": "data_residency_mismatch", "message": "No."}),
            Fatal,
        ),
        (Api::Chat, json!({"error": {"code": 400, "message": "No."}}), Fatal),
        (
            Api::Chat,
            json!({"error": {"code": "tool_use_failed", "status_code": 400, "message": "No."}}),
            Retry,
        ),
    ];
    let server = Server::start().await;
    for (api, error, class) in cases {
        let history = server.history(api, "test/model");
        for (events, billed) in [(vec![error.clone()], false), (vec![finish("stop"), error], true)] {
            let attempt = server.exchange(&history, Answer::events(&events)).await;
            let failure = attempt.outcome.unwrap_err();
            assert_eq!((failure.class, failure.message.as_str(), attempt.billed), (class, "No.", billed));
        }
    }
}

#[tokio::test]
async fn retry_after_is_read_in_every_form() {
    let limited = || Answer::new(429, "");
    let dated = limited().header("date", "Sat, 02 Jan 2027 10:00:00 GMT");
    let gemini = json!([{"error": {"details": [{"retryDelay": "3.5s"}]}}]).to_string();
    let cases = [
        (limited().header("retry-after", "1.5"), Some(1500), Throttled),
        (limited().header("retry-after", "9").header("retry-after-ms", "20"), Some(20), Throttled),
        (dated.header("retry-after", "Sat, 02 Jan 2027 10:00:07 GMT"), Some(7000), Throttled),
        (limited().header("retry-after", "Thu, 01 Jan 2015 00:00:00 GMT"), Some(0), Throttled),
        (limited().header("retry-after", "-1"), None, Throttled),
        (limited().header("retry-after", "7200"), Some(7_200_000), Quota),
        (Answer::new(429, gemini), Some(3500), Throttled),
        (Answer::new(402, "").header("retry-after", "1"), Some(1000), Throttled),
        (Answer::new(500, "").header("x-should-retry", "false"), None, Fatal),
    ];
    let server = Server::start().await;
    let history = server.history(Api::Chat, "test/model");
    for (answer, milliseconds, class) in cases {
        let failure = server.failure(&history, answer).await;
        assert_eq!((failure.retry_after, failure.class), (milliseconds.map(Duration::from_millis), class));
    }
}

#[tokio::test]
async fn a_stream_that_stalls_or_stops_is_retried_and_billed() {
    let spaces = delta(json!({"tool_calls": [{"index": 0, "function": {"arguments": "  "}}]}));
    let cases = [
        (Ending::Silence, "sent nothing"),
        (Ending::Repeat(event(&spaces)), "no progress"),
        (Ending::Repeat(": ping\n\n".into()), "no progress"),
        (Ending::Repeat(event(&delta(json!({"content": "more"})))), "did not end"),
        (Ending::Repeat("data: {\"choices\": [\n\n".into()), "unreadable"),
        (Ending::Cut, "broke"),
        (Ending::Whole, "ended before"),
    ];
    let attempts = cases.map(async |(ending, words)| {
        let server = Server::start().await;
        let mut contract = server.contract(Api::Chat, "test/model");
        contract.model.endpoint.idle_timeout = Duration::from_millis(100);
        let history = started(&contract);
        server.will_answer(Answer::events(&[delta(json!({"content": "Half"}))]).ending(ending));
        let attempt = server.client.send(&history, None, 100, || ()).await;
        let failure = attempt.outcome.unwrap_err();
        assert_eq!((failure.class, attempt.billed, attempt.usage.output), (Retry, true, None));
        // On a busy machine the idle timer may be the first to end any of these.
        assert!(
            failure.message.contains(words) || failure.message.contains("sent nothing"),
            "{}",
            failure.message
        );
    });
    for attempt in attempts.map(tokio::spawn) {
        attempt.await.unwrap();
    }
}

#[tokio::test]
async fn the_first_event_is_announced_and_a_dropped_request_leaves_no_text_behind() {
    let server = Server::start().await;
    let history = server.history(Api::Chat, "test/model");
    let hello = delta(json!({"content": "Hello"}));
    server.will_answer(Answer::new(200, event(&hello)).ending(Ending::Silence));
    let (began, has_begun) = tokio::sync::oneshot::channel();
    tokio::select! {
        attempt = server.client.send(&history, None, 100, || began.send(()).unwrap()) => panic!("{attempt:?}"),
        announced = has_begun => announced.unwrap(),
    }
    let attempt = server.exchange(&history, Answer::events(&[hello, finish("stop")])).await;
    assert_eq!(attempt.outcome.unwrap().text, "Hello");
}

#[tokio::test]
async fn an_endless_event_and_an_answer_that_is_no_stream_are_refused() {
    let server = Server::start().await;
    let history = server.history(Api::Chat, "test/model");
    let endless = Answer::new(200, "data: ").ending(Ending::Repeat("x".repeat(1 << 20)));
    for (answer, words) in [(endless, "16 MiB"), (Answer::new(200, "<html>Sign in</html>"), "base_url")] {
        let failure = server.failure(&history, answer).await;
        assert!(failure.class == Fatal && failure.message.contains(words), "{failure:?}");
    }
}

#[tokio::test]
async fn messages_are_bounded_and_hold_no_key_or_control_character() {
    let server = Server::start().await;
    let history = server.history(Api::Chat, "test/model");
    let error = json!({"error": {"message": format!("\u{1b}[2J{}", KEY.repeat(1000))}});
    let answers = [Answer::new(401, error.to_string()), Answer::new(200, KEY), Answer::events(&[error])];
    for answer in answers {
        let message = server.failure(&history, answer).await.message;
        assert!(message.contains("[key]") && !message.contains("sk-"), "{message}");
        assert!(message.len() <= 2000 && !message.contains('\u{1b}'));
    }
    let failure = server.client.send(&history, Some("sk-two\nlines"), 10, || ()).await.outcome.unwrap_err();
    assert!(failure.class == Auth && failure.message.starts_with("TEST_KEY"), "{failure:?}");
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (server, other) = (Server::start().await, Server::start().await);
    let redirect = Answer::new(307, "").header("location", &other.url);
    let failure = server.failure(&server.history(Api::Anthropic, "test/model"), redirect).await;
    assert!(failure.class == Fatal && failure.message.contains(&other.url), "{failure:?}");
    assert_eq!(other.log.lock().unwrap().connections, 0);
}

#[tokio::test]
async fn an_unreachable_server_is_named_without_its_password() {
    // Bound, so that nothing else can take the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let mut contract = contract(Api::Chat, "test/model");
    contract.model.endpoint.base_url = format!("http://user:password@{address}/v1");
    let attempt = client(&[]).send(&started(&contract), None, 10, || ()).await;
    let failure = attempt.outcome.unwrap_err();
    assert_eq!((failure.class, attempt.billed), (Unreachable, false));
    assert!(
        failure.message.contains(&format!("http://{address}/v1/chat/completions")),
        "{}",
        failure.message
    );
}
