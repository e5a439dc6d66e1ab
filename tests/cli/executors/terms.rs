use subcontract_testkit::{Answer, ScriptedModel, json};

use super::scripted::{agent, with_agent};
use crate::mcp_server::client::Client;
use crate::{bare, cli};

#[test]
fn terms_that_it_cannot_keep_are_refused_with_the_reason() {
    let cli = agent("done_with Done.");
    let refused = [
        ("--max-cost=1", "a hard limit on cost"),
        ("--max-tokens=9000", "a hard limit on tokens"),
        ("--max-steps=3", "a limit on steps"),
        ("--tools=read", "a tool list"),
        ("--deny-tools=bash", "a denial of tools"),
        ("--flow=nine-phase", "a flow"),
        ("--effort=high", "an effort"),
    ];
    for (term, name) in refused {
        cli.run(["run", term, "Go"])
            .exits(2)
            .stderr_has(&format!("the executor scripted cannot keep {name}: it "));
    }
    assert_eq!(cli.run(["list", "--json"]).json(), json!([]));
    let id = cli.run(["run", "--json", "Go"]).success().id();
    cli.run(["fork", &id, "Again"]).exits(2).stderr_has("cannot keep a fork");
}

#[test]
fn a_configured_cost_limit_is_held_against_what_it_reports() {
    let cli = agent("[[ $loaded ]] && done_with Done. || { cost 2; until_cancelled; }")
        .config("[limits]\nmax_cost = 1");
    let id = cli.run(["run", "--json", "Go"]).exits(3).json_has("/reason", "cost").id();
    cli.run(["resume", &id, "--max-cost", "5"]).success().stderr_has("only against what scripted reports");
}

#[test]
fn a_child_on_an_executor_cannot_escape_its_ancestors_terms() {
    let model = ScriptedModel::steps([
        Answer::call("task", json!({"prompt": "Paint", "executor": "scripted"})),
        Answer::text("No."),
    ]);
    let cli = with_agent(cli(&model), "", "echo red > shed.txt; done_with Painted.");
    for (term, refusal) in
        [("--max-cost=1", "a hard limit on cost"), ("--deny-tools=bash", "a denial of tools")]
    {
        cli.run(["run", term, "Delegate"]).success();
        assert!(model.last_request().results[0].text.contains(refusal), "{term}");
    }
    cli.run(["run", "--read-only", "Delegate"]).success();
    assert!(model.last_request().results[0].text.contains("no changed files"));
}

#[test]
fn a_role_that_cannot_edit_makes_it_read_only() {
    let cli = agent("echo red > shed.txt; done_with Done.");
    cli.project.write(
        ".claude/agents/reader.md",
        "---\nname: reader\ndescription: Reads\ntools: Read, Grep\n---\nRead.",
    );
    cli.run(["run", "--json", "--role", "reader", "Go"]).success().json_has("/changes", json!([]));
}

#[test]
fn naming_a_providers_model_or_our_own_loop_sets_the_configured_executor_aside() {
    let model = ScriptedModel::steps([Answer::text("Ours.")]);
    let cli = with_agent(cli(&model), "", "done_with Theirs.").config("executor = 'scripted'");
    cli.run(["run", "Go"]).success().stdout_has("Theirs.");
    cli.run(["run", "--executor", "subcontract", "Go"]).success().stdout_has("Ours.");
    cli.run(["run", "--model", "scripted/model", "Go"]).success().stdout_has("Ours.");
}

#[test]
fn a_projects_executor_needs_trust() {
    let cli = bare();
    cli.project.write(
        ".subcontract/config.toml",
        "executor = 'own'\n[executors.own]\ncommand = ['missing-program']",
    );
    cli.run(["run", "--executor", "own", "Go"]).exits(2).stderr_has("unknown executor `own`");
    cli.run(["trust"]).success().stdout_has("runs `missing-program`");
    cli.run(["run", "Go"]).exits(2).stderr_has("needs the program `missing-program`");
}

#[test]
fn the_no_model_error_offers_the_coding_agent_that_is_installed() {
    let cli = bare();
    cli.scratch.write("bin/claude", "");
    let path = std::env::join_paths([cli.scratch.join("bin"), "/usr/bin".into()]).unwrap();
    let refused = cli.command(["run", "Go"]).variable("PATH", path).run().exits(2);
    refused
        .stderr_has("npm install -g @agentclientprotocol/claude-agent-acp")
        .stderr_has("subcontract run --executor claude-code");
}

#[test]
fn an_mcp_caller_may_choose_only_an_executor_that_the_user_set_up() {
    let model = ScriptedModel::steps([Answer::text("From our own loop.")]);
    let cli = with_agent(cli(&model), "", "echo red > shed.txt; done_with Painted.");
    let mut client = Client::start(&cli, &[]);
    client.refused("task", json!({"prompt": "Paint", "executor": "codex"}), "has not set up");
    let done = client.call("task", json!({"prompt": "Paint", "executor": "scripted"}));
    assert_eq!((&done["report"], model.request_count()), (&json!("Painted."), 0));
    client.call("integrate", json!({"id": done["id"]}));
    assert_eq!(cli.project.read("shed.txt"), "red\n");
    // It would be a way round what it cannot keep.
    for terms in [["--max-cost", "1"], ["--deny-tools", "bash"]] {
        let task = json!({"prompt": "Paint", "executor": "scripted"});
        Client::start(&cli, &terms).refused("task", task, "cannot keep");
    }
}

#[test]
fn doctor_takes_the_configured_executor_for_the_model() {
    agent(":")
        .run(["doctor", "--json"])
        .json_has("/model", "scripted/default")
        .json_has("/problems", json!([]));
    bare()
        .config("executor = 'codex'")
        .run(["doctor"])
        .stdout_has("npm install -g @agentclientprotocol/codex-acp");
}
