use subcontract_core::ErrorKind;
use subcontract_workspace::Merge;

use crate::fixture::{Fixture, contents, set_mode};

#[tokio::test]
async fn every_kind_of_change_lands_beside_the_users_own() {
    let fixture = Fixture::new(
        "seq 20 > old; mkdir -p was_folder/deep gone; echo f > was_folder/deep/f; echo g > gone/g; echo f > was_file
         echo p > private; chmod 600 private; echo s > script; chmod 640 script; ln -s a link",
    );
    let agent = fixture.agent().await;
    let files = fixture
        .edit(
            &agent,
            "(echo 0; seq 9) > a; mv old new; rm -r was_folder gone was_file; echo file > was_folder
             mkdir was_file; echo inner > was_file/f; echo q > private; chmod +x script; ln -sf b link; printf '\\0' > binary",
        )
        .await;
    fixture.user("echo 10 >> a; git commit -qam meanwhile; echo 21 >> old");
    for _ in 0..2 {
        fixture.integrate(&agent, &files).await.unwrap();
        assert_eq!(
            fixture.user("cat a new was_folder was_file/f private link"),
            fixture.user("seq 0 10; seq 21; printf 'file\\ninner\\nq\\nb'")
        );
        assert_eq!(
            fixture.user("ls -A | xargs"),
            ".git a b binary link new private script was_file was_folder"
        );
        let landed = contents(&fixture.project);
        assert_eq!((landed["private"].0, landed["script"].0), (0o100600, 0o100750));
    }
}

#[tokio::test]
async fn line_ends_stay_as_they_are_on_disk() {
    let fixture = Fixture::new("git config core.autocrlf true; printf '1\\r\\n2\\r\\n' > crlf");
    let agent = fixture.agent().await;
    let files = fixture.edit(&agent, "printf '3\\r\\n' >> crlf; echo c >> b").await;
    fixture.integrate(&agent, &files).await.unwrap();
    assert_eq!(fixture.user("cat crlf b"), "1\r\n2\r\n3\r\nb\nc");
}

#[tokio::test]
async fn a_conflict_names_its_files_and_marks_them() {
    let fixture = Fixture::new("printf '\\0' > binary");
    let agent = fixture.agent().await;
    let files = fixture.edit(&agent, "echo agent | tee a b added fine; printf '\\0a' > binary").await;
    fixture.user("echo user | tee a added; rm b; printf '\\0u' > binary");
    let (_, Merge::Conflict { files: names, marked }) = fixture.merge(&agent, &files).await else { panic!() };
    assert_eq!(names, ["a", "added", "b", "binary"]);
    agent.workspace.advance(&files, &marked).await.unwrap();
    assert_eq!(
        fixture.sh(&agent.tree().await, "cat a"),
        "<<<<<<< ours\nuser\n=======\nagent\n>>>>>>> theirs"
    );
}

#[tokio::test]
async fn nothing_lands_if_anything_is_in_the_way_or_was_just_changed() {
    let cases = [
        ("echo mine > new", "new"),
        ("mkdir new; echo mine > new/f", "new"),
        ("echo mine > out", "out"),
        ("mkdir ../elsewhere; ln -s ../elsewhere out", "out"),
        ("echo mine > folder/ignored", "folder"),
        ("echo later > b", "b"),
        ("rm b", "b"),
    ];
    for (meanwhile, name) in cases {
        let fixture = Fixture::new("mkdir folder; echo f > folder/f");
        let agent = fixture.agent().await;
        let files =
            fixture.edit(&agent, "mkdir out; rm -r folder; echo agent | tee a b new out/f folder").await;
        fixture.user(meanwhile);
        let before = contents(&fixture.project);
        let error = fixture.workspaces.land(&fixture.project, &agent.base, &files).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Conflict);
        assert!(error.message.ends_with(&format!(": {name}")), "{meanwhile}: {error}");
        assert_eq!(contents(&fixture.project), before);
    }
}

#[tokio::test]
async fn a_written_file_lands_though_ignored_but_never_over_the_users() {
    let fixture = Fixture::new("echo '*.log' > .gitignore");
    let agent = fixture.agent().await;
    fixture.sh(&agent.tree().await, "echo agent > asked.log; echo agent > stray.log");
    agent.workspace.capture(&["asked.log".into()]).await.unwrap();
    let files = agent.capture().await;
    assert_eq!(fixture.changes(&agent.base, &files).await, ["asked.log"]);
    fixture.user("echo mine > asked.log");
    assert_eq!(fixture.integrate(&agent, &files).await.unwrap_err().kind, ErrorKind::Conflict);
    fixture.user("rm asked.log");
    for _ in 0..2 {
        fixture.integrate(&agent, &files).await.unwrap();
    }
    assert_eq!(fixture.user("cat *.log"), "agent");
}

#[tokio::test]
async fn a_read_only_folder_rolls_the_landing_back() {
    if rustix::process::geteuid().is_root() {
        return eprintln!("skipped: no folder is read-only to root");
    }
    for change in ["echo x > z/f", "rm z/f", "echo x > z/new"] {
        let fixture = Fixture::new("mkdir z; echo f > z/f");
        let agent = fixture.agent().await;
        let files = fixture.edit(&agent, &format!("rm a; echo x > b; mkdir c; echo x > c/c; {change}")).await;
        set_mode(&fixture.project.join("z"), 0o555);
        let before = contents(&fixture.project);
        assert!(fixture.integrate(&agent, &files).await.unwrap_err().message.contains("z/"));
        assert_eq!(contents(&fixture.project), before);
        set_mode(&fixture.project.join("z"), 0o755);
    }
}

#[tokio::test]
async fn work_in_place_is_captured_and_can_be_undone() {
    let fixture = Fixture::new("echo '*.log' > .gitignore");
    let before = contents(&fixture.project);
    let agent = fixture.agent_with(|contract| contract.authority.in_place = true).await;
    assert!(agent.workspace.writing().await.unwrap().is_checkout);
    fixture.user("echo x > b; echo x > asked.log");
    agent.workspace.capture(&["asked.log".into()]).await.unwrap();
    let files = agent.capture().await;
    assert_eq!(fixture.changes(&agent.base, &files).await, ["asked.log", "b"]);
    for _ in 0..2 {
        agent.workspace.advance(&files, &agent.base).await.unwrap();
    }
    assert_eq!(contents(&fixture.project), before);
}
