//! A conversation in its wire format. Each message is encoded once; a request is slices of them.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use subcontract_core::{Api, Call, Contract, Model, Reply, ToolResult, text};

use crate::family;
use crate::prefix::Prefix;
use crate::wire::{self, Answer, Wire, anthropic};

/// A shorter chunk is joined with the next message, so that a long history is a few large writes.
/// Copying longer ones again would leave holes in the heap.
const CHUNK_BYTES: usize = 4 * 1024;
/// What a provider adds to a prompt: its chat template and its instructions on tool use.
const HIDDEN_TOKENS: u64 = 1000;
const LONGEST_CACHE_KEY: usize = 64;
/// In bytes. A shorter shared start is not given a message of its own.
const WORTH_A_MARK: usize = 2000;

#[derive(Clone)]
pub struct History {
    pub(crate) prefix: Arc<Prefix>,
    cache_key: String,
    chunks: Vec<Bytes>,
    /// Of the chunks, images included.
    length: usize,
    image_bytes: usize,
    images: u64,
    /// Where the user's side ended in the previous request, and where it ends now.
    tails: [Option<usize>; 2],
    pub(crate) call_ids: HashSet<Box<str>>,
}

impl History {
    /// `cache_key` should be equal for agents that share a prefix, such as a parent and its forks.
    pub fn new(contract: &Contract, cache_key: &str) -> Self {
        let too_long = cache_key.len() > LONGEST_CACHE_KEY;
        Self {
            prefix: Prefix::of(contract),
            cache_key: if too_long { text::digest(cache_key) } else { cache_key.into() },
            chunks: Vec::new(),
            length: 0,
            image_bytes: 0,
            images: 0,
            tails: [None; 2],
            call_ids: HashSet::new(),
        }
    }

    pub fn push_user(&mut self, text: &str) {
        self.append(&self.wire().user(wire::or_filler(text, "(empty message)")));
        self.tails[1] = Some(self.length);
    }

    /// A first message whose start, `shared`, other agents send too. Anthropic caches only up to a
    /// mark at the end of a block; the others find a common start by themselves.
    pub fn push_opening(&mut self, shared: &str, own: &str) {
        if self.model().endpoint.api != Api::Anthropic || self.length > 0 || shared.len() < WORTH_A_MARK {
            return self.push_user(&[shared, own].concat());
        }
        self.push_user(shared);
        self.tails.swap(0, 1);
        self.push_user(own.trim_start());
    }

    /// Without `with_reasoning`, only the text and the calls are sent back: any provider takes those.
    pub fn push_reply(&mut self, reply: &Reply, with_reasoning: bool) {
        self.call_ids.extend(reply.calls.iter().map(|call| call.id.as_str().into()));
        match reply.native.as_ref().filter(|_| with_reasoning) {
            Some(native) => self.append(self.wire().replay(native.get())),
            None => self.append(&self.wire().reply(self.model(), &reply.text, &reply.calls)),
        }
        self.tails = [self.tails[1].or(self.tails[0]), None];
    }

    /// All the results of the last reply, in the order of its calls.
    pub fn push_results(&mut self, results: &[(&Call, &ToolResult)]) {
        if results.is_empty() {
            return;
        }
        let answers: Vec<_> =
            results.iter().map(|(call, result)| Answer::new(self.model(), call, result)).collect();
        for image in answers.iter().flat_map(|answer| answer.images) {
            self.images += 1;
            self.image_bytes += image.base64.len();
        }
        self.append(&self.wire().results(&answers));
        self.tails[1] = Some(self.length);
    }

    /// The encoded size, less the data of images, which says nothing of their size in the context.
    pub fn bytes(&self) -> usize {
        self.prefix.head.len() + self.length - self.image_bytes
    }

    /// At least as many as the input tokens of a request. It only grows.
    pub fn token_bound(&self) -> u64 {
        HIDDEN_TOKENS + self.bytes() as u64 + self.images * family::image_tokens(&self.model().id)
    }

    pub(crate) fn model(&self) -> &Model {
        &self.prefix.model
    }

    pub(crate) fn wire(&self) -> &'static dyn Wire {
        wire::of(self.model())
    }

    /// The request's body. All that varies between requests comes after the messages.
    pub(crate) fn body(&self, max_output: u64) -> Vec<Bytes> {
        let marked = self.model().endpoint.api == Api::Anthropic;
        let mut marks = self.tails.into_iter().flatten().filter(|_| marked).peekable();
        let mut slices = vec![self.prefix.head.clone()];
        let mut end = 0;
        for chunk in &self.chunks {
            let mut rest = chunk.clone();
            end += chunk.len();
            while let Some(tail) = marks.next_if(|tail| *tail <= end) {
                slices.push(rest.split_to(rest.len() - (end - tail) - anthropic::AFTER_CACHE_MARK.len()));
                slices.push(Bytes::from_static(anthropic::CACHE_MARK.as_bytes()));
            }
            slices.push(rest);
        }
        let settings = self.wire().settings(&self.prefix, &self.cache_key, max_output).to_string();
        slices.push(format!("],{}", &settings[1..]).into());
        slices
    }

    fn append(&mut self, messages: &str) {
        let first = self.length == 0 && self.prefix.head.ends_with(b"[");
        let separator: &[u8] = if first { b"" } else { b"," };
        let last = self.chunks.pop_if(|last| last.len() < CHUNK_BYTES).unwrap_or_default();
        self.chunks.push([&last, separator, messages.as_bytes()].concat().into());
        self.length += separator.len() + messages.len();
    }
}
