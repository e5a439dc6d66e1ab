//! Files of our own in the state folder: writing, locking, measuring and deleting them.

use std::fmt::Display;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use subcontract_core::{Context, Id, Result};
use walkdir::WalkDir;

pub trait Cannot<T> {
    /// Fails as `cannot VERB PATH: cause`.
    fn cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Display> Cannot<T> for Result<T, E> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T> {
        self.or_system(|| format!("cannot {verb} {}", path.display()))
    }
}

pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if_present(fs::read(path)).cannot("read", path)
}

/// Empty for a folder that does not exist.
pub fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = if_present(fs::read_dir(folder)).cannot("list", folder)?;
    entries.into_iter().flatten().map(|entry| Ok(entry.cannot("list", folder)?.path())).collect()
}

/// Only the user may enter: these folders hold copies of private code.
pub fn make_folder(folder: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).cannot("make", folder)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    make_folder(folder_of(to))?;
    fs::rename(from, to).cannot("move", from)
}

pub fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).cannot("sync", path)
}

pub fn random_name() -> String {
    Id::from_random(fastrand::u64(..)).to_string()
}

/// A reader finds the old content or the new, never a part.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    write_beside(path, content)?.persist(path).map(drop).cannot("write", path)
}

/// As `replace`, also after a power loss.
pub fn replace_synced(path: &Path, content: &[u8]) -> Result<()> {
    let file = write_beside(path, content)?;
    file.as_file().sync_all().cannot("sync", path)?;
    file.persist(path).cannot("write", path)?;
    sync(folder_of(path))
}

fn write_beside(path: &Path, content: &[u8]) -> Result<tempfile::NamedTempFile> {
    make_folder(folder_of(path))?;
    let mut file = tempfile::NamedTempFile::new_in(folder_of(path)).cannot("write", path)?;
    file.write_all(content).cannot("write", path)?;
    Ok(file)
}

/// Removes a file or a folder, also one with folders in it that were made read-only.
pub fn remove(path: &Path) -> Result<()> {
    let Some(metadata) = if_present(path.symlink_metadata()).cannot("remove", path)? else { return Ok(()) };
    if !metadata.is_dir() {
        return if_present(fs::remove_file(path)).map(drop).cannot("remove", path);
    }
    if if_present(fs::remove_dir_all(path)).is_ok() {
        return Ok(());
    }
    if_present(fs::set_permissions(path, Permissions::from_mode(0o700))).cannot("remove", path)?;
    children(path)?.iter().try_for_each(|child| remove(child))?;
    if_present(fs::remove_dir(path)).map(drop).cannot("remove", path)
}

/// The bytes of disk that a folder takes.
pub fn size(folder: &Path) -> u64 {
    let entries = WalkDir::new(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.blocks() * 512).sum()
}

/// A lock across processes, which ends with its holder.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    pub fn exclusive(path: &Path) -> Result<Self> {
        let file = open_lock(path)?;
        file.lock().cannot("lock", path)?;
        Ok(Self(file))
    }

    pub fn shared(path: &Path) -> Result<Self> {
        let file = open_lock(path)?;
        file.lock_shared().cannot("lock", path)?;
        Ok(Self(file))
    }

    /// Locks a folder, unless someone uses it or has just moved it away.
    pub fn on_folder(folder: &Path, take: fn(&File) -> Result<(), fs::TryLockError>) -> Option<Self> {
        let file = File::open(folder).ok()?;
        take(&file).ok()?;
        let lock = Self(file);
        (lock.0.metadata().ok()?.ino() == folder.metadata().ok()?.ino()).then_some(lock)
    }
}

fn open_lock(path: &Path) -> Result<File> {
    let open = || File::options().create(true).append(true).open(path);
    if let Some(file) = if_present(open()).cannot("open", path)? {
        return Ok(file);
    }
    make_folder(folder_of(path))?;
    open().cannot("open", path)
}

impl Drop for Lock {
    /// Closing is not enough: a child that is being started holds a copy of the handle.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Deleting a large tree takes seconds, so it is moved here and deleted in the background.
#[derive(Clone, Debug)]
pub struct Trash(pub PathBuf);

impl Trash {
    pub fn throw(&self, path: &Path) -> Result<()> {
        if path.symlink_metadata().is_err() {
            return Ok(());
        }
        make_folder(&self.0)?;
        if fs::rename(path, self.0.join(random_name())).is_err() {
            // A read-only folder cannot be moved.
            return remove(path);
        }
        self.sweep();
        Ok(())
    }

    pub fn sweep(&self) {
        let has_work = children(&self.0).is_ok_and(|thrown| !thrown.is_empty());
        if has_work && let Some(lock) = Lock::on_folder(&self.0, File::try_lock) {
            let trash = self.clone();
            // What this thread leaves when the process ends, the next one deletes.
            let _ = std::thread::Builder::new().spawn(move || trash.empty().map(|()| drop(lock)));
        }
    }

    pub fn empty(&self) -> Result<()> {
        loop {
            let thrown = children(&self.0)?;
            if thrown.is_empty() {
                return Ok(());
            }
            thrown.iter().try_for_each(|path| remove(path))?;
        }
    }
}
