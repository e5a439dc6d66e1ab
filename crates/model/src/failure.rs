//! Reads a provider's error for what it calls for.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use subcontract_core::{Failure, FailureClass, text};

const MESSAGE_BYTES: usize = 2000;
/// A provider that asks for a longer wait has run out for now: the agent pauses.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(300);

const QUOTA: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "usage_limit_exceeded",
    "usage_limit_reached",
    "billing_error",
    "credit balance is too low",
    "credits are depleted",
    "key limit exceeded",
    "specified api usage limits",
    "specified workspace api usage limits",
    "perday",
    "per-day",
];
const THROTTLED: &[&str] =
    &["rate_limit", "overloaded", "slow_down", "resource_exhausted", "too_many_requests"];
const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "request_too_large",
    "exceeds the context window",
    "exceed context limit",
    "context_length_exceeded",
    "maximum context length",
    "maximum prompt length",
    "exceed_context_size_error",
    "exceeds the available context size",
    "exceeds the maximum number of tokens",
    "no user query found",
];
const REASONING: &[&str] = &[
    "bound to a different conversation",
    "`signature` in `thinking`",
    "blocks in the latest assistant message cannot be modified",
    "invalid_encrypted_content",
    "items are not persisted",
    "of type 'reasoning' was provided without",
    "thought signature",
    "thought_signature",
];
const AUTH: &[&str] = &[
    "authentication_error",
    "permission_error",
    "invalid_api_key",
    "incorrect api key",
    "api key not valid",
    "pass a valid api key",
];
/// Permanent faults that llama.cpp reports as a 500.
const PERMANENT: &[&str] = &["requires --jinja", "cannot use both", "input is not supported"];
/// The model's own slip, which another sample may not repeat.
const MALFORMED_CALL: &[&str] = &["tool_use_failed", "output_parse_failed"];
const BAD_REQUEST: &[&str] = &["invalid_request", "invalid_prompt", "not_found", "_policy", "data_residency"];

pub(crate) fn new(class: FailureClass, message: impl Into<String>) -> Failure {
    Failure { class, message: message.into(), retry_after: None }
}

/// For an answer whose status is not a success.
pub(crate) fn of_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Failure {
    let body = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body.trim()));
    let mut failure = classify(Some(status.as_u16().into()), &body, retry_after(headers));
    failure.class = match (header(headers, "x-should-retry"), failure.class) {
        (Some("true"), FailureClass::Fatal) => FailureClass::Retry,
        (Some("false"), FailureClass::Retry) => FailureClass::Fatal,
        (_, class) => class,
    };
    if status.is_redirection() {
        let target = header(headers, "location").unwrap_or("another address");
        failure.message = format!("redirected to {target}; redirects are not followed, so check `base_url`");
    }
    let separator = if failure.message.is_empty() { "" } else { ": " };
    failure.message = format!("HTTP {}{separator}{}", status.as_u16(), failure.message);
    failure
}

/// For an error that follows a success status.
pub(crate) fn of_event(body: &Value) -> Failure {
    let error = error_in(body);
    let code = |name| error[name].as_u64().or_else(|| error[name].as_str()?.parse().ok());
    let status =
        ["status_code", "code", "status"].into_iter().filter_map(code).find(|code| (400..600).contains(code));
    classify(status, body, None)
}

/// Fit to be stored and shown: no key, no control characters, and bounded.
pub(crate) fn cleaned(mut failure: Failure, key: Option<&str>) -> Failure {
    // Anything shorter is a placeholder, and replacing it would only garble the words.
    if let Some(key) = key.filter(|key| key.len() >= 4) {
        failure.message = failure.message.replace(key, "[key]");
    }
    failure.message = text::head(&failure.message, MESSAGE_BYTES).replace(char::is_control, " ");
    failure
}

fn error_in(body: &Value) -> &Value {
    let body = body.get(0).unwrap_or(body);
    body.get("error").filter(|error| !error.is_null()).unwrap_or(body)
}

fn classify(status: Option<u64>, body: &Value, retry_after: Option<Duration>) -> Failure {
    let error = error_in(body);
    let said = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
    let mut message = said.map_or_else(|| error.to_string(), String::from);
    // OpenRouter keeps the upstream provider's words here.
    if let Some(upstream) = error["metadata"]["raw"].as_str() {
        message = format!("{message}: {upstream}");
    }
    // Gemini gives the wait in the body.
    let mut details = error["details"].as_array().into_iter().flatten();
    let retry_after = retry_after.or_else(|| {
        details.find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?, 1.0))
    });

    // Only the error's own fields: others may quote the model's output.
    let labels = ["type", "code", "status", "details"].map(|name| error[name].to_string());
    let words = format!("{message} {}", labels.join(" ")).to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let class = match status {
        _ if says(MALFORMED_CALL) => FailureClass::Retry,
        Some(402) if retry_after.is_some() => FailureClass::Throttled,
        Some(402) => FailureClass::Quota,
        _ if says(QUOTA) => FailureClass::Quota,
        // Before overflow: a limit on tokens a minute is put in much the same words.
        Some(429 | 529) => FailureClass::Throttled,
        None | Some(500..) if says(THROTTLED) => FailureClass::Throttled,
        Some(401 | 403) => FailureClass::Auth,
        Some(413) => FailureClass::Overflow,
        _ if says(OVERFLOW) => FailureClass::Overflow,
        _ if says(REASONING) => FailureClass::Reasoning,
        _ if says(AUTH) => FailureClass::Auth,
        _ if says(PERMANENT) => FailureClass::Fatal,
        None if says(BAD_REQUEST) => FailureClass::Fatal,
        None | Some(408 | 409 | 500..) => FailureClass::Retry,
        Some(_) => FailureClass::Fatal,
    };
    match retry_after.filter(|wait| class == FailureClass::Throttled && *wait > LONGEST_WAIT) {
        Some(wait) => {
            let message = format!("{message} (try again in {} minutes)", wait.as_secs().div_ceil(60));
            Failure { class: FailureClass::Quota, message, retry_after }
        }
        None => Failure { class, message, retry_after },
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

fn seconds(number: &str, per_second: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? / per_second).ok()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let date = |name| httpdate::parse_http_date(header(headers, name)?).ok();
    let number = |name, per_second| seconds(header(headers, name)?, per_second);
    number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(|| {
        // By the server's own clock where it gives one: ours may be off.
        let now = date("date").unwrap_or_else(SystemTime::now);
        Some(date("retry-after")?.duration_since(now).unwrap_or_default())
    })
}
