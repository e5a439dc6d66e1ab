use crate::project::{Project, fails, ok};

fn repository() -> Project {
    let names = "a.rs .github/ci.yml .git/config src/b.rs src/deep/c.rs src/keep.log src/drop.log \
                 app/[id]/d.rs target/e.rs target/f.log local.rs";
    let project = Project::with(&names.split(' ').map(|name| (name, "word\n")).collect::<Vec<_>>());
    project.put(".gitignore", "\u{feff}/target/\r\n*.log\r\n");
    project.put("src/.gitignore", "!keep.log\n");
    project.put(".git/info/exclude", "local.rs\n");
    project
}

#[test]
fn glob_matches_names_at_any_depth_and_paths_from_their_start() {
    let project = repository();
    let glob = |pattern: &str| ok(project.glob(pattern)).replace('\n', " ");
    assert_eq!(glob("*.rs"), "a.rs app/[id]/d.rs src/b.rs src/deep/c.rs ");
    assert_eq!(glob("./*.rs"), "a.rs ");
    assert_eq!(glob("src/*.{rs,log}"), "src/b.rs src/keep.log ");
    assert_eq!(glob("src/deep/"), "src/deep/c.rs ");
    assert_eq!(glob(&format!("{}/**/c.rs", project.root.display())), "src/deep/c.rs ");
    assert!(glob("*.py").starts_with("[No matches."));
    fails(project.glob("[a"), "Bad glob");
}

#[test]
fn ignored_files_are_searched_only_where_the_path_names_them() {
    let project = repository();
    let grep = |path| ok(project.grep("word", path)).replace(":1:word\n", " ");
    assert_eq!(grep(""), ".github/ci.yml a.rs app/[id]/d.rs src/b.rs src/deep/c.rs src/keep.log ");
    assert_eq!(grep("src"), "src/b.rs src/deep/c.rs src/keep.log ");
    assert_eq!(grep("target"), "target/e.rs target/f.log ");
    assert_eq!(grep("src/drop.log"), "src/drop.log ");
    assert_eq!(grep("src/**/*.rs"), "src/b.rs src/deep/c.rs ");
    assert_eq!(grep("app/[id]"), "app/[id]/d.rs ");
}

#[test]
fn grep_finds_lines_however_they_were_saved_and_skips_binaries() {
    let project = Project::with(&[("binary", "\0\nend\n"), ("windows", "\u{feff}End\r\nending\r\n")]);
    project.put("latin", b"\xe9\nend");
    project.put("wide", b"\xff\xfee\0n\0d\0");
    assert_eq!(ok(project.grep("(?i)^end$", ".")), "latin:2:end\nwide:1:end\nwindows:1:End\n");
    fails(project.grep("call(", "."), "Bad pattern");
    fails(project.grep("end", "missing"), "does not exist");
}

#[test]
fn a_long_result_is_the_start_of_the_whole_and_says_so() {
    let project = Project::with(&[]);
    let names: Vec<_> = (0..1500).map(|number| format!("{:02}/{number:04}", number / 100)).collect();
    for (number, name) in names.iter().enumerate() {
        project.put(name, if number % 7 == 0 { "yes" } else { "no" });
    }
    let hits: String = names.iter().step_by(7).map(|name| format!("{name}:1:yes\n")).collect();
    for (result, whole) in [(project.grep("yes", "."), hits), (project.glob("*"), names.join("\n"))] {
        let (shown, note) = result.text.split_once('[').unwrap();
        assert!(shown.len() > 1700 && whole.starts_with(shown), "{shown}");
        assert!(note.contains("narrow"));
    }
}

#[test]
fn a_file_that_cannot_be_searched_is_named() {
    let project = Project::with(&[("a", "word"), ("one-line", &"x".repeat(17 << 20))]);
    assert_eq!(ok(project.grep("word", ".")), "a:1:word\n[1 could not be searched, such as one-line.]");
}
