//! A provider's prompt cache. Its entries never expire.
//!
//! Anthropic writes only at marks, charges for it, and looks a short way back from each mark.
//! OpenAI stores every prefix for nothing, apart for each cache key.

use std::collections::HashSet;

use super::{Api, Request, Usage, digest};

const MIN_TOKENS: u64 = 1024;
const LOOK_BACK_BLOCKS: usize = 20;

/// A prefix of a prompt that ends with a whole block.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    key: u64,
    tokens: u64,
}

/// The entries that one request may read, and those that it leaves.
pub(super) struct Access {
    reads: Vec<Entry>,
    writes: Vec<Entry>,
    pays_for_writes: bool,
    input: u64,
}

impl Access {
    pub fn of(request: &Request) -> Self {
        let pays_for_writes = request.api == Api::Anthropic;
        let mut access =
            Self { reads: Vec::new(), writes: Vec::new(), pays_for_writes, input: request.input_tokens };
        let mut entry = Entry { key: digest((request.api, &request.model, &request.cache_key)), tokens: 0 };
        for (block, length) in request.content.blocks.iter().zip(1..) {
            entry = Entry { key: digest((entry.key, block)), tokens: entry.tokens + block.tokens() };
            let is_marked_within = |blocks| {
                let marks = &request.content.marks;
                !pays_for_writes || marks.iter().any(|mark| (length..=length + blocks).contains(mark))
            };
            if entry.tokens >= MIN_TOKENS {
                access.reads.extend(is_marked_within(LOOK_BACK_BLOCKS).then_some(entry));
                access.writes.extend(is_marked_within(0).then_some(entry));
            }
        }
        access
    }
}

#[derive(Default)]
pub(super) struct Cache(HashSet<u64>);

impl Cache {
    /// The input side of a request's usage.
    pub fn read(&self, access: &Access) -> Usage {
        let hit = access.reads.iter().rfind(|entry| self.0.contains(&entry.key));
        let cached = hit.map_or(0, |entry| entry.tokens);
        let written = access.writes.last().filter(|_| access.pays_for_writes).map_or(0, |entry| entry.tokens);
        Usage { input: access.input, cached, cache_write: written.saturating_sub(cached), output: 0 }
    }

    pub fn write(&mut self, access: &Access) {
        self.0.extend(access.writes.iter().map(|entry| entry.key));
    }
}
