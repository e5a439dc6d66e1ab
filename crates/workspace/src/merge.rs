//! Making one snapshot out of several.

mod undo;

use std::path::Path;

use subcontract_core::{Error, Result, Scope, Snapshot};
use tempfile::TempDir;

use crate::folder::{self, path};
use crate::git::{self, Call};
use crate::import::Import;
use crate::repository::Repository;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merge {
    Clean(Snapshot),
    /// `marked` holds conflict markers in `files`.
    Conflict {
        files: Vec<String>,
        marked: Snapshot,
    },
}

/// The result where one side changed nothing, or both made the same change.
pub fn trivial(base: &Snapshot, ours: &Snapshot, theirs: &Snapshot) -> Option<Snapshot> {
    if theirs.tree == base.tree || theirs.tree == ours.tree {
        return Some(ours.clone());
    }
    (ours.tree == base.tree).then(|| Snapshot { head: ours.head.clone(), ..theirs.clone() })
}

/// A repository for one merge, over another's objects. It has no files and no settings, so no
/// attribute can name a merge driver.
pub struct Bench<'a> {
    repository: &'a Repository,
    objects: &'a Path,
    folder: TempDir,
}

impl<'a> Bench<'a> {
    pub fn new(repository: &'a Repository, objects: &'a Path, format: &str) -> Result<Self> {
        let folder = repository.scratch()?;
        git::initialise(folder.path(), format, true)?;
        Ok(Self { repository, objects, folder })
    }

    fn call(&self) -> Call {
        self.repository.git.own(self.folder.path()).variable("GIT_OBJECT_DIRECTORY", self.objects)
    }

    /// Its branches are thrown away with the bench, so only the objects are synced.
    pub fn import(&self) -> Result<Import> {
        Import::start(self.call().settings(["core.fsync=objects"]))
    }

    /// Merges the branches `ours` and `theirs`, and returns the tree and the files in conflict.
    pub fn merge(&self, import: Import) -> Result<(String, Vec<String>)> {
        import.finish()?;
        let arguments =
            ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", "ours", "theirs"];
        let (status, output) = git::finish_with_status(self.call().start(arguments)?, &[0, 1])?;
        // Status 1 is a conflict only if a tree came with it.
        let mut records = git::records(&output).map(folder::text);
        let tree = records.next().ok_or_else(|| Error::system("git merge-tree gave no result"))?;
        let mut files = Vec::from_iter(records);
        // Git promises only the status: a conflict between folders may name no file.
        files.extend((status == 1 && files.is_empty()).then(|| "a folder".to_owned()));
        Ok((tree, files))
    }
}

impl Repository {
    pub fn merge(&self, base: &Snapshot, ours: &Snapshot, theirs: &Snapshot) -> Result<Merge> {
        let objects = self.store().join("objects");
        let bench = Bench::new(self, &objects, "sha1")?;
        let mut import = bench.import()?;
        import.commit("base", None, Some(&base.tree));
        import.commit("ours", Some("base"), Some(&ours.tree));
        import.commit("theirs", Some("base"), Some(&theirs.tree));
        let (tree, files) = bench.merge(import)?;
        let merged = self.finish(self.begin(Some(&tree))?, ours.head.clone())?;
        Ok(if files.is_empty() { Merge::Clean(merged) } else { Merge::Conflict { files, marked: merged } })
    }

    pub fn within(&self, base: &Snapshot, files: &Snapshot, scope: &Scope) -> Result<Snapshot> {
        if scope.is_whole_project() {
            return Ok(files.clone());
        }
        let mut outside = self.changes(files, base)?;
        outside.retain(|change| !scope.allows(path(&change.name)));
        if outside.is_empty() {
            return Ok(files.clone());
        }
        let mut import = self.begin(Some(&files.tree))?;
        for change in outside {
            match change.new {
                Some(blob) => import.link(&change.name, blob.mode, blob.id()),
                None => import.delete(&change.name),
            }
        }
        self.finish(import, files.head.clone())
    }
}

/// A conflict that names its files, or the first of them.
pub fn conflict(what: &str, files: &[String]) -> Error {
    let shown = &files[..files.len().min(20)];
    let rest = match files.len() - shown.len() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    Error::conflict(format!("{what}: {}{rest}", shown.join(", ")))
}
