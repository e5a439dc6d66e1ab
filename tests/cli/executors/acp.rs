use subcontract_testkit::{Answer, Cli, ScriptedModel, eventually, json};

use super::scripted::{agent, starting_with, with_agent};
use crate::{bare, cli};

fn spawn_until_logged(cli: &Cli, words: &str) -> String {
    let id = cli.run(["spawn", "--json", "Paint the shed"]).success().id();
    eventually(words, || cli.run(["log", &id]).stdout.contains(words));
    id
}

#[test]
fn its_edits_stay_in_the_workspace_until_integrated_and_its_updates_are_logged() {
    let usage = r#"',"usage":{"totalTokens":130,"inputTokens":20,"outputTokens":10,"cachedReadTokens":100}'"#;
    let cli = agent(&format!(
        "say Looking.; cost 0.25; call 'echo red | tee shed.txt'; cost 0.75; done_with Painted. {usage}"
    ));
    let run = cli.run(["run", "--json", "Paint"]).success().json_has("/report", "Painted.");
    let run = run.json_has("/changes", json!(["shed.txt"])).json_has("/model", "scripted/default");
    let run = run
        .json_has("/usage/cost_usd", 0.75)
        .json_has("/usage/input_tokens", 120)
        .json_has("/usage/requests", 1);
    assert!(!cli.project.has("shed.txt"));
    let log = cli.run(["log", "--json", &run.id()]).json_lines();
    let kinds = Vec::from_iter(log.iter().map(|event| event["type"].as_str().unwrap()));
    assert_eq!(kinds, ["prompt", "said", "call", "result", "reply", "stopped"]);
    assert_eq!(log[3]["text"], "red");
    cli.run(["integrate", &run.id()]).success();
    assert_eq!(cli.project.read("shed.txt"), "red\n");
}

#[test]
fn usage_that_it_does_not_report_is_unknown() {
    let run = agent("done_with Done.").run(["run", "--json", "Go"]).success();
    run.json_has("/usage/cost_usd", json!(null)).json_has("/usage/output_tokens", json!(null));
}

#[test]
fn continue_loads_its_session_and_counts_only_new_cost() {
    let cli = agent(
        "if [[ $loaded && $line != *Paint* ]]; then cost 3; done_with Loaded.; else cost 2; done_with New.; fi",
    );
    let id = cli.run(["run", "--json", "Paint"]).success().json_has("/report", "New.").id();
    let again = cli.run(["continue", "--json", &id, "Again"]).success();
    again.json_has("/report", "Loaded.").json_has("/usage/cost_usd", 3.0).json_has("/warnings", json!([]));
}

#[test]
fn after_a_crash_it_keeps_its_files_and_its_session() {
    let turn = "if [[ $loaded && $line == *interrupted*Paint* ]]; then done_with \"Found $(cat shed.txt).\"
                else cost 1; echo red > shed.txt; call 'echo half'; until_cancelled; fi";
    let cli = agent(turn);
    let id = spawn_until_logged(&cli, "result:");
    cli.kill_workers();
    let resumed = cli.run(["resume", "--json", &id]).success().json_has("/report", "Found red.");
    resumed.json_has("/changes", json!(["shed.txt"])).json_has("/usage/cost_usd", 1.0);
}

#[test]
fn a_program_that_cannot_load_a_session_is_told_the_conversation_and_the_user_is_warned() {
    let turn = "if [[ $line == *Paint*First.*Again* ]]; then done_with \"Found $(cat shed.txt).\"
                else echo red > shed.txt; done_with First.; fi";
    let cli = starting_with("can_load=false", turn);
    let id = cli.run(["run", "--json", "Paint"]).success().id();
    cli.run(["continue", &id, "Again"])
        .success()
        .stdout_has("Found red.")
        .stderr_has("could not load its earlier conversation");
}

#[test]
fn cancel_ends_the_program_and_keeps_its_partial_work() {
    let cli =
        agent("call 'echo begun'; echo red > shed.txt; say Half.; call 'echo painted'; until_cancelled");
    let id = spawn_until_logged(&cli, "    painted");
    cli.run(["cancel", "--json", &id])
        .success()
        .json_has("/0/status", "cancelled")
        .json_has("/0/changes", json!(["shed.txt"]));
    let running = cli.scratch.program("ps", ["-eo", "args"]).run();
    running.lacks(cli.scratch.join("agent.sh").to_str().unwrap());
}

#[test]
fn a_message_is_its_next_turn() {
    let turn = "if [[ $line == *blue* ]]; then done_with Blue.; else may other wait; done_with Red.; fi";
    let cli = agent(turn);
    let id = cli.run(["spawn", "--json", "Paint"]).success().id();
    let item = cli.run(["wait", "--json", &id]).exits(3).json()[0]["waiting_on"].as_str().unwrap().to_owned();
    cli.run(["send", &id, "Make it blue"]).success();
    cli.run(["approve", &item]).success();
    cli.run(["wait", &id]).success().stdout_has("Blue.");
}

#[test]
fn permissions_follow_the_authority_and_what_it_does_not_cover_needs_a_person() {
    let turn =
        "for asked in 'edit src/a' 'edit docs/a' 'edit src/../b' 'execute x' 'read y' 'fetch z' 'other w'; do
                    if may $asked; then granted+=y; else granted+=n; fi
                done; done_with $granted";
    let cli = agent(turn);
    cli.run(["run", "--scope", "src/", "Go"])
        .success()
        .stdout_has("ynnyynn")
        .stderr_has("denied: edit docs/a");
    cli.run(["run", "--read-only", "--network", "Go"]).success().stdout_has("nnnyyyn");
}

#[test]
fn changes_outside_its_scope_and_a_failed_check_go_back_to_it() {
    let turn = "case $line in
                *'outside your scope'*) rm stray.txt ;;
                *'failed'*) echo blue > shed.txt ;;
                *) echo red | tee stray.txt > shed.txt ;;
                esac; done_with Done.";
    let cli = agent(turn);
    let run = cli.run([
        "run",
        "--json",
        "--scope",
        "shed.txt",
        "--check",
        "grep blue shed.txt",
        "--integrate",
        "Go",
    ]);
    run.success().json_has("/usage/requests", 3).json_has("/changes", json!(["shed.txt"]));
    assert_eq!(cli.project.read("shed.txt"), "blue\n");
}

#[test]
fn a_schema_is_met_by_asking_again_a_bounded_number_of_times() {
    let turn = r#"if [[ $line == *'not of type'* && $line != *never* && ! -e never ]]; then done_with 'See [1]:\n```json\n{\"coats\": 2}\n```'
                  else [[ $line == *never* ]] && touch never; done_with '{\"coats\": \"two\"}'; fi"#;
    let cli = agent(turn);
    cli.scratch.write(
        "schema.json",
        json!({"type": "object", "properties": {"coats": {"type": "integer"}}}).to_string(),
    );
    let run = |prompt| cli.run(["run", "--json", "--schema", "../schema.json", prompt]);
    run("Count").success().json_has("/output", json!({"coats": 2})).json_has("/usage/requests", 2);
    run("never").exits(1).json_has("/reason", "schema").json_has("/usage/requests", 4);
}

#[test]
fn reported_cost_past_the_budget_and_the_time_limit_pause_it() {
    let cli = agent("[[ $line == *Spend* ]] && cost 21; until_cancelled");
    cli.run(["run", "--json", "Spend"])
        .exits(3)
        .json_has("/reason", "cost")
        .json_has("/usage/cost_usd", 21.0);
    cli.run(["run", "--json", "--max-time", "300ms", "Idle"]).exits(3).json_has("/reason", "time");
}

#[test]
fn a_model_is_chosen_among_those_that_it_offers() {
    let cli = agent(r#"[[ $chosen == *'"value":"b"'* ]] && done_with B. || done_with A."#);
    cli.run(["run", "--json", "--model", "B", "Go"]).success().json_has("/report", "B.");
    cli.run(["run", "--model", "c", "Go"])
        .exits(1)
        .stderr_has("does not offer the model `c`")
        .stderr_has("a, b");
}

#[test]
fn a_missing_program_a_missing_login_and_an_early_exit_are_named() {
    bare()
        .run(["run", "--executor", "codex", "Go"])
        .exits(2)
        .stderr_has("npm install -g @agentclientprotocol/codex-acp");
    let logged_out =
        starting_with(r#"new_session='"error":{"code":-32000,"message":"Authentication required"}'"#, ":");
    logged_out
        .run(["run", "--json", "Go"])
        .exits(1)
        .json_has("/reason", "executor")
        .stdout_has("scripted is not logged in");
    agent("echo 'out of paint' >&2; exit 7")
        .run(["run", "Go"])
        .exits(1)
        .stderr_has("exit code 7")
        .stderr_has("out of paint");
}

#[test]
fn a_task_call_can_use_a_configured_executor_and_no_other() {
    let model = ScriptedModel::steps([
        Answer::call("task", json!({"prompt": "Paint", "name": "painter", "executor": "scripted"}))
            .and_call("task", json!({"prompt": "Paint", "executor": "codex"})),
        Answer::call("integrate", json!({"id": "painter"})),
        Answer::text("Done."),
    ]);
    let cli = with_agent(cli(&model), "", "echo red > shed.txt; cost 2; done_with Painted.");
    let run = cli.run(["run", "--json", "Delegate"]).success().json_has("/changes", json!(["shed.txt"]));
    assert!(run.json()["usage"]["cost_usd"].as_f64().unwrap() > 2.0);
    let results = model.request(1).results;
    assert!(results[0].text.starts_with("Painted."), "{results:?}");
    assert!(results[1].text.contains("has not set up the executor codex"), "{results:?}");
}

#[test]
fn a_workflow_runs_on_the_configured_executor_with_no_model() {
    let cli = agent(
        r#"if [[ $line == *First* ]]; then echo red > shed.txt; done_with Painted.; else done_with "$(cat shed.txt)"; fi"#,
    );
    let script = "export const meta = { name: 'paint', description: 'Paints' }\n\
                  return [await agent('First'), await agent('Second', { executor: 'scripted', model: 'haiku' })]";
    cli.scratch.write("paint.js", script);
    let run = cli.run(["workflow", "run", "--json", "../paint.js"]).success();
    run.json_has("/output", json!(["Painted.", "red"])).json_has("/changes", json!(["shed.txt"]));
}

#[test]
fn calls_of_a_thread_are_told_what_was_said_in_it() {
    let cli =
        agent("if [[ $line == *First*Red.*Second* ]]; then done_with Recalled.; else done_with Red.; fi");
    let script = "export const meta = { name: 'talk', description: 'Talks' }\n\
                  return [await agent('First', { thread: 't' }), await agent('Second', { thread: 't' })]";
    cli.scratch.write("talk.js", script);
    cli.run(["workflow", "run", "--json", "../talk.js"])
        .success()
        .json_has("/output", json!(["Red.", "Recalled."]));
}

#[test]
fn a_report_that_a_last_call_follows_is_still_its_report() {
    let cli = agent("say Painted.; call true; done_with ''");
    cli.run(["run", "--json", "Go"]).success().json_has("/report", "Painted.").json_has("/usage/requests", 1);
}

#[test]
fn the_time_limit_holds_while_it_starts() {
    let cli = starting_with("cat > /dev/null", ":");
    cli.run(["run", "--json", "--max-time", "300ms", "Go"]).exits(3).json_has("/reason", "time");
}

#[test]
fn a_turn_that_ends_with_a_failure_beside_its_stop_reason_has_failed() {
    let failure = r#"',"_meta":{"jetbrains":{"air":{"sessionFailure":{"title":"Server error"}}}}'"#;
    let cli = agent(&format!("echo half > shed.txt; done_with '' {failure}"));
    cli.run(["run", "--integrate", "Go"]).exits(1).stderr_has("Server error");
    assert!(!cli.project.has("shed.txt"));
}

#[test]
fn claudes_cost_counts_from_each_start() {
    let cli = agent("cost 2; done_with Done.");
    cli.scratch.program("cp", ["agent.sh", "claude-agent-acp"]).run().success();
    let command = format!("[executors.scripted]\ncommand = [{:?}]", cli.scratch.join("claude-agent-acp"));
    let cli = cli.config(&command);
    let id = cli.run(["run", "--json", "Go"]).success().id();
    cli.run(["continue", "--json", &id, "Again"]).success().json_has("/usage/cost_usd", 4.0);
}

#[test]
fn a_program_of_another_protocol_version_gets_no_prompt() {
    let cli = starting_with("version=0", "done_with Done.");
    cli.run(["run", "Go"]).exits(1).stderr_has("protocol version 0");
}

#[test]
fn a_permission_that_is_open_at_a_cancel_is_answered_as_cancelled() {
    let cli = agent(r#"may other wait; [[ $answer == *'"cancelled"'* ]] && say Withdrawn.; until_cancelled"#);
    let id = cli.run(["spawn", "--json", "Go"]).success().id();
    cli.run(["wait", &id]).exits(3);
    cli.run(["cancel", "--json", &id]).success().json_has("/0/report", "Withdrawn.");
}

#[test]
fn two_messages_are_two_paragraphs() {
    let turn = r#"for part in 1:One 1:. 2:Two.; do
                      update '"sessionUpdate":"agent_message_chunk","messageId":"'${part%:*}'","content":{"type":"text","text":"'${part#*:}'"}'
                  done; done_with ''"#;
    agent(turn).run(["run", "--json", "Go"]).success().json_has("/report", "One.\n\nTwo.");
}
