//! Work is kept until it is integrated or discarded, and an agent can always go on.

use subcontract_testkit::{Answer, Gate, json};

use super::desk::{Desk, bash, write};

#[test]
fn a_continued_agent_gets_its_workspace_and_its_commits_back() {
    for desk in Desk::in_each_tier() {
        desk.user(
            "printf '#!/bin/sh\\nfalse' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
             git config commit.gpgsign true; git config status.showUntrackedFiles no",
        );
        let id = desk.agent("echo a > a; git add a; git commit -qm Mine; echo b > b");
        desk.cli.run(["continue", &id, "Do nothing"]).success();
        desk.cli.run(["gc", "--older-than", "0s"]).success().stdout_has(&id);
        desk.go_on(&id, "cat a b; git log -1 --format=%s").json_has("/changes", json!(["a", "b"]));
        assert_eq!(desk.result(), "a\nb\nMine");
    }
}

#[test]
fn after_integrate_or_discard_an_agent_goes_on_from_the_users_present_files() {
    for (verb, collects) in [("integrate", false), ("integrate", true), ("discard", false), ("discard", true)]
    {
        let desk = Desk::new();
        let id = desk.agent("echo a > a; git add a; git commit -qm Mine");
        desk.cli.run([verb, &id]).success();
        if collects {
            desk.cli.run(["gc", "--json"]).success().json_has("/kept", json!([]));
        }
        desk.user("echo user > later; git add later");
        desk.go_on(&id, "git status --porcelain; echo b > b")
            .json_has("/changes", json!(["b"]))
            .json_has("/integrated", false);
        assert_eq!(desk.result(), desk.status(), "after {verb}");
        assert!(!desk.project().has("b"));
        desk.cli.run(["integrate", &id]).success();
        assert!(desk.project().has("b") && desk.project().has("a") == (verb == "integrate"));
    }
}

#[test]
fn an_agent_that_changed_nothing_goes_on_in_a_workspace_after_gc() {
    let desk = Desk::new();
    let id = desk.agent("true");
    desk.cli.run(["gc"]).success();
    desk.will([write("a", "a")])
        .run(["continue", "--json", &id, "More"])
        .success()
        .json_has("/changes", json!(["a"]));
    assert_eq!(desk.status(), "");
}

#[test]
fn discarded_work_is_gone_from_the_disk_and_cannot_be_integrated() {
    let desk = Desk::new();
    let id = desk.agent("echo $((6 * 7))-proof > a");
    assert!(!desk.cli.state.files_with("42-proof").is_empty());
    desk.cli.run(["discard", &id]).success();
    desk.cli.run(["discard", &id]).success();
    desk.cli.run(["integrate", &id]).exits(4).stderr_has("discarded");
    desk.cli.run(["gc"]).success();
    assert_eq!(desk.cli.state.files_with("42-proof"), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn once_gc_has_freed_integrated_work_commands_say_so() {
    let desk = Desk::new();
    let id = desk.agent("echo a > a");
    desk.cli.run(["integrate", &id, "--branch", "work"]).success();
    desk.cli.run(["gc"]).success();
    for verb in ["diff", "integrate"] {
        desk.cli.run([verb, &id]).exits(4).stderr_has("gc").stderr_has("branch work");
    }
}

#[test]
fn gc_spares_ended_failed_paused_and_live_work() {
    let (desk, gate) = (Desk::new(), Gate::new());
    let ended = desk.agent("touch ended");
    let failed = desk.run(&["--check", "false"], [write("failed", "")]).exits(1).id();
    let paused = desk.run(&["--max-requests", "1"], [write("paused", "")]).exits(3).id();
    let live = desk.will([write("live", ""), write("more", "").held(&gate)]).run(["spawn", "Work"]).id();
    gate.wait_for(1);
    desk.user("git gc -q --prune=now");
    desk.cli.run(["gc", "--json", "--older-than", "0s"]).success().json_has("/removed_transcripts", 0);
    gate.open();
    desk.cli.run(["wait", &live]).success();
    desk.cli.run(["integrate", &ended, &failed, &paused, &live]).success();
    assert_eq!(desk.user("echo *"), "README.md ended failed live more paused");
}

#[test]
fn work_is_kept_though_the_agent_breaks_its_repository() {
    let desk = Desk::new();
    desk.run(
        &[],
        [bash("echo a > a; echo broken > .git/index; echo broken > .git/HEAD"), Answer::text("Done.")],
    )
    .success()
    .json_has("/changes", json!(["a"]));
}

#[test]
fn ignored_files_are_named_and_kept_until_discard() {
    for desk in Desk::in_each_tier() {
        desk.user("echo out/ > .gitignore");
        let id = desk.agent("mkdir out; echo findings > out/report.md; echo a > a");
        desk.cli.run(["integrate", &id]).success().stderr_has("out/report.md");
        desk.cli.run(["gc", "--older-than", "0s"]).success().stdout_has(&id);
        let shown = desk.cli.run(["show", "--json", &id]).json_has("/kept", json!(["out/report.md"])).json();
        let report = std::path::Path::new(shown["kept_folder"].as_str().unwrap()).join("out/report.md");
        assert_eq!(desk.project().read(&report), "findings\n");
        desk.cli
            .run(["discard", "--json", &id])
            .json_has("/0/kept", json!([]))
            .json_has("/0/integrated", true);
        assert!(!report.exists() && !desk.project().has("out"));
    }
}

#[test]
fn a_file_too_large_for_a_snapshot_is_named_kept_and_given_back() {
    let desk = Desk::new();
    let id = desk.agent("truncate -s 101M large");
    desk.go_on(&id, "test -s large").json_has("/kept", json!(["large"])).json_has("/changes", json!([]));
}

#[test]
fn a_tracked_file_that_grows_too_large_is_not_lost_or_deleted() {
    let desk = Desk::new();
    let id = desk.agent("truncate -s 101M README.md; echo a > a");
    desk.cli.run(["integrate", &id]).success().stderr_has("README.md");
    assert_eq!(desk.status(), "?? a");
    desk.cli.run(["show", "--json", &id]).json_has("/kept", json!(["README.md"]));
}

#[test]
fn included_paths_and_variables_reach_commands() {
    let settings = "workspace = { include = ['dist/', '.env.test'], env = ['DATABASE_URL'] }";
    for desk in Desk::in_each_tier() {
        let desk = desk.with(|cli| cli.config(settings).variable("DATABASE_URL", "address"));
        desk.user("printf 'dist\\nother\\n' > .gitignore; mkdir dist other; echo built > dist/a; echo test > .env.test");
        let id = desk.agent("test ! -e other; cat dist/a .env.test; echo $DATABASE_URL; echo agent > dist/a");
        assert_eq!((desk.result(), desk.user("cat dist/a")), ("built\ntest\naddress".into(), "built".into()));
        desk.cli.run(["show", "--json", &id]).json_has("/kept", json!(["dist/a"]));
    }
}

#[test]
fn work_left_on_a_side_branch_or_in_the_stash_is_named_and_outlives_gc() {
    let desk = Desk::new();
    let aside = "git switch -qc side; echo a > a; git add a; git commit -qm Side; git switch -q main
                 echo b >> README.md; git stash -q";
    let id = desk.agent(aside);
    let kept = json!([".git/refs/heads/side", ".git/refs/stash"]);
    desk.cli.run(["show", "--json", &id]).json_has("/changes", json!([])).json_has("/kept", kept);
    desk.cli.run(["gc", "--older-than", "0s"]).success().stdout_has(&id);
    desk.go_on(&id, "git merge -q side; git stash pop -q").json_has("/changes", json!(["README.md", "a"]));
}

#[test]
fn a_fork_of_work_that_gc_has_freed_starts_from_the_present_files() {
    let desk = Desk::new();
    let id = desk.agent("echo a > a");
    desk.cli.run(["integrate", &id]).success();
    desk.cli.run(["gc"]).success();
    desk.user("echo later > later");
    let fork = desk.will([write("b", "b")]).run(["fork", "--json", &id, "More"]).success();
    fork.json_has("/changes", json!(["b"])).stdout_has("starts from the present files");
}
