//! TERMS and LIMITS as flat JSON fields.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use subcontract_core::{Error, Limits, Money, Result};
use subcontract_runtime::{Bounded, Brief, Terms, parse_duration};

/// Seconds, or a time such as `90s`, `30m` or `7d`.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "serde_json::Value")]
#[schemars(with = "serde_json::Value", extend("type" = ["string", "number"], "minimum" = 0))]
pub struct Time(pub Duration);

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct LimitFields {
    /// Steps of one assignment.
    #[schemars(range(min = 1, max = u32::MAX))]
    max_steps: Option<u32>,
    /// US dollars, for the whole tree. When given, it refuses an unpriced model.
    #[schemars(range(min = 0, max = 1e9))]
    max_cost: Option<f64>,
    /// Input and output of the whole tree.
    max_tokens: Option<u64>,
    /// Model requests of the whole tree.
    max_requests: Option<u64>,
    max_time: Option<Time>,
    /// Descendants of the root.
    #[schemars(range(max = u32::MAX))]
    max_agents: Option<u32>,
    /// Levels below the root.
    #[schemars(range(max = u32::MAX))]
    max_depth: Option<u32>,
    /// Agents of the tree that work at once.
    #[schemars(range(min = 1, max = u32::MAX))]
    concurrency: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct TermFields {
    /// By default, what the server has. `false` turns it off, and `true` cannot turn it on.
    network: Option<bool>,
    #[serde(flatten)]
    terms: Terms,
    #[serde(flatten)]
    limits: LimitFields,
    /// The same key, prompt and terms give the same agent or run, resumed if it is unfinished.
    key: Option<String>,
    /// `NAME/RUN/NODE/ATTEMPT`, or the start of that.
    owner: Option<String>,
    /// A few words for lists. By default, the start of the prompt.
    title: Option<String>,
}

impl TryFrom<serde_json::Value> for Time {
    type Error = Error;

    fn try_from(value: serde_json::Value) -> Result<Self> {
        parse_duration(&value.as_str().map_or_else(|| value.to_string(), str::to_owned)).map(Self)
    }
}

impl From<LimitFields> for Limits {
    fn from(fields: LimitFields) -> Self {
        let LimitFields { max_steps, max_tokens, max_requests, max_agents, max_depth, concurrency, .. } =
            fields;
        let (max_cost, max_time) = (fields.max_cost.map(Money::from_usd), fields.max_time.map(|time| time.0));
        Self { max_steps, max_cost, max_tokens, max_requests, max_time, max_agents, max_depth, concurrency }
    }
}

impl TermFields {
    /// The ceiling under which new work with these terms starts.
    pub fn narrow(&self, bounded: Bounded) -> Bounded {
        if self.network == Some(false) { bounded.without_network() } else { bounded }
    }

    pub fn brief(self, prompt: String) -> Brief {
        let Self { network, terms, limits, key, owner, title } = self;
        let terms = Terms { network: network == Some(true), ..terms };
        Brief { terms, limits: limits.into(), key, owner, title, ..Brief::new(prompt) }
    }
}
