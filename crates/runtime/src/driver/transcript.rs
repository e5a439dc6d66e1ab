//! The journal as the model sees it.

use subcontract_core::{Call, Contract, Entry, FailureClass, ToolResult, Usage, text};
use subcontract_model::History;
use subcontract_store::Record;

const CONTEXT_END: &str = "</context>";

pub(super) struct Transcript {
    pub history: History,
    /// The calls of the last reply, until all have their results.
    open: Vec<(Call, Option<ToolResult>)>,
    /// Words that came while calls were open.
    deferred: Vec<String>,
    with_reasoning: bool,
    /// The tokens that the provider last reported, and the history's bound at that point.
    measured: Option<(u64, u64)>,
}

/// Agents with one prefix, and so an agent and its forks, share a key.
pub(super) fn empty_history(contract: &Contract) -> History {
    let names = contract.definitions.iter().map(|definition| definition.name.as_str());
    History::new(contract, &text::digest(contract.system.clone() + &String::from_iter(names))[..32])
}

/// Reasoning state from before this entry is not valid after it.
fn voids_reasoning(entry: &Entry) -> bool {
    match entry {
        Entry::Forked { keeps_prefix, .. } => !keeps_prefix,
        Entry::RequestFailed { failure, .. } => failure.class == FailureClass::Reasoning,
        _ => false,
    }
}

/// Whether an image was refused, given the records that follow it.
fn is_withdrawn(later: &[Record]) -> bool {
    let mut until_reply = later.iter().take_while(|record| !matches!(record.entry, Entry::Replied { .. }));
    until_reply.any(|record| matches!(record.entry, Entry::ImagesWithdrawn { .. }))
}

impl Transcript {
    pub fn new(contract: &Contract, records: &[Record]) -> Self {
        let last = |is_it: fn(&Entry) -> bool| records.iter().rposition(|record| is_it(&record.entry));
        let start = last(|entry| matches!(entry, Entry::Compacted { .. })).unwrap_or(0);
        let voided = last(voids_reasoning).unwrap_or(0);
        let mut transcript = Self::empty(contract);
        for (index, record) in records.iter().enumerate().skip(start) {
            transcript.with_reasoning = index >= voided;
            match &record.entry {
                Entry::CallFinished { call, result }
                    if !result.images.is_empty() && is_withdrawn(&records[index..]) =>
                {
                    let result = ToolResult::failed(format!(
                        "{}\n[An image is left out: your provider refused it.]",
                        result.text
                    ));
                    transcript.apply(contract, &Entry::CallFinished { call: *call, result })
                }
                entry => transcript.apply(contract, entry),
            };
        }
        transcript.with_reasoning = true;
        transcript
    }

    fn empty(contract: &Contract) -> Self {
        let history = empty_history(contract);
        Self { history, open: Vec::new(), deferred: Vec::new(), with_reasoning: true, measured: None }
    }

    /// Returns false if the entry changes what came before, so that all must be built again.
    pub fn apply(&mut self, contract: &Contract, entry: &Entry) -> bool {
        match entry {
            Entry::Assigned { preamble, prompt, .. } => {
                self.close_calls();
                let opening = opening(preamble, prompt);
                // Siblings have the same context, and may have different terms.
                let shared = preamble.rfind(CONTEXT_END).map_or(0, |start| start + CONTEXT_END.len());
                let (shared, own) = opening.split_at(shared);
                self.history.push_opening(shared, own);
            }
            Entry::Told { text, .. } | Entry::Rejected { text, .. } if self.open.is_empty() => {
                self.history.push_user(text);
            }
            Entry::Told { text, .. } | Entry::Rejected { text, .. } => self.deferred.push(text.clone()),
            Entry::Replied { reply, usage } => {
                self.close_calls();
                self.history.push_reply(reply, self.with_reasoning);
                self.open = reply.calls.iter().map(|call| (call.clone(), None)).collect();
                self.measure(usage);
            }
            Entry::CallFinished { call, result } => {
                if let Some((_, slot)) = self.open.get_mut(*call) {
                    *slot = Some(result.clone());
                }
                if self.open.iter().all(|(_, result)| result.is_some()) {
                    self.close_calls();
                }
            }
            Entry::Forked { .. } | Entry::Requested { .. } => self.close_calls(),
            Entry::Compacted { text, .. } => {
                *self = Self::empty(contract);
                self.history.push_user(text);
            }
            _ => {}
        }
        !voids_reasoning(entry) && !matches!(entry, Entry::ImagesWithdrawn { .. })
    }

    /// The most input tokens that the next request can have.
    pub fn input_bound(&self) -> u64 {
        let whole = self.history.token_bound();
        self.measured.map_or(whole, |(tokens, bound_then)| tokens + (whole - bound_then))
    }

    fn measure(&mut self, usage: &Usage) {
        let is_sound = self.with_reasoning && !usage.estimated;
        self.measured = is_sound.then(|| (usage.tokens(), self.history.token_bound()));
    }

    /// No provider accepts a call without a result, so one that was never finished gets this.
    fn close_calls(&mut self) {
        let unfinished = ToolResult::failed("This call has no result.");
        let results = self.open.iter().map(|(call, result)| (call, result.as_ref().unwrap_or(&unfinished)));
        if !self.open.is_empty() {
            self.history.push_results(&Vec::from_iter(results));
        }
        self.open.clear();
        self.deferred.drain(..).for_each(|text| self.history.push_user(&text));
    }
}

pub(super) fn opening(preamble: &str, prompt: &str) -> String {
    if preamble.is_empty() { prompt.to_owned() } else { format!("{preamble}\n\n{prompt}") }
}
