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
fn a_scope_may_exclude_by_an_absolute_path() {
    let desk = Desk::new();
    let root = desk.cli.project.path.to_str().unwrap();
    let answers = [write("vendor/a", "x"), write("src/a", "a")];
    desk.run(&["--scope", root, "--scope", &format!("!{root}/vendor/")], answers)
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

#[test]
fn fixes_that_pass_the_check_only_together_land_together_or_not_at_all() {
    let desk = Desk::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| desk.run(&[], [write(name, name)]).success().id());
    let integrate = |ids: &[&str]| {
        let unconfined = if desk.tier == "none" { &["--no-sandbox"][..] } else { &[] };
        desk.cli.run([&["integrate", "--json", "--check", "cat a b c"], ids, unconfined].concat())
    };
    integrate(&[&a, &b]).exits(1).stderr_has(&format!("`subcontract diff {a}`"));
    assert_eq!(desk.status(), "");
    integrate(&[&a, &b, &c]).success().json_has("/0/integrated", true).json_has("/2/integrated", true);
    assert_eq!(desk.status(), "?? a\n?? b\n?? c");
    desk.cli.run(["discard", "--undo", &b]).success();
    assert_eq!(desk.status(), "?? a\n?? c");
}

#[test]
fn one_agents_files_are_never_checked_under_anothers_wider_terms() {
    let desk = Desk::new();
    let wide = desk.run(&["--network"], [write("a", "a")]).success().id();
    let narrow = desk.run(&[], [write("b", "b")]).success().id();
    desk.cli.run(["integrate", "--no-sandbox", "--check", "cat a b", &wide, &narrow]).exits(1);
    assert_eq!(desk.status(), "");
}

#[test]
fn a_project_with_spaces_and_accents_works_through_a_link() {
    for desk in Desk::in_each_tier() {
        desk.user("git clone -q . '../café shop'; ln -s 'café shop' '../my link'");
        let scope = format!("{}/née ici/", desk.cli.scratch.join("my link").display());
        let terms = ["--scope", &scope, "--check", "cat 'née ici/a b'", "--integrate"];
        let cli = desk.will([write("née ici/a b", "a"), bash("echo c > 'née ici/ç'")]);
        let ran = cli.command(desk.arguments("run", &terms)).in_folder("../my link").run();
        ran.success().json_has("/changes", json!(["née ici/a b", "née ici/ç"]));
        assert_eq!(cli.scratch.read("café shop/née ici/ç"), "c\n");
    }
}
