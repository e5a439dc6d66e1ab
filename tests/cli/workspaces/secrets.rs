//! What commands must not read.

use subcontract_testkit::Cli;

use super::desk::{Desk, assert_has, bash};

#[test]
fn commands_see_no_key_store_env_file_or_credential() {
    for desk in Desk::in_each_sandbox() {
        let (cli, scratch) = (&desk.cli, desk.cli.scratch.path.to_str().unwrap());
        cli.home.write(".ssh/id_ed25519", "hunter2").write("notes", "readable");
        cli.state.write("note", "hunter2");
        cli.project.write(".env", "hunter2").write("app/.env.local", "hunter2");
        let script = format!(
            "env; cat .env app/.env.local ~/.ssh/* ~/notes {scratch}/project/.env {scratch}/state/note"
        );
        desk.run(&["--allow-read", scratch], [bash(script)]).success();
        assert_has(&desk.result(), "readable");
        assert!(!desk.result().contains("hunter2") && !desk.result().contains(Cli::KEY), "{}", desk.result());
    }
}

const READ_HISTORY: &str = "git log --patch --all; git show HEAD:.env :.env; git grep TOKEN HEAD; git diff --cached
                            git --no-replace-objects cat-file --batch-all-objects --batch | tr -cd '[:print:]\\n'";

#[test]
fn a_committed_secret_cannot_be_read_from_the_history_and_git_works_without_it() {
    for desk in Desk::in_each_sandbox() {
        desk.agent("git log");
        desk.user(
            "echo TOKEN=hunter2-old > .env; echo TOKEN=sample | tee .env.example > .env.local; git add .; git commit -qm Old
             echo TOKEN=hunter2-new > .env; git commit -qam New; git gc -q",
        );
        for more in [
            "true",
            "echo public > later; git add .; git commit -qm Later; echo hunter2 >> .env; echo s > staged; git add .",
        ] {
            desk.user(more);
            let work = "set -e; git show HEAD:.env.example; git rev-list --count HEAD; echo a >> README.md; git stash -q
                        git stash pop -q; git commit -qam Mine; git status --porcelain; git log --stat --patch > /dev/null";
            desk.run(&[], [bash(READ_HISTORY), bash(work)]).success().json_has("/changes", vec!["README.md"]);
            let history = &desk.results()[0];
            assert!(history.contains("+# Project") && !history.contains("hunter2"), "{history}");
            assert_eq!(desk.result(), format!("TOKEN=sample\n{}", desk.user("git rev-list --count HEAD")));
        }
        desk.run(&["--allow-read", ".env"], [bash("git show HEAD:.env")]).success();
        assert_eq!(desk.result(), "TOKEN=hunter2-new");
    }
}

#[test]
fn a_secret_that_was_committed_and_removed_is_withheld_too() {
    for desk in Desk::in_each_sandbox() {
        desk.user("echo TOKEN=hunter2 > .env; git add .; git commit -qm Oops; git rm -q --cached .env; git commit -qm Remove");
        desk.run(&["--read-only"], [bash(READ_HISTORY)]).success();
        assert!(desk.result().contains("Oops") && !desk.result().contains("hunter2"), "{}", desk.result());
    }
}

#[test]
fn a_secret_that_no_branch_holds_is_withheld_too() {
    for aside in [
        "git stash -q --all",
        "git add -f .env; git commit -qm Oops; git reset -q --hard HEAD~",
        "git add -f .env; git reset -q",
    ] {
        let desk = Desk::new();
        desk.agent("git log");
        desk.user(&format!("echo TOKEN=hunter2 > .env; {aside}"));
        desk.run(&["--read-only"], [bash(READ_HISTORY)]).success();
        let read = desk.result();
        assert!(read.contains("+# Project") && !read.contains("hunter2"), "after `{aside}`: {read}");
    }
}

#[test]
fn a_sample_stays_in_the_history_though_the_users_secret_file_is_a_copy_of_it() {
    let desk = Desk::new();
    desk.user("echo TOKEN=old > .env.example; git add .; git commit -qm Old; cp .env.example .env");
    desk.user("echo TOKEN=new > .env.example; git commit -qam New");
    for _ in 0..2 {
        desk.agent("git show HEAD~:.env.example");
        assert_eq!(desk.result(), "TOKEN=old");
    }
}
