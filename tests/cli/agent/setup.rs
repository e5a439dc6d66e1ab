//! The first run on a machine, and what goes into the prompt.

use subcontract_testkit::{Answer, Api, ScriptedModel};

use crate::{bare, cli};

#[test]
fn with_no_model_the_error_shows_the_ways_to_get_one() {
    let output = bare().run(["run", "Go"]).exits(2);
    output.stderr_has("ANTHROPIC_API_KEY").stderr_has("ollama/").stderr_has("config.toml").stderr_has("demo");
}

#[test]
fn one_providers_key_is_all_the_configuration_needed() {
    for (provider, api, small) in [("ANTHROPIC", Api::Anthropic, "haiku"), ("OPENAI", Api::Responses, "luna")]
    {
        let model = ScriptedModel::steps([super::read("README.md"), Answer::text("Done.")]);
        let cli = bare()
            .variable(&format!("{provider}_API_KEY"), "dummy-key")
            .variable(&format!("{provider}_BASE_URL"), model.url());
        let summary = cli.run(["run", "Go", "--json"]).success().json();
        assert!(summary["usage"]["cost_usd"].as_f64() > Some(0.0), "{summary}");
        assert_eq!((model.request(0).api, model.request(0).key()), (api, Some("dummy-key")));
        cli.run(["run", "Go", "--model", "small", "--effort", "high"]).success();
        let request = model.last_request();
        assert!(request.model.contains(small) && request.json.to_string().contains(r#""effort":"high""#));
    }
}

#[test]
fn without_subcontract_home_the_platforms_folders_are_used() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model).local_store();
    cli.home.write(".config/subcontract/config.toml", cli.state.read("config.toml"));
    cli.command(["run", "Go"]).without_variable("SUBCONTRACT_HOME").run().success();
    assert!(cli.home.has(".local/state/subcontract/store.db"));
    assert_eq!(cli.project.git(["status", "--porcelain", "--ignored"]), "");
}

#[test]
fn a_profile_sets_sampling_and_the_output_cap() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let profile = "profiles.cool = { temperature = 0.25, max_output = 500 }\nroles.plan.profile = 'cool'";
    cli(&model).api(Api::Chat).config(profile).run(["run", "Go", "--role", "plan"]).success();
    assert_eq!(
        (&model.request(0).json["temperature"], model.request(0).max_output),
        (&0.25.into(), Some(500))
    );
}

#[test]
fn agents_md_or_else_claude_md_is_in_the_prompt_and_stays_as_it_was() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    cli.project.write("CLAUDE.md", "Use tabs.");
    let first = cli.run(["run", "Go", "--json"]).success().id();
    cli.project.write("AGENTS.md", "Use spaces.").write("web/AGENTS.md", "Use semicolons.");
    cli.command(["run", "Go"]).in_folder("web").run().success();
    cli.run(["continue", &first, "More"]).success();
    let rules =
        |number| ["tabs", "spaces", "semicolons"].map(|rule| model.request(number).system.contains(rule));
    assert_eq!([0, 1, 2].map(rules), [[true, false, false], [false, true, true], [true, false, false]]);
}

#[test]
fn doctor_says_what_works_and_contacts_nobody() {
    let model = ScriptedModel::steps([Answer::text("Never.")]);
    let output = cli(&model).run(["doctor", "--json"]).success().json_has("/model", "scripted/model");
    output.json_has("/version", env!("CARGO_PKG_VERSION")).json_has("/problems", Vec::<String>::new());
    bare().run(["doctor"]).success().stdout_has("problem: no model is set up");
    assert_eq!(model.request_count(), 0);
}

#[test]
fn completions_are_printed_for_each_shell() {
    let cli = bare();
    for shell in ["bash", "zsh", "Fish"] {
        cli.run(["completions", shell]).success().stdout_has("resume").stdout_has("max-steps");
    }
    cli.run(["completions", "cmd"]).exits(2).stderr_has("zsh");
}
