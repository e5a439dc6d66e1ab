//! Reads the commonly used models from the price table ahead of time. Decoding the table takes
//! longer, and more memory, than all the rest of a start.

#[path = "src/listing.rs"]
mod listing;

use std::path::Path;
use std::time::{Duration, SystemTime};

use genai_prices::Calculator;

const TEN_YEARS: Duration = Duration::from_secs(3650 * 24 * 3600);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src/listing.rs");
    let now = SystemTime::now();
    let mut rows = String::new();
    for (ours, theirs) in listing::PROVIDERS {
        let provider = Calculator::bundled().find_provider(Some(theirs), None)?.ok_or(theirs)?;
        for id in provider.models().map(|model| model.id()) {
            if ours == "openrouter"
                && !["anthropic/", "openai/", "google/"].iter().any(|maker| id.starts_with(maker))
            {
                continue;
            }
            // A price that is due to change is looked up on the day.
            let later = listing::look_up(theirs, id, now + TEN_YEARS);
            if let Some(found) =
                listing::look_up(theirs, id, now).filter(|found| Some(found) == later.as_ref())
            {
                rows +=
                    &format!("({:?}, {:?}, &{:?}),\n", format!("{ours}/{id}"), found.context, found.tiers);
            }
        }
    }
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("listings.rs"), format!("&[\n{rows}]"))?)
}
