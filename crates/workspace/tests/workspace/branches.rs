use subcontract_core::{ErrorKind, Result, Snapshot};

use crate::fixture::{Agent, Fixture};

async fn branch(fixture: &Fixture, name: &str, agent: &Agent, files: &Snapshot) -> Result<String> {
    fixture.workspaces.branch(&fixture.project, name, &agent.base, files, "The work").await
}

#[tokio::test]
async fn a_branch_holds_the_agents_changes_and_none_of_the_users() {
    for init in ["", "rm -rf .git; git init -q --object-format=sha256"] {
        let fixture = Fixture::new(init);
        fixture.user(
            "echo uncommitted >> a; echo u > untracked; git config commit.gpgsign true; mkdir -p .git/hooks
             printf '#!/bin/sh\\nexit 1' > .git/hooks/reference-transaction; chmod +x .git/hooks/*",
        );
        let (first, second) = (fixture.agent().await, fixture.agent().await);
        let files = fixture.edit(&first, "tail -n +2 a > t; mv t a").await;
        let commit = branch(&fixture, "work", &first, &files).await.unwrap();
        assert_eq!(branch(&fixture, "work", &first, &files).await.unwrap(), commit);
        assert_eq!(fixture.user("git show work:a"), fixture.user("seq 2 9"));
        let files = fixture.edit(&second, "mv b c").await;
        branch(&fixture, "work", &second, &files).await.unwrap();
        let said = fixture.user("git fsck --no-dangling; git log --format='%an %s' work; git ls-tree --name-only work; git status -s");
        assert_eq!(said, "User The work\nUser The work\nUser first\na\nc\n M a\n?? untracked");
    }
}

#[tokio::test]
async fn a_branch_is_refused_if_it_is_checked_out_misnamed_or_in_conflict() {
    let fixture = Fixture::new("");
    fixture.user("echo uncommitted > b; git worktree add -q ../linked -b side");
    let agent = fixture.agent().await;
    let files = fixture.edit(&agent, "echo agent > b").await;
    for (name, reason) in [("main", "checked out"), ("side", "checked out"), ("work", ": b")] {
        let error = branch(&fixture, name, &agent, &files).await.unwrap_err();
        assert!(error.kind == ErrorKind::Conflict && error.message.ends_with(reason), "{error}");
    }
    for name in ["", "-f", "a..b", "a b", "HEAD", "/a", "a\0"] {
        assert_eq!(
            branch(&fixture, name, &agent, &files).await.unwrap_err().kind,
            ErrorKind::Usage,
            "{name}"
        );
    }
    assert_eq!(fixture.user("git for-each-ref --format='%(refname:short)'"), "main\nside");
}

#[tokio::test]
async fn a_branch_holds_files_as_git_add_would_store_them() {
    let fixture = Fixture::new("printf '1\\r\\n' > stored_crlf");
    fixture.user(
        "git config filter.upper.clean 'tr a-z A-Z'; git config core.autocrlf true; echo 'up filter=upper' > .gitattributes
         echo one > up; printf '1\\r\\n' > crlf; git add -A; git commit -qm second",
    );
    let agent = fixture.agent().await;
    let files = fixture
        .edit(&agent, "echo two >> up; printf '2\\r\\n' | tee -a crlf stored_crlf; : > .gitattributes")
        .await;
    branch(&fixture, "work", &agent, &files).await.unwrap();
    assert_eq!(fixture.user("git show work:stored_crlf work:crlf work:up"), "1\r\n2\r\n1\n2\nONE\nTWO");
}

#[tokio::test]
async fn a_branch_can_be_the_first_commit_and_needs_no_identity() {
    let fixture = Fixture::unborn("echo u > untracked; rm ~/.gitconfig");
    let agent = fixture.agent().await;
    let files = fixture.edit(&agent, "echo n > new").await;
    branch(&fixture, "work", &agent, &files).await.unwrap();
    assert_eq!(fixture.user("git log --format=%an work; git ls-tree --name-only work"), "Subcontract\nnew");
}

#[tokio::test]
async fn a_branch_never_runs_a_filter_that_the_agent_changed() {
    let fixture = Fixture::new(
        "echo cat > clean.sh; git config filter.own.clean 'sh ./clean.sh'; echo 'b filter=own' > .gitattributes",
    );
    let agent = fixture.agent().await;
    let files = fixture.edit(&agent, "echo 'touch ran' >> clean.sh; echo agent > b").await;
    fixture.integrate(&agent, &files).await.unwrap();
    assert!(branch(&fixture, "after", &agent, &files).await.unwrap_err().message.contains("clean.sh"));
    assert!(!fixture.project.join("ran").exists());
}
