//! Reads one model from the `genai-prices` table. The build script uses this file too.

use std::time::{Duration, SystemTime};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};

/// Our name for each built-in, hosted provider, and the table's.
pub const PROVIDERS: [(&str, &str); 5] = [
    ("anthropic", "anthropic"),
    ("openai", "openai"),
    ("gemini", "google"),
    ("deepseek", "deepseek"),
    ("openrouter", "openrouter"),
];

/// Beyond any context window.
const LARGEST_INPUT: u64 = 1 << 24;

/// The input tokens above which it applies, and its rates: input, cached, cache write, output.
pub type Tier = (u64, [f64; 4]);

#[derive(Default, PartialEq)]
pub struct Listing {
    pub context: Option<u64>,
    /// Ascending from zero. None for an unpriced model.
    pub tiers: Vec<Tier>,
}

pub fn look_up(provider: &str, id: &str, now: SystemTime) -> Option<Listing> {
    // A contract holds one price. Where that depends on the hour, the dearest keeps a limit hard.
    let hours =
        (0..24).rev().map(|hour| Probe { provider, id, time: now + Duration::from_secs(hour * 3600) });
    let (probe, found) = hours
        .filter_map(|probe| Some((probe, probe.calculate(1000, None)?)))
        .max_by(|(_, left), (_, right)| left.total_price.total_cmp(&right.total_price))?;
    let listed = Calculator::bundled().providers().find(|listed| listed.id() == found.provider_id)?;
    let context = listed.models().find(|model| model.id() == found.model_id);
    // An entry with no token prices, such as a router's, is unpriced and not free.
    let priced = found.total_price > 0.0 || id.ends_with(":free");
    Some(Listing {
        context: context.and_then(|model| model.context_window()),
        tiers: probe.tiers().filter(|_| priced).unwrap_or_default(),
    })
}

/// The table gives totals only, so rates and tiers are read off sample requests.
#[derive(Clone, Copy)]
struct Probe<'a> {
    provider: &'a str,
    id: &'a str,
    time: SystemTime,
}

impl Probe<'_> {
    /// A million tokens out, and `input` tokens in, all of the `cached` kind if one is given.
    fn calculate(self, input: u64, cached: Option<UsageKey>) -> Option<PriceCalculation> {
        let counts = [(UsageKey::INPUT_TOKENS, input as f64), (UsageKey::OUTPUT_TOKENS, 1e6)];
        let usage: Usage = counts.into_iter().chain(cached.map(|kind| (kind, input as f64))).collect();
        let request = PriceRequest::new(self.id, &usage).with_provider_id(self.provider);
        genai_prices::calculate(&request.with_timestamp(self.time)).ok()
    }

    fn rates(self, input: u64) -> Option<[f64; 4]> {
        let rounded = |usd: f64| (usd * 1e8).round() / 1e8;
        let rate = |kind| Some(rounded(self.calculate(input, kind)?.input_price * 1e6 / input as f64));
        Some([
            rate(None)?,
            rate(Some(UsageKey::CACHE_READ_TOKENS))?,
            rate(Some(UsageKey::CACHE_WRITE_TOKENS))?,
            rounded(self.calculate(input, None)?.output_price),
        ])
    }

    fn tiers(self) -> Option<Vec<Tier>> {
        let (mut low, mut current, last) = (1, self.rates(1)?, self.rates(LARGEST_INPUT)?);
        let mut tiers = vec![(0, current)];
        while current != last {
            let mut high = LARGEST_INPUT;
            while high - low > 1 {
                let middle = low.midpoint(high);
                *(if self.rates(middle)? == current { &mut low } else { &mut high }) = middle;
            }
            current = self.rates(high)?;
            tiers.push((low, current));
            low = high;
        }
        Some(tiers)
    }
}
