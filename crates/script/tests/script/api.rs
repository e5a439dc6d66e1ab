use std::time::Duration;

use serde_json::json;
use subcontract_core::Reason;
use subcontract_script::Run;

use crate::world::{World, completed, error_of, output_of, run_of};

#[tokio::test]
async fn every_option_reaches_the_host() {
    let world = World::new();
    world.state().output = Some(|_| json!({"n": 1}));
    let script = "return agent('p', {label: 'l', phase: 'ph', schema: {type: 'object'}, agentType: 'explore',
        model: 'a/b', effort: 'High', isolation: 'worktree', toolset: 'web', excludeTools: ['bash'], timeoutMs: 50,
        retries: 0, scope: 'src/', check: 'make', thread: null})";
    let ending = world.run(script).await;
    assert!(ending.progress.warnings.is_empty());
    assert_eq!(completed(ending), json!({"n": 1}));
    let call = world.state().started.remove(0);
    let terms = json!({"role": "explore", "model": "a/b", "effort": "high", "schema": {"type": "object"},
        "toolset": "web", "exclude_tools": ["bash"], "scope": ["src/"], "check": "make"});
    assert_eq!(json!(call.terms), terms);
    assert_eq!((&*call.label, call.phase.as_deref(), call.apart), ("l", Some("ph"), true));
    assert_eq!(call.timeout, Some(Duration::from_millis(50)));
}

#[tokio::test]
async fn a_model_comes_from_the_call_then_the_phase_then_the_script() {
    let world = World::new();
    let script = "export const meta = {name: 'm', model: 'own', phases: [{title: 'A', model: 'first'}, {title: 'B'}]};
        await agent('1'); await agent('2', {strength: 'high', thinking: false}); await agent('3', {tier: 'small'});
        phase('B'); await agent('4'); await agent('5', {phase: 'A'}); await agent('6', {model: 'inherit'})";
    completed(world.run(script).await);
    let terms: Vec<_> = world.state().started.iter().map(|call| json!(call.terms)).collect();
    let expected = json!([{"model": "first"}, {"model": "large", "effort": "off"}, {"model": "small"},
        {"model": "own"}, {"model": "first"}, {}]);
    assert_eq!(json!(terms), expected);
}

#[tokio::test]
async fn an_unknown_option_is_one_warning_that_names_it() {
    let ending = World::new().run("for (const n of 'ab')\n await agent(n, {colour: 1, tier: 'huge'})").await;
    let [option, tier] = &ending.progress.warnings[..] else { panic!("{:?}", ending.progress.warnings) };
    assert!(option.starts_with("flow.js:2:") && option.contains("`colour`") && tier.contains("`huge`"));
    completed(ending);
}

#[tokio::test]
async fn scripts_shadow_helpers_and_the_other_helpers_go_on_working() {
    let script = "const gate = 1; function verify() { return 2 } let agent = 3; var budget = 4;
        return [gate, verify(), agent, budget, await retry((n) => n, {until: (n) => n === 1})]";
    assert_eq!(output_of(script).await, json!([1, 2, 3, 4, 1]));
}

#[tokio::test]
async fn args_are_as_given_and_the_budget_is_open_by_default() {
    let script = "return [typeof args, budget.total, budget.remaining() === Infinity, cwd === process.cwd()]";
    assert_eq!(output_of(script).await, json!(["undefined", null, true, true]));
    let given = Run { args: Some(json!({"b": [1], "a": null})), ..run_of("return args") };
    assert_eq!(completed(World::new().pass(given).await.unwrap()).to_string(), r#"{"b":[1],"a":null}"#);
}

#[tokio::test]
async fn half_of_a_surrogate_pair_is_replaced() {
    let script = r"return [await agent('a' + '😀'.slice(0, 1)), '\\ud83d 😀']";
    assert_eq!(output_of(script).await, json!(["A\u{fffd}", r"\ud83d 😀"]));
}

#[tokio::test]
async fn calls_that_nothing_awaits_are_seen_to_their_end() {
    let world = World::new();
    let ending = world.run("agent('write a 1').then(() => agent('write b 2')); return 'early'").await;
    assert_eq!(world.files(&ending), json!({"a": "1", "b": "2"}));
    assert_eq!(completed(ending), "early");
}

#[tokio::test]
async fn a_phases_budget_stops_its_further_calls() {
    let script = "phase('A', {budget: 15});
        const found = await loopUntilDry({round: async (n) => [await agent('r' + n)]});
        const code = await agent('more').catch((error) => error.code);
        phase('B');
        return [found, code, await agent('next')]";
    assert_eq!(output_of(script).await, json!([["R0", "R1"], "TOKEN_BUDGET_EXHAUSTED", "NEXT"]));
}

#[tokio::test]
async fn orchestrate_runs_layers_and_skips_the_dependents_of_a_failure() {
    let script = |options: &str| {
        format!(
            "const {{tasks}} = await orchestrate([
                {{id: 'sum', dependsOn: ['flaky'], run: ({{results}}) => results.flaky + 1}},
                {{id: 'flaky', retries: 1, run: ({{attempt}}) => attempt < 2 ? null.x : attempt}},
                {{id: 'bad', run: () => {{ throw new Error('no') }}}},
                {{id: 'after', dependsOn: ['bad'], run: ({{statuses}}) => statuses.bad}},
             ], {options});
             return Object.values(tasks).map((task) => task.value ?? task.status)"
        )
    };
    let skipped = World::new().run(&script("{}")).await;
    assert!(error_of(&skipped, Reason::Calls).contains("task `bad`"));
    assert_eq!(skipped.output.unwrap(), json!([3, 2, "failed", "skipped"]));
    assert_eq!(World::new().run(&script("{onError: 'continue'}")).await.output.unwrap()[3], "failed");
    error_of(&World::new().run(&script("{onError: 'fail-fast'}")).await, Reason::Script);
    let cycle = World::new().run("await orchestrate([{id: 'a', dependsOn: ['a'], run() {}}])").await;
    assert!(error_of(&cycle, Reason::Script).contains("wait for each other: a"));
}

#[tokio::test]
async fn the_helpers_count_only_those_who_answered() {
    let world = World::new();
    world.state().failing = vec!["doomed"];
    world.state().output = Some(|call| {
        let good = call.prompt.contains("good");
        json!({"real": good, "score": u8::from(good), "complete": good})
    });
    let script = "const votes = await verify('x', {reviewers: 3, lens: ['good', 'bad', 'doomed']});
        return [votes.real, votes.realCount, votes.total, (await verify('doomed')).real,
            (await judgePanel(['poor', 'good', 'good too'])).index, await judgePanel([]),
            (await completenessCheck('task', ['good'])).complete,
            await loopUntilDry({round: (n) => [[1], [], [2, 1]][n]}),
            await gate((feedback) => feedback ?? 'first', (v) => ({ok: v === 'fixed', feedback: 'fixed'})),
            await retry((n) => n, {until: () => false})]";
    let expected =
        json!([true, 1, 2, false, 1, null, true, [1, 2], {"ok": true, "value": "fixed", "attempts": 2}, 2]);
    assert_eq!(world.run(script).await.output.unwrap(), expected);
}
