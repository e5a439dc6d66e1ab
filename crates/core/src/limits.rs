use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Money;

/// `None` leaves a limit as it is: to the next source, or to the ancestors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_steps: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost: Option<Money>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_requests: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_time: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_agents: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_depth: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<u32>,
}

impl Limits {
    pub const DEFAULT: Self = Self {
        max_steps: Some(200),
        max_cost: Some(Money(20_000_000_000)),
        max_tokens: Some(100_000_000),
        max_requests: None,
        max_time: None,
        max_agents: Some(20),
        max_depth: Some(2),
        concurrency: Some(16),
    };

    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            max_steps: self.max_steps.or(other.max_steps),
            max_cost: self.max_cost.or(other.max_cost),
            max_tokens: self.max_tokens.or(other.max_tokens),
            max_requests: self.max_requests.or(other.max_requests),
            max_time: self.max_time.or(other.max_time),
            max_agents: self.max_agents.or(other.max_agents),
            max_depth: self.max_depth.or(other.max_depth),
            concurrency: self.concurrency.or(other.concurrency),
        }
    }
}
