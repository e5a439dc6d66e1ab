use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

named_enum! {
    /// Why a reply ended.
    pub enum Stop: "stop" {
        End = "end",
        ToolCalls = "tool_calls",
        Length = "length",
        Refusal = "refusal",
        /// The provider paused a long turn: send the history again as it is.
        Pause = "pause",
    }
}

/// A model's whole answer to one request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    /// The visible text. With `Stop::Refusal`, the refusal where there is one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    pub stop: Stop,
    /// The provider's own form, where it holds more than the fields above (reasoning state).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<Box<RawValue>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// Never empty, and unique in the conversation.
    pub id: String,
    pub name: String,
    /// The text of a JSON object. `None` if it was cut off or is not one: such a call never runs.
    pub arguments: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

/// What a model is told of a call. A failure here is the model's to deal with, not ours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub text: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// A guard refused the call. These are shown to the user as warnings.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub denied: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl ToolResult {
    pub fn ok(text: impl Into<String>) -> Self {
        Self { text: text.into(), failed: false, denied: false, images: Vec::new() }
    }

    pub fn failed(text: impl Into<String>) -> Self {
        Self { failed: true, ..Self::ok(text) }
    }

    pub fn denied(text: impl Into<String>) -> Self {
        Self { denied: true, ..Self::failed(text) }
    }
}

named_enum! {
    /// What a failed request calls for.
    pub enum FailureClass: "failure class" {
        /// Temporary: try again after a while.
        Retry = "retry",
        /// No connection could be made.
        Unreachable = "unreachable",
        /// A rate limit or an overload: slow down and try again.
        Throttled = "throttled",
        /// The context is too long.
        Overflow = "overflow",
        /// The provider no longer accepts the reasoning state in the history.
        Reasoning = "reasoning",
        Auth = "auth",
        Quota = "quota",
        Fatal = "fatal",
    }
}

/// A request that gave no reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub class: FailureClass,
    /// The provider's words, bounded, and with the key taken out.
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<Duration>,
}
