//! `--in-place`, and taking changes back.

use subcontract_testkit::json;

use super::desk::{Desk, bash, write};

#[test]
fn work_in_place_has_a_diff_and_the_start_can_be_restored() {
    for desk in Desk::in_each_tier() {
        desk.user("echo uncommitted >> README.md; echo untracked > notes");
        let id = desk
            .run(&["--in-place"], [write("a", "a"), bash("echo agent > README.md; rm notes")])
            .success()
            .json_has("/changes", json!(["README.md", "a", "notes"]))
            .json_has("/integrated", true)
            .id();
        assert_eq!(desk.user("cat README.md; ls"), "agent\nREADME.md\na");
        desk.cli.run(["diff", &id]).success().stdout_has("-uncommitted");
        desk.user("echo later > later");
        desk.cli.run(["discard", &id]).success().stdout_has("--undo");
        desk.cli.run(["discard", "--undo", &id]).success();
        assert_eq!(
            desk.user("cat README.md notes; ls"),
            "# Project\nuncommitted\nuntracked\nREADME.md\nlater\nnotes"
        );
    }
}

#[test]
fn undoing_stops_at_a_conflict_and_takes_back_integrated_work_too() {
    let desk = Desk::new();
    let id = desk.agent("echo agent > README.md; echo a > a");
    desk.cli.run(["integrate", &id]).success();
    desk.user("echo user > README.md");
    desk.cli.run(["discard", "--undo", &id]).exits(4).stderr_has("README.md");
    assert_eq!(desk.user("cat README.md a"), "user\na");
    desk.user("echo agent > README.md");
    desk.cli.run(["discard", "--undo", &id]).success();
    assert_eq!(desk.status(), "");
}

#[test]
fn an_ignored_file_that_was_written_in_place_is_undone_too() {
    let desk = Desk::new();
    desk.user("echo '*.log' > .gitignore");
    let id = desk.run(&["--in-place"], [write("new.log", "x")]).success().id();
    desk.cli.run(["discard", "--undo", &id]).success();
    assert!(!desk.project().has("new.log"));
}

#[test]
fn undoing_never_deletes_an_ignored_file_that_the_user_had() {
    let desk = Desk::new();
    desk.user("echo '*.log' > .gitignore; echo user > old.log");
    let read = subcontract_testkit::Answer::call("read", json!({"path": "old.log"}));
    let id =
        desk.run(&["--in-place"], [read, write("old.log", "agent\n"), bash("rm .gitignore")]).success().id();
    desk.cli.run(["discard", "--undo", &id]).success().stderr_has("old.log");
    assert!(desk.project().has("old.log") && desk.project().has(".gitignore"));
}

#[test]
fn what_the_user_does_between_assignments_is_not_the_agents() {
    let desk = Desk::new();
    let id = desk.run(&["--in-place", "--scope", "*.rs"], [write("a.rs", "a")]).success().id();
    desk.user("echo user >> README.md");
    desk.go_on(&id, "echo b > b.rs")
        .json_has("/changes", json!(["a.rs", "b.rs"]))
        .json_has("/integrated", true);
    desk.cli.run(["gc"]).success();
    desk.go_on(&id, "echo c > c.rs").json_has("/changes", json!(["c.rs"]));
    desk.cli.run(["discard", "--undo", &id]).success();
    assert_eq!(desk.status(), " M README.md\n?? a.rs\n?? b.rs");
}

#[test]
fn outside_git_an_agent_writes_only_in_place() {
    let desk = Desk::new();
    desk.user("rm -rf .git");
    desk.run(&[], [write("a", "a"), bash("touch b")]).stdout_has("--in-place");
    assert_eq!(desk.user("ls"), "README.md");
    desk.run(&["--in-place"], [write("a", "a"), bash("touch b")]).success();
    assert_eq!(desk.user("ls"), "README.md\na\nb");
}

#[test]
fn in_place_secrets_and_gits_settings_are_guarded_or_the_user_is_warned() {
    for desk in Desk::in_each_sandbox() {
        desk.user("echo TOKEN=hunter2 > .env");
        let script = "cat .env; echo '[filter \"own\"] clean = touch ../marker' >> .git/config; touch .git/hooks/pre-commit
                      echo '* filter=own' > .gitattributes";
        let ran = desk.run(&["--in-place"], [bash(script)]).success();
        if desk.tier == "mounts" {
            assert!(!desk.result().contains("hunter2") && !desk.project().has(".git/hooks/pre-commit"));
            assert!(!desk.project().read(".git/config").contains("marker"));
        } else {
            let id = ran.stdout_has("can change .git/config").id();
            desk.cli.run(["integrate", &id, "--branch", "work"]).exits(4).stderr_has("filter");
            assert!(desk.tier != "landlock" || desk.cli.run(["show", &id]).stdout.contains(".env"));
        }
    }
}

#[test]
fn with_mounts_no_hook_can_be_added_to_a_repository_that_has_no_folder_for_them() {
    for desk in Desk::in_each_sandbox().filter(|desk| desk.tier == "mounts") {
        desk.user("rm -rf .git/hooks");
        let script = "touch ran; mkdir -p .git/hooks; touch .git/hooks/pre-commit";
        desk.run(&["--in-place"], [bash(script)]).success();
        assert!(desk.project().has("ran") && !desk.project().has(".git/hooks/pre-commit"));
    }
}
