//! Tokens and their price, worked out apart from the product so that the two can be compared.

use std::iter::Sum;

pub(super) const BYTES_A_TOKEN: usize = 4;

pub(super) fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_A_TOKEN) as u64
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Cache reads and writes included.
    pub input: u64,
    pub cached: u64,
    pub cache_write: u64,
    pub output: u64,
}

/// USD a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub input: f64,
    pub cached: f64,
    pub cache_write: f64,
    pub output: f64,
}

impl Price {
    /// What the runner configures unless it is told otherwise.
    pub const DEFAULT: Self = Self { input: 3.0, cached: 0.3, cache_write: 3.75, output: 15.0 };
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input + self.output
    }

    pub fn usd(&self, price: Price) -> f64 {
        let charges = [
            (self.uncached(), price.input),
            (self.cached, price.cached),
            (self.cache_write, price.cache_write),
            (self.output, price.output),
        ];
        charges.iter().map(|(tokens, rate)| *tokens as f64 * rate).sum::<f64>() / 1e6
    }

    pub(super) fn uncached(&self) -> u64 {
        self.input.saturating_sub(self.cached + self.cache_write)
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), |total, usage| Self {
            input: total.input + usage.input,
            cached: total.cached + usage.cached,
            cache_write: total.cache_write + usage.cache_write,
            output: total.output + usage.output,
        })
    }
}
