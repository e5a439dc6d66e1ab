//! Reads a streamed answer, within limits on time and size.

use std::time::Duration;

use reqwest::Response;
use serde_json::Value;
use subcontract_core::{Failure, FailureClass, Money, Usage};
use tokio::time::{Instant, timeout};

use crate::client::ERROR_BYTES;
use crate::events::Events;
use crate::transport::root_cause;
use crate::wire::{MOST_CALLS, Reader, Signal};
use crate::{Attempt, History, failure};

const MEBIBYTE: usize = 1 << 20;
const EVENT_BYTES: usize = 16 * MEBIBYTE;
/// An event a token, at some 400 bytes each, makes the longest reply about 50 MiB.
const BODY_BYTES: usize = 128 * MEBIBYTE;
/// In idle timeouts.
const NO_PROGRESS_LIMIT: u32 = 4;
const WHOLE_LIMIT: u32 = 24;
/// A connection can be used again only if its body was read to the end.
const DRAIN_TIME: Duration = Duration::from_millis(100);
/// Far above any one request, and far below what would overflow the ledger's sums.
const MOST_TOKENS: u64 = 1 << 31;
const MOST_USD: f64 = 1e6;

/// How a stream stopped short.
enum Break {
    /// The provider sent an error.
    Reported(Failure),
    /// The connection ended or stalled. What came before may still be a whole reply.
    Lost(Failure),
    /// Something in it could not be read.
    Damaged(Failure),
}

struct Reading<F> {
    reader: Box<dyn Reader>,
    on_first_event: Option<F>,
    /// The start of the body, kept until it proves to be a stream.
    opening: Vec<u8>,
    progress: Option<Instant>,
}

pub(crate) async fn read(
    mut response: Response,
    history: &History,
    max_output: u64,
    on_first_event: impl FnOnce(),
) -> Attempt {
    let reader = history.wire().reader();
    let mut reading =
        Reading { reader, on_first_event: Some(on_first_event), opening: Vec::new(), progress: None };
    let ended = reading.run(&mut response, history.model().endpoint.idle_timeout).await;
    let mut usage = believable(reading.reader.usage());
    // No prompt is empty: a server that says so does not count.
    if usage.input == Some(0) {
        usage = Usage { cost: usage.cost, ..Usage::default() };
    }
    let (reply, failure) = match ended {
        Err(Break::Reported(failure)) => {
            let billed = reading.on_first_event.is_none() || usage != Usage::default();
            return Attempt { outcome: Err(failure), usage, billed };
        }
        Err(Break::Damaged(failure)) => (None, failure),
        Err(Break::Lost(failure)) => (reading.reader.finish(history, max_output), failure),
        Ok(()) => {
            let _ = timeout(DRAIN_TIME, async { while let Ok(Some(_)) = response.chunk().await {} }).await;
            (reading.reader.finish(history, max_output), retry("the stream ended before the reply did"))
        }
    };
    if reply.is_none() {
        // A running count says nothing of what was produced after it.
        (usage.output, usage.cost) = (None, None);
    }
    if reply.as_ref().is_some_and(|reply| reply.calls.len() > MOST_CALLS) {
        let message =
            format!("the model made more than {MOST_CALLS} tool calls in one reply, and none was run");
        return Attempt { outcome: Err(failure::new(FailureClass::Fatal, message)), usage, billed: true };
    }
    Attempt { outcome: reply.ok_or(failure), usage, billed: true }
}

/// A figure that cannot be true, such as -1 sent without its sign, counts as unreported.
fn believable(usage: Usage) -> Usage {
    let [input, cached, cache_write, output] = [usage.input, usage.cached, usage.cache_write, usage.output]
        .map(|tokens| tokens.filter(|tokens| *tokens < MOST_TOKENS));
    let cost = usage.cost.filter(|cost| *cost < Money::from_usd(MOST_USD));
    Usage { input, cached, cache_write, output, cost, ..usage }
}

impl<F: FnOnce()> Reading<F> {
    async fn run(&mut self, response: &mut Response, idle: Duration) -> Result<(), Break> {
        let started = Instant::now();
        let (mut events, mut received) = (Events::default(), 0);
        loop {
            let chunk = match timeout(idle, response.chunk()).await {
                Ok(Ok(chunk)) => chunk,
                Ok(Err(error)) => {
                    return Err(Break::Lost(retry(format!("the stream broke: {}", root_cause(&error)))));
                }
                Err(_) => return Err(Break::Lost(silence(idle))),
            };
            match &chunk {
                Some(bytes) => {
                    if self.on_first_event.is_some() && self.opening.len() < ERROR_BYTES {
                        self.opening.extend_from_slice(bytes);
                    }
                    received += bytes.len();
                    events.push(bytes);
                }
                None => events.close(),
            }
            for data in &mut events {
                if self.take(&data)? {
                    return Ok(());
                }
            }
            if chunk.is_none() {
                return self.not_a_stream().map_or(Ok(()), Err);
            }
            for (what, size, limit) in
                [("an event", events.held(), EVENT_BYTES), ("a reply", received, BODY_BYTES)]
            {
                if size > limit {
                    let message = format!("the server sent {what} of more than {} MiB", limit / MEBIBYTE);
                    return Err(Break::Damaged(failure::new(FailureClass::Fatal, message)));
                }
            }
            let timers = [
                (
                    "made no progress",
                    self.progress.unwrap_or(started),
                    idle.saturating_mul(NO_PROGRESS_LIMIT),
                ),
                ("did not end", started, idle.saturating_mul(WHOLE_LIMIT)),
            ];
            if let Some((what, _, limit)) = timers.iter().find(|(_, since, limit)| since.elapsed() > *limit) {
                return Err(Break::Lost(retry(format!("the reply {what} in {limit:?}"))));
            }
        }
    }

    /// Whether this event was the last.
    fn take(&mut self, data: &str) -> Result<bool, Break> {
        if !data.starts_with('{') {
            return Ok(data == "[DONE]");
        }
        // Passing over an event could lose part of a call, and leave the rest valid.
        let signal = (self.reader.read(data)).map_err(|error| {
            Break::Damaged(retry(format!("an event of the stream is unreadable: {error}")))
        })?;
        match &signal {
            Signal::Failed(body) => return Err(Break::Reported(failure::of_event(body))),
            Signal::Progress => self.progress = Some(Instant::now()),
            Signal::Nothing | Signal::Done => {}
        }
        if let Some(on_first_event) = self.on_first_event.take() {
            self.opening = Vec::new();
            on_first_event();
        }
        Ok(matches!(signal, Signal::Done))
    }

    /// For a body that had no events and is a document instead.
    fn not_a_stream(&self) -> Option<Break> {
        let body = String::from_utf8_lossy(self.opening.trim_ascii());
        if body.is_empty() || [":", "data", "event"].iter().any(|start| body.starts_with(start)) {
            return None;
        }
        Some(match serde_json::from_str::<Value>(&body) {
            Ok(error) if !error["error"].is_null() => Break::Reported(failure::of_event(&error)),
            _ => Break::Damaged(failure::new(
                FailureClass::Fatal,
                format!("the answer is not an event stream; check `base_url` and `api`. It begins: {body}"),
            )),
        })
    }
}

fn retry(message: impl Into<String>) -> Failure {
    failure::new(FailureClass::Retry, message)
}

pub(crate) fn silence(idle: Duration) -> Failure {
    retry(format!("the server sent nothing for {idle:?}; if it is only slow, raise `idle_timeout`"))
}
