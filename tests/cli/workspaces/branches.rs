//! `integrate --branch`.

use super::desk::Desk;

#[test]
fn a_branch_gets_a_commit_an_agent_and_the_checkout_stays_as_it_is() {
    let desk = Desk::new();
    desk.user("echo uncommitted >> README.md");
    let [one, two] = ["one", "two"].map(|name| desk.agent(&format!("echo {name} > {name}")));
    for _ in 0..2 {
        desk.cli.run(["integrate", &one, &two, "--branch", "work"]).success().stdout_has("committed to work");
    }
    assert_eq!(desk.user("git rev-list --count main..work; git diff --name-only main work"), "2\none\ntwo");
    assert_eq!(desk.status(), " M README.md");
    desk.cli.run(["integrate", &one, "--branch", "main"]).exits(4).stderr_has("checked out");
    desk.cli.run(["integrate", &one, "--branch", "a..b"]).exits(2);
    desk.cli.run(["integrate", &one]).success();
    assert!(desk.project().has("one"));
}

#[test]
fn a_check_sees_what_the_branch_will_hold() {
    for desk in Desk::in_each_sandbox() {
        desk.user("echo uncommitted >> README.md; touch untracked");
        let [one, two] = ["one", "two"].map(|name| desk.agent(&format!("echo {name} > {name}")));
        let check = "ls; cat README.md; echo end; ! test -e two";
        desk.cli
            .run(["integrate", &one, &two, "--branch", "work", "--check", check])
            .exits(1)
            .stderr_has("README.md\none\ntwo\n# Project\nend");
        assert_eq!(desk.user("git diff --name-only main work"), "one");
    }
}

#[test]
fn the_users_filter_is_applied_and_one_that_fails_commits_nothing() {
    let desk = Desk::new();
    desk.user("mkdir notes; echo '*.txt filter=loud' > notes/.gitattributes; git config filter.loud.clean 'tr a-z A-Z'");
    let id = desk.agent("echo quiet > notes/a.txt");
    desk.cli.run(["integrate", &id, "--branch", "work", "--check", "grep quiet notes/a.txt"]).success();
    assert_eq!(desk.user("git show work:notes/a.txt"), "QUIET");
    desk.user("git config filter.loud.clean false");
    desk.cli.run(["integrate", &id, "--branch", "other"]).exits(4).stderr_has("notes/a.txt");
    assert_eq!(desk.user("git branch --list other"), "");
}

#[test]
fn a_filter_never_runs_a_program_in_the_checkout() {
    let desk = Desk::new();
    let marker = desk.cli.scratch.join("marker");
    desk.project().write("tools/clean", format!("touch {}; cat", marker.display()));
    let id = desk.agent("echo a > a.txt");
    desk.user("echo '*.txt filter=own' > .gitattributes");
    for command in
        ["sh tools/clean", "sh $PWD/tools/clean", "sh \\$(git rev-parse --show-toplevel)/tools/clean"]
    {
        desk.user(&format!("git config filter.own.clean \"{command}\""));
        desk.cli.run(["integrate", &id, "--branch", "work"]).exits(4).stderr_has("filter");
    }
    assert!(!marker.exists());
}

#[test]
fn a_branch_that_is_being_rebased_is_refused() {
    let desk = Desk::new();
    let id = desk.agent("echo a > a");
    desk.user(
        "git switch -qc work; touch b; git add b; git commit -qm B; git rebase -q --exec false main || true",
    );
    desk.cli.run(["integrate", &id, "--branch", "work"]).exits(4).stderr_has("being rebased");
    desk.user("git rebase --abort; git switch -q main");
    desk.cli.run(["integrate", &id, "--branch", "work"]).success();
}

#[test]
fn a_commit_takes_its_address_from_the_variable_email_as_git_does() {
    let desk = Desk::new();
    let id = desk.agent("echo a > a");
    desk.user("git config --unset user.email || true; git config --global --unset user.email || true");
    let integrate =
        desk.cli.command(["integrate", &id, "--branch", "work"]).variable("EMAIL", "me@example.com");
    integrate.without_variable("GIT_AUTHOR_EMAIL").run().success();
    assert_eq!(desk.user("git log -1 --format=%ae work"), "me@example.com");
}
