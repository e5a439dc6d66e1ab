//! A folder that holds a snapshot's files, and can be turned into another snapshot's cheaply.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use subcontract_core::{Result, Snapshot};

use crate::access::Access;
use crate::blob::Blob;
use crate::both::both;
use crate::disk::{self, Cannot};
use crate::folder::{self, Folder, Name, path};
use crate::listing::{self, Entry, Listing, UNSURE};
use crate::repository::Repository;
use crate::walk::{self, Excludes, Kind};

/// `files` is the copy itself; the rest of the folder is ours, and no agent can reach it.
#[derive(Clone)]
pub struct Replica(pub PathBuf);

impl Replica {
    pub fn create(folder: PathBuf) -> Result<Self> {
        let copy = Self(folder);
        disk::make_folder(&copy.files())?;
        disk::replace(&copy.0.join("origin"), copy.origin()?.as_bytes())?;
        Listing::default().save(&copy.listing_path())?;
        Ok(copy)
    }

    pub fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    pub fn listing_path(&self) -> PathBuf {
        self.0.join("listing")
    }

    pub fn listing(&self) -> Result<Listing> {
        Listing::load(&self.listing_path())?
            .ok_or("it is missing or damaged")
            .cannot("read", &self.listing_path())
    }

    fn origin(&self) -> Result<String> {
        Ok(format!("{} {}", boot(), self.files().metadata().cannot("find", &self.files())?.ino()))
    }

    /// Copies are not synced, so one from before a restart, or out of an archive, may be anything.
    pub fn is_trusted(&self) -> bool {
        let recorded = disk::read(&self.0.join("origin")).ok().flatten();
        recorded.is_some() && recorded == self.origin().ok().map(String::into_bytes)
    }

    /// Takes out all that the listing does not vouch for, and returns the listing of what is left.
    /// `None` if a folder's permissions were changed, which would hinder the next agent.
    pub fn tidy(
        &self,
        repository: &Repository,
        excludes: &Excludes,
        set_apart: &[Name],
        mut keep: impl FnMut(&mut Folder, &[u8]) -> Result<()>,
    ) -> Result<Option<Listing>> {
        let (mut files, old) = (Folder::open(&self.files())?, self.listing()?);
        let scan = walk::scan(&files, excludes, old.files.keys(), set_apart)?;
        let (mut vouched, mut unwanted) = (Vec::with_capacity(scan.files.len()), Vec::new());
        for (name, status) in scan.files {
            let entry = old.files.get(&name).copied();
            let is_plain = status.links == 1 && status.permissions & 0o600 == 0o600;
            match entry {
                Some(entry) if entry.stamp == status.stamp && is_plain => vouched.push((name, entry)),
                Some(entry) if files.holds(&name, entry.blob)? => unwanted.push((name, Kind::Disposable)),
                _ => unwanted.push((name, Kind::File)),
            }
        }
        unwanted.extend(scan.left_out);
        for (name, kind) in &unwanted {
            if matches!(kind, Kind::File | Kind::Folder) {
                keep(&mut files, name)?;
            }
        }
        if scan.has_locked_folder {
            return Ok(None);
        }
        for name in unwanted.iter().map(|(name, _)| name).chain(&scan.empty_folders) {
            match files.status(name)? {
                Some(found) if found.kind.is_dir() => {
                    repository.trash.throw(&self.files().join(path(name)))?
                }
                _ => files.remove_file(name)?,
            }
            files.prune(name);
        }
        Ok(Some(Listing { snapshot: old.snapshot, files: vouched.into_iter().collect() }))
    }

    /// Makes the files that differ between `old` and `to` as `wanted` has them. `make_room` is given
    /// whatever else is found in a new file's place.
    pub fn update(
        &self,
        repository: &Repository,
        old: &BTreeMap<Name, Blob>,
        listing: &Listing,
        (to, wanted): (&Snapshot, BTreeMap<Name, Blob>),
        mut make_room: impl FnMut(&mut Folder, &[u8], Blob) -> Result<()>,
    ) -> Result<()> {
        let mut files = Folder::open(&self.files())?;
        for name in old.keys().filter(|name| !wanted.contains_key(*name)) {
            if files.status(name)?.is_some_and(|found| !found.kind.is_dir()) {
                files.remove_file(name)?;
            }
            files.prune(name);
        }
        let stamp = |name: &Name, blob| {
            listing.files.get(name).filter(|it| it.blob == blob).map_or(UNSURE, |it| it.stamp)
        };
        let mut entries: BTreeMap<_, _> = wanted
            .iter()
            .map(|(name, &blob)| (name.clone(), Entry { blob, stamp: stamp(name, blob) }))
            .collect();
        let differing: Vec<_> =
            wanted.into_iter().filter(|(name, blob)| old.get(name) != Some(blob)).collect();
        repository.read_blobs(&differing, |name, blob, bytes| {
            if !old.contains_key(name) {
                make_room(&mut files, name, blob)?;
            } else {
                files.remove_file(name)?;
            }
            let status = match files.create(name, blob.mode, bytes)? {
                Some(file) => Some(folder::mark_written(&file).cannot("write", path(name))?),
                None => files.status(name)?,
            };
            entries.insert(
                name.clone(),
                Entry { blob, stamp: status.as_ref().map_or(UNSURE, listing::written_stamp) },
            );
            Ok(())
        })?;
        Listing { snapshot: Some(to.clone()), files: entries }.save(&self.listing_path())
    }

    /// Makes it hold `to` and nothing else, whatever it was used for before.
    pub fn fill(&self, repository: &Repository, to: &Snapshot, access: &Access) -> Result<()> {
        let tidy = || self.tidy(repository, &Excludes::default(), &[], |_, _| Ok(()));
        let (listing, wanted) = both(tidy, || visible(repository, to, access))?;
        let listing = listing.ok_or("a folder in it is locked").cannot("reuse", &self.0)?;
        let old = listing.files.iter().map(|(name, entry)| (name.clone(), entry.blob)).collect();
        self.update(repository, &old, &listing, (to, wanted), |_, _, _| Ok(()))
    }
}

/// The files of `snapshot` that a copy gets.
pub fn visible(
    repository: &Repository,
    snapshot: &Snapshot,
    access: &Access,
) -> Result<BTreeMap<Name, Blob>> {
    let mut files = repository.files(snapshot)?;
    files.retain(|name, _| !access.hides(name));
    Ok(files)
}

/// Differs after every restart of the machine.
fn boot() -> &'static str {
    static BOOT: OnceLock<String> = OnceLock::new();
    BOOT.get_or_init(|| {
        #[cfg(target_os = "linux")]
        let id = std::fs::read("/proc/sys/kernel/random/boot_id");
        #[cfg(not(target_os = "linux"))]
        let id = std::process::Command::new("/usr/sbin/sysctl")
            .args(["-n", "kern.bootsessionuuid"])
            .output()
            .map(|output| output.stdout);
        // Not knowing, we trust only what this process made.
        id.map_or_else(|_| disk::random_name(), |id| folder::text(&id))
    })
}
