//! Usage as Chat Completions and Responses report it: the same counts under two sets of names.

use serde::Deserialize;
use serde_json::Value;
use subcontract_core::{Money, Usage};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Reported {
    prompt_tokens: Option<u64>,
    input_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    input_tokens_details: Option<Details>,
    prompt_cache_hit_tokens: Option<u64>,
    cost: Value,
    is_byok: Option<bool>,
    cost_details: Value,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    audio_tokens: Option<u64>,
}

impl From<Reported> for Usage {
    fn from(reported: Reported) -> Self {
        let details = reported.prompt_tokens_details.or(reported.input_tokens_details).unwrap_or_default();
        let mut input = reported.prompt_tokens.or(reported.input_tokens);
        let mut output = reported.completion_tokens.or(reported.output_tokens);
        if let (Some(input), Some(output), Some(total)) = (&mut input, &mut output, reported.total_tokens) {
            // The total may hold more than the two counts: audio input, or else reasoning.
            let rest = total.saturating_sub(*input).saturating_sub(*output);
            *(if details.audio_tokens == Some(rest) { input } else { output }) += rest;
        }
        // With the user's own upstream key, `cost` is only the router's fee.
        let upstream = match reported.is_byok {
            Some(true) => reported.cost_details["upstream_inference_cost"].as_f64(),
            _ => Some(0.0),
        };
        let cost = reported.cost.as_f64().zip(upstream).map(|(fee, upstream)| fee + upstream);
        Self {
            input,
            cached: details.cached_tokens.or(reported.prompt_cache_hit_tokens),
            cache_write: details.cache_write_tokens,
            output,
            cost: cost.filter(|usd| *usd >= 0.0).map(Money::from_usd),
            ..Usage::default()
        }
    }
}
