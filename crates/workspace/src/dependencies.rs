//! Giving an agent's commands the user's dependency folders, without letting them change those.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use subcontract_core::Result;
use subcontract_sandbox::Overlay;
use walkdir::WalkDir;

use crate::clone::{self, Relocation};
use crate::disk::{self, Cannot};
use crate::folder::{self, Folder, Name, path};
use crate::listing::{self, UNSURE};
use crate::tree::Tree;

/// Where cargo records what it has built, and when.
const FINGERPRINTS: &str = ".fingerprint";

/// From the home folder. Package managers write there even when they fetch nothing.
const CACHES: [&str; 17] = [
    ".bun/install/cache",
    ".cache/composer",
    ".cache/deno",
    ".cache/go-build",
    ".cache/node",
    ".cache/pip",
    ".cache/pnpm",
    ".cache/pypoetry",
    ".cache/uv",
    ".cache/yarn",
    ".gradle/caches",
    ".local/share/pnpm/store",
    ".m2/repository",
    ".npm",
    ".nuget/packages",
    ".yarn/berry",
    "go/pkg",
];

/// The parts of cargo's home, each with the depth below which cargo adds nothing.
const CARGO_PARTS: [(&str, usize); 8] = [
    ("bin", 0),
    ("config", 0),
    ("config.toml", 0),
    ("git/checkouts", 2),
    ("git/db", 1),
    ("registry/cache", 2),
    ("registry/index", usize::MAX),
    ("registry/src", 2),
];

/// The parts of a lent folder that the tree gets.
///
/// Of cargo's `target` those are the profiles whose records we can freeze. Anything else there,
/// such as a profile that the user builds later, would pass for a build of the agent's sources.
fn parts(checkout: &Path, name: &[u8]) -> Vec<Name> {
    let folder = checkout.join(path(name));
    let mut profiles = Vec::new();
    if folder.ends_with("target") || folder.join(".rustc_info.json").exists() {
        let mut entries = WalkDir::new(&folder)
            .min_depth(1)
            .max_depth(3)
            .into_iter()
            .filter_entry(|it| it.file_type().is_dir());
        while let Some(entry) = entries.next() {
            if let Some(profile) = entry.ok().filter(|entry| entry.path().join(FINGERPRINTS).is_dir()) {
                profiles.extend(profile.path().strip_prefix(checkout).map(folder::name_of));
                entries.skip_current_dir();
            }
        }
    }
    let is_cargos = !profiles.is_empty() || folder.join(".rustc_info.json").exists();
    let is_cargos = is_cargos || (folder.ends_with("target") && folder.with_file_name("Cargo.toml").exists());
    if is_cargos { profiles } else { vec![name.to_vec()] }
}

impl Tree {
    fn lent_parts(&self, checkout: &Path) -> Vec<Name> {
        let folders = self.layout.loans.iter().filter(|loan| loan.is_folder());
        folders
            .flat_map(|loan| parts(checkout, &loan.name))
            .filter(|part| checkout.join(path(part)).is_dir())
            .collect()
    }

    pub fn clone_dependencies(&mut self, checkout: &Path) -> Result<()> {
        if self.layout.is_cloned {
            return Ok(());
        }
        let (tree, parts) = (self.copy.files(), self.lent_parts(checkout));
        for part in &parts {
            clone::into_tree(checkout, &tree, part, Some(Relocation { checkout, tree: &tree }))?;
        }
        if parts.iter().any(|part| checkout.join(path(part)).join(FINGERPRINTS).is_dir()) {
            self.touch_sources()?;
        }
        self.layout.is_cloned = true;
        self.save()
    }

    pub fn overlay_dependencies(&mut self, checkout: &Path) -> Result<Vec<Overlay>> {
        if self.layout.overlaid.is_none() && !self.layout.is_cloned {
            let parts = self.lent_parts(checkout);
            let mut has_cargo = false;
            for part in &parts {
                has_cargo |=
                    freeze_fingerprints(&checkout.join(path(part)), &self.overlay(part).join("upper"))?;
            }
            if has_cargo {
                self.touch_sources()?;
            }
            self.layout.overlaid = Some(parts);
            self.save()?;
        }
        let (mut files, mut overlays) = (Folder::open(&self.copy.files())?, Vec::new());
        for part in self.layout.overlaid.iter().flatten() {
            let lower = checkout.join(path(part));
            // The mount point is made here, where a link of the agent's cannot lead it astray.
            if lower.is_dir() && files.make_folder(part).is_ok() {
                overlays.push(self.overlay_on(lower, part));
            }
        }
        Ok(overlays)
    }

    pub fn overlay_caches(&self, home: &Path, cargo_home: &Path) -> Vec<Overlay> {
        let caches = CACHES
            .iter()
            .map(|cache| home.join(cache))
            .chain(["registry", "git"].map(|it| cargo_home.join(it)));
        let caches = caches.filter_map(|cache| cache.canonicalize().ok()).filter(|cache| cache.is_dir());
        caches.map(|cache| self.overlay_on(cache.clone(), &folder::name_of(&cache))).collect()
    }

    /// Without mounts: a home for cargo that takes new crates, and links to those that the user has.
    pub fn link_cargo_home(&self, users: &Path) -> Result<PathBuf> {
        let (home, stage) = (self.overlays().join("cargo"), self.overlays().join("cargo.partial"));
        if home.exists() {
            return Ok(home);
        }
        disk::remove(&stage)?;
        disk::make_folder(&stage)?;
        for (part, depth) in CARGO_PARTS {
            for entry in WalkDir::new(users.join(part)).max_depth(depth).into_iter().flatten() {
                let at = stage.join(entry.path().strip_prefix(users).expect("the walk stays below its root"));
                match entry.depth() < depth
                    && entry.path().is_dir()
                    && (entry.depth() == 0 || !entry.path_is_symlink())
                {
                    true => disk::make_folder(&at)?,
                    false => symlink(entry.path(), &at).cannot("make", &at)?,
                }
            }
        }
        disk::rename(&stage, &home).map(|()| home)
    }

    fn overlay_on(&self, lower: PathBuf, name: &[u8]) -> Overlay {
        let folder = self.overlay(name);
        Overlay { at: lower.clone(), lower, upper: folder.join("upper"), work: folder.join("work") }
    }

    /// Cargo goes by time, so sources older than the user's build would be taken as built.
    fn touch_sources(&self) -> Result<()> {
        let (mut files, mut listing) = (Folder::open(&self.copy.files())?, self.copy.listing()?);
        for (name, entry) in &mut listing.files {
            if let Some((before, after)) = files.touch(name)? {
                entry.stamp =
                    if before.stamp == entry.stamp { listing::written_stamp(&after) } else { UNSURE };
            }
        }
        listing.save(&self.copy.listing_path())
    }
}

/// An overlay shows its lower folder live. If the user's next build showed through, cargo would
/// find it newer than the agent's edit, and run the user's binary. So the agent gets a copy of the
/// records as they are now, which hides the user's. False if `lower` has none.
fn freeze_fingerprints(lower: &Path, upper: &Path) -> Result<bool> {
    let (records, frozen) = (lower.join(FINGERPRINTS), upper.join(FINGERPRINTS));
    if !records.is_dir() {
        return Ok(false);
    }
    disk::remove(&frozen)?;
    clone::copy(&records, &frozen, None)?;
    rustix::fs::setxattr(&frozen, "user.overlay.opaque", b"y", rustix::fs::XattrFlags::empty())
        .cannot("mark", &frozen)?;
    Ok(true)
}
