//! Putting new content under a file's name, so that a kill at any moment loses nothing.
//!
//! The content is first written whole to a draft beside the file, which then takes the file's name.
//! Where that would split hard links or lose the owner, the draft is renamed to a spare and the file
//! is overwritten: should that be cut off, `reconcile` finishes it from the spare.

use std::ffi::OsStr;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::{AtFlags, Mode, OFlags, XattrFlags};
use rustix::io::Errno;
use subcontract_core::{EditIntent, crash_point, text};

use crate::change::Reconciled;
use crate::content::FILE_BYTES;
use crate::open;

const ATTRIBUTE_BYTES: usize = 64 << 10;

/// Agents that share a file take turns from the check of its content to the rename.
static TURNS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];

pub struct Slot<'a> {
    folder: File,
    name: &'a OsStr,
    intent: &'a EditIntent,
    draft: String,
    spare: String,
    is_synced: bool,
    _turn: MutexGuard<'static, ()>,
}

impl<'a> Slot<'a> {
    pub fn open(
        root: BorrowedFd,
        path: &'a Path,
        intent: &'a EditIntent,
        is_synced: bool,
        makes_folders: bool,
    ) -> io::Result<Self> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
        let folder = match makes_folders {
            true => make_folder(root, parent, is_synced)?,
            false => open::beneath(root, parent, OFlags::DIRECTORY)?,
        };
        let mut hasher = DefaultHasher::new();
        (folder.metadata()?.ino(), name).hash(&mut hasher);
        let turn = &TURNS[hasher.finish() as usize % TURNS.len()];
        // The names follow from the intent, so that recovery finds them.
        let stem =
            format!(".subcontract-{}", &text::digest(format!("{}{}", intent.path, intent.after))[..16]);
        let (draft, spare) = (format!("{stem}.tmp"), format!("{stem}.new"));
        let _turn = turn.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(Self { folder, name, intent, draft, spare, is_synced, _turn })
    }

    pub fn fill(&self, after: &[u8]) -> io::Result<()> {
        let filled = self.replace(after);
        if filled.is_err() {
            self.remove(&self.draft)?;
        }
        filled?;
        crash_point("edit.placed");
        self.sync(&self.folder)
    }

    fn replace(&self, after: &[u8]) -> io::Result<()> {
        self.remove(&self.draft)?;
        // Nobody else may read the draft of a file until it has that file's mode.
        let mode = Mode::from_raw_mode(if self.intent.before.is_some() { 0o600 } else { 0o666 });
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut draft = File::from(rustix::fs::openat(&self.folder, &self.draft, flags, mode)?);
        draft.write_all(after)?;
        // Opened for writing, so that a file that the user may not write is not replaced either.
        let stands_in = open::optional(self.open_file(self.name, OFlags::RDWR))?
            .is_none_or(|file| stand_in(&draft, &file).is_ok_and(|is_alike| is_alike));
        self.sync(&draft)?;
        crash_point("edit.drafted");

        // Checked after the slow part, to leave an editor that saves meanwhile the least time.
        let present = self.load(self.name)?;
        if present.as_ref().map(text::digest) != self.intent.before {
            return Err(io::Error::other("it has changed meanwhile. Read it and try again"));
        }
        let Some(before) = present.filter(|_| !stands_in) else {
            return Ok(rustix::fs::renameat(&self.folder, &self.draft, &self.folder, self.name)?);
        };
        let file = self.open_file(self.name, OFlags::RDWR)?;
        rustix::fs::renameat(&self.folder, &self.draft, &self.folder, &self.spare)?;
        self.sync(&self.folder)?;
        let kept = before.iter().zip(after).take_while(|(old, new)| old == new).count();
        let written = self.overwrite(&file, kept, after);
        if let Err(cause) = &written
            && self.overwrite(&file, kept, &before).is_err()
        {
            return Err(io::Error::other(format!(
                "{cause}. Its new content is beside it, in {}",
                self.spare
            )));
        }
        self.remove(&self.spare).and(written)
    }

    /// Cutting the file first means that a write that is cut off leaves a start of `content`,
    /// which recovery can tell from someone else's edit.
    fn overwrite(&self, file: &File, kept: usize, content: &[u8]) -> io::Result<()> {
        file.set_len(kept as u64)?;
        crash_point("edit.cut");
        file.write_all_at(&content[kept..], kept as u64)?;
        self.sync(file)
    }

    pub fn reconcile(&self) -> io::Result<Reconciled> {
        self.remove(&self.draft)?;
        let present = self.load(self.name)?;
        let digest = present.as_ref().map(text::digest);
        let verdict = if digest.as_ref() == Some(&self.intent.after) {
            self.sync(&self.open_file(self.name, OFlags::RDONLY)?)?;
            Reconciled::Applied
        } else if digest == self.intent.before {
            Reconciled::NotApplied
        } else if let Some((present, after)) = present.zip(self.load(self.spare.as_ref())?)
            && text::digest(&after) == self.intent.after
            && after.starts_with(&present)
        {
            self.overwrite(&self.open_file(self.name, OFlags::RDWR)?, present.len(), &after)?;
            Reconciled::Applied
        } else {
            // A spare may now be the only whole copy, so it stays.
            return Ok(Reconciled::Diverged);
        };
        self.remove(&self.spare)?;
        self.sync(&self.folder).map(|()| verdict)
    }

    fn open_file(&self, name: &OsStr, flags: OFlags) -> io::Result<File> {
        let file = open::beneath(self.folder.as_fd(), Path::new(name), flags)?;
        open::plain_length(&file).map(|_| file)
    }

    fn load(&self, name: &OsStr) -> io::Result<Option<Vec<u8>>> {
        open::optional(self.open_file(name, OFlags::RDONLY).and_then(|file| open::content(&file, FILE_BYTES)))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        open::optional(rustix::fs::unlinkat(&self.folder, name, AtFlags::empty()).map_err(Into::into))
            .map(drop)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        if self.is_synced { file.sync_all() } else { Ok(()) }
    }
}

fn make_folder(root: BorrowedFd, path: &Path, is_synced: bool) -> io::Result<File> {
    if let Some(folder) = open::optional(open::beneath(root, path, OFlags::DIRECTORY))? {
        return Ok(folder);
    }
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::NotFound)?;
    let parent = make_folder(root, parent, is_synced)?;
    match rustix::fs::mkdirat(&parent, name, Mode::from_raw_mode(0o777)) {
        Ok(()) if is_synced => parent.sync_all()?,
        Ok(()) | Err(Errno::EXIST) => {}
        Err(error) => return Err(error.into()),
    }
    open::beneath(parent.as_fd(), Path::new(name), OFlags::DIRECTORY)
}

/// Gives the draft the file's owner, extended attributes and mode. False if the file has other names.
fn stand_in(draft: &File, file: &File) -> io::Result<bool> {
    let metadata = file.metadata()?;
    if metadata.nlink() > 1 {
        return Ok(false);
    }
    fchown(draft, Some(metadata.uid()), Some(metadata.gid()))?;
    let mut names = vec![0_u8; ATTRIBUTE_BYTES];
    let length = match rustix::fs::flistxattr(file, &mut names[..]) {
        Err(Errno::NOTSUP) => 0,
        length => length?,
    };
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0_u8; ATTRIBUTE_BYTES];
        let length = rustix::fs::fgetxattr(file, name, &mut value[..])?;
        rustix::fs::fsetxattr(draft, name, &value[..length], XattrFlags::empty())?;
    }
    draft.set_permissions(metadata.permissions()).map(|()| true)
}
