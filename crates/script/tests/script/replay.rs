use serde_json::json;
use subcontract_core::Reason;
use subcontract_script::{Answer, CallState, Progress, Run};

use crate::world::{TOKENS, World, completed, error_of, run_of};

const HUNDRED: &str = "return pipeline([...Array(100).keys()], (n) => agent(`item ${n}.`))";

#[tokio::test]
async fn a_stopped_pipeline_pays_for_no_call_twice_when_the_order_reverses() {
    let script = "return pipeline(['a', 'b', 'c'], (item) => agent(item), (first) => agent(first + '2'))";
    let world = World::new();
    world.state().order = vec!["c", "b", "C2"];
    world.state().stalled = vec!["a", "B2"];
    world.state().halt_after = Some(3);
    let halted = world.run(script).await;
    assert_eq!(halted.outcome, None);
    let states: Vec<_> =
        halted.progress.calls.iter().map(|call| (&*call.label, call.standing.state)).collect();
    assert!(states.contains(&("C2", CallState::Completed)) && states.contains(&("a", CallState::Unfinished)));

    world.state().order = vec!["a", "A2", "B2"];
    world.state().stalled.clear();
    world.state().halt_after = None;
    let length = world.records().len();
    world.state().kill_at = Some((length + 8, true));
    assert!(world.pass(run_of(script)).await.is_err());
    assert_eq!(completed(world.run(script).await), json!(["A2", "B2", "C2"]));
    assert_eq!(world.prompts().len(), 6);
}

#[tokio::test]
async fn one_failure_of_a_hundred_is_the_only_call_to_run_again() {
    let world = World::new();
    world.state().failing = vec!["item 4."];
    let first = world.run(HUNDRED).await;
    assert!(
        error_of(&first, Reason::Calls).starts_with("1 failure without --allow-failures (item 4.: HTTP 500)")
    );
    assert!(first.output.unwrap()[4].is_null());

    world.state().failing.clear();
    error_of(&world.run(HUNDRED).await, Reason::Calls);
    assert_eq!(world.prompts().len(), 100, "an interrupted run replays its failures");

    let (ending, started) = world.resume(HUNDRED).await;
    assert_eq!(started, ["item 4."]);
    assert_eq!(ending.progress.calls.iter().filter(|call| call.replayed).count(), 99);
    assert_eq!(completed(ending)[4], "ITEM 4.");
}

#[tokio::test]
async fn an_edit_runs_that_call_and_those_whose_prompts_it_changes() {
    let script = |fourth: &str, label: &str| {
        format!(
            "const items = [...Array(100).keys()].map((n) => n === 4 ? '{fourth}' : `item ${{n}}`);
             return pipeline(items, (item) => agent(item, {{label: '{label}', phase: '{label}'}}), (text) => agent('on ' + text))"
        )
    };
    let world = World::new();
    completed(world.run(&script("old", "one")).await);
    let (ending, started) = world.resume(&script("new", "two")).await;
    assert_eq!(started, ["new", "on NEW"]);
    assert_eq!(ending.progress.calls.len(), 200);
    assert!(world.resume(&script("old", "one")).await.1.is_empty(), "going back is free");
}

#[tokio::test]
async fn equal_calls_are_told_apart_by_occurrence() {
    let script = |votes| format!("await parallel(Array({votes}).fill(() => agent('vote')))");
    let world = World::new();
    completed(world.run(&script(3)).await);
    assert_eq!(world.prompts().len(), 3);
    assert_eq!(world.resume(&script(4)).await.1.len(), 1);
}

#[tokio::test]
async fn races_arrays_and_the_budget_replay_as_they_first_happened() {
    let script = "const seen = [budget.total];
        const calls = ['a', 'b', 'c'].map((x) => agent(x).then((r) => (seen.push(r, budget.remaining()), r)));
        const winner = await Promise.race(calls);
        await Promise.all(calls);
        return [winner, seen]";
    let world = World::new();
    world.state().order = vec!["c", "a", "b"];
    let first = completed(world.pass(Run { budget: Some(100), ..run_of(script) }).await.unwrap());
    assert_eq!(first, json!(["C", [100, "C", 90, "A", 80, "B", 70]]));
    assert_eq!(completed(world.pass(Run { budget: Some(500), ..run_of(script) }).await.unwrap()), first);
    assert_eq!(world.prompts().len(), 3);
}

#[tokio::test]
async fn hundreds_of_results_replay_in_their_order_among_the_calls_that_some_lead_to() {
    let script = "const seen = [];
        const ask = async (prompt, options) => {
            const report = await agent(prompt, options);
            seen.push([report, budget.spent()]);
            log(report);
        };
        await parallel([...Array(300).keys()].map((n) => async () => {
            await ask(`item ${n}`, { thread: `t${n}` });
            if (n % 23 === 0) await ask(`more ${n}`, { thread: `t${n}` });
        }));
        return seen";
    let world = World::new();
    world.state().order = vec!["item 0", "item 1", "item 2", "item 23", "more 23", "item 3", "more 0"];
    let first = world.run(script).await;
    let place = |line| first.progress.logs.iter().position(|logged| logged == line).unwrap();
    assert!(place("MORE 23") < place("ITEM 3"));
    let (again, started) = world.resume(script).await;
    assert!(started.is_empty(), "{started:?}");
    assert_eq!(again.progress.logs, first.progress.logs);
    assert_eq!(completed(again), completed(first));
}

#[tokio::test]
async fn spend_carries_over_from_failed_and_removed_calls() {
    let world = World::new();
    world.state().failing = vec!["bad"];
    world.run("await agent('old'); await agent('bad', {retries: 1})").await;
    let (ending, _) = world.resume("await agent('new'); return [budget.spent(), budget.total]").await;
    assert_eq!(completed(ending), json!([4 * TOKENS, null]));
}

#[tokio::test]
async fn retries_are_counted_across_kills() {
    let script = "return agent('bad', {retries: 2})";
    let world = World::new();
    world.state().failing = vec!["bad"];
    world.state().kill_at = Some((3, true));
    assert!(world.pass(run_of(script)).await.is_err());
    let ending = world.run(script).await;
    assert_eq!((world.prompts().len(), ending.progress.failures().len()), (3, 1));
    assert_eq!(ending.progress.calls[0].standing.usage.output, Some(3 * TOKENS));
    assert_eq!(world.resume(script).await.1.len(), 3);
}

#[tokio::test]
async fn a_retry_that_is_killed_early_still_retries() {
    let script = "return [await agent('bad one'), await agent('bad two')]";
    let world = World::new();
    world.state().failing = vec!["bad"];
    world.run(script).await;
    world.state().failing.clear();
    let length = world.records().len();
    world.state().kill_at = Some((length + 1, true));
    assert!(world.pass(Run { retry_failures: true, ..run_of(script) }).await.is_err());
    assert_eq!(completed(world.run(script).await), json!(["BAD ONE", "BAD TWO"]));
}

#[tokio::test]
async fn a_thread_forks_its_last_call_and_follows_an_edit() {
    let script = |second: &str| {
        format!(
            "for (const p of ['one', '{second}', 'three']) await agent(p, {{thread: 't'}}); await agent('other')"
        )
    };
    let world = World::new();
    completed(world.run(&script("two")).await);
    assert_eq!(world.resume(&script("TWO")).await.1, ["TWO", "three"]);
    let forks: Vec<_> = world.state().started.iter().map(|call| call.fork.map(|id| id.to_string())).collect();
    let id = |number| Some(format!("0000000{number}"));
    assert_eq!(forks, [None, id(1), id(2), None, id(1), id(5)]);
}

#[tokio::test]
async fn a_nested_workflow_replays_call_by_call() {
    let script = |last: &str| {
        format!(
            "const child = `export const meta = {{name: 'c'}}; return [await agent(args), await agent('{last}')]`;
             return parallel(['a', 'b'].map((x) => () => workflow(child, x)))"
        )
    };
    let world = World::new();
    assert_eq!(completed(world.run(&script("end")).await), json!([["A", "END"], ["B", "END"]]));
    assert_eq!(world.resume(&script("fin")).await.1, ["fin", "fin"]);
}

#[tokio::test]
async fn a_report_is_not_stored_twice_nor_reused_once_it_has_changed() {
    let script = "return [await agent('kept', {label: '1'}), await agent('changed', {label: '2'})]";
    let world = World::new();
    world.run(script).await;
    assert!(!format!("{:?}", world.records()).contains("KEPT"));
    let key = world.state().started[1].key.clone();
    world.state().ends.get_mut(&key).unwrap().result.as_mut().unwrap().text = "something else".into();
    assert_eq!(world.resume(script).await.1, ["changed"]);
}

#[tokio::test]
async fn a_command_runs_once_even_if_its_outcome_is_lost() {
    let script = "return [await exec('false'), await exec('deploy')]";
    let world = World::new();
    world.state().kill_at = Some((5, false));
    assert!(world.pass(run_of(script)).await.is_err());
    let ending = world.run(script).await;
    assert!(error_of(&ending, Reason::Calls).contains("outcome is unknown"));
    let output = ending.output.unwrap();
    assert_eq!(output[0], json!({"ok": false, "exitCode": 1, "output": "FALSE"}));
    assert_eq!((&output[1]["ok"], &output[1]["exitCode"]), (&json!(false), &json!(null)));
    assert_eq!(world.state().commands, ["false", "deploy"]);
}

#[tokio::test]
async fn a_halt_loses_no_command() {
    let script =
        "return (await parallel([...Array(40).keys()].map((n) => () => exec('c' + n)))).every((r) => r.ok)";
    let world = World::new();
    world.state().chance = Some(fastrand::Rng::with_seed(1));
    world.state().halt_after = Some(1);
    assert_eq!(world.run(script).await.outcome, None);
    world.state().halt_after = None;
    assert_eq!(completed(world.run(script).await), true);
    assert_eq!(world.state().commands.len(), 40);
}

#[tokio::test]
async fn a_checkpoint_is_answered_once_and_never_approves_by_itself() {
    let script =
        "return [await checkpoint('Go?'), await checkpoint('Which?', {choices: ['A', 'B'], default: 'B'})]";
    let world = World::new();
    let unattended = world.run(script).await;
    assert!(unattended.progress.warnings[0].contains("nobody answered"));
    assert_eq!(completed(unattended), json!([false, "B"]));

    world.state().answers = vec![Answer::Text("perhaps".into()), Answer::Text(" Yes ".into())];
    for _ in 0..2 {
        assert_eq!(completed(world.resume(script).await.0), json!([true, "B"]));
    }
    assert_eq!(world.state().questions.len(), 4);

    let aborted = World::new().run("await checkpoint('Go?', {default: true, headless: 'abort'})").await;
    assert!(error_of(&aborted, Reason::Script).starts_with("flow.js:1:"));
}

#[tokio::test]
async fn the_fold_shows_each_log_line_once_and_matches_the_ending() {
    let script = "phase('One'); log('a', {b: 1}); await agent('x'); phase('Two'); console.warn('c')";
    let world = World::new();
    world.run(script).await;
    let (ending, _) = world.resume(script).await;
    let folded = Progress::of(&world.records());
    assert_eq!(json!([&folded.logs, &folded.phases]), json!([["a {\"b\":1}", "c"], ["One", "Two"]]));
    assert_eq!(json!(folded), json!(ending.progress));
}

#[tokio::test]
async fn keys_and_records_keep_their_stored_form() {
    let world = World::new();
    world.run("await agent('hi', {model: 'small'})").await;
    let stored: Vec<String> = world.records().iter().map(|record| json!(record).to_string()).collect();
    let expected = [
        r#"{"began":{"retry":false,"spare_lost_commands":false,"budget":null,"phases":[]}}"#,
        r#"{"called":{"call":["16cc923ecbf977af4235-1",1],"kind":"agent","label":"hi"}}"#,
        concat!(
            r#"{"ended":{"call":["16cc923ecbf977af4235-1",1],"result":{"reported":"831770458323fb3cc262"},"#,
            r#""agent":"00000001","usage":{"input":1000,"output":10}}}"#
        ),
    ];
    assert_eq!(stored, expected);
}

#[tokio::test]
async fn ten_thousand_calls_share_commits_and_replay_in_one() {
    let script = "return (await pipeline([...Array(10000).keys()], (n) => agent('n' + n))).length";
    let world = World::new();
    assert_eq!(completed(world.run(script).await), 10_000);
    let appends = world.state().appends;
    assert!(appends < 500, "{appends} commits");
    assert!(world.resume(script).await.1.is_empty());
    assert_eq!(world.state().appends, appends + 1);
}
