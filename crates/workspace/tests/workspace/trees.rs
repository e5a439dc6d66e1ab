use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::fixture::{Agent, Fixture, contents, id, write};

#[tokio::test]
async fn a_thousand_readers_share_one_copy_that_the_user_cannot_change() {
    let fixture = Fixture::new(
        "echo node_modules > .gitignore; mkdir -p web/node_modules; echo m > web/node_modules/m",
    );
    let (start, root) = (fixture.snapshot().await, id());
    fixture.user("echo later > b");
    let contract = std::sync::Arc::new(fixture.contract());
    let mut readers = tokio::task::JoinSet::new();
    for _ in 0..1000 {
        let spec = subcontract_workspace::Spec {
            agent: id(),
            root,
            contract: contract.clone(),
            start: Some(start.clone()),
        };
        let workspace = fixture.workspaces.workspace(spec);
        readers.spawn(async move {
            let view = workspace.reading().await.unwrap();
            assert_eq!(fs::read_to_string(view.project.location.join("b")).unwrap(), "b\n");
            assert!(view.borrowed[0].names[0].ends_with("project/web/node_modules"));
            assert_eq!(workspace.capture(&[]).await.unwrap(), None);
            (view.project.location.clone(), workspace)
        });
    }
    let (locations, workspaces): (BTreeSet<_>, Vec<_>) = readers.join_all().await.into_iter().unzip();
    assert_eq!((locations.len(), fixture.workspaces.owners().await.unwrap().len()), (1, 1));
    write(&workspaces[0].writing().await.unwrap().project.location, "b", "written");
    fixture.workspaces.gc().await.unwrap();
    assert_eq!(fs::read_to_string(locations.first().unwrap().join("b")).unwrap(), "b\n");
}

#[tokio::test]
async fn a_pooled_tree_is_reused_and_holds_nothing_of_its_last_agent() {
    let fixture = Fixture::new("mkdir d; echo f | tee d/f same moded; echo out > .gitignore");
    let first = fixture.agent().await;
    let fresh = contents(&first.tree().await);
    let inode = first.tree().await.join("same").metadata().unwrap().ino();
    fixture
        .edit(
            &first,
            "echo x > a; rm -r d; echo x > d; mkdir -p out e/e; echo x > out/x; chmod 400 moded; git init -q",
        )
        .await;
    fixture.sh(&first.tree().await, "rm b; echo late > late");
    first.workspace.close(true).await.unwrap();
    let second = fixture.agent().await;
    second.workspace.prepare().await;
    assert_eq!(contents(&second.tree().await), fresh);
    assert_eq!(second.tree().await.join("same").metadata().unwrap().ino(), inode);
    assert_eq!(second.capture().await, second.base);
}

#[tokio::test]
async fn what_no_snapshot_holds_is_named_kept_and_given_back() {
    let fixture = Fixture::new("printf 'out/\\nnode_modules/\\n' > .gitignore");
    let agent = fixture.agent().await;
    let script = "mkdir out node_modules __pycache__; echo made | tee b out/report.md .env node_modules/m __pycache__/p";
    let files = fixture.edit(&agent, script).await;
    fixture.sh(&agent.tree().await, "echo uncaptured > a; chmod 555 out");
    for _ in 0..2 {
        assert_eq!(agent.workspace.close(true).await.unwrap(), [".env", "a", "out/report.md"]);
    }
    let kept = fixture.workspaces.kept_folder(&fixture.project, agent.id);
    assert_eq!(fixture.sh(&kept, "cat out/report.md a"), "made\nuncaptured");
    let continued =
        Agent { workspace: fixture.workspace(agent.id, fixture.contract(), Some(&files)), ..agent };
    assert_eq!(fixture.sh(&continued.tree().await, "cat b out/report.md; echo again > b"), "made\nmade");
    assert_eq!(fixture.user("cat b"), "b");
}

#[tokio::test]
async fn a_tree_is_adopted_after_a_kill_and_set_aside_after_a_restart() {
    let mut fixture = Fixture::new("");
    let agent = fixture.agent().await;
    let (files, tree) = (fixture.edit(&agent, "echo recorded > b").await, agent.tree().await);
    write(&tree, "b", "unrecorded");
    agent.workspace.close(false).await.unwrap();
    for (is_restart, expected) in [(false, "unrecorded"), (true, "recorded")] {
        if is_restart {
            write(tree.parent().unwrap(), "origin", "another boot");
        }
        fixture.restart();
        let workspace = fixture.workspace(agent.id, fixture.contract(), Some(&files));
        assert_eq!(workspace.recover().await.unwrap(), is_restart);
        assert_eq!(fixture.sh(&workspace.reading().await.unwrap().project.location, "cat b"), expected);
    }
    assert_eq!(fixture.user("cat ../state/workspaces/projects/*/owners/*/set-aside/*/files/b"), "unrecorded");
}

#[tokio::test]
async fn a_tree_that_cannot_be_inspected_is_kept() {
    let fixture = Fixture::new("");
    let agent = fixture.agent().await;
    let tree = agent.tree().await;
    fixture.sh(&tree, "echo work > new; echo broken > ../listing");
    assert!(agent.workspace.capture(&[]).await.unwrap_err().message.contains("damaged"));
    assert!(agent.workspace.close(true).await.is_err());
    fixture.workspaces.gc().await.unwrap();
    assert_eq!(fixture.sh(&tree, "cat new"), "work");
}

#[tokio::test]
async fn advancing_is_harmless_twice_and_midway_and_spares_other_changes() {
    let fixture = Fixture::new("mkdir d; echo f > d/f; echo k > tls.key");
    let (parent, child) = (fixture.agent().await, fixture.agent().await);
    let to = fixture.edit(&child, "rm -r d a; echo child | tee d new; mkdir a; echo child > a/a").await;
    fixture.sh(&parent.tree().await, "echo meanwhile > b; rm a; echo child > new");
    for _ in 0..2 {
        parent.workspace.advance(&parent.base, &to).await.unwrap();
        assert_eq!(fixture.changes(&to, &parent.capture().await).await, ["b"]);
    }
    assert_eq!(parent.workspace.close(true).await.unwrap(), [""; 0]);
    let reader = fixture.agent().await;
    reader.workspace.prepare().await;
    reader.workspace.advance(&reader.base, &to).await.unwrap();
    assert!(reader.workspace.reading().await.unwrap().project.location.join("new").exists());
}

#[tokio::test]
async fn gc_frees_only_what_nobody_owns() {
    let fixture = Fixture::new("");
    let (live, closed, dropped) = (fixture.agent().await, fixture.agent().await, fixture.agent().await);
    write(&live.tree().await, "uncaptured", "work");
    let (kept, heir) = (fixture.edit(&closed, "echo kept > b").await, id());
    let lost = fixture.edit(&dropped, "echo lost > b").await;
    closed.workspace.close(true).await.unwrap();
    fixture.workspaces.keep(&fixture.project, heir, &kept).await.unwrap();
    for owner in [closed.id, dropped.id, dropped.id] {
        fixture.workspaces.discard(&fixture.project, owner).await.unwrap();
    }
    assert!(fixture.workspaces.gc().await.unwrap() > 0);
    assert_eq!(fixture.changes(&live.base, &kept).await, ["b"]);
    assert_eq!(fixture.changes(&live.base, &live.capture().await).await, ["uncaptured"]);
    assert!(fixture.workspaces.changes(&fixture.project, &live.base, &lost).await.is_err());

    // A capture that was never claimed, and a claim on a snapshot that is gone.
    fixture.user("rm ../state/workspaces/projects/*/claims/*");
    fixture.workspaces.keep(&fixture.project, heir, &lost).await.unwrap();
    fixture.workspaces.gc().await.unwrap();
    assert_eq!(fixture.changes(&live.base, &live.capture().await).await, ["uncaptured"]);

    let owners = fixture.workspaces.owners().await.unwrap();
    assert_eq!(owners.iter().map(|(_, owner)| *owner).collect::<BTreeSet<_>>(), [live.id, heir].into());
    for (project, owner) in owners {
        fixture.workspaces.discard(&project, owner).await.unwrap();
    }
    fixture.workspaces.gc().await.unwrap();
    assert_eq!(fixture.user("find ../state -type f -size +0 ! -name project"), "");
    assert_eq!(fixture.sh(&fixture.agent().await.tree().await, "cat b"), "b");
}
