use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Money, Usage};

named_enum! {
    /// A wire format.
    pub enum Api: "api" {
        Anthropic = "anthropic",
        Responses = "responses",
        Chat = "chat",
    }
}

named_enum! {
    pub enum Effort: "effort" {
        Off = "off",
        Minimal = "minimal",
        Low = "low",
        Medium = "medium",
        High = "high",
        Xhigh = "xhigh",
        Max = "max",
    }
}

/// Where a provider is reached. It names the key's variable and never holds the key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    pub provider: String,
    pub api: Api,
    /// Without `/chat/completions`, `/responses` or `/messages`.
    pub base_url: String,
    pub key_env: Option<String>,
    pub idle_timeout: Duration,
    /// Chat only: send the output cap as `max_completion_tokens`, not as `max_tokens`.
    pub max_completion_tokens: bool,
}

/// A model, with all that a request to it needs. `None` is unknown, or the model's own default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub endpoint: Endpoint,
    pub id: String,
    pub context: Option<u64>,
    pub max_output: Option<u64>,
    pub price: Option<Price>,
    pub images: Option<bool>,
    pub effort: Option<Effort>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
}

impl Model {
    /// `PROVIDER/ID`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.endpoint.provider, self.id)
    }
}

/// USD a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub input: f64,
    pub cached: f64,
    pub cache_write: f64,
    pub output: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub base: Rates,
    /// Ascending. A request with more input tokens than a tier's number pays its rates in full.
    pub tiers: Vec<(u64, Rates)>,
}

impl Price {
    pub fn rates(&self, input_tokens: u64) -> Rates {
        let tier = self.tiers.iter().rfind(|(above, _)| input_tokens > *above);
        tier.map_or(self.base, |(_, rates)| *rates)
    }

    /// `None` unless input and output were both reported.
    pub fn cost(&self, usage: &Usage) -> Option<Money> {
        let (input, output) = (usage.input?, usage.output?);
        let (cached, written) = (usage.cached.unwrap_or(0), usage.cache_write.unwrap_or(0));
        let plain = input.saturating_sub(cached.saturating_add(written));
        let rates = self.rates(input);
        Some(
            Money::for_tokens(plain, rates.input)
                + Money::for_tokens(cached, rates.cached)
                + Money::for_tokens(written, rates.cache_write)
                + Money::for_tokens(output, rates.output),
        )
    }

    /// The most that a request of this size can cost, however its input is cached.
    pub(crate) fn worst_case(&self, input: u64, output: u64) -> Money {
        let rates = self.rates(input);
        let dearest = rates.input.max(rates.cached).max(rates.cache_write);
        Money::for_tokens(input, dearest) + Money::for_tokens(output, rates.output)
    }
}
