use subcontract_core::{Api, Model, Price, Rates};
use subcontract_model::complete;

use crate::support::contract;

fn completed(name: &str) -> Model {
    let mut model = contract(Api::Chat, name).model;
    complete(&mut model);
    model
}

#[test]
fn a_known_model_gets_its_limits_and_every_rate() {
    let model = completed("anthropic/claude-haiku-4-5-20251001");
    assert_eq!((model.context, model.max_output, model.images), (Some(200_000), Some(64_000), Some(true)));
    let base = Rates { input: 1.0, cached: 0.1, cache_write: 1.25, output: 5.0 };
    assert_eq!(model.price, Some(Price { base, tiers: Vec::new() }));
    assert_eq!(Model { id: model.id.clone(), ..completed("anthropic/claude-haiku-4-5") }, model);
}

#[test]
fn a_long_prompt_pays_the_higher_tier() {
    let price = completed("gemini/gemini-2.5-pro").price.unwrap();
    assert_eq!(price.tiers, [(200_000, Rates { input: 2.5, cached: 0.25, cache_write: 2.5, output: 15.0 })]);
}

#[test]
fn a_price_that_depends_on_the_hour_is_the_dearest() {
    assert_eq!(completed("deepseek/deepseek-chat").price.unwrap().base.output, 1.1);
}

#[test]
fn custom_providers_and_unknown_models_are_unpriced() {
    assert_eq!(completed("local/gpt-4o"), contract(Api::Chat, "local/gpt-4o").model);
    for name in ["ollama/gpt-4o", "openai/no-such-model", "openrouter/openrouter/auto"] {
        assert_eq!(completed(name).price, None, "{name}");
    }
}

#[test]
fn what_the_user_set_is_kept() {
    let mut model =
        Model { context: Some(9), images: Some(false), ..contract(Api::Chat, "openai/gpt-4o").model };
    complete(&mut model);
    assert_eq!((model.context, model.images, model.max_output), (Some(9), Some(false), Some(16_384)));
    assert_eq!(model.price.unwrap().base.input, 2.5);
}
