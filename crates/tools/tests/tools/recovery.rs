use std::process::Command;
use std::{env, fs};

use subcontract_core::{Tool, arm_crash_point};
use subcontract_tools::{Change, Reconciled};

use crate::project::{Project, ok};

fn plan(project: &Project) -> Change {
    project.files().plan(Tool::Write, r#"{"path": "a", "content": "one new two"}"#).unwrap()
}

/// Runs the test below in a process that applies the change and ends at `point`.
fn crash(project: &Project, point: &str) {
    let mut child = Command::new(env::current_exe().unwrap());
    child.arg("a_change_that_is_cut_off_is_whole_or_undone_after_reconcile").env_clear();
    let output = child.env("CRASH_POINT", point).env("CRASH_FOLDER", &project.outside).output().unwrap();
    assert_eq!(output.status.code(), Some(137), "{point}");
}

#[test]
fn a_change_that_is_cut_off_is_whole_or_undone_after_reconcile() {
    if let (Ok(point), Ok(folder)) = (env::var("CRASH_POINT"), env::var("CRASH_FOLDER")) {
        arm_crash_point(&point, 1);
        ok(plan(&Project::at(folder.into())).apply());
        return;
    }
    let cases = [
        (0, "edit.drafted", Reconciled::NotApplied, ""),
        (0, "edit.placed", Reconciled::Applied, "a:1:one new two\n"),
        (1, "edit.drafted", Reconciled::NotApplied, "a:1:one old two\n"),
        (1, "edit.placed", Reconciled::Applied, "a:1:one new two\n"),
        (2, "edit.drafted", Reconciled::NotApplied, "a:1:one old two\nb:1:one old two\n"),
        (2, "edit.cut", Reconciled::Applied, "a:1:one new two\nb:1:one new two\n"),
        (2, "edit.placed", Reconciled::Applied, "a:1:one new two\nb:1:one new two\n"),
    ];
    for (names, point, verdict, files) in cases {
        let project = Project::with(&[("a", "one old two")][..names.min(1)]);
        if names == 2 {
            fs::hard_link(project.root.join("a"), project.root.join("b")).unwrap();
        }
        let intent = plan(&project).intent();
        crash(&project, point);
        for _ in 0..2 {
            assert_eq!(project.files().reconcile(&intent), verdict, "{names} {point}");
        }
        assert_eq!(fs::read_dir(&project.root).unwrap().count(), files.lines().count());
        assert!(ok(project.grep("one", ".")).starts_with(files), "{names} {point}");
    }
}

#[test]
fn a_file_that_the_user_changed_after_the_crash_is_left_alone() {
    let project = Project::with(&[("a", "one old two")]);
    fs::hard_link(project.root.join("a"), project.root.join("b")).unwrap();
    let intent = plan(&project).intent();
    crash(&project, "edit.cut");
    project.put("a", "the user's");
    assert_eq!(project.files().reconcile(&intent), Reconciled::Diverged);
    assert_eq!(project.bytes("a"), b"the user's");
}
