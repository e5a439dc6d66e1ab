//! Listing files through the view's handles, in name order, as git would not ignore them.
//!
//! A walk by path could be led outside by a link that is swapped in, or be held for ever by a
//! `.gitignore` that is a pipe.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::GlobMatcher;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::{AtFlags, Dir, FileType, OFlags};

use crate::files::Files;
use crate::guard::Access;
use crate::open;
use crate::place::Place;

const IGNORE_FILE_BYTES: usize = 1 << 20;
/// A later one wins.
const IGNORE_FILES: [&str; 2] = [".git/info/exclude", ".gitignore"];

/// The ignore files in force in a folder, outermost first.
type Rules = Arc<Vec<Arc<Gitignore>>>;

/// Yields files and links, and follows no link.
pub struct Walk<'a> {
    files: &'a Files,
    start: PathBuf,
    only: Option<GlobMatcher>,
    /// The next is last.
    pending: Vec<(Place, FileType, Rules)>,
    heeds_rules: bool,
}

impl<'a> Walk<'a> {
    /// `only` is matched against paths from `start`.
    pub fn new(files: &'a Files, start: Place, kind: FileType, only: Option<GlobMatcher>) -> Self {
        let name = start.name.clone();
        let mut walk = Self { files, start: name.clone(), only, pending: Vec::new(), heeds_rules: true };
        let mut rules = Rules::default();
        if kind == FileType::Directory {
            let above: Vec<_> = name.ancestors().skip(1).take(start.relative().iter().count()).collect();
            for folder in above.into_iter().rev().map(|folder| files.locate(folder.into())) {
                walk.heeds_rules &= !is_ignored(&rules, &folder.name, true);
                if files.closed(&folder, Access::Read).is_none() {
                    rules = walk.rules_in(&folder, rules);
                }
            }
            // Whoever names an ignored folder wants what is in it.
            walk.heeds_rules &= !is_ignored(&rules, &name, true);
        }
        walk.pending.push((start, kind, rules));
        walk
    }

    fn enter(&mut self, folder: &Place, mut rules: Rules) -> io::Result<()> {
        let entries = self.files.entries(folder)?;
        if entries.iter().any(|(place, _)| has_name(place, ".git") || has_name(place, ".gitignore")) {
            rules = self.rules_in(folder, rules);
        }
        for (place, kind) in entries.into_iter().rev() {
            let is_folder = kind == FileType::Directory;
            let is_wanted = |only: &GlobMatcher| {
                place.name.strip_prefix(&self.start).is_ok_and(|rest| only.is_match(rest))
            };
            if !has_name(&place, ".git")
                && (is_folder || self.only.as_ref().is_none_or(is_wanted))
                && !(self.heeds_rules && is_ignored(&rules, &place.name, is_folder))
            {
                self.pending.push((place, kind, rules.clone()));
            }
        }
        Ok(())
    }

    /// As in git, an ignore file or a line that cannot be read ignores nothing.
    fn rules_in(&self, folder: &Place, mut rules: Rules) -> Rules {
        let mut builder = GitignoreBuilder::new(&folder.name);
        for name in IGNORE_FILES.iter().filter(|_| self.heeds_rules) {
            let file = self.files.open(&folder.child(name), OFlags::RDONLY);
            let bytes = file.and_then(|file| open::content(&file, IGNORE_FILE_BYTES)).unwrap_or_default();
            for line in encoding_rs::UTF_8.decode(&bytes).0.lines() {
                let _ = builder.add_line(None, line);
            }
        }
        if let Some(matcher) = builder.build().ok().filter(|matcher| !matcher.is_empty()) {
            Arc::make_mut(&mut rules).push(Arc::new(matcher));
        }
        rules
    }
}

impl Iterator for Walk<'_> {
    /// `Err` is a folder that could not be listed.
    type Item = Result<(Place, FileType), Place>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (place, kind, rules) = self.pending.pop()?;
            if kind != FileType::Directory {
                return Some(Ok((place, kind)));
            }
            if self.enter(&place, rules).is_err() {
                return Some(Err(place));
            }
        }
    }
}

impl Files {
    /// What the agent may see of a folder, in name order.
    pub(crate) fn entries(&self, folder: &Place) -> io::Result<Vec<(Place, FileType)>> {
        let mut listing = Dir::new(self.open(folder, OFlags::DIRECTORY)?)?;
        let mut entries = Vec::new();
        while let Some(entry) = listing.read().transpose()? {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let kind = match entry.file_type() {
                FileType::Unknown => rustix::fs::statat(listing.fd()?, name, AtFlags::SYMLINK_NOFOLLOW)
                    .map_or(FileType::Unknown, |found| FileType::from_raw_mode(found.st_mode)),
                kind => kind,
            };
            let place = folder.child(name);
            let visible = match kind {
                FileType::Directory if name != "." && name != ".." => {
                    Some(self.locate(place.name)).filter(|place| self.closed(place, Access::Read).is_none())
                }
                FileType::RegularFile | FileType::Symlink => {
                    Some(place).filter(|place| !self.is_hidden(place, Access::Read))
                }
                _ => None,
            };
            entries.extend(visible.map(|place| (place, kind)));
        }
        entries.sort_unstable_by(|(left, _), (right, _)| left.name.as_os_str().cmp(right.name.as_os_str()));
        Ok(entries)
    }
}

fn has_name(place: &Place, name: &str) -> bool {
    let path = place.name.as_os_str().as_bytes();
    path.strip_suffix(name.as_bytes()).is_some_and(|folder| folder.ends_with(b"/"))
}

fn is_ignored(rules: &Rules, name: &Path, is_folder: bool) -> bool {
    let mut verdicts = rules.iter().rev().map(|matcher| matcher.matched(name, is_folder));
    verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
}
