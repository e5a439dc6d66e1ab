//! Fills in what the configuration left unsaid of a model.

use std::time::SystemTime;

use subcontract_core::{Model, Price, Rates};

use crate::family;
use crate::listing::{self, Listing, Tier};

/// Full name, context and tiers, as the build script read them.
static READ_AHEAD: &[(&str, Option<u64>, &[Tier])] = include!(concat!(env!("OUT_DIR"), "/listings.rs"));

/// Fills `context`, `max_output`, `price` and `images` where they are `None` and the provider is a
/// built-in, hosted one. What a model costs on another server cannot be told from its id.
pub fn complete(model: &mut Model) {
    let Some((_, provider)) = listing::PROVIDERS.iter().find(|(ours, _)| *ours == model.endpoint.provider)
    else {
        return;
    };
    model.max_output = model.max_output.or_else(|| family::max_output(&model.id));
    model.images = model.images.or_else(|| family::takes_images(&model.id));
    if model.context.is_some() && model.price.is_some() {
        return;
    }
    let name = model.name();
    let listing = match READ_AHEAD.iter().find(|(listed, ..)| *listed == name) {
        Some(&(_, context, tiers)) => Listing { context, tiers: tiers.into() },
        None => listing::look_up(provider, &model.id, SystemTime::now()).unwrap_or_default(),
    };
    model.context = model.context.or(listing.context).or_else(|| family::least_context(&model.id));
    let mut tiers = listing.tiers.into_iter().map(|(above, [input, cached, cache_write, output])| {
        (above, Rates { input, cached, cache_write, output })
    });
    model.price =
        model.price.take().or_else(|| Some(Price { base: tiers.next()?.1, tiers: tiers.collect() }));
}
