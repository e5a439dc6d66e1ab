//! How full the model's context is, and how a request must be sized to fit it.

use crate::{Contract, Purpose, ToolResult, Usage};

/// A guess at the tokens of an image, and at the bytes of a token, for deciding when to compact.
const IMAGE_TOKENS: u64 = 1600;
const BYTES_A_TOKEN: u64 = 3;
const FIRST_OUTPUT_CAP: u64 = 16_000;
const SUMMARY_OUTPUT_CAP: u64 = 8000;
const MAX_SUMMARY_BYTES: u64 = 400_000;
const MAX_OVERFLOWS: u32 = 4;

#[derive(Clone, Debug, Default)]
pub(crate) struct Window {
    /// The last reported prompt and output, and a guess for what came since.
    tokens: u64,
    /// Since the start or the last compaction.
    steps: u32,
    is_summary: bool,
    /// Since the last reply.
    pub overflows: u32,
    must_shrink: bool,
    /// How often the output cap has been raised.
    pub cap_raises: u32,
    /// There is an image that the provider has yet to accept.
    pub has_new_image: bool,
    last_input: u64,
    /// Replies in a row whose reported input did not grow with the request.
    stalls: u32,
}

impl Window {
    pub fn add_text(&mut self, text: &str) {
        self.tokens += text.len() as u64 / BYTES_A_TOKEN;
    }

    pub fn add_result(&mut self, result: &ToolResult) {
        self.add_text(&result.text);
        self.tokens += result.images.len() as u64 * IMAGE_TOKENS;
        self.has_new_image |= !result.images.is_empty();
    }

    pub fn overflow(&mut self) {
        self.overflows += 1;
        self.must_shrink = true;
    }

    pub fn compact(&mut self) {
        let Self { overflows, cap_raises, .. } = *self;
        *self = Self { is_summary: true, overflows, cap_raises, ..Self::default() };
    }

    /// Takes a reply's usage. Returns a warning if the server seems to drop history.
    pub fn measure(&mut self, usage: &Usage) -> Option<String> {
        let input = usage.input.unwrap_or(0);
        let grew = self.tokens > self.last_input + 100;
        let stalled = !usage.estimated && grew && input <= self.last_input;
        *self = Self {
            tokens: usage.tokens(),
            steps: self.steps + 1,
            cap_raises: self.cap_raises,
            last_input: input,
            stalls: if stalled { self.stalls + 1 } else { 0 },
            ..Self::default()
        };
        (self.stalls == 2).then(|| {
            format!(
                "the server counts {input} input tokens while the requests grow, so it probably drops what \
                 exceeds a context size of about {input}; raise the server's context size, or set `context` \
                 for this model"
            )
        })
    }

    pub fn can_shrink(&self) -> bool {
        (self.steps > 0 || self.is_summary) && self.overflows <= MAX_OVERFLOWS
    }

    pub fn purpose(&self, contract: &Contract) -> Purpose {
        let is_full = contract.model.context.is_some_and(|size| self.tokens > size / 5 * 4) && self.steps > 0;
        if is_full || self.must_shrink { Purpose::Summary } else { Purpose::Step }
    }

    /// Some servers refuse a request whose input and output cap together exceed the context.
    pub fn output_cap(&self, contract: &Contract) -> u64 {
        let model = &contract.model;
        let wanted = match self.purpose(contract) {
            Purpose::Summary => SUMMARY_OUTPUT_CAP.min(self.size(contract) / 8),
            Purpose::Step => {
                let room = |size: u64| (size / 10 * 9).saturating_sub(self.input(contract)).max(size / 10);
                (FIRST_OUTPUT_CAP << self.cap_raises.min(3)).min(model.context.map_or(u64::MAX, room))
            }
        };
        wanted.min(model.max_output.unwrap_or(2 * FIRST_OUTPUT_CAP)).max(1)
    }

    pub fn summary_bytes(&self, contract: &Contract) -> usize {
        (self.size(contract) / 2).saturating_mul(BYTES_A_TOKEN).min(MAX_SUMMARY_BYTES) as usize
    }

    /// Until a reply has measured it, `tokens` lacks the system prompt and the tools.
    fn input(&self, contract: &Contract) -> u64 {
        if self.steps > 0 {
            return self.tokens;
        }
        let tools = serde_json::to_string(&contract.definitions).map_or(0, |tools| tools.len());
        self.tokens + (contract.system.len() + tools) as u64 / BYTES_A_TOKEN
    }

    /// An overflow shows that the real size is less than what was sent, whatever we were told.
    fn size(&self, contract: &Contract) -> u64 {
        let size = match contract.model.context {
            Some(size) if self.overflows == 0 => size,
            known => known.unwrap_or(u64::MAX).min(self.tokens.max(1024)),
        };
        size >> self.overflows.saturating_sub(1)
    }
}
