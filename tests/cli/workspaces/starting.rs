//! What an agent starts from, and what stays as the user had it.

use subcontract_testkit::{Answer, Gate, ScriptedModel, json};

use super::desk::{Desk, assert_has, bash, write};

const GIT_STATE: &str =
    "cksum .git/index .git/HEAD .git/config; git for-each-ref; git stash list; git worktree list";

#[test]
fn a_writer_sees_uncommitted_work_and_leaves_the_users_repository_alone() {
    for desk in Desk::in_each_tier() {
        desk.user(
            "echo old > stashed; git add stashed; git stash -q; git switch -qc feature
             echo staged > staged; git add staged; echo unstaged >> README.md; echo untracked > untracked",
        );
        let before = desk.user(GIT_STATE);
        let look =
            "git branch --format='%(HEAD)%(refname:short)'; git status --porcelain; cat staged untracked";
        let commit = "echo new > new; git add --all; git commit -qm Mine; git branch mine";
        let ran = desk.run(&[], [bash(look), bash(commit)]).success().json_has("/changes", json!(["new"]));
        desk.assert_last_call_passed();
        assert_eq!(
            desk.results()[0],
            "*feature\n main\n M README.md\nA  staged\n?? untracked\nstaged\nuntracked"
        );
        desk.cli.run(["diff", &ran.id()]).success().stdout_has("+new").lacks("unstaged");
        assert!(!desk.project().has("new"));
        desk.cli.run(["integrate", &ran.id()]).success();
        assert_eq!((desk.project().read("new"), desk.user(GIT_STATE)), ("new\n".into(), before));
    }
}

#[test]
fn file_tools_and_the_shell_see_the_same_files() {
    for desk in Desk::in_each_tier() {
        let edit = json!({"path": "b", "old_string": "one", "new_string": "two"});
        let read = Answer::call("read", json!({"path": "b"}));
        desk.run(
            &[],
            [write("a", "one\n"), bash("cp a b; pwd"), read, Answer::call("edit", edit), bash("cat b")],
        )
        .success()
        .json_has("/changes", json!(["a", "b"]));
        assert_eq!(desk.result(), "two");
        assert_eq!(desk.project().path == std::path::Path::new(&desk.results()[1]), desk.tier == "mounts");
    }
}

#[test]
fn no_path_leads_a_write_into_the_checkout() {
    for desk in Desk::in_each_tier() {
        let checkout = desk.project().path.display().to_string();
        desk.user("ln -s \"$PWD\" link; git add link; git commit -qm Link");
        let writes =
            [&format!("{checkout}/absolute"), "../project/dotted", "link/linked"].map(|it| write(it, "x"));
        desk.run(&[], writes.into_iter().chain([bash(format!("cd {checkout} && echo x > by-shell"))]))
            .success();
        assert_eq!(desk.status(), "");
        if desk.tier != "mounts" {
            assert_has(&desk.result(), "Use paths from there");
        }
    }
}

#[test]
fn each_agent_starts_from_the_head_of_its_spawn() {
    let desk = Desk::new();
    desk.user("git switch -qc feature");
    for _ in 0..2 {
        let head = desk.project().commit("More");
        desk.run(&[], [bash("git rev-parse HEAD")]).success().json_has("/base", head.clone());
        assert_eq!(desk.result(), head);
    }
}

#[test]
fn what_the_user_changes_after_the_spawn_is_not_seen_or_undone() {
    let (desk, gate) = (Desk::new(), Gate::new());
    let running = desk.will([bash("cat README.md > copy").held(&gate)]).start(desk.arguments("run", &[]));
    gate.wait_for(1);
    desk.project().write("README.md", "later\n");
    gate.open();
    desk.cli.run(["integrate", &running.wait().success().id()]).success();
    assert_eq!(desk.user("cat copy README.md"), "# Project\nlater");
}

#[test]
fn an_unborn_head_works() {
    let desk = Desk::new();
    desk.user("rm -rf .git; git init -q");
    let id = desk.agent("echo more >> README.md; git add .; git commit -qm First");
    desk.cli.run(["integrate", "--json", &id]).success().json_has("/0/base", json!(null));
    assert_eq!(desk.user("cat README.md; git for-each-ref"), "# Project\nmore");
}

#[test]
fn a_subfolder_of_a_linked_worktree_with_a_submodule_works() {
    for desk in Desk::in_each_tier() {
        desk.user(
            "git init -q ../library; echo one > ../library/value; git -C ../library add .; git -C ../library commit -qm One
             git worktree add -q ../linked; cd ../linked; mkdir app; echo app > app/main
             git -c protocol.file.allow=always submodule -q add ../library library; git add .; git commit -qm Add",
        );
        let script =
            "set -e; cat main ../library/value; git log --format=%s; git -C ../library log --format=%s
                      echo two > ../library/value; echo new > new";
        let in_app =
            |arguments: &[&str]| desk.cli.command(arguments).in_folder("../linked/app").run().success();
        desk.will([bash(script)]);
        let id = in_app(&desk.arguments("run", &[]))
            .json_has("/changes", json!(["app/new", "library/value"]))
            .id();
        assert_eq!(desk.result(), "app\none\nAdd\nStart\nOne");
        in_app(&["gc"]);
        in_app(&["integrate", &id]);
        assert_eq!(desk.user("cat ../linked/app/new ../linked/library/value"), "new\ntwo");
        assert_eq!(desk.status(), "");
    }
}

#[test]
fn a_reader_has_a_shell_and_what_it_writes_is_thrown_away() {
    for desk in Desk::in_each_tier() {
        desk.user("echo uncommitted > notes");
        desk.run(&["--role", "explore"], [bash("echo more >> notes; cat notes")])
            .success()
            .json_has("/changes", json!([]))
            .json_has("/kept", json!([]));
        assert_eq!(
            (desk.result(), desk.user("cat notes")),
            ("uncommitted\nmore".into(), "uncommitted".into())
        );
    }
}

#[test]
fn a_missing_filter_program_and_a_foreign_index_lock_stop_nothing() {
    let desk = Desk::new();
    desk.user(
        "echo '*.md filter=absent' > .gitattributes; git config filter.absent.required true
         git config filter.absent.clean no-such-program; git config filter.absent.smudge no-such-program
         echo theirs > .git/index.lock",
    );
    desk.cli.run(["integrate", &desk.agent("echo more >> README.md")]).success();
    assert_eq!(desk.user("cat README.md .git/index.lock"), "# Project\nmore\ntheirs");
}

#[test]
fn a_broken_index_is_an_error_and_nothing_starts() {
    let desk = Desk::new();
    desk.project().write(".git/index", "broken");
    let ran = desk.run(&[], [write("a", "a")]).stderr_has("index");
    assert!(ran.code != Some(0) && desk.model.request_count() == 0 && !desk.project().has("a"), "{ran}");
}

#[test]
fn sixteen_spawns_at_once_get_a_workspace_each_and_leave_no_refs() {
    let model = ScriptedModel::new(|request| {
        request
            .by_step([write(request.prompt.split_whitespace().last().unwrap(), "x"), Answer::text("Done.")])
    });
    let cli = crate::cli(&model);
    cli.project.git(["config", "branch.autoSetupMerge", "always"]);
    let state = || cli.project.program("sh", ["-c", GIT_STATE]).run().stdout;
    let before = state();
    let spawns = Vec::from_iter((0..16).map(|number| cli.start(["spawn", &format!("Write file{number}")])));
    let ids = Vec::from_iter(spawns.into_iter().map(|spawn| spawn.wait().success().id()));
    let for_all =
        |verb| cli.run([verb, "--json"].into_iter().chain(ids.iter().map(String::as_str))).success();
    let ended = for_all("wait").json();
    (0..16).for_each(|number| assert_eq!(ended[number]["changes"], json!([format!("file{number}")])));
    for_all("integrate");
    assert!((0..16).all(|number| cli.project.has(format!("file{number}"))));
    assert_eq!(state(), before);
}
