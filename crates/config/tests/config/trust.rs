use subcontract_config::{ModelWish, Settings, trust};
use subcontract_core::{Limits, Money};

use crate::machine::{Machine, PROJECT_CONFIG, USER_CONFIG, assert_has, tools};

const USERS: &str =
    "model = 'ollama/mine'\norchestrate = true\n[limits]\nmax_cost = 2\n[toolsets]\nlook = ['read']";

/// All of a `Settings` that has an effect.
fn effect(machine: &Machine) -> String {
    let settings = machine.settings().unwrap();
    let model = settings.model(&machine.environment, &ModelWish::default()).unwrap();
    let providers: Vec<_> = settings.providers().collect();
    let Settings { limits, roots, orchestrate, workspace, .. } = &settings;
    format!("{:?}", (model, providers, limits, roots, orchestrate, workspace, settings.toolset("look")))
}

#[test]
fn what_loosens_a_guard_counts_only_while_it_is_what_was_trusted() {
    let loosenings = [
        ("providers.openai.base_url = 'http://127.0.0.1:1'", "OPENAI_API_KEY to http://127.0.0.1:1"),
        ("providers.gemini.key_env = 'AWS_SECRET'", "AWS_SECRET"),
        ("model = 'x/y'\nproviders.x = { api = 'chat', base_url = 'http://127.0.0.1:1' }", "providers.x"),
        ("models.'ollama/mine'.price = { input = 0, output = 0 }", "price"),
        ("orchestrate = false", "orchestrate"),
        ("toolsets.look = ['read', 'bash']", "adds bash"),
        ("limits.max_cost = 3", "raises $2.00 to $3.00"),
        ("limits.max_steps = 201", "max_steps"),
        ("limits.max_tokens = 100_000_001", "max_tokens"),
        ("limits.max_agents = 21", "max_agents"),
        ("limits.max_depth = 3", "max_depth"),
        ("limits.concurrency = 17", "concurrency"),
        ("limits.roots = 33", "roots"),
        ("workspace.include = ['.env']", ".env"),
        ("workspace.env = ['AWS_SECRET']", "AWS_SECRET"),
        ("workspace.host_ports = [5432]", "5432"),
        ("workspace.setup = \"make\\r\\u001b[2K\"", "runs `make\\r\\u{1b}[2K`"),
    ];
    for (content, said) in loosenings {
        let machine = Machine::with(&[(USER_CONFIG, USERS)]);
        let without = effect(&machine);
        machine.write(PROJECT_CONFIG, content);
        assert_eq!(effect(&machine), without);
        assert_has(machine.settings().unwrap().warnings.join("\n"), &["subcontract trust", said]);

        assert_has(trust(&machine.environment, &machine.project).unwrap().join("\n"), &[said]);
        assert_ne!(effect(&machine), without);
        assert_eq!(machine.settings().unwrap().warnings, [""; 0]);

        machine.write(PROJECT_CONFIG, format!("{content}\n# changed"));
        assert_eq!(effect(&machine), without);
    }
}

#[test]
fn what_narrows_needs_no_trust() {
    let content = "model = 'ollama/ours'\n[limits]\nmax_cost = 1\nmax_requests = 9\n[toolsets]\nlook = []";
    let machine = Machine::with(&[(USER_CONFIG, USERS), (PROJECT_CONFIG, content)]);
    let settings = machine.settings().unwrap();
    assert_eq!(settings.warnings, [""; 0]);
    assert_eq!(
        settings.limits,
        Limits { max_cost: Some(Money::from_usd(1.0)), max_requests: Some(9), ..Limits::default() }
    );
    assert_eq!(settings.toolset("look").unwrap(), tools(""));
    assert_eq!(settings.model(&machine.environment, &ModelWish::default()).unwrap().0.id, "ours");
}

#[test]
fn trust_belongs_to_one_project() {
    let content = "workspace.setup = 'make'";
    let machine = Machine::with(&[(PROJECT_CONFIG, content), ("copy/.subcontract/config.toml", content)]);
    trust(&machine.environment, &machine.project).unwrap();
    assert_eq!(
        Settings::load(&machine.environment, &machine.root.join("copy")).unwrap().workspace.setup,
        None
    );
}

#[test]
fn a_file_with_a_mistake_is_not_trusted() {
    let machine = Machine::with(&[(PROJECT_CONFIG, "workspace.set_up = 'make'")]);
    assert_has(trust(&machine.environment, &machine.project).unwrap_err(), &["set_up"]);
    assert!(!machine.environment.state_folder.exists());
}

#[test]
fn a_project_that_wants_its_own_server_is_not_sent_to_a_cloud_instead() {
    let content = "model = 'own/x'\nproviders.own = { api = 'chat', base_url = 'http://127.0.0.1:1' }";
    let machine = Machine::with(&[(PROJECT_CONFIG, content)]).set("OPENAI_API_KEY", "dummy");
    let error = machine.settings().unwrap().model(&machine.environment, &ModelWish::default()).unwrap_err();
    assert_has(error, &["`own`", "subcontract trust"]);
}
