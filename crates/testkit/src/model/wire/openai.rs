//! What Responses and Chat Completions have in common.

use serde_json::{Value, json};

use super::{STALE_REASONING, string};
use crate::model::answer::Problem;
use crate::model::request::Prompt;
use crate::{Image, Usage};

pub(super) fn error(problem: &Problem) -> (u16, Value) {
    const INVALID: &str = "invalid_request_error";
    let (status, kind, code, message) = match problem {
        Problem::Status(401, message) => (401, INVALID, Some("invalid_api_key"), message.as_str()),
        Problem::Status(429, message) => (429, "requests", Some("rate_limit_exceeded"), message.as_str()),
        Problem::Status(status @ 500.., message) => {
            (*status, "server_error", Some("server_error"), message.as_str())
        }
        Problem::Status(status, message) => (*status, INVALID, None, message.as_str()),
        Problem::Overloaded => {
            (503, "server_error", Some("server_is_overloaded"), "The server is overloaded.")
        }
        Problem::Overflow => (
            400,
            INVALID,
            Some("context_length_exceeded"),
            "Your input exceeds the context window of this model.",
        ),
        Problem::Quota => {
            (429, "insufficient_quota", Some("insufficient_quota"), "You exceeded your current quota.")
        }
        Problem::StaleReasoning => (400, INVALID, Some("invalid_encrypted_content"), STALE_REASONING),
    };
    (status, json!({"error": {"message": message, "type": kind, "param": null, "code": code}}))
}

/// The two APIs differ only in what they call input and output.
pub(super) fn usage(usage: Usage, input: &str, output: &str) -> Value {
    json!({
        format!("{input}_tokens"): usage.input,
        format!("{input}_tokens_details"): {"cached_tokens": usage.cached},
        format!("{output}_tokens"): usage.output,
        "total_tokens": usage.tokens(),
    })
}

pub(super) fn image(url: &Value, prompt: &mut Prompt) -> Image {
    let url = string(url);
    let halves = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    prompt.require(halves.is_some(), "an image is not a base64 data URL");
    let (media_type, base64) = halves.unwrap_or_default();
    Image { media_type: media_type.to_owned(), base64: base64.to_owned() }
}
