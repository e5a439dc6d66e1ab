use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::json;
use subcontract_core::Tool;

use crate::project::{Project, fails, ok};

#[track_caller]
fn assert_edit(before: &[u8], old: &str, new: &str, after: &[u8]) {
    let project = Project::with(&[]);
    project.put("a", before);
    ok(project.edit("a", old, new));
    assert_eq!(project.bytes("a").escape_ascii().to_string(), after.escape_ascii().to_string());
}

#[test]
fn an_edit_keeps_the_encoding() {
    assert_edit(b"caf\xe9\nold\n", "old", "new", b"caf\xe9\nnew\n");
    assert_edit(b"\xff\xfea\0\r\0\n\0b\0", "a\nb", "\u{e9}\nc", b"\xff\xfe\xe9\0\r\0\n\0c\0");
    assert_edit(b"\xfe\xff\0a\0b", "b", "c", b"\xfe\xff\0a\0c");
}

#[test]
fn an_edit_keeps_the_bom_and_the_line_ends() {
    assert_edit(b"\xef\xbb\xbfa\r\nb\r\nc", "a\nb", "x\ny\nz", b"\xef\xbb\xbfx\r\ny\r\nz\r\nc");
    assert_edit(b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n");
    assert_edit(b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nb\nx\nc\nd", b"a\r\nb\nx\r\nc\r\nd\n");
    assert_edit(b"a\r\nb\r\n", "\nb", "", b"a\r\n");
    assert_edit(b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc");
}

#[test]
fn an_edit_that_would_guess_or_damage_is_refused() {
    let project = Project::with(&[]);
    let before = b"caf\xe9\nsame\naaa\n  same\n";
    project.put("a", before);
    fails(project.edit("a", "same", "x"), "lines 2, 4");
    fails(project.edit("a", "aa", "x"), "more than once");
    fails(project.edit("a", "aaa\nsame", "x"), "first line is on line 3");
    fails(project.edit("a", "", "x"), "empty");
    fails(project.edit("a", "aaa", "aaa"), "the same");
    fails(project.edit("a", "caf\u{fffd}", "x"), "not UTF-8");
    fails(project.edit("a", "aaa", "é"), "mix encodings");
    fails(project.write("a", "caf\u{fffd}"), "not UTF-8");
    fails(project.edit("missing", "a", "b"), "does not exist");
    fails(project.write(".", "x"), "folder");
    fails(project.write("new/", "x"), "folder");
    assert_eq!(project.bytes("a"), before);
}

#[test]
fn replacing_all_is_bounded() {
    let project = Project::with(&[("a", &"x".repeat(100_000))]);
    let arguments =
        json!({"path": "a", "old_string": "x", "new_string": "y".repeat(100_000), "replace_all": true});
    fails(project.call(Tool::Edit, arguments), "limit");
}

#[test]
fn an_edit_goes_through_links_and_keeps_them_and_the_mode() {
    let project = Project::with(&[("script", "0")]);
    let metadata = |path| fs::symlink_metadata(project.root.join(path)).unwrap();
    fs::set_permissions(project.root.join("script"), Permissions::from_mode(0o750)).unwrap();
    project.link("soft", "script");
    ok(project.edit("soft", "0", "1"));
    assert!(metadata("soft").is_symlink());
    fs::hard_link(project.root.join("script"), project.root.join("hard")).unwrap();
    ok(project.edit("hard", "1", "two"));
    ok(project.write("soft", "3"));
    assert_eq!(project.bytes("hard"), b"3");
    assert_eq!((metadata("script").mode() & 0o7777, metadata("script").nlink()), (0o750, 2));
    assert_eq!(ok(project.glob("*")), "hard\nscript\nsoft\n");
}

#[test]
fn an_edit_keeps_extended_attributes() {
    let project = Project::with(&[("a", "old")]);
    let path = project.root.join("a");
    if rustix::fs::setxattr(&path, "user.note", b"kept", rustix::fs::XattrFlags::empty()).is_err() {
        return eprintln!("skipped: the temp folder has no extended attributes");
    }
    ok(project.edit("a", "old", "new"));
    let mut value = [0; 4];
    rustix::fs::getxattr(&path, "user.note", &mut value[..]).unwrap();
    assert_eq!(&value, b"kept");
}

#[test]
fn write_makes_folders_and_keeps_the_form_of_a_file_that_it_replaces() {
    let project = Project::with(&[("windows", "\u{feff}a\r\n")]);
    assert_eq!(ok(project.write("new/deep/a", "a\r\nb\n")), "Created new/deep/a (5 bytes).");
    assert_eq!(project.bytes("new/deep/a"), b"a\r\nb\n");
    ok(project.write("windows", "b\nc\r\n"));
    assert_eq!(project.bytes("windows"), "\u{feff}b\r\nc\r\n".as_bytes());
}

#[test]
fn a_plan_has_no_effect_and_is_not_applied_over_a_later_change() {
    let project = Project::with(&[("a", "old")]);
    for path in ["a", "new/b"] {
        let change =
            project.files().plan(Tool::Write, &json!({"path": path, "content": "agent"}).to_string());
        assert!(!project.root.join("new").exists());
        project.put(path, "user");
        fails(change.unwrap().apply(), "changed meanwhile");
    }
    assert_eq!(ok(project.grep(".", ".")), "a:1:user\nnew/b:1:user\n");
}

#[test]
fn agents_that_edit_one_file_at_once_lose_no_edit() {
    let project = Project::with(&[("a", "end")]);
    let append = || (0..25).filter(|_| !project.edit("a", "end", "x end").failed).count();
    let applied: usize = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(append)).into_iter().map(|agent| agent.join().unwrap()).sum()
    });
    assert!(applied > 0);
    assert_eq!(project.bytes("a"), format!("{}end", "x ".repeat(applied)).as_bytes());
}

/// A file is made of random pieces around a marked span, so the right result is known by construction.
#[test]
fn random_edits_change_only_what_they_matched() {
    let mut project = Project::with(&[]);
    project.enter_workspace("project");
    for seed in 0..1000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (form, end, copies) = (random.usize(..5), ["\n", "\r\n"][random.usize(..2)], random.usize(1..4));
        let encode = |text: &str| match form {
            0 | 1 => text.into(),
            2 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            3 => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.chars().map(|latin| latin as u8).collect::<Vec<u8>>(),
        };
        let mut text = |pieces: &[&str]| -> String {
            (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect()
        };
        let inner: &[&str] =
            if form == 4 { &["a", " ", "\n"] } else { &["a", " ", "\n", "é", "è", "😀"] };
        let (old, new) = (format!("<{}>", text(inner)), text(inner));
        let mut before = String::from(if (1..=3).contains(&form) { "\u{feff}" } else { "" });
        let mut after = before.clone();
        for _ in 0..copies {
            let [left, right] = [(); 2].map(|()| text(&["a", "\t", "é", "\n", "\r\n", "\r", "\0"]));
            before += &format!("{left}.{}{end}{right}", old.replace('\n', end));
            after += &format!("{left}.{}{end}{right}", new.replace('\n', end));
        }
        project.put("../state/tree/a", encode(&before));
        let arguments = json!({"path": "a", "old_string": old, "new_string": new, "replace_all": copies > 1});
        ok(project.call(Tool::Edit, arguments));
        assert_eq!(project.bytes("../state/tree/a"), encode(&after), "seed {seed}");
    }
}
