use std::time::Duration;

use subcontract_config::ModelWish;
use subcontract_core::{Api, Effort, ErrorKind, Limits, Money, Rates};

use crate::machine::{Machine, PROJECT_CONFIG, USER_CONFIG, assert_has, tools};

#[test]
fn the_example_in_the_manual_reads_as_it_says() {
    let manual = include_str!("../../../../docs/configuration.md");
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let machine = Machine::with(&[(USER_CONFIG, example)]).set("LOCAL_KEY", "dummy");
    let settings = machine.settings().unwrap();
    let (max_cost, max_time) = (Some(Money::from_usd(5.0)), Some(Duration::from_secs(1800)));
    assert_eq!(settings.limits, Limits { max_cost, max_time, ..Limits::default() });
    assert_eq!((settings.roots, settings.orchestrate), (32, false));
    assert_eq!(settings.workspace.host_ports, [5432]);
    assert_eq!(settings.toolset("Look").unwrap(), tools("read grep glob"));
    assert_has(settings.toolset("other").unwrap_err(), &["`other`", "look"]);
    assert_eq!((settings.providers().count(), settings.key_variables().len()), (7, 6));

    let roles = machine.roles();
    let wish = ModelWish { role: roles.find("plan").ok(), ..ModelWish::default() };
    let (model, _) = settings.model(&machine.environment, &wish).unwrap();
    assert_eq!((model.name().as_str(), model.endpoint.api), ("local/qwen", Api::Chat));
    assert_eq!(model.endpoint.idle_timeout, Duration::from_secs(120));
    assert_eq!(
        (model.context, model.max_output, model.effort),
        (Some(32768), Some(4096), Some(Effort::High))
    );
    assert_eq!(model.price.unwrap().base, Rates { input: 3.0, cached: 0.3, cache_write: 3.75, output: 15.0 });
}

#[test]
fn a_mistake_is_an_error_with_its_file_and_line() {
    let mistakes = [
        ("\nmodle = 'a/b'", 2, "modle"),
        ("model = 'qwen'", 1, "PROVIDER/ID"),
        ("\nmodel = 'locl/qwen'", 2, "unknown provider `locl`"),
        ("[limits]\nmax_cost = -1", 2, "from 0"),
        ("[limits]\nmax_cost = '5'", 2, "without quotes"),
        ("model\u{a0}= 'ollama/x'", 1, "no-break space"),
        ("[limits]\nmax_cost = nan", 2, "from 0"),
        ("[limits]\nconcurrency = 0", 2, "nonzero"),
        ("[limits]\nmax_time = 30", 2, "30m"),
        ("[limits]\nmax_steps = 1\nmax_steps = 2", 3, "duplicate"),
        ("\n[providers.x]\napi = 'chat'", 2, "base_url"),
        ("[providers.x]\napi = 'grpc'", 2, "responses"),
        ("[providers.openai]\nbase_url = 'localhost:80'", 2, "http://"),
        ("[models.'openai/x']\nprice = { input = 1 }", 2, "output"),
        ("[tiers]\nhuge = 'openai/x'", 2, "medium"),
        ("[roles.plan]\nprofile = 'none'", 2, "unknown profile"),
        ("[toolsets]\nx = ['reed']", 2, "reed"),
        ("[workspace]\nhost_ports = [70000]", 2, "70000"),
        ("model = 'a/b", 1, "string"),
    ];
    for (content, line, cause) in mistakes {
        for file in [USER_CONFIG, PROJECT_CONFIG] {
            let error = Machine::with(&[(file, content)]).settings().unwrap_err();
            assert_eq!(error.kind, ErrorKind::Usage);
            assert_has(error, &[&format!("{file}:{line}: "), cause]);
        }
    }
}

#[test]
fn a_key_in_the_file_is_refused_and_not_repeated() {
    let lines = [
        "api_key = 'DUMMY'",
        "key = 'DUMMY'",
        "api_key = DUMMY",
        "api_key = 'DUMMY",
        "headers = { Authorization = 'Bearer DUMMY' }",
        "key_env = 'sk-DUMMY'",
        "key_env = 'DUMMY0123456789abcdef0123'",
        "api = 'sk-DUMMY0123456789abcdef'",
        "base_url = 'https://me:DUMMY@example.com'",
        "base_url = 'https://example.com/v1?key=DUMMY'",
    ];
    for line in lines {
        let error =
            Machine::with(&[(USER_CONFIG, &format!("[providers.openai]\n{line}"))]).settings().unwrap_err();
        assert_has(&error, &["config.toml:2: "]);
        assert!(!error.to_string().contains("DUMMY"), "{error}");
    }
}

#[test]
fn letter_case_stray_spaces_and_a_full_route_are_forgiven() {
    let content = "\u{feff}model = ' Local/Qwen '\r\n[providers.LOCAL]\r\napi = 'Chat'\r\n\
                   base_url = ' http://127.0.0.1:8080/v1/chat/completions/ '\r\n";
    let machine = Machine::with(&[(USER_CONFIG, content)]);
    let (model, _) = machine.settings().unwrap().model(&machine.environment, &ModelWish::default()).unwrap();
    assert_eq!(
        (model.name().as_str(), model.endpoint.base_url.as_str()),
        ("local/Qwen", "http://127.0.0.1:8080/v1")
    );
}

#[test]
fn a_gateways_key_goes_to_the_gateway() {
    let machine = Machine::new()
        .set("ANTHROPIC_BASE_URL", "http://127.0.0.1:1/")
        .set("OPENAI_BASE_URL", "http://127.0.0.1:2/v1");
    let settings = machine.settings().unwrap();
    let url =
        |name| settings.providers().find(|endpoint| endpoint.provider == name).unwrap().base_url.as_str();
    assert_eq!([url("anthropic"), url("openai")], ["http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"]);
}
