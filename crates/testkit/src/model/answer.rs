//! What a script says to a request, in terms that fit every API.

use std::time::Duration;

use serde_json::Value;

use super::{Call, Gate};

/// An answer that says or calls something carries reasoning state, as a current model's does.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub(super) thought: Option<String>,
    pub(super) text: String,
    /// Without an id, a call gets a fresh one.
    pub(super) calls: Vec<(Option<String>, Call)>,
    pub(super) stop: Stop,
    pub(super) input_tokens: Option<u64>,
    pub(super) output_tokens: Option<u64>,
    pub(super) hides_usage: bool,
    pub(super) delivery: Delivery,
    pub(super) headers: Vec<(String, String)>,
    pub(super) latency: Option<Duration>,
    pub(super) gate: Option<Gate>,
    pub(super) midway_gate: Option<Gate>,
    next_attempt: Option<Box<Answer>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Stop {
    #[default]
    End,
    Length,
    Refusal,
}

#[derive(Clone, Debug)]
pub(super) enum Delivery {
    Stream(Ending),
    Error(Problem),
    Raw { status: u16, body: String },
    HangUp,
}

/// What follows the first delta of a stream.
#[derive(Clone, Debug)]
pub(super) enum Ending {
    Complete,
    Stall,
    Pings,
    Whitespace,
    Drop,
    EndOfBody,
    Error(Problem),
}

/// An error that each API words in its own way.
#[derive(Clone, Debug)]
pub(super) enum Problem {
    Status(u16, String),
    Overloaded,
    Overflow,
    Quota,
    StaleReasoning,
}

impl Default for Delivery {
    fn default() -> Self {
        Self::Stream(Ending::Complete)
    }
}

const THOUGHT: &str = "Thinking.";

/// Replies.
impl Answer {
    pub fn text(text: impl Into<String>) -> Self {
        Self::empty().reasoning(THOUGHT).and_text(text)
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::raw_call(tool, arguments.to_string())
    }

    /// A call whose arguments are sent as they are: empty, broken or oddly spaced.
    pub fn raw_call(tool: &str, arguments: impl Into<String>) -> Self {
        Self::empty().reasoning(THOUGHT).push_call(tool, arguments.into())
    }

    /// Several calls in one step.
    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let start = Self::empty().reasoning(THOUGHT);
        calls.into_iter().fold(start, |answer, (tool, arguments)| answer.and_call(tool, arguments))
    }

    /// A normal end with no content.
    pub fn empty() -> Self {
        Self::default()
    }

    pub fn refusal(text: impl Into<String>) -> Self {
        Self { stop: Stop::Refusal, ..Self::empty().and_text(text) }
    }

    /// Text comes before the calls.
    pub fn and_text(mut self, text: impl Into<String>) -> Self {
        self.text.push_str(&text.into());
        self
    }

    pub fn and_call(self, tool: &str, arguments: Value) -> Self {
        self.push_call(tool, arguments.to_string())
    }

    /// Chooses the last call's id, which may be empty or used before.
    pub fn call_id(mut self, id: &str) -> Self {
        if let Some((chosen, _)) = self.calls.last_mut() {
            *chosen = Some(id.to_owned());
        }
        self
    }

    pub fn reasoning(self, thought: impl Into<String>) -> Self {
        Self { thought: Some(thought.into()), ..self }
    }

    pub fn without_reasoning(self) -> Self {
        Self { thought: None, ..self }
    }

    /// Ends as at the output cap, halfway through the last call's arguments if there is a call.
    pub fn cut_off(mut self) -> Self {
        if let Some((_, Call { arguments, .. })) = self.calls.last_mut() {
            arguments.truncate(arguments.floor_char_boundary(arguments.len() / 2));
        }
        Self { stop: Stop::Length, ..self }
    }

    /// Reports and bills this input, none of it cached.
    pub fn input_tokens(self, tokens: u64) -> Self {
        Self { input_tokens: Some(tokens), ..self }
    }

    /// Reports and bills this output, or the request's cap if that is less.
    pub fn output_tokens(self, tokens: u64) -> Self {
        Self { output_tokens: Some(tokens), ..self }
    }

    /// Reports no usage, and bills it all the same.
    pub fn without_usage(self) -> Self {
        Self { hides_usage: true, ..self }
    }

    fn push_call(mut self, tool: &str, arguments: String) -> Self {
        self.calls.push((None, Call { id: String::new(), name: tool.to_owned(), arguments }));
        self
    }
}

/// Errors. None is billed.
impl Answer {
    /// An HTTP error with the API's own form of body.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self::problem(Problem::Status(status, message.into()))
    }

    /// A 429 with `Retry-After`.
    pub fn rate_limited(retry_after: Duration) -> Self {
        Self::error(429, "Rate limit reached.").header("retry-after", retry_after.as_secs_f64().to_string())
    }

    pub fn overloaded() -> Self {
        Self::problem(Problem::Overloaded)
    }

    /// The context is too long.
    pub fn overflow() -> Self {
        Self::problem(Problem::Overflow)
    }

    /// The quota is spent.
    pub fn quota() -> Self {
        Self::problem(Problem::Quota)
    }

    /// Refuses the reasoning state in the request, which may from then on be left out.
    pub fn stale_reasoning() -> Self {
        Self::problem(Problem::StaleReasoning)
    }

    /// Exactly this status and body.
    pub fn raw(status: u16, body: impl Into<String>) -> Self {
        Self { delivery: Delivery::Raw { status, body: body.into() }, ..Self::empty() }
    }

    /// Closes the connection without a response.
    pub fn hang_up() -> Self {
        Self { delivery: Delivery::HangUp, ..Self::empty() }
    }

    /// Sends this error as an event in a 200. After `and_text` it follows the first delta, and is billed.
    pub fn in_stream(self) -> Self {
        match self.delivery.clone() {
            Delivery::Error(problem) => self.ending(Ending::Error(problem)),
            _ => self,
        }
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    fn problem(problem: Problem) -> Self {
        Self { delivery: Delivery::Error(problem), ..Self::empty() }
    }
}

/// Streams that go wrong after their first delta. They are billed in full.
impl Answer {
    /// Stays open and silent.
    pub fn stalls(self) -> Self {
        self.ending(Ending::Stall)
    }

    pub fn pings_forever(self) -> Self {
        self.ending(Ending::Pings)
    }

    /// A call whose arguments are spaces without end.
    pub fn endless_whitespace(tool: &str) -> Self {
        Self::raw_call(tool, "  ").without_reasoning().ending(Ending::Whitespace)
    }

    /// Breaks the connection.
    pub fn drops(self) -> Self {
        self.ending(Ending::Drop)
    }

    /// Ends the body properly, but without the API's last event.
    pub fn ends_early(self) -> Self {
        self.ending(Ending::EndOfBody)
    }

    fn ending(self, ending: Ending) -> Self {
        Self { delivery: Delivery::Stream(ending), ..self }
    }
}

/// Timing.
impl Answer {
    /// Sends nothing until the gate lets the request through.
    pub fn held(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// Sends the first delta, then waits at the gate.
    pub fn held_midway(self, gate: &Gate) -> Self {
        Self { midway_gate: Some(gate.clone()), ..self }
    }

    /// A model's latency, for demos and benchmarks. Tests use gates.
    pub fn after(self, latency: Duration) -> Self {
        Self { latency: Some(latency), ..self }
    }

    /// Gives `next` when the same conversation is sent again. The last of a chain is given from then on.
    pub fn then(mut self, next: Self) -> Self {
        self.next_attempt = Some(Box::new(match self.next_attempt.take() {
            Some(earlier) => earlier.then(next),
            None => next,
        }));
        self
    }

    pub(super) fn for_attempt(mut self, attempt: usize) -> Self {
        match self.next_attempt.take() {
            Some(next) if attempt > 0 => next.for_attempt(attempt - 1),
            _ => self,
        }
    }
}
