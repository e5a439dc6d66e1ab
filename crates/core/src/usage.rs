use std::fmt;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

/// Billionths of a US dollar, so that sums are exact.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
pub struct Money(pub u64);

impl Money {
    pub fn from_usd(usd: f64) -> Self {
        Self((usd * 1e9).round() as u64)
    }

    pub(crate) fn for_tokens(tokens: u64, usd_a_million: f64) -> Self {
        Self((tokens as f64 * usd_a_million * 1e3).round() as u64)
    }

    pub fn usd(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl fmt::Display for Money {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = if (1..100_000_000).contains(&self.0) { 4 } else { 2 };
        formatter.pad(&format!("${:.places$}", self.usd()))
    }
}

/// What one request, or a sum of them, used. `None` is unreported, which is not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// Cache reads and writes included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<u64>,
    /// Reasoning included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Money>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
    /// The provider gave no figures. These are a guess, for the budget only.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unreported: bool,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input.unwrap_or(0).saturating_add(self.output.unwrap_or(0))
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        fn sum<T: Copy>(left: Option<T>, right: Option<T>, add: fn(T, T) -> T) -> Option<T> {
            left.into_iter().chain(right).reduce(add)
        }
        *self = Self {
            input: sum(self.input, other.input, u64::saturating_add),
            cached: sum(self.cached, other.cached, u64::saturating_add),
            cache_write: sum(self.cache_write, other.cache_write, u64::saturating_add),
            output: sum(self.output, other.output, u64::saturating_add),
            cost: sum(self.cost, other.cost, Money::add),
            estimated: self.estimated || other.estimated,
            unreported: self.unreported && other.unreported,
        };
    }
}
