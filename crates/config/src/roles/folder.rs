//! Reading the role files under one folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use subcontract_core::{Error, Result};
use walkdir::{DirEntry, WalkDir};

use super::front_matter::claimed_name;
use super::{Role, Roles, identity};
use crate::boundary::{Boundary, is_absent};
use crate::read_text;
use crate::text::{Flaw, printable};

pub(super) const FILE_LIMIT: u64 = 1 << 20;
const ENTRY_LIMIT: usize = 10_000;
const DEPTH_LIMIT: usize = 8;
const NAME_LIMIT: usize = 128;

/// How one dialect's files are read.
pub(super) struct Format {
    pub extension: &'static str,
    pub naming: Naming,
    /// `None` for a file that is no role.
    pub read: fn(&str) -> Result<Option<Role>, Flaw>,
}

pub(super) enum Naming {
    /// The `name` field, else the file's name.
    Field,
    /// The file's name, less `.agent`.
    File,
    /// The path below the folder.
    Path,
}

pub(super) struct Folder<'a> {
    /// It may also be a single file.
    pub path: &'a Path,
    pub boundary: &'a Boundary,
    pub format: &'a Format,
    /// A plugin's roles are named `plugin:subfolder:name`.
    pub plugin: Option<&'a str>,
}

impl Folder<'_> {
    pub fn load(&self, roles: &mut Roles) {
        let mut found: BTreeMap<String, Result<Role>> = BTreeMap::new();
        for (path, allowed) in self.files(roles) {
            let Some((name, result)) = self.read(&path, allowed) else { continue };
            match (found.get_mut(&identity(&name)), result) {
                (Some(Ok(first)), Ok(_)) => {
                    first.warnings.push(format!("{} has the same name, and is not used", path.display()));
                }
                (Some(Err(_)), Ok(_)) => {}
                (Some(Err(_)), Err(error)) => roles.problems.push(error.to_string()),
                (_, result) => drop(found.insert(identity(&name), result)),
            }
        }
        for (name, result) in found {
            match result {
                Ok(role) => roles.add(role),
                Err(error) => roles.add_broken(&name, error),
            }
        }
    }

    /// The files with this format's extension, each with the boundary's verdict.
    fn files(&self, roles: &mut Roles) -> Vec<(PathBuf, Result<()>)> {
        let mut files = Vec::new();
        if is_absent(self.path) {
            return files;
        }
        let mut walk = WalkDir::new(self.path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| entry.depth() == 0 || !is_passed_over(entry));
        for count in 0.. {
            let Some(entry) = walk.next() else { break };
            if count > ENTRY_LIMIT {
                roles.add_unreadable(&unreadable(self.path, format!("it has over {ENTRY_LIMIT} entries")));
                break;
            }
            let (path, allowed) = match entry {
                Ok(entry) => {
                    let allowed = self.admit(&entry);
                    if allowed.is_err() && entry.file_type().is_dir() {
                        walk.skip_current_dir();
                    }
                    (entry.into_path(), allowed)
                }
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => {
                    let path = error.path().unwrap_or(self.path).to_owned();
                    let cause = error.io_error().map(ToString::to_string).unwrap_or_default();
                    let error = unreadable(&path, cause);
                    (path, Err(error))
                }
            };
            if path.extension().is_some_and(|found| found.eq_ignore_ascii_case(self.format.extension)) {
                files.push((path, allowed));
            } else if let Err(error) = allowed
                && (path == self.path || path.is_dir())
            {
                roles.add_unreadable(&error);
            }
        }
        files
    }

    /// Only a link can leave a folder that is inside the boundary, which spares most files the check.
    fn admit(&self, entry: &DirEntry) -> Result<()> {
        let kind = entry.file_type();
        if kind.is_dir() && entry.depth() > DEPTH_LIMIT {
            return Err(unreadable(entry.path(), format!("it is over {DEPTH_LIMIT} folders deep")));
        }
        let is_plain = entry.depth() > 0 && !entry.path_is_symlink() && (kind.is_file() || kind.is_dir());
        if is_plain { Ok(()) } else { self.boundary.check(entry.path()) }
    }

    /// The name that the file claims, and its role.
    fn read(&self, path: &Path, allowed: Result<()>) -> Option<(String, Result<Role>)> {
        if let Err(error) = allowed {
            return Some((self.name(path, None), Err(error)));
        }
        let text = match read_text(path, FILE_LIMIT) {
            Ok(text) => text,
            Err(error) => return Some((self.name(path, claimed_name(&start_of(path))), Err(error))),
        };
        Some(match (self.format.read)(&text).transpose()? {
            Ok(role) => {
                let name = self.name(path, Some(role.name.as_str()).filter(|name| !name.is_empty()));
                (name.clone(), named(role, name, path))
            }
            Err(flaw) => (self.name(path, claimed_name(&text)), Err(flaw.in_file(path))),
        })
    }

    fn name(&self, path: &Path, written: Option<&str>) -> String {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let stem = stem.strip_suffix(".agent").unwrap_or(&stem);
        let below = path.strip_prefix(self.path).ok().and_then(Path::parent).unwrap_or(Path::new(""));
        let subfolders = below.iter().filter_map(|part| part.to_str());
        let (parts, separator): (Vec<&str>, _) = match (&self.format.naming, self.plugin) {
            (_, Some(plugin)) => {
                ([plugin].into_iter().chain(subfolders).chain([written.unwrap_or(stem)]).collect(), ":")
            }
            (Naming::Path, None) => (subfolders.chain([stem]).collect(), "/"),
            (Naming::Field, None) => return written.unwrap_or(stem).to_owned(),
            (Naming::File, None) => return stem.to_owned(),
        };
        parts.join(separator)
    }
}

/// Gives a role its name and source. Names are shown in terminals and to models.
pub(super) fn named(role: Role, name: String, path: &Path) -> Result<Role> {
    if name.trim().is_empty() || name.len() > NAME_LIMIT || name.contains(char::is_control) {
        let problem = format!("a role's name is one line of up to {NAME_LIMIT} bytes");
        return Err(Flaw::new(1, problem).in_file(path));
    }
    Ok(Role { name, source: path.display().to_string(), ..role })
}

/// Enough of a file that is too large, or not UTF-8, to find the name that it claims.
fn start_of(path: &Path) -> String {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(4096).read_to_end(&mut bytes));
    read.map(|_| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default()
}

/// Editors' leftovers, and what people keep beside their roles.
fn is_passed_over(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    let others =
        ["readme.md", "skill.md", "agents.md", "changelog.md", "license.md", "skills", "node_modules"];
    name.starts_with('.') || name.ends_with(".chain.md") || others.contains(&name.as_str())
}

fn unreadable(path: &Path, cause: String) -> Error {
    Error::usage(printable(format!("cannot read {}: {cause}", path.display())))
}
