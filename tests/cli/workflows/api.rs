//! The globals, the options of `agent()`, and saved workflows.

use subcontract_testkit::{Answer, Cli, json};

use super::lab::{Lab, answer_in_shape, lists};

fn with_tiers(cli: Cli) -> Cli {
    cli.config("[tiers]\nsmall = 'scripted/small'\nmedium = 'scripted/medium'\nlarge = 'scripted/large'")
}

#[test]
fn args_cwd_and_log_lines_reach_the_output() {
    let lab = Lab::new("log('one', {n: 1}); console.log('two'); return [args, cwd, typeof budget.total]");
    lab.cli.scratch.write("args.json", "\u{feff}{\"n\": [1]}\r\n");
    let run = lab.run(&["--args", "@../args.json"]).success();
    run.json_has("/output", json!([{"n": [1]}, lab.cli.project.path, "object"])).json_has("/kind", "run");
    lab.show().json_has("/logs", json!([r#"one {"n":1}"#, "two"]));
    lab.cli.run(["show", &lab.show().id()]).stdout_has("two");
}

#[test]
fn a_script_that_only_logs_is_heard_without_json() {
    let lab = Lab::new("log('found ' + await agent('a'))");
    lab.cli.run(["workflow", "run", "../flow.js"]).success().stderr_has("found A").lacks("null");
}

#[test]
fn a_schema_is_enforced_and_its_value_returned() {
    let lab = Lab::new(
        r#"const schema = {type: 'object', properties: {n: {$ref: '#/$defs/even'}}, $defs: {even: {multipleOf: 2}}};
           return [await agent('report {"n": 1}; report {"n": 2}', {schema}), await agent('report {"value": [1]}', {schema: {type: 'array'}})]"#,
    );
    lab.run(&[]).success().json_has("/output", json!([{"n": 2}, [1]]));
    assert!(lab.model.request(1).last_text.contains("multiple of 2"));
    lab.resume_edited("\nawait agent('a', {schema: {type: 7}})")
        .exits(1)
        .stdout_has("flow.js:2:")
        .stdout_has("schema");
}

#[test]
fn models_come_from_the_call_then_the_phase_then_the_run() {
    let lab = Lab::new(
        "export const meta = {name: 'm', phases: [{title: 'A', model: 'haiku'}, {title: 'B'}]};
         await agent('a'); await agent('b', {model: 'opus'}); await agent('c', {tier: 'medium'});
         await agent('d', {strength: 'high'}); await agent('e', {model: 'scripted/other'});
         phase('B'); await agent('f'); await agent('g', {phase: 'A'})",
    )
    .with(with_tiers);
    lab.run(&[]).success();
    let models = Vec::from_iter(lab.model.requests().into_iter().map(|request| request.model));
    assert_eq!(models, ["small", "large", "medium", "large", "other", "model", "small"]);
}

#[test]
fn effort_and_thinking_reach_the_contract() {
    let lab = Lab::new(
        "await agent('a', {effort: 'high'}); await agent('b', {thinking: 'minimal'}); await agent('c')",
    );
    lab.run(&["--effort", "low"]).success();
    let calls = &lab.show().json()["progress"]["calls"];
    for (call, effort) in ["high", "minimal", "low"].into_iter().enumerate() {
        lab.cli
            .run(["show", "--json", calls[call]["agent"].as_str().unwrap()])
            .json_has("/contract/effort", effort);
    }
}

#[test]
fn exclusions_add_to_the_runs_and_a_toolset_narrows() {
    let lab = Lab::new(
        "await agent('a', {excludeTools: ['Write', 'NotOurs']}); await agent('b', {toolset: 'look'})",
    )
    .with(|cli| cli.config("[toolsets]\nlook = ['read', 'bash']"));
    lab.run(&["--deny-tools", "bash"]).success();
    let first = lab.model.request(0);
    assert_eq!(["bash", "write", "edit"].map(|tool| first.offers(tool)), [false, false, true]);
    assert_eq!(lab.model.request(1).tools, ["read"]);
}

#[test]
fn what_was_ignored_or_replaced_is_a_warning_of_the_run() {
    let lab = Lab::new(
        "for (const name of 'ab') await agent(name, {colour: 'red', toolset: 'odd', model: 'no-such-model'})",
    );
    let run = lab.run(&[]).success().json();
    assert!(
        ["`colour`", "`odd`", "no-such-model"].iter().all(|words| lists(&run["warnings"], words)),
        "{run}"
    );
    assert_eq!(run["warnings"].as_array().unwrap().len(), 3, "{run}");
}

#[test]
fn roles_are_found_beside_the_script_and_an_unknown_one_fails_the_run() {
    let lab = Lab::new("await agent('a', {agentType: 'critic'}); await agent('b', {agentType: 'Explore'})");
    let role = "---\nname: critic\ndescription: Finds fault\ntools: Read\n---\nYou find fault.\n";
    lab.cli.scratch.write("agents/critic.md", role);
    lab.run(&[]).success();
    assert!(lab.model.request(0).system.contains("You find fault.") && !lab.model.request(1).offers("write"));

    let lab = Lab::new("\nawait parallel([() => agent('a', {agentType: 'nobody'})])");
    lab.run(&["--allow-failures"])
        .exits(1)
        .json_has("/reason", "script")
        .stdout_has("flow.js:2:")
        .stdout_has("nobody");
    lab.asked_nothing();
}

#[test]
fn a_call_is_retried_when_it_fails_or_runs_out_of_time() {
    let lab =
        Lab::new("return [await agent('a', {retries: 1}), await agent('b', {timeoutMs: 50, retries: 1})]");
    lab.answer("a", 0, Answer::error(400, "Not now.").then(Answer::text("at last")));
    lab.hold("b", 0);
    let run = lab.run(&[]).exits(1).json_has("/output", json!(["at last", null]));
    run.json_has("/failures/0/reason", "time");
    assert_eq!(lab.show().json()["children"].as_array().unwrap().len(), 4);
}

#[test]
fn a_thread_keeps_its_history_and_files_when_its_schema_changes() {
    let lab = Lab::new(
        "await agent('write a 1', {thread: 't'});
         await agent('write b 1');
         const value = await agent('count', {thread: 't', schema: {type: 'object'}});
         return [value, await agent('sum up', {thread: 't'})]",
    );
    lab.model.set_script(|request| match request.user_texts.last().and_then(|text| text.lines().last()) {
        Some("count") if request.last_text.ends_with("count") => Answer::call("read", json!({"path": "b"})),
        Some("count") => Answer::call("report", json!({"found": !request.last_results()[0].failed})),
        Some("sum up") => Answer::text("summed"),
        _ => super::lab::obey(request),
    });
    lab.run(&[])
        .success()
        .json_has("/output", json!([{"found": true}, "summed"]))
        .json_has("/changes", json!(["a", "b"]));
}

#[test]
fn the_helpers_run_on_real_agents() {
    let lab = Lab::new(
        "const graph = await orchestrate([{id: 'a', run: () => agent('a')}, {id: 'b', dependsOn: ['a'], run: ({results}) => results.a}]);
         return [
           graph.results.b, (await verify('claim')).realCount, (await judgePanel(['x', 'y'], {judges: 1})).attempt,
           (await completenessCheck('task', [])).complete, await loopUntilDry({round: async () => [await agent('r')], consecutiveEmpty: 1}),
           await retry(() => agent('again')), (await gate(() => agent('g'), () => ({ok: false}), {attempts: 2})).attempts,
         ]",
    )
    .with(with_tiers);
    lab.model.set_script(answer_in_shape);
    let expected = json!(["A finding.", 2, "x", true, ["A finding."], "A finding.", 2]);
    lab.run(&[]).success().json_has("/output", expected).json_has("/warnings", json!([]));
    assert_eq!(lab.model.request_count(), 11);
}

#[test]
fn a_script_may_shadow_the_helpers() {
    let lab =
        Lab::new("const gate = 1, exec = 2; function verify() { return 3 } return [gate, exec, verify()]");
    lab.run(&[]).success().json_has("/output", json!([1, 2, 3]));
}

#[test]
fn saved_workflows_are_found_by_name_and_the_nearest_wins() {
    let lab = Lab::new("");
    let Cli { project, home, state, .. } = &lab.cli;
    let places = [
        (home, ".claude/workflows"),
        (state, "workflows"),
        (project, ".claude/workflows"),
        (project, ".subcontract/workflows"),
    ];
    for (rank, (folder, path)) in places.into_iter().enumerate() {
        folder.write(
            format!("{path}/file.js"),
            format!("export const meta = {{name: 'mine', description: 'Mine'}}; return {rank}"),
        );
        lab.cli.run(["workflow", "run", "mine", "--json"]).success().json_has("/output", rank);
    }
    project.write(".claude/workflows/broken.js", "return 1");
    lab.cli
        .run(["workflow", "list"])
        .success()
        .stdout_has("mine")
        .stdout_has("broken")
        .stdout_has("deep-research");
    lab.cli.run(["workflow", "types"]).success().stdout_has("declare function agent");
}
