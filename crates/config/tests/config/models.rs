use genai_prices::{PriceRequest, Usage, UsageKey};
use subcontract_config::{ModelWish, Role};
use subcontract_core::{Effort, Model, Result};

use crate::machine::{Machine, USER_CONFIG, assert_has};

fn choose(machine: &Machine, wish: ModelWish) -> Result<(Model, Vec<String>)> {
    machine.settings()?.model(&machine.environment, &wish)
}

fn named(name: &str) -> ModelWish<'_> {
    ModelWish { named: Some(name), ..ModelWish::default() }
}

#[test]
fn one_key_is_enough_and_every_built_in_tier_has_a_price() {
    let usage = Usage::from([(UsageKey::INPUT_TOKENS, 1000.0), (UsageKey::OUTPUT_TOKENS, 100.0)]);
    for provider in ["anthropic", "openai", "gemini", "deepseek", "openrouter"] {
        let machine = Machine::new().set(&format!("{}_API_KEY", provider.to_uppercase()), "dummy");
        for wish in [ModelWish::default(), named("small"), named("Medium"), named("large")] {
            let (model, warnings) = choose(&machine, wish).unwrap();
            assert_eq!((model.endpoint.provider.as_str(), warnings.len(), model.price), (provider, 0, None));
            let request = PriceRequest::new(&model.id, &usage).with_provider_id(provider);
            assert!(genai_prices::calculate(&request).unwrap().total_price > 0.0, "{}", model.id);
        }
    }
}

#[test]
fn without_a_model_the_error_shows_the_ways_to_get_one() {
    let machine = Machine::new().set("OPENAI_API_KEY", " ");
    for wish in [ModelWish::default(), named("small")] {
        assert_has(
            choose(&machine, wish).unwrap_err(),
            &["ANTHROPIC_API_KEY", "ollama/", "config.toml", "demo"],
        );
    }
}

#[test]
fn a_model_that_the_user_names_is_never_swapped() {
    let machine = Machine::new().set("OPENAI_API_KEY", "dummy");
    for (name, cause) in [("anthropic/x", "ANTHROPIC_API_KEY"), ("acme/x", "`acme`"), ("gpt", "PROVIDER/ID")]
    {
        assert_has(choose(&machine, named(name)).unwrap_err(), &[cause]);
    }
}

#[test]
fn the_name_wins_then_the_role_then_the_parent_then_the_configuration() {
    let configuration = "model = 'ollama/configured'\n\
                         profiles.own = { model = 'ollama/profile', effort = 'low', max_output = 99 }\n\
                         profiles.set = { model = 'ollama/section' }\nroles.Tuned.profile = 'set'";
    let machine = Machine::with(&[(USER_CONFIG, configuration)]).set("OPENAI_API_KEY", "dummy");
    let parent =
        choose(&machine, ModelWish { effort: Some(Effort::Max), ..named("ollama/parent") }).unwrap().0;
    let chosen = |named, role: &Role, parent| {
        let (model, _) =
            choose(&machine, ModelWish { named, role: Some(role), parent, ..ModelWish::default() }).unwrap();
        (model.id, model.effort, model.max_output)
    };
    let mut role = Role { model: Some("inherit".into()), ..Role::default() };
    assert_eq!(chosen(None, &role, None), ("configured".into(), None, None));
    assert_eq!(chosen(None, &role, Some(&parent)), ("parent".into(), Some(Effort::Max), None));
    role.profile = Some("own".into());
    assert_eq!(chosen(None, &role, Some(&parent)), ("profile".into(), Some(Effort::Low), Some(99)));
    role.model = Some("ollama/role".into());
    assert_eq!(chosen(None, &role, Some(&parent)).0, "role");
    role.name = "tuned".into();
    assert_eq!(chosen(None, &role, Some(&parent)), ("section".into(), None, None));
    assert_eq!(chosen(Some("ollama/named"), &role, Some(&parent)).0, "named");

    let role = Role { profile: Some("missing".into()), source: "it.md".into(), ..Role::default() };
    let wish = ModelWish { role: Some(&role), ..ModelWish::default() };
    assert_has(choose(&machine, wish).unwrap_err(), &["it.md", "`missing`", "own, set"]);
}

#[test]
fn other_hosts_model_names_map_to_what_the_user_has() {
    let local = Machine::with(&[(USER_CONFIG, "model = 'ollama/usual'\ntiers.small = 'ollama/small'")]);
    let anthropic = Machine::new().set("ANTHROPIC_API_KEY", "dummy");
    let others = Machine::new().set("OPENAI_API_KEY", "dummy").set("GEMINI_API_KEY", "dummy");
    let cases = [
        (&local, "haiku", "ollama/small", 1),
        (&local, "gpt-5.4-mini", "ollama/small", 1),
        (&local, "gemini-3", "ollama/usual", 1),
        (&local, "opus", "ollama/usual", 1),
        (&local, "acme/x", "ollama/usual", 1),
        (&local, "small", "ollama/small", 0),
        (&anthropic, "Opus", "anthropic/claude-opus-5-5", 0),
        (&anthropic, "claude-sonnet-4-5[1m]", "anthropic/claude-sonnet-4-5", 0),
        (&anthropic, "claude-haiku-4.5", "anthropic/claude-haiku-5-5", 1),
        (&anthropic, "Claude Opus 4.7 (copilot)", "anthropic/claude-opus-5-5", 1),
        (&anthropic, "gpt-5.4", "anthropic/claude-sonnet-5-5", 1),
        (&others, "gpt-5.4", "openai/gpt-5.4", 0),
        (&others, "google/gemini-3.5-flash", "gemini/gemini-3.5-flash", 0),
        (&others, "anthropic/claude-haiku-4-5", "openai/gpt-6-luna", 1),
    ];
    for (machine, name, expected, warned) in cases {
        let role = Role { model: Some(name.into()), ..Role::default() };
        for wish in [
            ModelWish { lenient: true, ..named(name) },
            ModelWish { role: Some(&role), ..ModelWish::default() },
        ] {
            let (model, warnings) = choose(machine, wish).unwrap();
            assert_eq!((model.name().as_str(), warnings.len()), (expected, warned), "{name}");
        }
    }
}

#[test]
fn a_tier_never_moves_local_work_to_a_cloud() {
    let machine = Machine::with(&[(USER_CONFIG, "model = 'ollama/usual'")]).set("OPENAI_API_KEY", "dummy");
    let (model, warnings) = choose(&machine, named("large")).unwrap();
    assert_eq!((model.name().as_str(), warnings.len()), ("ollama/usual", 1));
}
