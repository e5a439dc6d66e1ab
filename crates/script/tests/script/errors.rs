use std::time::Duration;

use serde_json::json;
use subcontract_core::Reason;
use subcontract_script::{Run, Script, check};

use crate::world::{World, completed, error_of, output_of, run_of};

async fn fault(source: &str) -> String {
    error_of(&World::new().run(source).await, Reason::Script)
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}

#[tokio::test]
async fn errors_name_the_scripts_own_line_and_column() {
    for (source, place, what) in [
        ("export const meta = {name: 'x'};\nconst a = ;", "flow.js:2:11:", "SyntaxError"),
        ("\u{feff}export const meta = {name: 'x'}; missing()", "flow.js:1:34:", "missing is not defined"),
        ("#!/bin/x\r\nawait agent('a');\r\n  throw new Error('no')", "flow.js:3:13:", "Error: no"),
        ("'ééé'; missing()", "flow.js:1:8:", "missing"),
        ("if (1) {\n  log(1)", "flow.js:2:", "SyntaxError"),
        ("log(1)\nexport const meta = {}", "flow.js:2:1:", "as the first statement"),
        ("\n  await agent(5)", "flow.js:2:", "must be a string"),
        ("\n\nawait agent('a', {retries: -1})", "flow.js:3:", "`retries` of agent()"),
        ("await agent('a', {readOnly: true})", "flow.js:1:", "no option `readOnly`; agent() is narrowed by"),
        ("await agent('a', {exclude_tools: ['bash']})", "flow.js:1:", "no option `exclude_tools`"),
        ("await parallel([agent('a')])", "flow.js:1:", "not of promises"),
        ("\ntry { await agent('a', {agentType: 'unknown'}) } catch {}", "flow.js:2:", "no role is named"),
        ("agent('a', {thread: 't'});\nagent('b', {thread: 't'})", "flow.js:2:", "is busy"),
        ("await workflow('export const meta = {};\\nnull.x')", "inline workflow:2:", "TypeError"),
        ("\nawait workflow('nope')", "flow.js:2:", "no workflow is named `nope`"),
        ("await workflow(`export const meta = {}; await workflow('code-review')`)", "inline", "cannot call"),
        ("throw 'plain'", "flow.js:", "plain"),
        ("const a = {}; a.a = a; return a", "flow.js:", "circular"),
    ] {
        let error = fault(source).await;
        assert!(error.starts_with(place) && error.contains(what), "{source}: {error}");
    }
}

#[tokio::test]
async fn check_finds_a_syntax_error_and_runs_nothing() {
    check(&run_of("for (;;);")).await.unwrap();
    assert_has(&check(&run_of("\nlet let")).await.unwrap_err().message, &["flow.js:2:", "SyntaxError"]);
}

#[tokio::test]
async fn the_clock_and_chance_throw_with_a_hint() {
    for source in
        ["Date.now()", "new Date()", "Date()", "new (new Date(0).constructor)()", "performance.now()"]
    {
        assert_has(&fault(source).await, &["flow.js:1:", "pass the time in `args`"]);
    }
    assert_has(&fault("Math.random()").await, &["flow.js:1:", "seed"]);
    let dates = "return [new Date(0).toISOString(), Date.UTC(1970, 0, 2), new Date(0) instanceof Date]";
    assert_eq!(output_of(dates).await, json!(["1970-01-01T00:00:00.000Z", 86_400_000, true]));
}

#[tokio::test]
async fn scripts_reach_no_file_network_or_environment() {
    let kinds = "return [typeof require, typeof fetch, typeof process.env, typeof std, typeof os]";
    assert_eq!(output_of(kinds).await, json!(vec!["undefined"; 5]));
    assert_has(&fault("await import('fs')").await, &["could not load module"]);
}

#[tokio::test]
async fn endless_loops_end_and_keep_what_was_logged() {
    for endless in [
        "for (;;);",
        "for (;;) await 0",
        "for (;;) try { for (;;); } catch {}",
        "await parallel([() => { for (;;); }])",
        "await agent('a'); await new Promise(() => { for (;;); })",
        "const again = () => { Promise.resolve().then(again) }; again()",
        "/(a+)+b/.test('a'.repeat(60))",
    ] {
        let mut run = run_of(&format!("log('before');\n{endless}"));
        run.bounds.busy = Duration::from_millis(200);
        let ending = World::new().pass(run).await.unwrap();
        assert_has(&error_of(&ending, Reason::Script), &["flow.js", "endless loop"]);
        assert_eq!(ending.progress.logs, ["before"], "{endless}");
    }
}

#[tokio::test]
async fn a_loop_that_swallows_its_interruptions_still_ends_the_run() {
    let mut run = run_of("for (;;) new Promise(() => { for (;;); })");
    run.bounds.busy = Duration::from_millis(20);
    assert_has(&error_of(&World::new().pass(run).await.unwrap(), Reason::Script), &["endless loop"]);
}

#[tokio::test]
async fn memory_and_stack_have_limits() {
    for bomb in [
        "const a = []; for (;;) a.push('x'.repeat(1e5) + a.length)",
        "const a = []; for (;;) a.push({})",
        "const big = 'x'.repeat(1e5); for (;;) agent(big)",
    ] {
        let mut run = run_of(bomb);
        run.bounds.memory = 8 << 20;
        let world = World::new();
        assert_has(&error_of(&world.pass(run).await.unwrap(), Reason::Script), &["out of memory"]);
        assert!(world.prompts().is_empty());
    }
    assert_has(&fault("const f = () => 1 + f();\nf()").await, &["flow.js:1:", "endless recursion"]);
    assert_has(
        &Script::parse("big.js", None, " ".repeat(2 << 20)).unwrap_err().message,
        &["larger than 1 MiB"],
    );
    assert_has(
        &fault("let a = []; for (let n = 0; n < 200; n++) a = [a]; return a").await,
        &["cannot be stored"],
    );
}

#[tokio::test]
async fn a_promise_that_can_never_settle_is_an_error() {
    assert_has(&fault("await agent('a'); await new Promise(() => {})").await, &["can never settle"]);
}

#[tokio::test]
async fn swallowed_errors_fail_the_run_unless_that_is_allowed() {
    let script = "(async () => { throw new Error('stray') })();
        return [await parallel([() => null.x, () => 1]), await pipeline([1], () => { throw new Error('two') }, () => 3)]";
    let ending = World::new().run(script).await;
    assert!(error_of(&ending, Reason::Calls).starts_with("3 failures"));
    let failures = ending.progress.failures();
    assert_has(&failures[0].error, &["flow.js:2:", "item 0 of parallel()"]);
    assert_has(&failures[2].error, &["flow.js:1:", "stray", "nothing awaited"]);

    let allowed = World::new().pass(Run { allow_failures: true, ..run_of(script) }).await.unwrap();
    assert_eq!(allowed.progress.failures().len(), 3);
    assert_eq!(completed(allowed), json!([[null, 1], [null]]));
}
