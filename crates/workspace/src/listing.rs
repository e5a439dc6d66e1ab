//! What a folder held at its last snapshot, so that the next one reads only what has changed.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use subcontract_core::{Result, Snapshot};

use crate::blob::Blob;
use crate::folder::{FILE_LIMIT, Folder, Name, Status};
use crate::import::Import;
use crate::repository::Repository;
use crate::walk::Scan;
use crate::{disk, git};

/// The stamp of a file that has to be read again.
pub const UNSURE: u64 = 0;
const END: &[u8] = b"end";

#[derive(Clone, Copy, PartialEq)]
pub struct Entry {
    pub blob: Blob,
    pub stamp: u64,
}

#[derive(Default)]
pub struct Listing {
    /// It may hold more than `files`: the secrets that a tree is not given.
    pub snapshot: Option<Snapshot>,
    pub files: BTreeMap<Name, Entry>,
}

/// Some file systems keep whole seconds, or pairs of them.
fn is_coarse(status: &Status) -> bool {
    status.changed.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|time| time.subsec_nanos() == 0)
}

/// The stamp of a file that went through `mark_written`.
pub fn written_stamp(status: &Status) -> u64 {
    if is_coarse(status) { UNSURE } else { status.stamp }
}

/// A file that was changed just before the scan could be changed again and keep its stamp.
fn scanned_stamp(status: &Status, started: SystemTime) -> u64 {
    let tick = Duration::from_millis(if is_coarse(status) { 2020 } else { 20 });
    if status.changed + tick > started { UNSURE } else { status.stamp }
}

impl Listing {
    /// `None` if it is missing or torn.
    pub fn load(path: &Path) -> Result<Option<Self>> {
        Ok(disk::read(path)?.and_then(|bytes| Self::parse(&bytes)))
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut records = bytes.strip_suffix(END)?.strip_suffix(b"\0")?.split(|&byte| byte == 0);
        let snapshot = serde_json::from_slice(records.next()?).ok()?;
        let entry = |record| {
            let ([mode, id, stamp], name) = git::words_and_name(record)?;
            Some((name.to_vec(), Entry { blob: Blob::parse(mode, id)?, stamp: stamp.parse().ok()? }))
        };
        Some(Self { snapshot, files: records.map(entry).collect::<Option<_>>()? })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let mut bytes = serde_json::to_vec(&self.snapshot).expect("a snapshot is plain data");
        for (name, entry) in &self.files {
            write!(bytes, "\0{} {}\t", entry.blob, entry.stamp).expect("memory takes any write");
            bytes.extend(name);
        }
        bytes.push(0);
        bytes.extend(END);
        disk::replace(path, &bytes)
    }

    /// Takes a snapshot of the scanned files, and saves the listing if it has changed. Files in
    /// `written` are read whatever their stamps say. No process starts if the files are the same.
    pub fn record(
        mut self,
        repository: &Repository,
        folder: &mut Folder,
        scan: &Scan,
        written: &[Name],
        path: &Path,
    ) -> Result<Snapshot> {
        let mut next = Next { repository, last: self.snapshot.clone(), import: None };
        let found: HashSet<&[u8]> = scan.files.iter().map(|(name, _)| &name[..]).collect();
        let written: HashSet<&Name> = written.iter().collect();
        for (name, _) in self.files.extract_if(.., |name, _| !found.contains(&name[..])) {
            next.import()?.delete(&name);
        }
        let mut has_new_stamps = false;
        for (name, status) in &scan.files {
            let known = self.files.get(name).copied();
            let is_unchanged =
                known.is_some_and(|entry| entry.stamp == status.stamp) && !written.contains(name);
            // A file that has grown too large stays as it last was, and the large one is kept apart.
            if is_unchanged || status.size > FILE_LIMIT {
                continue;
            }
            let Some((blob, bytes)) = folder.read(name)? else {
                self.files.remove(name);
                next.import()?.delete(name);
                continue;
            };
            if known.is_none_or(|entry| entry.blob != blob) {
                next.import()?.write(name, blob.mode, &bytes);
            }
            let entry = Entry { blob, stamp: scanned_stamp(status, scan.started) };
            has_new_stamps |= self.files.insert(name.clone(), entry) != Some(entry);
        }
        let snapshot = next.finish()?;
        if self.snapshot.replace(snapshot.clone()).as_ref() != Some(&snapshot) || has_new_stamps {
            self.save(path)?;
        }
        Ok(snapshot)
    }
}

/// The next snapshot, which starts git at the first difference from the last.
struct Next<'a> {
    repository: &'a Repository,
    last: Option<Snapshot>,
    import: Option<Import>,
}

impl Next<'_> {
    fn import(&mut self) -> Result<&mut Import> {
        let import = match self.import.take() {
            Some(import) => import,
            None => self.repository.begin(self.last.as_ref().map(|last| &last.tree[..]))?,
        };
        Ok(self.import.insert(import))
    }

    fn finish(self) -> Result<Snapshot> {
        match (self.import, self.last) {
            (None, Some(last)) => Ok(last),
            (Some(import), last) => self.repository.finish(import, last.and_then(|last| last.head)),
            (None, None) => self.repository.finish(self.repository.begin(None)?, None),
        }
    }
}
