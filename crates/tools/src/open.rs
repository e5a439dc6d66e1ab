//! Opening without following any link, so that the name that was checked is the file that is opened.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// Without `NONBLOCK`, opening a FIFO would wait for its other end.
const ALWAYS: OFlags = OFlags::CLOEXEC.union(OFlags::NOFOLLOW).union(OFlags::NONBLOCK).union(OFlags::NOCTTY);

/// `path` holds no `..`. An empty one is `folder` itself.
pub fn beneath(folder: BorrowedFd, path: &Path, flags: OFlags) -> io::Result<File> {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::ResolveFlags;
        use rustix::io::Errno;

        let mut resolve = ResolveFlags::NO_SYMLINKS;
        resolve.set(ResolveFlags::BENEATH, path.is_relative());
        match rustix::fs::openat2(folder, path, flags | ALWAYS, Mode::empty(), resolve) {
            // Old kernels lack the call, and some containers forbid it.
            Err(Errno::NOSYS | Errno::PERM) => {}
            opened => return Ok(opened?.into()),
        }
    }
    stepwise(folder, path, flags)
}

fn stepwise(folder: BorrowedFd, path: &Path, flags: OFlags) -> io::Result<File> {
    let mut parts = path.iter().peekable();
    let mut opened: Option<OwnedFd> = None;
    while let Some(part) = parts.next() {
        let flags = if parts.peek().is_some() { OFlags::DIRECTORY } else { flags };
        let parent = opened.as_ref().map_or(folder, AsFd::as_fd);
        opened = Some(rustix::fs::openat(parent, part, flags | ALWAYS, Mode::empty())?);
    }
    opened.map(File::from).ok_or_else(|| io::ErrorKind::NotFound.into())
}

/// Refuses what is not a plain file, and gives its length.
pub fn plain_length(file: &File) -> io::Result<u64> {
    match file.metadata()? {
        metadata if metadata.is_file() => Ok(metadata.len()),
        metadata if metadata.is_dir() => Err(io::Error::other("it is a folder")),
        _ => Err(io::Error::other("it is a pipe or a device, not a file")),
    }
}

/// All of a plain file of at most `limit` bytes.
pub fn content(file: &File, limit: usize) -> io::Result<Vec<u8>> {
    let length = plain_length(file)?;
    if length <= limit as u64 {
        let mut bytes = Vec::with_capacity(length as usize);
        // It may grow meanwhile.
        if file.take(limit as u64 + 1).read_to_end(&mut bytes)? <= limit {
            return Ok(bytes);
        }
    }
    Err(io::Error::other(format!("it is over this tool's limit of {limit} bytes")))
}

/// Turns a missing file into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn neither_way_of_opening_follows_a_link() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir(root.join("a")).unwrap();
        fs::write(root.join("a/file"), "text").unwrap();
        symlink("a", root.join("to-folder")).unwrap();
        symlink("file", root.join("a/to-file")).unwrap();
        let folder = File::open(&root).unwrap();
        for open in [beneath, stepwise] {
            let open = |path: &Path| open(folder.as_fd(), path, OFlags::RDONLY);
            for path in [Path::new("a/file"), &root.join("a/file")] {
                assert_eq!(content(&open(path).unwrap(), 4).unwrap(), b"text");
            }
            for path in ["to-folder/file", "a/to-file"] {
                assert!(open(Path::new(path)).is_err(), "{path}");
            }
        }
    }
}
