use std::fs;

use subcontract_core::{ErrorKind, Scope};
use subcontract_workspace::Project;

use crate::fixture::{Fixture, contents, id, set_mode, write};

const LIST: &str = "find . ! -type d | sort | tr '\\n' ' '";

#[tokio::test]
async fn uncommitted_work_is_taken_and_the_users_repository_is_not_touched() {
    let fixture =
        Fixture::new("echo c > c; echo d > d; echo '*.log' > .gitignore; echo t > t.log; git add -f t.log");
    fixture.user(
        "echo stashed > a; git stash -q; echo staged > a; git add a; echo unstaged > b; echo new > new; rm c
         echo x > x.log; git update-index --assume-unchanged d; echo assumed > d; touch .git/index.lock
         git config status.showUntrackedFiles no",
    );
    let before = contents(&fixture.project.join(".git"));
    let agent = fixture.agent().await;
    let tree = agent.tree().await;
    assert_eq!(fixture.sh(&tree, LIST), "./.gitignore ./a ./b ./d ./new ./t.log");
    assert_eq!(fixture.sh(&tree, "cat a b d"), "staged\nunstaged\nassumed");
    let files = fixture.edit(&agent, "echo agent > b").await;
    fixture.user("echo user > a");
    fixture.integrate(&agent, &files).await.unwrap();
    assert_eq!(contents(&fixture.project.join(".git")), before);
}

#[tokio::test]
async fn the_tree_follows_the_files_and_the_head_follows_the_user() {
    let fixture = Fixture::unborn("echo a > a");
    let unborn = fixture.agent().await;
    assert_eq!(unborn.base.head, None);
    let head = fixture.user("git add a; git commit -qm a; git rev-parse HEAD");
    let committed = fixture.snapshot().await;
    assert_eq!((&committed.tree, &committed.head), (&unborn.base.tree, &Some(head)));
    let files = fixture.edit(&unborn, "echo b > a").await;
    assert_eq!(files.head, None);
    fixture.integrate(&unborn, &files).await.unwrap();
    assert_eq!(fixture.snapshot().await.tree, files.tree);
}

#[tokio::test]
async fn an_empty_project_and_an_emptied_one_have_the_same_snapshot() {
    let fixture = Fixture::unborn("");
    let agent = fixture.agent().await;
    let files = fixture.edit(&agent, "echo a > a").await;
    assert_eq!(fixture.changes(&agent.base, &files).await, ["a"]);
    assert_eq!(fixture.edit(&agent, "rm a").await, agent.base);
}

#[tokio::test]
async fn a_change_of_the_same_size_within_one_clock_tick_is_seen() {
    let fixture = Fixture::new("");
    let agent = fixture.agent().await;
    let (tree, mut last) = (agent.tree().await, agent.base.clone());
    for digit in 0..10 {
        write(&tree, "b", format!("{digit}\n"));
        let next = agent.capture().await;
        assert_ne!(next.tree, std::mem::replace(&mut last, next.clone()).tree);
    }
}

#[tokio::test]
async fn what_is_ignored_is_what_git_ignores() {
    let fixture = Fixture::new("");
    write(
        &fixture.project,
        ".gitignore",
        "\u{feff}*.o\r\n!keep.o\r\n/top\nbuild/\n{x,y}\ndocs/**/*.tmp\n\\#hash\n[\n",
    );
    write(&fixture.project, "sub/.gitignore", "!sub.o\n/local\n");
    write(&fixture.project, ".git/info/exclude", "excluded\n!global.keep\n");
    write(&fixture.environment.home, ".config/git/ignore", "global.*\n");
    let names = "m.o keep.o top sub/top build/f sub/build x {x,y} docs/1/2/n.tmp n.tmp #hash sub/sub.o sub/m.o \
                 sub/local local excluded global.no global.keep";
    names.split(' ').for_each(|name| write(&fixture.project, name, "x"));
    let expected = fixture.user("git ls-files -co --exclude-standard | sed 's,^,./,' | sort | tr '\\n' ' '");
    assert_eq!(fixture.sh(&fixture.agent().await.tree().await, LIST), expected);
}

#[tokio::test]
async fn secrets_stay_out_unless_they_are_allowed() {
    let fixture = Fixture::new("echo TRACKED > tls.key; echo e > .env.example; echo .env.test > .gitignore");
    fixture.user("echo UNTRACKED > .env; echo TEST > .env.test");
    let agent = fixture.agent().await;
    let read = agent.workspace.reading().await.unwrap().project.location.clone();
    assert_eq!(fixture.sh(&read, LIST), "./.env.example ./.gitignore ./a ./b");
    fixture.sh(&agent.tree().await, "echo x > tls.key; echo x > .env.local; echo x > b");
    let files = agent.workspace.capture(&["tls.key".into()]).await.unwrap().unwrap();
    assert_eq!(fixture.changes(&agent.base, &files).await, ["b"]);
    let store = fixture.user("git --git-dir \"$(echo ../state/workspaces/projects/*/snapshots.git)\" cat-file --batch-all-objects --batch");
    assert!(store.contains("TRACKED") && !store.contains("UNTRACKED"));

    let allowed = fixture
        .agent_with(|contract| {
            contract.authority.allow_write = vec![contract.project.join("tls.key")];
            contract.authority.allow_read = vec![contract.project.join(".env")];
            contract.workspace.include = vec![" ./.env.test".into()];
        })
        .await;
    let read = allowed.workspace.reading().await.unwrap().project.location.clone();
    assert_eq!(fixture.sh(&read, "cat tls.key .env .env.test"), "TRACKED\nUNTRACKED\nTEST");
    let files = fixture.edit(&allowed, "cat .env > /dev/null; echo new > tls.key").await;
    assert_eq!(fixture.changes(&allowed.base, &files).await, ["tls.key"]);
    assert_eq!(allowed.workspace.close(true).await.unwrap(), [""; 0]);
    assert_eq!(fixture.sh(&fixture.agent().await.tree().await, LIST), "./.env.example ./.gitignore ./a ./b");
}

#[tokio::test]
async fn work_outlives_the_users_gc_and_a_fresh_clone() {
    let mut fixture = Fixture::new("");
    fixture.user("git clone -q --bare . ../origin; echo unpushed > u; git add u; git commit -qm u");
    let agent = fixture.agent().await;
    let files = fixture.edit(&agent, "echo more >> u; echo agent > b").await;
    fixture.user("git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now");
    fixture.sh(
        &fixture.root,
        "rm -rf project; git clone -q origin project
         find state -type f | tar cf cache.tar -T -; mv state old; tar xf cache.tar",
    );
    fixture.restart();
    let workspace = fixture.workspace(agent.id, fixture.contract(), Some(&files));
    assert!(workspace.recover().await.unwrap());
    let agent = crate::fixture::Agent { workspace, ..agent };
    assert_eq!(agent.run("cat u b; git log --format=%s").await, "unpushed\nmore\nagent\nfirst");
}

#[tokio::test]
async fn submodules_are_filled_and_edits_in_them_land() {
    let fixture = Fixture::new(
        "git init -q ../lib; (cd ../lib; echo 1 > f.gen; git add .; git commit -qm lib)
         echo '*.gen' > .gitignore; git submodule -q add ../lib lib; git submodule -q add ../lib unused",
    );
    fixture.user("git submodule -q deinit -f unused; echo untracked > lib/u.gen");
    let agent = fixture.agent().await;
    let said = agent.run(
        "cat lib/u.gen; echo 2 > lib/f.gen; echo 3 > lib/new.gen; git status -s; git -C lib log --format=%s",
    );
    assert_eq!(said.await.to_lowercase(), "untracked\n m lib\nlib");
    let files = agent.capture().await;
    let refused =
        fixture.workspaces.branch(&fixture.project, "x", &agent.base, &files, "m").await.unwrap_err();
    assert!(refused.message.contains("lib/f.gen"), "{refused}");
    fixture.integrate(&agent, &files).await.unwrap();
    assert_eq!(fixture.user("cat lib/f.gen lib/new.gen"), "2\n3");
}

#[tokio::test]
async fn a_sparse_linked_worktree_works_from_a_subfolder() {
    let mut fixture = Fixture::new("mkdir in out; echo i > in/i; echo o > out/o");
    fixture.user(
        "git worktree add -q ../linked -b side; cd ../linked; git sparse-checkout set --sparse-index in",
    );
    let project = Project::discover(&fixture.root.join("linked/in")).unwrap();
    assert_eq!(project, Project { root: fixture.root.join("linked"), is_git: true });
    fixture.project = project.root;
    let agent = fixture.agent_with(|contract| contract.folder = "in".into()).await;
    assert_eq!(agent.run("echo j > i; git status -sb").await, "## side\n M i");
    let files = agent.capture().await;
    fixture.workspaces.branch(&fixture.project, "work", &agent.base, &files, "m").await.unwrap();
    fixture.integrate(&agent, &files).await.unwrap();
    assert_eq!(fixture.user("git status -s; git diff --name-status side work"), " M in/i\nM\tin/i");
}

#[tokio::test]
async fn no_filter_driver_or_hook_is_ever_run() {
    let fixture = Fixture::new("echo '* filter=own merge=own diff=own' > .gitattributes");
    let trap = format!("#!/bin/sh\ntouch {}/ran\ncat\n", fixture.root.display());
    write(&fixture.project, "trap", &trap);
    set_mode(&fixture.project.join("trap"), 0o755);
    fixture.user(
        "for key in filter.own.clean filter.own.smudge merge.own.driver diff.own.command core.fsmonitor; do
           git config --global $key ./trap
         done
         git config filter.gone.clean no-such-program; git config filter.gone.required true
         echo 'b filter=gone' >> .gitattributes",
    );
    let agent = fixture.agent().await;
    let files = fixture
        .edit(
            &agent,
            "sed -i.x 1d a; rm a.x; echo agent > b; git init -q nested; echo n > nested/n; cp trap nested
             git -C nested config core.fsmonitor ./trap; git init -q; mkdir -p .git/hooks
             cp trap .git/hooks/reference-transaction; mkfifo nested/.gitignore",
        )
        .await;
    assert_eq!(fixture.changes(&agent.base, &files).await, ["a", "b", "nested/n", "nested/trap"]);
    fixture.user("echo 10 >> a");
    fixture.workspaces.diff(&fixture.project, &agent.base, &files).await.unwrap();
    agent.workspace.close(true).await.unwrap();
    fixture.integrate(&agent, &files).await.unwrap();
    assert!(!fixture.root.join("ran").exists());
}

#[tokio::test]
async fn a_link_in_place_of_a_folder_is_not_followed() {
    let fixture = Fixture::new("mkdir d; echo inside > d/f");
    write(&fixture.root, "outside/f", "outside");
    let agent = fixture.agent().await;
    fixture.sh(&agent.tree().await, &format!("rm -r d; ln -s {}/outside d", fixture.root.display()));
    let files = agent.workspace.capture(&["d/f".into(), "../listing".into()]).await.unwrap().unwrap();
    let patch = fixture.workspaces.diff(&fixture.project, &agent.base, &files).await.unwrap();
    assert!(!String::from_utf8_lossy(&patch).contains("+outside"));
    agent.workspace.close(true).await.unwrap();
    assert_eq!(fixture.sh(&fixture.agent().await.tree().await, "cat d/f"), "inside");
    assert_eq!(fs::read_to_string(fixture.root.join("outside/f")).unwrap(), "outside");
}

#[tokio::test]
async fn huge_files_other_worktrees_and_our_own_state_are_left_out() {
    let mut fixture =
        Fixture::new("echo '*.bin filter=lfs' > .gitattributes; echo s > small.bin; echo l > large.bin");
    fixture.user("mkdir .git/lfs; git worktree add -q trees/other");
    for (name, size) in [("huge", 101 << 20), ("large.bin", 2 << 20)] {
        fs::File::create(fixture.project.join(name)).unwrap().set_len(size).unwrap();
    }
    fixture.environment.state_folder = fixture.project.join("state");
    fixture.restart();
    let agent = fixture.agent().await;
    assert_eq!(fixture.sh(&agent.tree().await, LIST), "./.gitattributes ./a ./b ./small.bin");
    assert_eq!(agent.run("git status -s").await, "");
    agent.workspace.quiesce().await;
    write(&agent.tree().await, "state/config.toml", "x");
    let files = agent.workspace.capture(&["state/config.toml".into()]).await.unwrap().unwrap();
    assert_eq!(fixture.integrate(&agent, &files).await.unwrap_err().kind, ErrorKind::Conflict);
}

#[tokio::test]
async fn the_patch_applies_and_a_scope_undoes_what_lies_outside_it() {
    let fixture = Fixture::new("mkdir src; echo s > src/s");
    let agent = fixture.agent().await;
    let script = "mv a src/moved; printf '\\0\\1' > src/binary; chmod +x b; ln -s b link; printf '\\351\\r\\n' > 'src/\"é\n x'";
    let files = fixture.edit(&agent, script).await;
    let scope = Scope::default().narrowed(&["src/".into()]).unwrap();
    let within =
        fixture.workspaces.within(&fixture.project, id(), &agent.base, &files, &scope).await.unwrap();
    assert_eq!(fixture.changes(&agent.base, &within).await, ["src/\"é\n x", "src/binary", "src/moved"]);
    write(
        &fixture.root,
        "patch",
        fixture.workspaces.diff(&fixture.project, &agent.base, &files).await.unwrap(),
    );
    fixture.user("git apply ../patch");
    assert_eq!(fixture.snapshot().await.tree, files.tree);
}

#[tokio::test]
async fn a_missing_or_old_git_and_a_broken_index_are_errors() {
    let mut fixture = Fixture::new("");
    assert!(fixture.workspaces.git_version().await.unwrap().starts_with(['2', '3']));
    fixture.user(
        "echo broken > .git/index; mkdir ../bin; printf '#!/bin/sh\\necho git version 2.34.1' > ../bin/git",
    );
    assert!(fixture.workspaces.snapshot(&fixture.project, id()).await.unwrap_err().message.contains("index"));
    fixture.set_variable("PATH", &fixture.root.join("bin").display().to_string());
    assert_eq!(fixture.workspaces.git_version().await.unwrap_err().message, "git is not on the PATH");
    set_mode(&fixture.root.join("bin/git"), 0o755);
    assert_eq!(fixture.workspaces.git_version().await.unwrap_err().message, "git version 2.34.1 is too old");
}

#[tokio::test]
async fn replacing_its_folder_does_not_delete_a_hidden_secret() {
    let fixture = Fixture::new("mkdir keys; echo k > keys/tls.key; echo r > keys/readme");
    let agent = fixture.agent().await;
    let files = fixture.edit(&agent, "rm -r keys; echo file > keys").await;
    assert_eq!(fixture.changes(&agent.base, &files).await, ["keys/readme"]);
    assert_eq!(agent.workspace.close(true).await.unwrap(), ["keys"]);
}
