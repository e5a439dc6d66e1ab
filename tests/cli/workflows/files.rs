//! Which edits a call sees, and which the run keeps.

use subcontract_testkit::{Answer, json};

use super::lab::{Lab, lists, obey};

#[test]
fn a_call_sees_the_edits_of_those_that_ended_before_it_was_made() {
    let lab = Lab::new(
        "const early = agent('read a');
         await parallel([() => agent('write a one'), () => agent('write build/plan two')]);
         const late = [await agent('read a'), await agent('read build/plan')];
         return [await early, ...late].map((text) => /one|two/.test(text))",
    );
    lab.cli.project.write(".gitignore", "build/\n").commit("Ignore");
    lab.run(&[]).success().json_has("/output", json!([false, true, true]));
    assert!(!lab.cli.project.has("a") && !lab.cli.project.has("build"));
    lab.on_run("diff", &[]).run().success().stdout_has("+one");
    lab.on_run("integrate", &[]).run().success();
    assert_eq!(lab.cli.project.read("a"), "one\n");
}

#[test]
fn an_isolated_calls_edits_stay_apart_unless_it_asks_to_integrate() {
    let lab = Lab::new(
        "await agent('write a one', {isolation: 'worktree', label: 'loner'});
         await agent('write b two', {isolation: 'worktree', integrate: true});
         return [await agent('read a'), await agent('read b')].map((text) => /one|two/.test(text))",
    );
    let run = lab
        .run(&[])
        .success()
        .json_has("/output", json!([false, true]))
        .json_has("/changes", json!(["b"]))
        .json();
    let apart = run["apart"][0].as_str().unwrap();
    assert!(lists(&run["warnings"], &format!("loner ({apart})")), "{run}");
    lab.on_run("diff", &[]).run().success().stderr_has(apart);
    lab.on_run("integrate", &[]).run().success().stderr_has(apart);
    assert!(!lab.cli.project.has("a"));
    lab.cli.run(["integrate", apart]).success();
    assert_eq!(lab.cli.project.read("a"), "one\n");
}

#[test]
fn an_edited_or_removed_writer_leaves_nothing_and_its_reader_runs_again() {
    let script = |writer: &str| {
        format!("await agent('first'); {writer}; return /old|new/.exec(await agent('read a'))")
    };
    let lab = Lab::new(&script("await agent('write a old; write b old')"));
    lab.run(&[]).success().json_has("/output/0", "old").json_has("/changes", json!(["a", "b"]));
    lab.asked();
    let edited = lab.resume_edited(&script("await agent('write a new')")).success();
    edited.json_has("/output/0", "new").json_has("/changes", json!(["a"]));
    assert_eq!(lab.asked(), ["read a#0", "read a#1", "write a new#0", "write a new#1"]);
    lab.resume_edited(&script("")).success().json_has("/output", json!(null)).json_has("/changes", json!([]));
    assert_eq!(lab.asked(), ["read a#0", "read a#1"]);
    lab.on_run("diff", &[]).run().success().json_has("/diff", "");
}

#[test]
fn a_failed_writer_leaves_nothing_and_its_reader_runs_again_once_it_succeeds() {
    let lab = Lab::new("await agent('write a one'); return /one/.test(await agent('read a'))");
    lab.fail("write a one", 1);
    lab.run(&[]).exits(1).json_has("/output", false).json_has("/changes", json!([]));
    lab.asked();
    lab.mend();
    lab.resume(&[]).success().json_has("/output", true).json_has("/changes", json!(["a"]));
    assert_eq!(lab.asked(), ["read a#0", "read a#1", "write a one#0", "write a one#1"]);
}

#[test]
fn an_edit_after_integration_lands_only_the_difference() {
    let lab = Lab::new("await parallel([() => agent('write a 1'), () => agent('write b 1')])");
    lab.run(&["--integrate"]).success().json_has("/integrated", true);
    lab.resume_edited("await parallel([() => agent('write a 1'), () => agent('write c 1')])").success();
    assert_eq!(["a", "b", "c"].map(|path| lab.cli.project.has(path)), [true, false, true]);
}

#[test]
fn a_conflict_goes_back_to_the_later_writer() {
    let lab = Lab::new("return parallel([() => agent('write a one'), () => agent('write a two')])");
    let gate = lab.hold("write a two", 0);
    let run = lab.start(&[]);
    gate.wait_for(1);
    lab.until_ended(1);
    lab.model.set_script(|request| match request.last_text.contains("conflict in: a") {
        true => Answer::call("write", json!({"path": "a", "content": "one and two\n"})),
        false => obey(request),
    });
    gate.open();
    run.wait().success().json_has("/output", json!(["WRITE A ONE", "WRITE A TWO"]));
    lab.asked();
    lab.resume(&[]).success();
    lab.asked_nothing();
    lab.on_run("integrate", &[]).run().success();
    assert_eq!(lab.cli.project.read("a"), "one and two\n");
}

#[test]
fn a_calls_scope_and_check_bind_it() {
    let lab = Lab::new(
        "return [await agent('write out 1; write in/a 1', {scope: 'in/', check: 'test -f in/a'}),
                 await agent('write b 1', {check: 'false'})].map(Boolean)",
    );
    let run = lab.run(&["--no-sandbox"]).exits(1).json_has("/output", json!([true, false]));
    run.json_has("/changes", json!(["in/a"])).json_has("/failures/0/reason", "check");
}

#[test]
fn a_run_lands_only_behind_its_check() {
    let lab = Lab::new("await agent('write a 1')");
    let flags = ["--no-sandbox", "--integrate", "--check", "test -f b"];
    lab.run(&flags).exits(1).json_has("/reason", "check");
    assert!(!lab.cli.project.has("a"));
    lab.resume_edited("await agent('write a 1'); await agent('write b 1')").success();
    assert!(lab.cli.project.has("a") && lab.cli.project.has("b"));
}

#[test]
fn a_failed_check_speaks_of_integrating_only_if_that_was_asked_for() {
    let lab = || Lab::new("await agent('write a 1')");
    let failed = lab().run(&["--no-sandbox", "--check", "false"]).exits(1);
    failed.stdout_has("`false` failed on the run's files").lacks("was integrated");
    lab().run(&["--no-sandbox", "--check", "false", "--integrate"]).exits(1).stdout_has("was integrated");
}

#[test]
fn a_read_only_run_cannot_write_through_a_call_or_a_command() {
    let lab =
        Lab::new("await agent('write a 1', {agentType: 'general', integrate: true}); await exec('echo > b')");
    lab.run(&["--read-only", "--no-sandbox"]).success().json_has("/changes", json!([]));
    assert!(!lab.model.request(0).offers("write") && lab.model.request(1).results[0].failed);
    assert_eq!(lab.cli.project.git(["status", "--porcelain"]), "");
}

#[test]
fn a_run_in_place_changes_the_checkout_and_replays() {
    let lab = Lab::new("await agent('write a one'); return /one/.test(await agent('read a'))");
    lab.run(&["--in-place"]).success().json_has("/output", true).json_has("/changes", json!(["a"]));
    assert_eq!(lab.cli.project.read("a"), "one\n");
    lab.asked();
    lab.resume(&[]).success();
    lab.asked_nothing();
}

#[test]
fn a_run_outside_git_reads() {
    let lab = Lab::new("return /one/.test(await agent('read a'))");
    let plain = lab.cli.scratch.folder("plain");
    plain.write("a", "one\n");
    lab.command(&[]).in_folder(&plain.path).run().success().json_has("/output", true);
}

#[test]
fn calls_pass_files_through_the_temp_folder() {
    let lab = Lab::new(
        "await agent('bash echo handed > ${TMPDIR:-/tmp}/note'); return agent('bash cat ${TMPDIR:-/tmp}/note')",
    );
    lab.run(&["--no-sandbox"]).success().stdout_has("handed");
}

#[test]
fn a_completed_run_still_replays_after_gc_and_a_discarded_one_refuses() {
    let lab = Lab::new("await agent('write a 1'); await agent('write b 1')");
    lab.run(&[]).success();
    lab.asked();
    lab.cli.run(["gc"]).success();
    lab.resume_edited("await agent('write a 1')").success().json_has("/changes", json!(["a"]));
    lab.asked_nothing();
    lab.on_run("discard", &[]).run().success();
    lab.resume(&[]).exits(4).stderr_has("discarded");
}

#[test]
fn an_interrupted_run_shows_the_edits_and_log_lines_so_far() {
    let lab = Lab::new("await agent('write a one'); log('so far'); await agent('b')");
    let gate = lab.hold("b", 0);
    let run = lab.start(&[]);
    gate.wait_for(1);
    run.kill();
    lab.cli.run(["show", &lab.show().id()]).stdout_has("so far");
    lab.on_run("diff", &[]).run().success().stdout_has("+one");
    lab.resume_edited("return 1").success().json_has("/changes", json!([]));
}

#[test]
fn what_the_user_changes_meanwhile_neither_voids_calls_nor_is_lost() {
    let lab = Lab::new("await agent('write a one')");
    lab.run(&[]).success();
    lab.asked();
    lab.cli.project.write("README.md", "Mine\n").commit("Meanwhile");
    lab.resume_edited("await agent('write a one'); await agent('write b two')").success();
    assert_eq!(lab.asked(), ["write b two#0", "write b two#1"]);
    lab.on_run("integrate", &[]).run().success();
    assert_eq!(["README.md", "a", "b"].map(|path| lab.cli.project.read(path)), ["Mine\n", "one\n", "two\n"]);
}
