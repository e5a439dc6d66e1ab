//! Changing the user's files, all or nothing.
//!
//! New files are staged in the checkout and synced. A journal then names every step, and each step
//! is two renames: the old file to the stage, the staged one into place. Emptying the journal
//! commits the landing; whoever finds steps in it undoes them.

use std::collections::{BTreeSet, HashSet};
use std::fs::{File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use subcontract_core::{Error, Result, Snapshot, crash_point};
use walkdir::WalkDir;

use crate::blob::{self, Blob};
use crate::disk::{self, Cannot, Lock};
use crate::folder::{self, Folder, Name, path};
use crate::merge;
use crate::repository::{Change, Repository};

#[derive(Serialize, Deserialize)]
struct Journal {
    /// A folder in the checkout, since a rename cannot cross file systems.
    stage: String,
    steps: Vec<Step>,
    /// The folders that the steps make, outermost first.
    folders: BTreeSet<Name>,
}

#[derive(Serialize, Deserialize)]
struct Step {
    name: Name,
    old: Old,
    new: Option<Blob>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Old {
    Nothing,
    File(Blob),
    /// A folder that holds only files that are being deleted.
    Folder,
}

impl Journal {
    fn save(&self, repository: &Repository) -> Result<()> {
        disk::replace_synced(&journal_path(repository), &serde_json::to_vec(self).expect("it is plain data"))
    }

    fn without_steps(&self) -> Self {
        Self { stage: self.stage.clone(), steps: Vec::new(), folders: BTreeSet::new() }
    }
}

fn journal_path(repository: &Repository) -> PathBuf {
    repository.folder.join("landing")
}

fn staged(index: usize) -> Name {
    format!("{index}.new").into_bytes()
}

fn backup(index: usize) -> Name {
    format!("{index}.old").into_bytes()
}

/// Undoes a landing that was killed. While the lock is held, no landing is under way.
pub fn settle(repository: &Repository) -> Result<Lock> {
    let lock = Lock::exclusive(&repository.folder.join("landing.lock"))?;
    undo(repository)?;
    Ok(lock)
}

pub fn land(repository: &Repository, ours: &Snapshot, merged: &Snapshot) -> Result<()> {
    let _lock = settle(repository)?;
    let mut checkout = Folder::open(&repository.project)?;
    let journal = plan(repository, &mut checkout, repository.changes(ours, merged)?)?;
    if journal.steps.is_empty() {
        return Ok(());
    }
    let outcome = apply(repository, &mut checkout, &journal);
    match undo(repository) {
        Err(error) if outcome.is_err() => {
            Err(error.hint("the next command will try again to undo the landing"))
        }
        // Once it is committed, a stage that is left over is the next command's to remove.
        _ => outcome,
    }
}

/// Checks that each file is as `ours` has it. One that already is as it should be needs no step.
fn plan(repository: &Repository, checkout: &mut Folder, changes: Vec<Change>) -> Result<Journal> {
    let (mut steps, mut folders, mut refused) = (Vec::<Step>::new(), BTreeSet::new(), Vec::new());
    // By inode and folded name: on some file systems `a` is in the way of `A` until it is deleted.
    let mut deleted = HashSet::new();
    let folded = |name: &[u8]| folder::text(name).to_lowercase();
    let own = repository.own_folders();
    for Change { name, old, new } in changes {
        let found = checkout
            .status(&name)?
            .filter(|it| new.is_none() || !deleted.contains(&(it.inode, folded(&name))));
        let old = match (found, old, new) {
            _ if own.iter().any(|own| folder::is_within(&name, own)) => None,
            (None, _, None) => continue,
            (Some(found), _, None) if found.kind.is_dir() => continue,
            (Some(_), _, Some(new)) if checkout.holds(&name, new)? => continue,
            (None, None, _) => Some(Old::Nothing),
            (Some(_), Some(old), _) if checkout.holds(&name, old)? => Some(Old::File(old)),
            (Some(found), None, _) if found.kind.is_dir() && is_being_emptied(checkout, &name, &steps) => {
                steps.retain(|step| !folder::is_within(&step.name, &name));
                Some(Old::Folder)
            }
            _ => None,
        };
        let Some(old) = old else {
            refused.push(folder::text(&name));
            continue;
        };
        if new.is_none() {
            deleted.extend(found.map(|found| (found.inode, folded(&name))));
        }
        for parent in folder::parents(&name).filter(|_| old == Old::Nothing) {
            match checkout.status(parent)? {
                Some(found) if found.kind.is_dir() => break,
                Some(found) if !deleted.contains(&(found.inode, folded(parent))) => {
                    refused.push(folder::text(parent))
                }
                _ => drop(folders.insert(parent.to_vec())),
            }
        }
        steps.push(Step { name, old, new });
    }
    refused.dedup();
    if !refused.is_empty() {
        return Err(in_the_way(&refused));
    }
    Ok(Journal { stage: format!(".subcontract-landing-{}", disk::random_name()), steps, folders })
}

fn is_being_emptied(checkout: &Folder, folder: &[u8], steps: &[Step]) -> bool {
    let deleted: HashSet<_> = steps.iter().map(|step| checkout.location.join(path(&step.name))).collect();
    let mut entries = WalkDir::new(checkout.location.join(path(folder))).into_iter();
    entries.all(|entry| entry.is_ok_and(|entry| entry.file_type().is_dir() || deleted.contains(entry.path())))
}

fn in_the_way(files: &[String]) -> Error {
    merge::conflict("nothing was changed, because these are in the way or have just been changed", files)
        .hint("move away any that git ignores, and try again")
}

fn apply(repository: &Repository, checkout: &mut Folder, journal: &Journal) -> Result<()> {
    journal.without_steps().save(repository)?;
    crash_point("land.begun");
    let mut stage = stage(repository, checkout, journal)?;
    crash_point("land.staged");
    journal.save(repository)?;
    crash_point("land.journaled");
    for (index, step) in journal.steps.iter().enumerate() {
        if step.old != Old::Nothing {
            checkout.move_to(&step.name, &mut stage, &backup(index)).cannot("change", path(&step.name))?;
            crash_point("land.removed");
        }
        // Looking again, now that no editor can find the old file, catches a save since the plan.
        let is_as_planned = match step.old {
            Old::File(old) => stage.holds(&backup(index), old)?,
            Old::Nothing | Old::Folder => true,
        };
        if !is_as_planned || checkout.status(&step.name)?.is_some() {
            return Err(in_the_way(&[folder::text(&step.name)]));
        }
        if step.new.is_some() {
            stage.move_to(&staged(index), checkout, &step.name).cannot("write", path(&step.name))?;
            crash_point("land.placed");
        }
    }
    sync_folders(checkout, journal)?;
    crash_point("land.synced");
    journal.without_steps().save(repository)?;
    crash_point("land.committed");
    journal.steps.iter().filter(|step| step.new.is_none()).for_each(|step| checkout.prune(&step.name));
    Ok(())
}

fn stage(repository: &Repository, checkout: &mut Folder, journal: &Journal) -> Result<Folder> {
    let location = checkout.location.join(&journal.stage);
    disk::make_folder(&location)?;
    let mut stage = Folder::open(&location)?;
    stage.create(b".gitignore", blob::FILE, b"*\n")?;
    let steps = journal.steps.iter().enumerate();
    let blobs: Vec<_> = steps.filter_map(|(index, step)| Some(((index, step), step.new?))).collect();
    // One sync of the file system waits for other programs' writes too, so it pays only for many files.
    let syncs_at_once = cfg!(target_os = "linux") && blobs.len() > 100;
    repository.read_blobs(&blobs, |(index, step), blob, bytes| {
        let Some(file) = stage.create(&staged(*index), blob.mode, bytes)? else { return Ok(()) };
        let kept = inherit(&file, checkout, step, blob.mode);
        kept.and_then(|()| if syncs_at_once { Ok(()) } else { file.sync_all() })
            .cannot("write", path(&step.name))
    })?;
    #[cfg(target_os = "linux")]
    if syncs_at_once {
        rustix::fs::syncfs(stage.handle()).cannot("sync", &location)?;
    }
    stage.sync_folder(b"")?;
    checkout.sync_folder(b"")?;
    Ok(stage)
}

/// A changed file keeps its owner and permissions, of which git knows only whether it is executable.
fn inherit(file: &File, checkout: &Folder, step: &Step, mode: u32) -> std::io::Result<()> {
    let Old::File(old @ Blob { mode: blob::FILE | blob::EXECUTABLE, .. }) = step.old else { return Ok(()) };
    let metadata = checkout.location.join(path(&step.name)).symlink_metadata()?;
    // Only root may give a file away.
    let _ = fchown(file, Some(metadata.uid()), Some(metadata.gid()));
    let permissions = metadata.mode() & 0o777;
    file.set_permissions(Permissions::from_mode(match mode {
        _ if mode == old.mode => permissions,
        blob::EXECUTABLE => permissions | (permissions & 0o444) >> 2,
        _ => permissions & 0o666,
    }))
}

fn sync_folders(checkout: &mut Folder, journal: &Journal) -> Result<()> {
    let names = journal.steps.iter().map(|step| &step.name).chain(&journal.folders);
    let changed: BTreeSet<_> = names.map(|name| folder::parents(name).next().unwrap_or_default()).collect();
    for folder in changed {
        if folder.is_empty() || checkout.status(folder)?.is_some_and(|found| found.kind.is_dir()) {
            checkout.sync_folder(folder)?;
        }
    }
    Ok(())
}

/// Undoes the journal's steps, if it has any, and removes it with its stage. A file that the user
/// has changed since the landing was killed stays as the user left it.
fn undo(repository: &Repository) -> Result<()> {
    let journal_path = journal_path(repository);
    let Some(bytes) = disk::read(&journal_path)? else { return Ok(()) };
    let journal: Journal = serde_json::from_slice(&bytes).cannot("read", &journal_path)?;
    let location = repository.project.join(&journal.stage);
    // Without its stage, this is not the checkout that the landing was changing.
    if !journal.steps.is_empty() && location.exists() {
        let (mut checkout, mut stage) = (Folder::open(&repository.project)?, Folder::open(&location)?);
        for (index, step) in journal.steps.iter().enumerate() {
            if let Some(new) = step.new
                && stage.status(&staged(index))?.is_none()
                && checkout.holds(&step.name, new)?
            {
                checkout
                    .move_to(&step.name, &mut stage, &staged(index))
                    .cannot("restore", path(&step.name))?;
                crash_point("land.undoing");
            }
        }
        for folder in journal.folders.iter().rev() {
            checkout.remove_if_empty(folder);
        }
        for (index, step) in journal.steps.iter().enumerate() {
            if stage.status(&backup(index))?.is_some() && checkout.status(&step.name)?.is_none() {
                stage
                    .move_to(&backup(index), &mut checkout, &step.name)
                    .cannot("restore", path(&step.name))?;
                crash_point("land.undoing");
            }
        }
        sync_folders(&mut checkout, &journal)?;
        // A stage that is half deleted would make steps look done that never were.
        journal.without_steps().save(repository)?;
    }
    disk::remove(&location)?;
    crash_point("land.cleaned");
    disk::remove(&journal_path)
}
