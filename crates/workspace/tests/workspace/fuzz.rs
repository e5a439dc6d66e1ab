//! What varies in git's output is the names of files. So any name goes through real git and back.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use subcontract_testkit::mutations;
use subcontract_workspace::Merge;

use crate::fixture::{Fixture, contents};

/// Parted by `|`.
const NAMES: [&str; 3] = [
    "a b|a\tb|a\nb|\"a\"|a\\b|-a|:a|:(top)a| a |*|[a]|end|a -> b",
    "100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391 0\ta|done|\\303\\251|é|a\r|#a|!a|\n",
    "d e/f\ng|\"h/i\"|j\\/k|l\t/m| /n|CON|a.|~|git~1x|.gitx",
];

/// Those that this file system takes.
fn write<'a>(folder: &Path, names: impl IntoIterator<Item = &'a Path>, content: &str) -> Vec<&'a Path> {
    let put =
        |file: &Path| fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, content));
    names.into_iter().filter(|name| put(&folder.join(name)).is_ok()).collect()
}

#[tokio::test]
async fn files_of_any_name_are_captured_merged_committed_and_landed() {
    for input in mutations(&NAMES, 5) {
        let names = input.split(|byte| *byte == b'|').take(20).filter(|name| name.len() < 300);
        let is_plain = |part: &[u8]| !matches!(part, b"" | b"." | b".." | b".git");
        let names = names.filter(|name| name.split(|byte| *byte == b'/').all(is_plain));
        let names = BTreeSet::from_iter(names.map(|name| Path::new(OsStr::from_bytes(name))));
        let fixture = Fixture::new("mkdir old; echo kept > old/kept");
        let (project, old) = (&fixture.project, fixture.project.join("old"));
        let names = write(&old, names, "1\n2\n3\n");
        fixture.user("git add -A; git commit -q --allow-empty -m names");
        let agent = fixture.agent().await;
        let tree = agent.tree().await;
        assert_eq!(contents(&tree.join("old")), contents(&old));

        write(&tree.join("old"), names.iter().copied(), "one\n2\n3\n");
        write(&tree.join("new"), names.iter().copied(), "new\n");
        let files = agent.capture().await;
        assert_eq!(fixture.changes(&agent.base, &files).await.len(), 2 * names.len());
        if names.is_empty() {
            continue;
        }

        fixture.workspaces.branch(project, "work", &agent.base, &files, "The work").await.unwrap();
        assert_eq!(
            fixture.user("git diff --no-renames --name-only main work").lines().count(),
            2 * names.len()
        );

        write(&old, names.iter().copied(), "other\n2\n3\n");
        let (_, Merge::Conflict { files: conflicts, .. }) = fixture.merge(&agent, &files).await else {
            panic!()
        };
        assert_eq!(conflicts.len(), names.len());

        write(&old, names.iter().copied(), "1\n2\nthree\n");
        fixture.integrate(&agent, &files).await.unwrap();
        for name in names {
            let read = |folder: &str| fs::read_to_string(project.join(folder).join(name)).unwrap();
            assert_eq!([read("old"), read("new")], ["one\n2\nthree\n", "new\n"], "{name:?}");
        }
    }
}
