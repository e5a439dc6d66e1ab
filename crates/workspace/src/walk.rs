//! Sorting a folder's contents into what a snapshot takes and what it leaves out.
//!
//! Git is not asked, because in a folder that an agent wrote it would follow the agent's links and
//! run the filters of the agent's nested repositories.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::SystemTime;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::{self, AtFlags, Dir, FileType};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use subcontract_core::{Error, Result, is_secret};

use crate::disk::Cannot;
use crate::folder::{self, FILE_LIMIT, Folder, Name, Status, path};

const DEPENDENCY_FOLDERS: [&[u8]; 3] = [b"node_modules", b".venv", b"target"];
const DEPTH_LIMIT: usize = 200;
const NEW_FILES_LIMIT: u64 = 200_000;
const NEW_BYTES_LIMIT: u64 = 2 << 30;

pub fn is_dependency_name(name: &[u8]) -> bool {
    DEPENDENCY_FOLDERS.contains(&name)
}

/// The user's ignore rules that are not in a `.gitignore`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Excludes {
    pub patterns: String,
    pub ignore_case: bool,
    /// Each of these starts its own chain of `.gitignore` files.
    pub submodules: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// An ignored, secret or oversized file, or a link.
    File,
    Folder,
    Dependencies,
    /// Something that a program makes again when it is missing.
    Disposable,
    Git,
}

pub struct Scan {
    pub started: SystemTime,
    pub files: Vec<(Name, Status)>,
    pub left_out: Vec<(Name, Kind)>,
    pub empty_folders: Vec<Name>,
    pub has_locked_folder: bool,
}

/// `known` files are taken whatever the ignore rules say; what is `set_apart` counts as ignored.
pub fn scan<'a>(
    root: &Folder,
    excludes: &'a Excludes,
    known: impl Iterator<Item = &'a Name>,
    set_apart: &'a [Name],
) -> Result<Scan> {
    let known: HashSet<&[u8]> = known.map(Vec::as_slice).collect();
    let mut known_folders: HashSet<&[u8]> = HashSet::new();
    for name in &known {
        folder::parents(name).all(|parent| known_folders.insert(parent));
    }
    let scan = Scan {
        started: SystemTime::now(),
        files: Vec::with_capacity(known.len()),
        left_out: Vec::new(),
        empty_folders: Vec::new(),
        has_locked_folder: false,
    };
    let mut walk = Walk { excludes, known, known_folders, set_apart, scan, new_files: 0, new_bytes: 0 };
    let rules = Rules::new(None, b"", excludes.patterns.clone());
    walk.folder(
        root.handle(),
        b"",
        Place { rules: &rules, everywhere: &rules, is_ignored: false, depth: 0 },
    )?;
    Ok(walk.scan)
}

/// One ignore file, and those that it overrides.
struct Rules<'a> {
    outer: Option<&'a Rules<'a>>,
    prefix: usize,
    patterns: String,
    /// Most folders hold no new file, and never need this.
    matcher: OnceCell<Gitignore>,
}

impl<'a> Rules<'a> {
    fn new(outer: Option<&'a Rules<'a>>, folder: &[u8], patterns: String) -> Self {
        let prefix = folder.len() + usize::from(!folder.is_empty());
        Self { outer, prefix, patterns, matcher: OnceCell::new() }
    }

    fn ignore(&self, name: &[u8], is_folder: bool, ignore_case: bool) -> bool {
        let matcher = self.matcher.get_or_init(|| matcher(&self.patterns, ignore_case));
        match matcher.matched(path(&name[self.prefix..]), is_folder) {
            ignore::Match::None => self.outer.is_some_and(|outer| outer.ignore(name, is_folder, ignore_case)),
            verdict => verdict.is_ignore(),
        }
    }
}

/// A pattern that cannot be read matches nothing, as in git.
pub fn matcher(patterns: &str, ignore_case: bool) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    let _ = builder.case_insensitive(ignore_case);
    // To git, braces are plain characters.
    let patterns = patterns.replace("\\{", "{").replace("\\}", "}").replace('{', "\\{").replace('}', "\\}");
    for line in patterns.lines() {
        let _ = builder.add_line(None, line.trim_start_matches('\u{feff}'));
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

#[derive(Clone, Copy)]
struct Place<'a> {
    rules: &'a Rules<'a>,
    everywhere: &'a Rules<'a>,
    /// An ignored folder is entered only for the known files in it.
    is_ignored: bool,
    depth: usize,
}

struct Walk<'a> {
    excludes: &'a Excludes,
    known: HashSet<&'a [u8]>,
    known_folders: HashSet<&'a [u8]>,
    set_apart: &'a [Name],
    scan: Scan,
    new_files: u64,
    new_bytes: u64,
}

impl Walk<'_> {
    fn folder(&mut self, handle: BorrowedFd, folder: &[u8], mut place: Place) -> Result<()> {
        if place.depth > DEPTH_LIMIT {
            return Err(format!("folders are nested over {DEPTH_LIMIT} deep")).cannot("list", path(folder));
        }
        let mut entries = list(handle).cannot("list", path(folder))?;
        entries.sort_unstable();
        if entries.is_empty() && !folder.is_empty() {
            self.scan.empty_folders.push(folder.to_vec());
        }
        let has = |wanted: &[u8]| entries.iter().any(|entry| entry == wanted);
        if has(b".git") || self.excludes.submodules.iter().any(|submodule| submodule == folder) {
            place.rules = place.everywhere;
        }
        let own = has(b".gitignore").then(|| folder::read_file(handle, b".gitignore").ok()).flatten();
        let own = own.map(|(_, bytes)| Rules::new(Some(place.rules), folder, folder::text(&bytes)));
        let place = Place { rules: own.as_ref().unwrap_or(place.rules), depth: place.depth + 1, ..place };
        entries.iter().try_for_each(|entry| self.entry(handle, entry, folder::join(folder, entry), place))
    }

    fn entry(&mut self, parent: BorrowedFd, entry: &[u8], name: Name, place: Place) -> Result<()> {
        let status = match fs::statat(parent, entry, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => return Ok(()),
            stat => Status::from(stat.cannot("look at", path(&name))?),
        };
        let left_out = match status.kind {
            _ if entry.eq_ignore_ascii_case(b".git") => Some(Kind::Git),
            FileType::Directory => self.enter(parent, entry, &name, &status, place)?,
            FileType::RegularFile | FileType::Symlink
                if self.takes(parent, entry, &name, &status, place)? =>
            {
                self.scan.files.push((name, status));
                return Ok(());
            }
            FileType::RegularFile | FileType::Symlink => Some(Kind::File),
            _ => Some(Kind::Disposable),
        };
        self.scan.left_out.extend(left_out.map(|kind| (name, kind)));
        Ok(())
    }

    fn is_ignored(&self, name: &Name, is_folder: bool, place: Place) -> bool {
        place.is_ignored
            || self.set_apart.contains(name)
            || place.rules.ignore(name, is_folder, self.excludes.ignore_case)
    }

    fn takes(
        &mut self,
        parent: BorrowedFd,
        entry: &[u8],
        name: &Name,
        status: &Status,
        place: Place,
    ) -> Result<bool> {
        if self.known.contains(&name[..]) {
            return Ok(true);
        }
        let is_unreadable = || {
            status.kind.is_file()
                && fs::accessat(parent, entry, fs::Access::READ_OK, AtFlags::empty()).is_err()
        };
        if status.size > FILE_LIMIT
            || is_secret(path(name))
            || self.is_ignored(name, false, place)
            || is_unreadable()
        {
            return Ok(false);
        }
        self.new_files += 1;
        self.new_bytes += status.size;
        if self.new_files > NEW_FILES_LIMIT || self.new_bytes > NEW_BYTES_LIMIT {
            let (gigabytes, last) = (NEW_BYTES_LIMIT >> 30, folder::text(name));
            let message =
                format!("over {NEW_FILES_LIMIT} files or {gigabytes} GiB are untracked, such as {last}");
            return Err(Error::usage(message).hint("list what is not source in .gitignore"));
        }
        Ok(true)
    }

    /// Walks a folder, or says why it is left out.
    fn enter(
        &mut self,
        parent: BorrowedFd,
        entry: &[u8],
        name: &Name,
        status: &Status,
        place: Place,
    ) -> Result<Option<Kind>> {
        self.scan.has_locked_folder |= status.permissions & 0o700 != 0o700;
        let is_known = self.known_folders.contains(&name[..]);
        let is_ignored = self.is_ignored(name, true, place);
        let handle = match folder::open_folder(parent, entry) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(None),
            Err(Errno::ACCESS) if !is_known => return Ok(Some(Kind::Folder)),
            opened => opened.cannot("list", path(name))?,
        };
        let has_file = |marker: &str| {
            fs::statat(&handle, marker, AtFlags::SYMLINK_NOFOLLOW)
                .is_ok_and(|stat| Status::from(stat).kind.is_file())
        };
        if !is_known {
            let is_cache = entry == b"__pycache__" || has_file("CACHEDIR.TAG");
            if has_file("pyvenv.cfg") || (is_dependency_name(entry) && (is_ignored || is_cache)) {
                return Ok(Some(Kind::Dependencies));
            }
            if is_cache {
                return Ok(Some(Kind::Disposable));
            }
            // A `.git` file marks another work tree.
            if is_ignored || (has_file(".git") && !self.excludes.submodules.contains(name)) {
                return Ok(Some(Kind::Folder));
            }
        }
        // An ignore rule of the outer repository does not reach into a submodule.
        let is_ignored = is_ignored && !self.excludes.submodules.contains(name);
        self.folder(handle.as_fd(), name, Place { is_ignored, ..place }).map(|()| None)
    }
}

fn list(handle: BorrowedFd) -> rustix::io::Result<Vec<Name>> {
    let names = Dir::read_from(handle)?.map(|entry| Ok(entry?.file_name().to_bytes().to_vec()));
    names.filter(|name| !matches!(name.as_deref(), Ok(b"." | b".."))).collect()
}
