//! What a run ends with: only finished work is a success, and nothing that was done is lost.

use subcontract_testkit::{Answer, Api, Gate, Price, ScriptedModel, json};

use super::{events, newest_id, read};
use crate::cli;

#[test]
fn run_answers_from_a_file_and_continue_extends_the_conversation() {
    for api in Api::ALL {
        let model = ScriptedModel::steps([read("README.md"), Answer::text("Read."), Answer::text("Again.")]);
        let cli = cli(&model).api(api);
        cli.project.write("AGENTS.md", "A prompt must be long to be cached.\n".repeat(200));
        let output = cli.run(["run", "Look"]).success().stderr_has("completed: 2 requests");
        assert_eq!(output.stdout, "Read.\n");
        assert!(model.last_request().last_results()[0].text.contains("# Project"));

        let id = newest_id(&cli);
        cli.run(["resume", &id]).success().stdout_has("Read.");
        let output = cli.command(["continue", &id[..5], "-", "--json"]).stdin("Once more").run().success();
        let usage = &output.json_has("/report", "Again.").json_has("/usage/requests", 3).json()["usage"];
        assert!(model.request(2).extends(&model.request(1)) && model.request(2).last_text == "Once more");

        let (billed, price) = (model.billed(), Price::DEFAULT);
        assert_eq!([&usage["input_tokens"], &usage["output_tokens"]], [billed.input, billed.output]);
        assert!(billed.cached > 0 && usage["cached_tokens"] == billed.cached, "{api:?} {usage}");
        let cost = (billed.input - billed.cached - billed.cache_write) as f64 * price.input
            + billed.cached as f64 * price.cached
            + billed.cache_write as f64 * price.cache_write
            + billed.output as f64 * price.output;
        assert!((usage["cost_usd"].as_f64().unwrap() - cost / 1e6).abs() < 1e-6, "{usage}");
    }
}

#[test]
fn usage_that_was_not_reported_is_null() {
    let model = ScriptedModel::steps([Answer::text("Done.").without_usage()]);
    let output = cli(&model).api(Api::Chat).run(["run", "Go", "--json"]).success();
    output.json_has("/usage/input_tokens", ()).json_has("/usage/cost_usd", ()).json_has("/usage/requests", 1);
}

#[test]
fn a_failed_agent_reports_its_last_result_and_can_be_continued() {
    for api in Api::ALL {
        for error in [Answer::error(401, "No entry."), Answer::error(400, "No entry.").in_stream()] {
            let model = ScriptedModel::in_order([read("README.md"), error, Answer::text("Mended.")]);
            let cli = cli(&model).api(api);
            let output = cli.run(["run", "Look", "--json"]).exits(1).json_has("/reason", "provider");
            let summary = output.json();
            assert!(summary["error"].as_str().unwrap().contains("No entry."), "{output}");
            let report = summary["report"].as_str().unwrap();
            assert!(report.contains("Partial") && report.contains("# Project"), "{output}");
            cli.run(["log", &output.id()]).success().stdout_has("# Project").stdout_has("No entry.");
            let again = cli.run(["continue", &output.id(), "Go on", "--json"]).success();
            again.json_has("/report", "Mended.").json_has("/error", ());
        }
    }
}

#[test]
fn empty_answers_are_nudged_and_then_fail_with_the_earlier_text() {
    for api in Api::ALL {
        let model = ScriptedModel::in_order([read("README.md").and_text("So far."), Answer::empty()]);
        let output = cli(&model).api(api).run(["run", "Look"]).exits(1);
        output.stdout_has("So far.").stderr_has("failed (empty)").stderr_has("subcontract log");
        assert_eq!(model.request_count(), 5);
    }
}

#[test]
fn resume_asks_again_after_each_kind_of_failure() {
    let cut_call = Answer::call("write", json!({"path": "a", "content": "long"})).cut_off();
    for (answer, reason, requests) in [
        (Answer::refusal("I will not."), "refusal", 1),
        (Answer::empty(), "empty", 4),
        (Answer::text("On and on. ").cut_off(), "provider", 4),
        (cut_call, "provider", 4),
        (Answer::error(400, "Bad."), "provider", 1),
    ] {
        let model = ScriptedModel::steps([answer]);
        let cli = cli(&model);
        let id = cli.run(["run", "Go", "--json", "--max-steps=20"]).exits(1).json_has("/reason", reason).id();
        assert_eq!(model.request_count(), requests, "{reason}");
        model.set_script(|_| Answer::text("Done."));
        cli.run(["resume", &id]).success().stdout_has("Done.");
    }
}

#[test]
fn an_answer_that_was_cut_off_is_joined_with_its_rest_and_nothing_else() {
    let thinking_only = Answer::empty().reasoning("Hm.").cut_off();
    for api in Api::ALL {
        let model = ScriptedModel::in_order([
            read("README.md").and_text("Let me look."),
            thinking_only.clone(),
            Answer::text("The first half, ").cut_off(),
            Answer::text("and the second."),
        ]);
        let output = cli(&model).api(api).run(["run", "Look"]).success();
        assert_eq!(output.stdout, "The first half, and the second.\n");
        assert!(model.request(2).max_output > model.request(1).max_output);
    }
}

#[test]
fn broken_and_unknown_calls_are_answered_and_never_run() {
    for api in Api::ALL {
        let write = Answer::call("write", json!({"path": "half.txt", "content": "all of it"}));
        let model = ScriptedModel::steps([
            write.cut_off(),
            Answer::raw_call("read", "[1]"),
            Answer::call("teleport", json!({})),
            Answer::call("read", json!({"file": 1})),
            Answer::calls([(); 4].map(|()| ("report", json!({})))),
            Answer::text("Done."),
        ]);
        let cli = cli(&model).api(api);
        cli.run(["run", "Go", "--in-place"]).success();
        assert!(!cli.project.has("half.txt"));
        for (result, words) in model.last_request().results.iter().zip(["cut off", "JSON", "no tool", "path"])
        {
            assert!(result.text.contains(words), "{result:?}");
        }
    }
}

#[test]
fn a_cancelled_agent_keeps_its_steps_and_can_be_continued() {
    let gate = Gate::new();
    let stuck = Answer::text("Never.").held(&gate);
    let model = ScriptedModel::in_order([read("README.md"), read("."), stuck, Answer::text("Done.")]);
    let cli = cli(&model);
    let running = cli.start(["run", "Look", "--json"]);
    gate.wait_for(1);
    let id = newest_id(&cli);
    cli.run(["continue", &id, "More"]).exits(4).stderr_has("still at work");
    cli.run(["cancel", &id]).success();
    running.wait().exits(130).json_has("/status", "cancelled");
    assert_eq!(events(&cli, &id, "result").len(), 2);
    cli.run(["continue", &id, "Go on"]).success().stdout_has("Done.");
}

#[test]
fn a_huge_answer_is_kept_whole_and_can_be_read_again() {
    let answer = "All work and no play.\n".repeat(50_000);
    let model = ScriptedModel::steps([super::unbounded(&answer)]);
    let cli = cli(&model).api(Api::Chat);
    assert!(cli.run(["run", "Write"]).success().stdout == answer);
    let id = newest_id(&cli);
    assert!(cli.run(["show", &id, "--json"]).success().json()["report"] == answer);
    assert!(events(&cli, &id, "reply")[0]["text"] == answer);
    assert!(cli.run(["list"]).success().stdout.len() < 200);
}
