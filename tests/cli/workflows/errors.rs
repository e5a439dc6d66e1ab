//! Scripts that go wrong, and calls that fail.

use subcontract_testkit::json;

use super::lab::{Lab, SCRIPT, lists};

#[test]
fn a_syntax_error_is_placed_in_the_script_and_starts_nothing() {
    let lab = Lab::new("await agent('a');\nconst x = ;");
    lab.run(&[]).exits(2).stderr_has("flow.js:2:11");
    lab.asked_nothing();
    lab.cli.run(["list", "--json"]).json_has("", json!([]));
}

#[test]
fn a_throw_is_placed_in_the_script_and_keeps_the_finished_calls() {
    let lab = Lab::new("await agent('a'); log('so far');\n  missing();");
    let run = lab.run(&[]).exits(1).json_has("/reason", "script").json_has("/logs", json!(["so far"]));
    run.stdout_has("flow.js:2:3").stdout_has("missing is not defined");
    lab.asked();
    lab.resume_edited("return agent('a')").success().json_has("/output", "A");
    lab.asked_nothing();
}

#[test]
fn a_throw_stops_the_calls_in_flight() {
    let lab = Lab::new("agent('slow'); await agent('a'); throw new Error('enough')");
    let (slow, a) = (lab.hold("slow", 0), lab.hold("a", 0));
    let run = lab.start(&[]);
    slow.wait_for(1);
    a.open();
    run.wait().exits(1);
    let agents = lab.cli.run(["list", "--all", "--json"]).json();
    assert!(lists(&agents, r#""status":"cancelled""#) && !lists(&agents, "interrupted"), "{agents}");
}

#[test]
fn failed_calls_and_swallowed_errors_fail_the_run_unless_they_are_allowed() {
    let script = "return [await agent('a', {label: 'finder'}), ...await parallel([() => null.x]), ...await pipeline([1], () => { throw new Error('stage') })]";
    for (flags, code, status) in [(&[][..], 1, "failed"), (&["--allow-failures"], 0, "completed")] {
        let lab = Lab::new(script);
        lab.fail("a", 0);
        let run = lab
            .run(flags)
            .exits(code)
            .json_has("/status", status)
            .json_has("/output", json!([null, null, null]));
        let failures = &run.json_has("/failures/0/label", "finder").json()["failures"];
        assert!(
            ["out of order", "parallel()", "pipeline()"].iter().all(|words| lists(failures, words)),
            "{failures}"
        );
        lab.cli.run(["show", &lab.show().id()]).stdout_has("finder: ");
    }
}

#[test]
fn the_clock_and_chance_throw_with_a_hint() {
    let lab = Lab::new(
        "return [Date.now, () => new Date(), Math.random, () => setTimeout(() => {}, 1)].map((use) => {
           try { return use() } catch (error) { return /`args`|`timeoutMs`/.test(error.message) }
         })",
    );
    lab.run(&[]).success().json_has("/output", json!([true, true, true, true]));
}

#[test]
fn a_script_reaches_no_file_network_or_environment() {
    let lab = Lab::new(
        "const imported = await import('fs').then(() => true, () => false);
         return [typeof require, typeof fetch, typeof std, typeof os, typeof process.env, imported]",
    );
    let nothing = json!(["undefined", "undefined", "undefined", "undefined", "undefined", false]);
    lab.run(&[]).success().json_has("/output", nothing);
}

#[test]
fn a_promise_that_never_settles_a_memory_bomb_and_endless_recursion_end_in_clear_errors() {
    for (script, words) in [
        ("await new Promise(() => {})", "can never settle"),
        ("const all = []; for (;;) all.push(new ArrayBuffer(64 << 20))", "memory"),
        ("const down = () => down() + 1; down()", "stack"),
    ] {
        Lab::new(script).run(&[]).exits(1).json_has("/reason", "script").stdout_has(words);
    }
}

#[test]
fn an_endless_loop_ends_in_a_clear_error() {
    let lab = Lab::new("\nfor (;;) {}");
    // The limit is CPU time, which a busy machine hands out slowly.
    let run = lab.command(&[]).timeout(std::time::Duration::from_secs(600)).run();
    run.exits(1).json_has("/reason", "script").stdout_has("endless loop");
}

#[test]
fn bad_input_is_refused_before_anything_starts() {
    let lab = Lab::new("return agent('a')");
    lab.run(&["--args", "{oops"]).exits(2).stderr_has("--args is not JSON");
    lab.run(&["--args", "@missing.json"]).exits(2).stderr_has("missing.json");
    lab.cli.run(["workflow", "run", "missing.js"]).exits(2).stderr_has("missing.js");
    lab.cli.project.write("empty.js", "\n");
    lab.cli.run(["workflow", "run", "empty.js"]).exits(2).stderr_has("empty.js is empty");
    lab.cli.run(["workflow", "run", "missing"]).exits(2).stderr_has("code-review");
    lab.cli.run(["workflow", "run", SCRIPT, "--flow", "nine-phase"]).exits(2);
    lab.cli.run(["list", "--json"]).json_has("", json!([]));
}

#[test]
fn calls_that_failed_alike_share_a_line() {
    let lab = Lab::new("await pipeline([...'vwxyz'], (label) => agent('a', {label}))");
    lab.fail("a", 0);
    let run =
        lab.cli.run(["workflow", "run", SCRIPT]).exits(1).stderr_has("5 failures").stderr_has("v, w, x");
    assert_eq!(run.stderr.matches("warning: ").count(), 1, "{run}");
}
