//! The files that an agent wrote on purpose, which are captured even if they are ignored.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use subcontract_core::{Id, Result};

use crate::folder::{self, Name};
use crate::repository::Repository;
use crate::{disk, git};

/// `None` for a path outside the project.
pub fn name_in(project: &Path, file: &str) -> Option<Name> {
    let file = Path::new(file).strip_prefix(project).unwrap_or(Path::new(file));
    let parts = file.components().filter(|part| *part != Component::CurDir);
    let file: Option<PathBuf> =
        parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect();
    file.as_deref().map(folder::name_of)
}

/// Adds to what an agent has written in place, and returns all of it. A tree's listing does the same.
pub fn remember(repository: &Repository, agent: Id, written: Vec<Name>) -> Result<Vec<Name>> {
    extend(&repository.owner_folder(agent).join("written"), written)
}

/// Adds to the names in a file, and returns all of them.
pub fn extend(file: &Path, names: Vec<Name>) -> Result<Vec<Name>> {
    let known: BTreeSet<_> =
        git::records(&disk::read(file)?.unwrap_or_default()).map(<[u8]>::to_vec).collect();
    let all: Vec<_> = known.union(&names.into_iter().collect()).cloned().collect();
    if all.len() > known.len() {
        disk::replace_synced(file, &all.join(&0))?;
    }
    Ok(all)
}
