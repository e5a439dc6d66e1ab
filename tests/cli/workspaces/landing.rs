//! `diff` and `integrate`.

use subcontract_testkit::{Answer, Gate, json};

use super::desk::{Desk, assert_has, bash, write};

#[test]
fn the_diff_applies_and_the_changes_merge_into_the_users_present_files() {
    let desk = Desk::new();
    desk.user("seq 20 > lines; git add .; git commit -qm Lines");
    let id = desk.agent(r"{ echo top; seq 20; } > lines; printf '\377\0' > 'bin ary'; rm README.md");
    desk.user("echo bottom >> lines; git commit -qam Bottom");
    desk.user(&format!("{} diff {id} | git apply --check", desk.cli.binary.display()));
    desk.cli.run(["integrate", &id]).success().stdout_has("README.md, bin ary, lines");
    assert_eq!(desk.user("head -1 lines; tail -1 lines; ls"), "top\nbottom\nbin ary\nlines");
    assert_eq!(desk.project().read_bytes("bin ary"), [255, 0]);
}

#[test]
fn integrating_twice_changes_nothing_more() {
    let desk = Desk::new();
    let id = desk.agent("echo agent >> README.md; echo a > a");
    desk.cli.run(["integrate", &id, &id]).success();
    desk.user("echo user > README.md; rm a");
    desk.cli.run(["integrate", "--json", "--resolve", &id]).success().json_has("/0/integrated", true);
    assert_eq!(desk.user("cat README.md; ls"), "user\nREADME.md");
}

#[test]
fn a_conflict_names_its_files_changes_nothing_and_is_resolved_by_the_same_agent() {
    for desk in Desk::in_each_tier() {
        let id = desk.agent("echo agent > README.md; echo a > a");
        desk.user("echo user > README.md; echo later > later");
        desk.cli.run(["integrate", &id]).exits(4).stderr_has("README.md").stderr_has("--resolve");
        assert_eq!(desk.user("cat README.md; ls"), "user\nREADME.md\nlater");

        let answers = [Answer::text("Done."), bash("cat README.md later a; echo both > README.md")];
        desk.will(answers).run(["integrate", "--resolve", &id]).success();
        assert!(desk.model.last_request().mentions("still hold conflict markers"));
        assert_eq!(desk.result(), "<<<<<<< ours\nuser\n=======\nagent\n>>>>>>> theirs\nlater\na");
        assert_eq!(desk.user("cat README.md a later"), "both\na\nlater");
    }
}

#[test]
fn conflict_markers_never_land() {
    let desk = Desk::new();
    let id = desk.agent("echo agent > README.md");
    desk.user("echo user > README.md");
    desk.cli.run(["integrate", "--resolve", &id]).exits(4).stderr_has("did not resolve");
    desk.cli.run(["integrate", &id]).exits(4).stderr_has("conflict markers");
    assert_eq!(desk.project().read("README.md"), "user\n");
}

#[test]
fn an_ignored_file_in_the_way_is_not_overwritten() {
    let desk = Desk::new();
    let id = desk.agent("echo agent > local; echo a > a");
    desk.user("echo local > .gitignore; echo user > local");
    desk.cli.run(["integrate", &id]).exits(4).stderr_has("local");
    assert!(desk.project().read("local") == "user\n" && !desk.project().has("a"));
}

#[test]
fn a_check_sees_the_merged_files_and_nothing_lands_if_it_fails() {
    for desk in Desk::in_each_sandbox() {
        let id = desk.agent("echo agent > a");
        desk.user("echo user > b");
        desk.cli.run(["integrate", &id, "--check", "cat a b; false"]).exits(1).stderr_has("agent\nuser");
        assert_eq!(desk.status(), "?? b");
        desk.cli.run(["integrate", &id, "--check", "touch by-check"]).success();
        assert_eq!(desk.status(), "?? a\n?? b");
    }
}

#[test]
fn several_land_in_order_each_checked_on_top_of_the_last() {
    let desk = Desk::new();
    let [one, two, three] = ["one", "two", "three"].map(|name| desk.agent(&format!("touch {name}")));
    desk.cli
        .run(["integrate", &one, &two, &three, "--check", "! test -e one -a -e two"])
        .exits(1)
        .stderr_has(&format!("{one} landed, but nothing of {two}"));
    assert_eq!(desk.status(), "?? one");
    desk.cli.run(["integrate", &three, "zzzzzzzz"]).exits(2);
    assert_eq!(desk.status(), "?? one");
}

#[test]
fn work_is_neither_integrated_nor_discarded_while_its_agent_is_at_it() {
    let (desk, gate) = (Desk::new(), Gate::new());
    let id = desk.will([write("a", "a"), Answer::text("Done.").held(&gate)]).run(["spawn", "Work"]).id();
    gate.wait_for(1);
    for is_interrupted in [false, true] {
        if is_interrupted {
            desk.cli.kill_workers();
        }
        for verb in ["integrate", "discard"] {
            desk.cli.run([verb, &id]).exits(4).stderr_has("still at work");
        }
    }
    assert_eq!(desk.status(), "");
}

#[test]
fn a_killed_integrate_is_undone_or_whole_whatever_comes_next() {
    const FILES: &str = "ls -A | grep -vx .git; cat README.md";
    for next in ["integrate", "discard", "gc"] {
        let desk = Desk::new();
        desk.user("echo old > gone; git add .; git commit -qm Gone");
        let (before, after) = (desk.user(FILES), "README.md\nfolder\nagent");
        for point in 1.. {
            let id = desk.agent("echo agent > README.md; rm gone; mkdir folder; echo new > folder/new");
            let killed = desk.cli.command(["integrate", &id]).crash_at("land.", point).run().crashed();
            desk.cli.run([next, &id].into_iter().take(if next == "gc" { 1 } else { 2 })).success();
            let files = desk.user(FILES);
            assert!(
                files == after || files == before && next != "integrate",
                "{next} after {point}: {files}"
            );
            desk.user("git checkout -q .; git clean -qfd");
            if !killed {
                assert!(point > 8);
                break;
            }
        }
    }
}

#[test]
fn a_kill_before_the_landing_is_recorded_does_not_land_it_twice() {
    let desk = Desk::new();
    let id = desk.agent("echo agent >> README.md");
    assert!(desk.cli.command(["integrate", &id]).crash_at("commit-before", 1).run().crashed());
    desk.cli.run(["integrate", "--json", &id]).success().json_has("/0/integrated", true);
    assert_eq!(desk.project().read("README.md"), "# Project\nagent\n");
}

#[test]
fn a_paused_agent_is_integrated_and_what_it_does_later_lands_too() {
    let desk = Desk::new();
    let id = desk.run(&["--max-requests", "1"], [bash("echo one >> README.md")]).exits(3).id();
    desk.cli.run(["integrate", &id]).success();
    desk.will([bash("echo two >> README.md")])
        .run(["resume", "--json", &id, "--max-requests", "9"])
        .success()
        .json_has("/integrated", false);
    desk.cli.run(["integrate", &id]).success();
    assert_eq!(desk.project().read("README.md"), "# Project\none\ntwo\n");
}

#[test]
fn nothing_that_an_agent_wrote_is_run_outside_the_sandbox() {
    for desk in Desk::in_each_sandbox() {
        let marker = desk.cli.scratch.join("marker");
        desk.user("git config filter.own.clean ./program; git config merge.own.driver ./program; git config diff.own.command ./program");
        desk.user("git config core.hooksPath hooks; seq 20 > lines; git add .; git commit -qm Lines");
        let id = desk.agent(&format!(
            "printf '#!/bin/sh\\ntouch {}; cat\\n' > program; chmod +x program
             mkdir hooks bin; for name in post-checkout post-index-change reference-transaction; do cp program hooks/$name; done
             cp program bin/git; git init -q nested; echo x > nested/file; echo top | cat - lines > new; mv new lines
             for folder in . nested; do
                 echo '* filter=own merge=own diff=own' > $folder/.gitattributes
                 for key in filter.own.clean core.fsmonitor; do git -C $folder config $key $PWD/program; done
             done",
            marker.display()
        ));
        desk.user("echo bottom >> lines");
        let path = format!("{}:{}", desk.project().join("bin").display(), desk.user("echo $PATH"));
        let run = |arguments: &[&str]| desk.cli.command(arguments).variable("PATH", &path).run();
        run(&["diff", &id]).success();
        run(&["integrate", &id, "--branch", "first"]).success();
        run(&["integrate", &id, "--check", "./program; true"]).success();
        assert_eq!(desk.project().read("nested/file"), "x\n");

        // The program is in the checkout now, and another agent's work would pass through it.
        let later =
            desk.run(&[], [write("later", "x")]).success().json_has("/changes", json!(["later"])).id();
        assert_has(&run(&["integrate", &later, "--branch", "second"]).exits(4).stderr, "filter");
        run(&["integrate", &later]).success();
        run(&["gc"]).success();
        assert!(!marker.exists());
    }
}
