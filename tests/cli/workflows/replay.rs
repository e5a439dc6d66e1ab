//! What a resume pays for, counted at the model.

use subcontract_testkit::{Answer, Signal, eventually, json};

use super::lab::Lab;

const HUNDRED: &str = "return parallel(Array.from({length: 100}, (_, n) => () => agent('item ' + n)))";

#[test]
fn after_a_kill_only_the_requests_in_flight_are_sent_again() {
    let lab =
        Lab::new("return parallel(['a', 'write b 1; write c 2', 'd'].map((order) => () => agent(order)))");
    let gate = lab.hold("write b 1; write c 2", 1);
    let run = lab.start(&[]);
    gate.wait_for(1);
    lab.until_ended(2);
    run.kill();
    lab.asked();
    lab.show().json_has("/status", "interrupted");
    lab.asked_nothing();
    gate.open();
    let resumed = lab.resume(&[]).success().json_has("/changes", json!(["b", "c"]));
    resumed.json_has("/output", json!(["A", "WRITE B 1; WRITE C 2", "D"]));
    assert_eq!(lab.asked(), ["write b 1; write c 2#1", "write b 1; write c 2#2"]);
}

#[test]
fn a_pipeline_of_writers_that_finished_out_of_order_replays_for_nothing() {
    let lab = Lab::new(
        "return pipeline(['a', 'b', 'c'], (name) => agent(`write ${name} 1`), (_, name) => agent(`read ${name}`))",
    );
    let [first_a, first_b, last_a] =
        [("write a 1", 1), ("write b 1", 1), ("read a", 1)].map(|(order, step)| lab.hold(order, step));
    let run = lab.start(&[]);
    lab.until_ended(2);
    first_b.open();
    lab.until_ended(4);
    first_a.open();
    last_a.wait_for(1);
    run.kill();
    lab.asked();
    last_a.open();
    lab.resume(&[]).success().json_has("/changes", json!(["a", "b", "c"]));
    assert_eq!(lab.asked(), ["read a#1"]);
}

#[test]
fn one_failed_call_of_a_hundred_is_the_only_one_to_run_again() {
    let lab = Lab::new(HUNDRED);
    lab.fail("item 4", 0);
    lab.run(&[]).exits(1).json_has("/reason", "calls").json_has("/output/4", json!(null));
    assert_eq!(lab.asked().len(), 100);
    lab.mend();
    lab.resume(&[]).success().json_has("/output/4", "ITEM 4").json_has("/failures", json!([]));
    assert_eq!(lab.asked(), ["item 4#0"]);
}

#[test]
fn one_edited_call_of_a_hundred_is_the_only_one_to_run_again() {
    let lab = Lab::new(HUNDRED);
    lab.run(&[]).success();
    lab.asked();
    let edited = lab.resume_edited(&HUNDRED.replace("'item ' + n", "n === 4 ? 'other' : 'item ' + n"));
    edited.success().json_has("/output/4", "OTHER").json_has("/output/99", "ITEM 99");
    assert_eq!(lab.asked(), ["other#0"]);
    lab.resume(&[]).success().json_has("/output/4", "OTHER");
    lab.asked_nothing();
}

#[test]
fn a_retried_call_takes_along_only_those_whose_prompt_it_changes() {
    let lab = Lab::new("const a = await agent('a'); return [await agent('after ' + a), await agent('b')]");
    lab.fail("a", 0);
    lab.run(&[]).exits(1);
    lab.asked();
    lab.mend();
    lab.resume(&[]).success().json_has("/output", json!(["AFTER A", "B"]));
    assert_eq!(lab.asked(), ["a#0", "after A#0"]);
}

#[test]
fn a_calls_position_label_and_phase_do_not_count() {
    let lab = Lab::new("return [await agent('a'), await agent('b'), await agent('b')]");
    lab.run(&[]).success();
    lab.asked();
    let moved = "phase('Late'); return [await agent('b', {label: 'x'}), await agent('new'), await agent('a'), await agent('b')]";
    lab.resume_edited(moved).success().json_has("/output", json!(["B", "NEW", "A", "B"]));
    assert_eq!(lab.asked(), ["new#0"]);
}

#[test]
fn a_stop_a_resume_a_kill_and_a_resume_complete_each_step_once() {
    let lab = Lab::new("return [await agent('write a 1'), await agent('b'), await agent('c')]");
    let (first, last) = (lab.hold("write a 1", 0), lab.hold("c", 0));
    let run = lab.start(&[]);
    first.wait_for(1);
    run.signal(Signal::INT);
    run.wait_for_output("Pausing");
    first.open();
    run.wait().exits(130).json_has("/status", "paused");
    let resumed = lab.on_run("resume", &[]).start();
    last.wait_for(1);
    resumed.kill();
    last.open();
    lab.resume(&[]).success().json_has("/output", json!(["WRITE A 1", "B", "C"]));
    assert_eq!(lab.asked(), ["b#0", "c#0", "c#0", "write a 1#0", "write a 1#1"]);
}

#[test]
fn a_cancelled_run_goes_on_from_its_agents_last_steps() {
    let lab = Lab::new("return [await agent('a'), await agent('write b 1')]");
    let gate = lab.hold("write b 1", 1);
    lab.run(&["--detach"]).success();
    gate.wait_for(1);
    lab.on_run("cancel", &[]).run().success();
    lab.show().json_has("/status", "cancelled");
    lab.asked();
    gate.open();
    lab.resume(&[]).success().json_has("/changes", json!(["b"]));
    assert_eq!(lab.asked(), ["write b 1#1"]);
}

#[test]
fn a_failure_stays_as_recorded_until_the_run_has_ended() {
    let lab = Lab::new("return [await agent('a'), await agent('b')]");
    lab.fail("a", 0);
    let gate = lab.hold("b", 0);
    let run = lab.start(&[]);
    gate.wait_for(1);
    run.kill();
    lab.asked();
    lab.mend();
    gate.open();
    lab.resume(&[]).exits(1).json_has("/output", json!([null, "B"]));
    assert_eq!(lab.asked(), ["b#0"]);
}

#[test]
fn a_thread_goes_on_in_its_conversation_after_a_kill() {
    let script =
        "const on = {thread: 't'}; return [await agent('a', on), await agent('b', on), await agent('c', on)]";
    let lab = Lab::new(script);
    let gate = lab.hold("a", 2);
    let run = lab.start(&[]);
    gate.wait_for(1);
    run.kill();
    lab.asked();
    gate.open();
    lab.resume(&[]).success();
    assert_eq!(lab.asked(), ["a#2"]);
    let last = lab.model.last_request();
    assert!(last.extends(&lab.model.request(1)) && last.last_text.ends_with('c'), "{last:?}");

    lab.resume_edited(&script.replace("'b'", "'other'")).success();
    assert_eq!(lab.asked(), ["a#1", "a#2"]);
    assert_eq!(lab.model.last_request().user_texts, ["a", "other", "c"]);
}

#[test]
fn a_nested_workflow_goes_on_from_its_last_call_after_a_kill() {
    let lab = Lab::new("return [await agent('outer'), await workflow('inner', {word: 'b'})]");
    let inner = "export const meta = {name: 'inner'}; return [await agent('a'), await agent(args.word)]";
    lab.cli.project.write(".claude/workflows/inner.js", inner);
    let gate = lab.hold("b", 0);
    let run = lab.start(&[]);
    gate.wait_for(1);
    run.kill();
    lab.asked();
    gate.open();
    lab.resume(&[]).success().json_has("/output", json!(["OUTER", ["A", "B"]]));
    assert_eq!(lab.asked(), ["b#0"]);
}

#[test]
fn races_orders_of_completion_and_the_budget_replay_as_they_first_happened() {
    let lab = Lab::new(
        "const ends = [], calls = ['a', 'b', 'c'].map((name) => agent(name).then((text) => (ends.push([text, budget.spent()]), text)));
         const winner = await Promise.race(calls);
         await Promise.all(calls);
         await agent('last');
         return {winner, ends, total: budget.total}",
    );
    for (name, tokens) in [("a", 100), ("b", 20), ("c", 3)] {
        lab.answer(name, 0, Answer::text(name).output_tokens(tokens));
    }
    let [a, b, last] = ["a", "b", "last"].map(|name| lab.hold(name, 0));
    let run = lab.start(&[]);
    lab.until_ended(1);
    b.open();
    lab.until_ended(2);
    a.open();
    last.wait_for(1);
    run.kill();
    lab.asked();
    last.open();
    let expected = json!({"winner": "c", "ends": [["c", 3], ["b", 23], ["a", 123]], "total": null});
    lab.resume(&[]).success().json_has("/output", expected);
    assert_eq!(lab.asked(), ["last#0"]);
}

#[test]
fn an_interrupted_call_that_the_edited_script_dropped_is_not_taken_up() {
    let lab = Lab::new("return parallel([() => agent('a'), () => agent('write b 1')])");
    let gate = lab.hold("write b 1", 1);
    let run = lab.start(&[]);
    gate.wait_for(1);
    lab.until_ended(1);
    run.kill();
    lab.asked();
    gate.open();
    lab.resume_edited("return agent('a')").success().json_has("/changes", json!([]));
    lab.asked_nothing();
}

#[test]
fn a_broken_edit_leaves_the_run_as_it_was() {
    let lab = Lab::new("return agent('a')");
    lab.run(&[]).success();
    lab.resume_edited("return agent('a'").exits(2).stderr_has("flow.js:1:");
    lab.show().json_has("/status", "completed").json_has("/output", "A");
}

#[test]
fn the_same_key_goes_on_in_a_fresh_clone_with_the_state_from_a_cache() {
    let lab = Lab::new(
        "await agent('write a 1'); await agent('write b 2; write c 3'); return (await exec('cat a b c notes')).output",
    );
    let scratch = &lab.cli.scratch;
    scratch.git(["clone", "--quiet", "--bare", "--no-local", "project", "origin.git"]);
    lab.cli.project.write("notes", "uncommitted\n");
    let gate = lab.hold("write b 2; write c 3", 1);
    let run = lab.start(&["--no-sandbox"]);
    gate.wait_for(1);
    // A restored workspace is not trusted, so a step without a snapshot would have to be made again.
    eventually("the step has its snapshot", || {
        lab.cli.run(["list", "--all", "--json"]).stdout.contains(r#"["b"]"#)
    });
    run.kill();
    lab.asked();
    let next_job = "tar cf cache.tar state && chmod -R u+rwX state && rm -rf state project tmp/* && tar xf cache.tar \
                    && git clone --quiet --no-local origin.git project";
    scratch.program("sh", ["-c", next_job]).run().success();
    gate.open();
    lab.run(&["--no-sandbox"]).success().json_has("/output", "1\n2\n3\nuncommitted\n");
    assert_eq!(lab.asked(), ["write b 2; write c 3#1", "write b 2; write c 3#2"]);
    lab.on_run("integrate", &[]).run().success();
    assert_eq!(["a", "b", "c"].map(|path| lab.cli.project.read(path)), ["1\n", "2\n", "3\n"]);
    lab.run(&["--no-sandbox"]).success();
    lab.asked_nothing();
}

#[test]
fn the_same_key_tries_failed_calls_again() {
    let lab = Lab::new("return [await agent('a'), await agent('b')]");
    lab.fail("a", 0);
    lab.run(&[]).exits(1);
    lab.asked();
    lab.mend();
    lab.run(&[]).success().json_has("/output", json!(["A", "B"]));
    assert_eq!(lab.asked(), ["a#0"]);
}

#[test]
fn the_same_key_with_another_script_or_other_args_is_a_conflict() {
    let lab = Lab::new("return args");
    lab.run(&["--args", r#"{"a": 1, "b": 2}"#]).success();
    lab.run(&["--args", r#"{"b":2,"a":1}"#]).success();
    lab.run(&["--args", "1"]).exits(4).stderr_has("differs in: args");
    lab.edit("return 1");
    lab.run(&["--args", r#"{"a": 1, "b": 2}"#]).exits(4).stderr_has("differs in: script");
}

#[test]
fn a_call_that_the_user_cancels_is_null_and_one_that_is_paused_is_waited_for() {
    let lab = Lab::new("return (await parallel([() => agent('a'), () => agent('a')])).sort()");
    let gate = lab.hold("a", 0);
    let run = lab.start(&["--concurrency", "1"]);
    gate.wait_for(1);
    let (parent, mut calls) = (lab.show().id(), Vec::new());
    eventually("both calls have agents", || {
        calls = lab.cli.run(["list", "--parent", &parent, "--json"]).json().as_array().unwrap().clone();
        calls.len() == 2
    });
    calls.sort_by_key(|call| call["status"] == "running");
    let [queued, running] = [0, 1].map(|call| calls[call]["id"].as_str().unwrap());
    lab.cli.run(["pause", queued]).success();
    lab.cli.run(["cancel", running]).success();
    lab.until_ended(1);
    gate.open();
    lab.cli.run(["resume", queued]).success();
    run.wait().exits(1).json_has("/output", json!(["A", null]));
}

#[test]
fn further_work_of_a_calls_agent_changes_nothing_that_the_run_recorded() {
    let lab = Lab::new("return agent('write a 1')");
    lab.run(&[]).success();
    lab.answer("write a 1", 2, Answer::call("write", json!({"path": "later", "content": ""})));
    lab.answer("write a 1", 3, Answer::text("another report"));
    lab.cli.run(["continue", lab.show().json()["children"][0].as_str().unwrap(), "more"]).success();
    lab.asked();
    lab.resume(&[]).success().json_has("/output", "WRITE A 1").json_has("/changes", json!(["a"]));
    lab.asked_nothing();
}
