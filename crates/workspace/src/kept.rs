//! Files that an agent made and no snapshot holds.

use std::path::{Path, PathBuf};

use subcontract_core::Result;
use walkdir::WalkDir;

use crate::clone;
use crate::disk::{self, Cannot};
use crate::folder::{self, Folder, Name, path};

/// More than this many are kept, but not named.
const NAMES_LIMIT: usize = 1000;

pub struct Kept(pub PathBuf);

impl Kept {
    pub fn of(owner_folder: &Path) -> Self {
        Self(owner_folder.join("kept"))
    }

    /// Moves `name` out of `from`, to be kept as `kept_name`, or with a number if that is taken.
    pub fn take(&self, from: &mut Folder, name: &[u8], kept_name: &[u8]) -> Result<()> {
        disk::make_folder(&self.0)?;
        let mut kept = Folder::open(&self.0)?;
        let mut free = kept_name.to_vec();
        for number in 2.. {
            if kept.status(&free)?.is_none() {
                break;
            }
            free = [kept_name, format!(".{number}").as_bytes()].concat();
        }
        if from.move_to(name, &mut kept, &free).is_ok() {
            return Ok(());
        }
        // It is in a read-only folder, or is one.
        let stage = self.0.with_extension("partial");
        disk::remove(&stage)?;
        clone::copy(&from.location.join(path(name)), &stage.join("copy"), None)?;
        Folder::open(&stage)?.move_to(b"copy", &mut kept, &free).cannot("keep", path(kept_name))
    }

    fn files(&self) -> impl Iterator<Item = Name> {
        let entries = WalkDir::new(&self.0).sort_by_file_name().into_iter().flatten();
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        files.filter_map(|entry| entry.path().strip_prefix(&self.0).ok().map(folder::name_of))
    }

    pub fn names(&self) -> Vec<String> {
        self.files().take(NAMES_LIMIT).map(|name| folder::text(&name)).collect()
    }

    /// A file stays here if the tree has something in its place, or borrows that place.
    pub fn put_back(&self, tree: &Path, lent: &[Name]) -> Result<()> {
        if !self.0.exists() {
            return Ok(());
        }
        let (mut kept, mut files) = (Folder::open(&self.0)?, Folder::open(tree)?);
        for name in self.files().collect::<Vec<_>>() {
            let is_free =
                files.status(&name)?.is_none() && !lent.iter().any(|lent| folder::is_within(&name, lent));
            if is_free && kept.move_to(&name, &mut files, &name).is_ok() {
                kept.prune(&name);
            }
        }
        Ok(())
    }
}
