//! `--scope`, `--check` and `--integrate` on `run`, and the set-up command.

use subcontract_testkit::{Answer, Gate, eventually, json};

use super::desk::{Desk, assert_has, bash, write};

#[test]
fn the_file_tools_refuse_what_is_outside_the_scope() {
    let desk = Desk::new();
    desk.run(&["--scope", "src/"], [write("README.md", "x"), write("src/a", "a")])
        .success()
        .json_has("/changes", json!(["src/a"]));
    assert_has(&desk.results()[0], "outside your scope");
}

#[test]
fn an_agent_is_told_what_its_shell_changed_outside_the_scope_and_may_undo_it() {
    let desk = Desk::new();
    let answers =
        [bash("echo a > a.rs; echo x >> README.md"), Answer::text("Done."), bash("git checkout README.md")];
    desk.run(&["--scope", "*.rs", "--integrate"], answers).success().json_has("/integrated", true);
    assert_has(&desk.model.request(2).last_text, "README.md");
    assert_eq!(desk.status(), "?? a.rs");
}

#[test]
fn changes_outside_the_scope_never_land_and_are_named() {
    for terms in [&[][..], &["--branch", "work"]] {
        let desk = Desk::new();
        let ran = desk
            .run(&["--scope", "*.rs", "--integrate"], [bash("echo a > a.rs; rm README.md; echo x > extra")]);
        let id = ran.exits(1).json_has("/reason", "scope").id();
        assert_eq!(desk.status(), "");
        let landed =
            desk.cli.run([&["integrate", &id], terms].concat()).success().stderr_has("README.md, extra");
        assert!(landed.stdout.trim_end().ends_with(": a.rs"), "{landed}");
        match terms {
            [] => assert_eq!(desk.status(), "?? a.rs"),
            _ => assert_eq!(desk.user("git diff --name-status main work"), "A\ta.rs"),
        }
    }
}

#[test]
fn a_failed_check_goes_back_to_the_agent() {
    for desk in Desk::in_each_tier() {
        let answers = [write("value", "wrong"), Answer::text("Done."), bash("echo right > value")];
        desk.run(&["--check", "cat value; grep -q right value", "--integrate"], answers).success();
        assert_has(&desk.model.request(2).last_text, "wrong");
        assert_eq!(desk.project().read("value"), "right\n");
    }
}

#[test]
fn a_check_that_keeps_failing_fails_the_agent_and_keeps_its_work() {
    let desk = Desk::new();
    let ran = desk
        .run(&["--check", "false", "--integrate"], [write("a", "a")])
        .exits(1)
        .json_has("/reason", "check");
    assert!(desk.model.request_count() <= 6 && !desk.project().has("a"));
    desk.cli.run(["diff", &ran.id()]).stdout_has("+a");
}

#[test]
fn what_a_check_writes_is_neither_a_change_nor_kept() {
    let desk = Desk::new();
    desk.run(&["--check", "echo x > report.xml; echo x >> README.md"], [bash("echo a > a")])
        .success()
        .json_has("/changes", json!(["a"]))
        .json_has("/kept", json!([]));
}

/// The user changes the checkout while an agent with `--integrate` is at work.
fn integrate_after(desk: &Desk, terms: &[&str], change: &str) -> subcontract_testkit::Output {
    let gate = Gate::new();
    let cli = desk.will([bash("echo agent > README.md").held(&gate)]);
    let running = cli.start(desk.arguments("run", &[&["--integrate"], terms].concat()));
    gate.wait_for(1);
    desk.user(change);
    gate.open();
    running.wait()
}

#[test]
fn run_integrate_keeps_the_work_on_a_conflict() {
    let desk = Desk::new();
    let ran = integrate_after(&desk, &[], "echo user > README.md").exits(4).json_has("/integrated", false);
    desk.cli.run(["diff", &ran.stdout_has("README.md").id()]).stdout_has("+agent");
    assert_eq!(desk.project().read("README.md"), "user\n");
}

#[test]
fn run_integrate_checks_the_merged_files_too() {
    let desk = Desk::new();
    integrate_after(&desk, &["--check", "test ! -e spoiler"], "touch spoiler")
        .exits(1)
        .json_has("/reason", "check");
    assert_eq!(desk.status(), "?? spoiler");
}

#[test]
fn set_up_runs_before_the_next_command_and_what_it_changes_lands() {
    let desk = Desk::new().with(|cli| cli.config("workspace.setup = 'cp package.json package-lock.json'"));
    let manifest = json!({"path": "package.json", "content": "one"});
    desk.run(
        &[],
        [Answer::calls([("write", manifest), ("bash", json!({"command": "cat package-lock.json"}))])],
    )
    .success();
    assert_eq!(desk.result(), "one");
    desk.run(&["--check", "true", "--integrate"], [write("package.json", "two")]).success();
    assert_eq!(desk.project().read("package-lock.json"), "two");
}

#[test]
fn a_failed_set_up_is_told_to_the_agent_which_goes_on() {
    let desk = Desk::new().with(|cli| cli.config("workspace.setup = 'echo no such package; false'"));
    desk.run(&[], [write("yarn.lock", "x"), bash("echo first"), bash("echo second")]).success();
    assert_has(&desk.results()[1], "no such package");
    assert_eq!(desk.result(), "second");
}

#[test]
fn cancel_does_not_wait_for_the_set_up_command() {
    let desk = Desk::new();
    let signs = desk.cli.scratch.folder("signs");
    let path = signs.path.to_str().unwrap();
    let desk = desk.with(|cli| cli.config(&format!("workspace.setup = 'touch {path}/began; sleep 300'")));
    let id = desk
        .will([write("yarn.lock", "x"), bash("true")])
        .run(desk.arguments("spawn", &["--allow-write", path]))
        .id();
    eventually("the set-up command runs", || signs.has("began"));
    desk.cli.run(["cancel", &id]).success();
    desk.cli.run(["show", "--json", &id]).json_has("/status", "cancelled");
}
