use serde_json::{Value, json};
use subcontract_core::Reason;
use subcontract_script::{AgentCall, Run, check, dry_run};

use crate::world::{World, completed, error_of, run_of};

/// Each with a part of the prompts of all its finders, and of one.
const BUILT_IN: [(&str, &str, &str); 5] = [
    ("code-review", "Review this change", "for security"),
    ("adversarial-review", "Make it fail", "through timing"),
    ("codebase-audit", "Audit ", "Audit two"),
    ("multi-perspective", "Judge it as", "as a sceptic"),
    ("deep-research", "Your part of it", "of it: two"),
];

fn built_in(name: &str) -> Run {
    let run = run_of("");
    let args = Some(json!({"range": "main...HEAD", "topic": "t", "question": "q"}));
    Run { script: run.library.named(name).unwrap(), args, tools: vec!["mcp__web__search".into()], ..run }
}

/// Has the fields of every schema that the built-ins use.
fn finding(_: &AgentCall) -> Value {
    json!({
        "findings": [{"file": "a.rs", "line": 1, "title": "t", "severity": "high", "where": "a.rs:1"}],
        "areas": [{"name": "one", "paths": []}, {"name": "two", "paths": []}],
        "angles": ["one", "two"],
        "claims": [{"claim": "c", "sources": ["https://a.example/1", "https://www.a.example/2"], "against": []}],
        "real": true,
    })
}

async fn with_failing(name: &str, failing: &'static str) -> subcontract_script::Ending {
    let world = World::new();
    world.state().output = Some(finding);
    world.state().failing = vec![failing];
    world.pass(Run { allow_failures: true, ..built_in(name) }).await.unwrap()
}

#[tokio::test]
async fn each_reaches_all_its_phases_in_a_dry_run() {
    for (name, ..) in BUILT_IN {
        let run = built_in(name);
        assert_eq!(run.script.meta().name, name);
        let progress = {
            let ending = dry_run(run).await.unwrap().ending;
            let progress = ending.progress.clone();
            assert_eq!(completed(ending)["complete"], true, "{name}");
            progress
        };
        assert!(progress.warnings.is_empty(), "{:?}", progress.warnings);
        for phase in &progress.phases {
            assert!(progress.calls.iter().any(|call| call.phase.as_ref() == Some(phase)), "{name}: {phase}");
        }
    }
}

#[tokio::test]
async fn none_looks_clean_when_finders_failed_even_if_failures_are_allowed() {
    for (name, all, one) in BUILT_IN {
        error_of(&with_failing(name, all).await, Reason::Script);
        let output = completed(with_failing(name, one).await);
        assert!(output["summary"].as_str().unwrap().starts_with("INCOMPLETE"), "{name}: {output}");
        assert_eq!((&output["complete"], output["missing"].as_array().unwrap().len()), (&json!(false), 1));
    }
}

#[tokio::test]
async fn a_finding_whose_checkers_failed_is_kept_as_unverified() {
    for name in ["code-review", "adversarial-review", "codebase-audit"] {
        let output = completed(with_failing(name, "prove it wrong").await);
        assert_eq!(
            (&output["findings"][0]["verdict"], &output["complete"]),
            (&json!("unverified"), &json!(false))
        );
    }
}

#[tokio::test]
async fn pages_of_one_site_do_not_support_a_claim() {
    assert_eq!(
        completed(with_failing("deep-research", "nothing fails").await)["claims"][0]["standing"],
        "weak"
    );
}

#[tokio::test]
async fn deep_research_refuses_to_start_without_a_search_tool() {
    let run = Run { tools: vec!["grep".into(), "mcp__research__read".into()], ..built_in("deep-research") };
    assert!(check(&run).await.unwrap_err().message.contains("needs a search tool"));
}

#[tokio::test]
async fn a_range_never_becomes_a_command_or_an_option() {
    for name in ["code-review", "adversarial-review"] {
        for range in ["a'; true '", "--output=x", "$(true)"] {
            let world = World::new();
            let ending = world.pass(Run { args: Some(json!(range)), ..built_in(name) }).await.unwrap();
            assert!(error_of(&ending, Reason::Script).contains("is not a git range"));
            assert!(world.state().commands.is_empty());
        }
    }
}
