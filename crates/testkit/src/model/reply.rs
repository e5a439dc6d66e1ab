//! A script's answer, fitted to its request: signed, numbered, held to the output cap and counted.

use std::sync::atomic::{AtomicU64, Ordering};

use super::answer::Stop;
use super::request::Reasoning;
use super::rules::Prefix;
use super::usage::{BYTES_A_TOKEN, tokens};
use super::{Answer, Call, Request, Usage};

/// Shared by all servers, since one conversation may meet several.
static CALLS: AtomicU64 = AtomicU64::new(1);

pub(super) struct Reply {
    pub reasoning: Option<Reasoning>,
    pub text: String,
    pub calls: Vec<Call>,
    pub stop: Stop,
    pub usage: Usage,
    pub reports_usage: bool,
}

impl Reply {
    /// `input` is the usage before any output.
    pub fn new(answer: &Answer, request: &Request, prefix: Prefix, input: Usage) -> Self {
        let cap = request.max_output.unwrap_or(u64::MAX);
        let mut room = Room { left: cap, ran_out: false };
        let reasoning = answer.thought.as_ref().map(|thought| prefix.sign(room.take(0, thought)));
        let text = room.take(0, &answer.text);
        let mut calls = Vec::new();
        for (id, call) in &answer.calls {
            if room.ran_out {
                break;
            }
            let id = id.clone().unwrap_or_else(|| format!("call_{}", CALLS.fetch_add(1, Ordering::Relaxed)));
            calls.push(Call {
                id,
                name: call.name.clone(),
                arguments: room.take(call.name.len(), &call.arguments),
            });
        }
        let input = answer.input_tokens.map_or(input, |input| Usage { input, ..Usage::default() });
        Self {
            reasoning,
            text,
            calls,
            stop: if room.ran_out { Stop::Length } else { answer.stop },
            usage: Usage { output: answer.output_tokens.unwrap_or(cap - room.left).min(cap), ..input },
            reports_usage: !answer.hides_usage,
        }
    }

    pub fn says_nothing(&self) -> bool {
        self.text.is_empty() && self.calls.is_empty()
    }
}

/// The tokens that are left under the output cap.
struct Room {
    left: u64,
    ran_out: bool,
}

impl Room {
    /// As much of `text` as fits after `overhead` bytes.
    fn take(&mut self, overhead: usize, text: &str) -> String {
        if let Some(left) = self.left.checked_sub(tokens(overhead + text.len())) {
            self.left = left;
            return text.to_owned();
        }
        let bytes = (self.left as usize * BYTES_A_TOKEN).saturating_sub(overhead);
        *self = Self { left: 0, ran_out: true };
        text[..text.floor_char_boundary(bytes)].to_owned()
    }
}
