//! Fills in what the configuration left unsaid of a model.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};
use subcontract_core::{Model, Price, Rates};

use crate::{family, lock};

/// Beyond any context window.
const LARGEST_INPUT: u64 = 1 << 24;

#[derive(Clone, Default)]
struct Listing {
    context: Option<u64>,
    price: Option<Price>,
}

/// Fills `context`, `max_output`, `price` and `images` where they are `None` and the provider is a
/// built-in, hosted one. What a model costs on another server cannot be told from its id.
pub fn complete(model: &mut Model) {
    let provider = match model.endpoint.provider.as_str() {
        "gemini" => "google",
        name @ ("anthropic" | "openai" | "deepseek" | "openrouter") => name,
        _ => return,
    };
    model.max_output = model.max_output.or_else(|| family::max_output(&model.id));
    model.images = model.images.or_else(|| family::takes_images(&model.id));
    if model.context.is_some() && model.price.is_some() {
        return;
    }
    static LISTINGS: Mutex<BTreeMap<String, Listing>> = Mutex::new(BTreeMap::new());
    let mut listings = lock(&LISTINGS);
    let listing =
        listings.entry(model.name()).or_insert_with(|| look_up(provider, &model.id).unwrap_or_default());
    model.context = model.context.or(listing.context);
    model.price = model.price.take().or_else(|| listing.price.clone());
}

fn look_up(provider: &str, id: &str) -> Option<Listing> {
    // A contract holds one price. Where that depends on the hour, the dearest keeps a limit hard.
    let now = SystemTime::now();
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
        price: probe.price().filter(|_| priced),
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

    fn rates(self, input: u64) -> Option<Rates> {
        let rounded = |usd: f64| (usd * 1e8).round() / 1e8;
        let rate = |kind| Some(rounded(self.calculate(input, kind)?.input_price * 1e6 / input as f64));
        Some(Rates {
            input: rate(None)?,
            cached: rate(Some(UsageKey::CACHE_READ_TOKENS))?,
            cache_write: rate(Some(UsageKey::CACHE_WRITE_TOKENS))?,
            output: rounded(self.calculate(input, None)?.output_price),
        })
    }

    fn price(self) -> Option<Price> {
        let mut price = Price { base: self.rates(1)?, tiers: Vec::new() };
        let (mut low, mut current, last) = (1, price.base, self.rates(LARGEST_INPUT)?);
        while current != last {
            let mut high = LARGEST_INPUT;
            while high - low > 1 {
                let middle = low.midpoint(high);
                *(if self.rates(middle)? == current { &mut low } else { &mut high }) = middle;
            }
            current = self.rates(high)?;
            price.tiers.push((low, current));
            low = high;
        }
        Some(price)
    }
}
