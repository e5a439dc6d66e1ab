//! Files in a folder that someone else may be changing. No link is ever followed, so nothing that
//! an agent puts in its tree can make us read or write outside it.

use std::ffi::OsStr;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use subcontract_core::Result;

use crate::blob::{self, Blob};
use crate::disk::Cannot;

/// A path from the project's root, as git has it: bytes, with `/` between the parts.
pub type Name = Vec<u8>;

/// The largest file that a snapshot holds.
pub const FILE_LIMIT: u64 = 100 << 20;

pub fn path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

pub fn name_of(path: &Path) -> Name {
    path.as_os_str().as_bytes().to_vec()
}

pub fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}

pub fn join(folder: &[u8], name: &[u8]) -> Name {
    if folder.is_empty() { name.to_vec() } else { [folder, b"/", name].concat() }
}

/// The folders that hold `name`, innermost first, without the root.
pub fn parents(name: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    (0..name.len()).rev().filter(|&index| name[index] == b'/').map(|index| &name[..index])
}

pub fn is_within(name: &[u8], folder: &[u8]) -> bool {
    path(name).starts_with(path(folder))
}

#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub kind: FileType,
    pub permissions: u32,
    pub size: u64,
    pub inode: u64,
    pub links: u64,
    pub changed: SystemTime,
    /// Differs once the file is changed, unless that is within the clock tick of `changed`.
    pub stamp: u64,
}

impl From<Stat> for Status {
    #[allow(clippy::unnecessary_cast, reason = "the types of these fields differ between systems")]
    fn from(stat: Stat) -> Self {
        let mut hasher = DefaultHasher::new();
        let times = (stat.st_mtime, stat.st_mtime_nsec, stat.st_ctime, stat.st_ctime_nsec);
        (times, stat.st_size, stat.st_ino, stat.st_mode).hash(&mut hasher);
        Self {
            kind: FileType::from_raw_mode(stat.st_mode),
            permissions: stat.st_mode as u32 & 0o777,
            size: stat.st_size as u64,
            inode: stat.st_ino as u64,
            links: stat.st_nlink as u64,
            changed: SystemTime::UNIX_EPOCH
                + Duration::new(stat.st_ctime.max(0) as u64, stat.st_ctime_nsec as u32),
            stamp: hasher.finish(),
        }
    }
}

pub fn open_folder(parent: impl AsFd, name: &[u8]) -> rustix::io::Result<OwnedFd> {
    fs::openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

/// The permissions and bytes of a regular file within the limit.
pub fn read_file(parent: impl AsFd, name: &[u8]) -> io::Result<(u32, Vec<u8>)> {
    // Opening a pipe would otherwise block.
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(fs::openat(parent, name, flags, Mode::empty())?);
    let status = Status::from(fs::fstat(&file)?);
    if !status.kind.is_file() || status.size > FILE_LIMIT {
        return Err(io::Error::other(format!(
            "it is not a regular file of at most {} MiB",
            FILE_LIMIT >> 20
        )));
    }
    let mut bytes = Vec::with_capacity(status.size as usize + 1);
    file.take(FILE_LIMIT).read_to_end(&mut bytes)?;
    Ok((status.permissions, bytes))
}

pub struct Folder {
    pub location: PathBuf,
    root: OwnedFd,
    /// Names come sorted, so the next one is mostly in the same folder.
    last: Option<(Name, OwnedFd)>,
}

impl Folder {
    pub fn open(location: &Path) -> Result<Self> {
        let root = fs::open(location, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        Ok(Self { root: root.cannot("open", location)?, location: location.to_owned(), last: None })
    }

    pub fn handle(&self) -> BorrowedFd<'_> {
        self.root.as_fd()
    }

    /// The folder that holds `name`, and the name's last part.
    fn parent<'a>(&mut self, name: &'a [u8], make: bool) -> io::Result<(BorrowedFd<'_>, &'a [u8])> {
        let last = self.last.take();
        let Some(folder) = parents(name).next() else { return Ok((self.root.as_fd(), name)) };
        let last = match last {
            Some(last) if last.0 == folder => last,
            _ => (folder.to_vec(), self.descend(folder, make)?),
        };
        Ok((self.last.insert(last).1.as_fd(), &name[folder.len() + 1..]))
    }

    fn descend(&self, folder: &[u8], make: bool) -> io::Result<OwnedFd> {
        folder.split(|&byte| byte == b'/').try_fold(self.root.try_clone()?, |parent, part| {
            if part == b".." {
                return Err(Errno::INVAL.into());
            }
            match open_folder(&parent, part) {
                Err(Errno::NOENT) if make => match fs::mkdirat(&parent, part, Mode::from_raw_mode(0o777)) {
                    Ok(()) | Err(Errno::EXIST) => Ok(open_folder(&parent, part)?),
                    Err(error) => Err(error.into()),
                },
                opened => Ok(opened?),
            }
        })
    }

    /// Acts on `name`; `None` if it is missing, or something other than a folder is above it.
    fn at<T>(
        &mut self,
        verb: &str,
        name: &[u8],
        act: impl FnOnce(BorrowedFd, &[u8]) -> io::Result<T>,
    ) -> Result<Option<T>> {
        match self.parent(name, false).and_then(|(parent, last)| act(parent, last)) {
            Err(error)
                if matches!(
                    Errno::from_io_error(&error),
                    Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
                ) =>
            {
                Ok(None)
            }
            result => result.map(Some).cannot(verb, path(name)),
        }
    }

    pub fn status(&mut self, name: &[u8]) -> Result<Option<Status>> {
        self.at("look at", name, |parent, last| {
            Ok(fs::statat(parent, last, AtFlags::SYMLINK_NOFOLLOW)?.into())
        })
    }

    /// A file's bytes or a link's target, as git would store them. `None` if it is neither.
    pub fn read(&mut self, name: &[u8]) -> Result<Option<(Blob, Vec<u8>)>> {
        let read = self.at("read", name, |parent, last| {
            Ok(match Status::from(fs::statat(parent, last, AtFlags::SYMLINK_NOFOLLOW)?).kind {
                FileType::Symlink => Some((blob::LINK, fs::readlinkat(parent, last, [])?.into_bytes())),
                FileType::RegularFile => {
                    let (permissions, bytes) = read_file(parent, last)?;
                    Some((if permissions & 0o100 == 0 { blob::FILE } else { blob::EXECUTABLE }, bytes))
                }
                _ => None,
            })
        })?;
        Ok(read.flatten().map(|(mode, bytes)| (Blob::of(mode, &bytes), bytes)))
    }

    pub fn holds(&mut self, name: &[u8], blob: Blob) -> Result<bool> {
        Ok(self.status(name)?.is_some_and(|status| status.size <= FILE_LIMIT)
            && self.read(name)?.is_some_and(|(found, _)| found == blob))
    }

    /// Makes a new file or link, and the folders above it. A link has no handle to return.
    pub fn create(&mut self, name: &[u8], mode: u32, bytes: &[u8]) -> Result<Option<File>> {
        let created = self.parent(name, true).and_then(|(parent, last)| {
            if mode == blob::LINK {
                fs::symlinkat(bytes, parent, last)?;
                return Ok(None);
            }
            let permissions = Mode::from_raw_mode(if mode == blob::EXECUTABLE { 0o777 } else { 0o666 });
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(fs::openat(parent, last, flags, permissions)?);
            file.write_all(bytes)?;
            Ok(Some(file))
        });
        created.cannot("write", path(name))
    }

    /// Sets a file's time to now, and returns its status before and after.
    pub fn touch(&mut self, name: &[u8]) -> Result<Option<(Status, Status)>> {
        self.at("touch", name, |parent, last| {
            let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = File::from(fs::openat(parent, last, flags, Mode::empty())?);
            Ok((fs::fstat(&file)?.into(), mark_written(&file)?))
        })
    }

    pub fn make_folder(&mut self, name: &[u8]) -> Result<()> {
        self.descend(name, true).map(drop).cannot("make", path(name))
    }

    pub fn sync_folder(&self, name: &[u8]) -> Result<()> {
        let folder = if name.is_empty() { self.root.try_clone() } else { self.descend(name, false) };
        folder
            .and_then(|folder| File::from(folder).sync_all())
            .cannot("sync", &self.location.join(path(name)))
    }

    pub fn remove_file(&mut self, name: &[u8]) -> Result<()> {
        self.at("remove", name, |parent, last| Ok(fs::unlinkat(parent, last, AtFlags::empty())?)).map(drop)
    }

    /// Whether `name` was an empty folder, and is gone.
    pub fn remove_if_empty(&mut self, name: &[u8]) -> bool {
        self.parent(name, false)
            .is_ok_and(|(parent, last)| fs::unlinkat(parent, last, AtFlags::REMOVEDIR).is_ok())
    }

    /// Removes the folders above `name` that are empty, as git does.
    pub fn prune(&mut self, name: &[u8]) {
        parents(name).all(|folder| self.remove_if_empty(folder));
    }

    /// Makes the folders above `to`. A file that is already there is replaced.
    pub fn move_to(&mut self, name: &[u8], other: &mut Folder, to: &[u8]) -> io::Result<()> {
        let (parent, last) = self.parent(name, false)?;
        let (new_parent, new_last) = other.parent(to, true)?;
        Ok(fs::renameat(parent, last, new_parent, new_last)?)
    }
}

/// Gives a file a time finer than the file system's clock, so that any later write changes its stamp.
pub fn mark_written(file: &File) -> io::Result<Status> {
    file.set_modified(SystemTime::now())?;
    Ok(fs::fstat(file)?.into())
}
