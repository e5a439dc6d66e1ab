//! From a path that a model gave to a place in its view.
//!
//! Links are resolved here, by name and as the agent's shell would see them. The guards judge the
//! resolved name, and opening it follows no link: one that is swapped in meanwhile only fails the call.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, OFlags};
use subcontract_core::{ToolResult, is_secret};
use subcontract_workspace::Root;

use crate::files::{Attempt, Files};
use crate::open;

const PATH_BYTES: usize = 4096;
const LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Area {
    Project,
    Temp,
    Borrowed(usize),
    /// The rest of the machine, closed but for the paths that the authority allows.
    Host,
}

#[derive(Clone)]
pub struct Place {
    pub area: Area,
    /// Absolute, with no link and no `..`.
    pub name: PathBuf,
    /// How much of `name` names the area's root.
    root_bytes: usize,
    /// It was reached by a link with a secret's name, such as `.env`.
    pub has_secret_alias: bool,
}

impl Place {
    /// From the area's root; on the host, absolute.
    pub fn relative(&self) -> &Path {
        let rest = &self.name.as_os_str().as_bytes()[self.root_bytes..];
        let rest = if self.area == Area::Host { rest } else { rest.strip_prefix(b"/").unwrap_or(rest) };
        Path::new(OsStr::from_bytes(rest))
    }

    pub fn child(&self, name: impl AsRef<Path>) -> Self {
        Self { name: self.name.join(name), has_secret_alias: false, ..*self }
    }
}

impl Files {
    pub(crate) fn resolve(&self, path: &Path) -> Attempt<Place> {
        let bytes = path.as_os_str().as_bytes();
        if bytes.len() > PATH_BYTES || bytes.contains(&0) {
            let complaint = format!("A path has at most {PATH_BYTES} bytes, and no NUL. Give another.");
            return Err(ToolResult::failed(complaint));
        }
        let mut pending: Vec<OsString> =
            self.past_users_link(self.folder().join(path)).iter().rev().map(Into::into).collect();
        let (mut name, mut links, mut has_secret_alias) = (PathBuf::new(), 0, false);
        while let Some(part) = pending.pop() {
            if part == ".." {
                name.pop();
            } else if part != "." {
                name.push(part);
                let Some(target) = self.link_target(&name) else { continue };
                links += 1;
                if links > LINKS {
                    return Err(ToolResult::failed(format!("{} is a loop of links.", path.display())));
                }
                has_secret_alias |= pending.is_empty() && is_secret(&name);
                pending.extend(target.iter().rev().map(Into::into));
                name.pop();
            }
        }
        Ok(Place { has_secret_alias, ..self.locate(name) })
    }

    /// The agent's `/tmp` covers the user's, where a link may lead to the project. A path through
    /// such a link means the project, and must not end up in the temp folder.
    fn past_users_link(&self, path: PathBuf) -> PathBuf {
        if self.locate(path.clone()).area != Area::Temp {
            return path;
        }
        subcontract_workspace::way_into(&self.contract.project, &path)
            .and_then(|(way, real)| Some(real.join(path.strip_prefix(way).ok()?)))
            .unwrap_or(path)
    }

    /// The innermost root that holds `name` decides where it is.
    pub(crate) fn locate(&self, name: PathBuf) -> Place {
        let on_host = |name| Place { area: Area::Host, name, root_bytes: 0, has_secret_alias: false };
        let holders =
            self.root_names().filter_map(|(area, root)| Some((area, root, name.strip_prefix(root).ok()?)));
        let Some((area, root, rest)) = holders.min_by_key(|(.., rest)| rest.as_os_str().len()) else {
            return on_host(name);
        };
        let first = self.root(area).and_then(|root| root.names.first()).unwrap_or(root);
        let renamed = || first.iter().chain(rest).collect();
        match area {
            // The borrowed folders go by the project's first name.
            Area::Project if root != first => self.locate(renamed()),
            Area::Project if self.is_lent(rest) => on_host(self.contract.project.join(rest)),
            Area::Temp if self.allowed().any(|path| lies_below(path, root) && name.starts_with(path)) => {
                on_host(name)
            }
            _ => {
                Place { area, name: renamed(), root_bytes: first.as_os_str().len(), has_secret_alias: false }
            }
        }
    }

    /// Whether this path of the project is within an allowed one that only the checkout has:
    /// a workspace lacks the user's ignored files.
    fn is_lent(&self, path: &Path) -> bool {
        let in_view =
            |path| rustix::fs::statat(&self.view.project.handle, path, AtFlags::SYMLINK_NOFOLLOW).is_ok();
        self.allowed().any(|allowed| {
            allowed.strip_prefix(&self.contract.project).is_ok_and(|rest| {
                !rest.as_os_str().is_empty() && path.starts_with(rest) && !in_view(rest) && allowed.exists()
            })
        })
    }

    fn link_target(&self, name: &Path) -> Option<PathBuf> {
        if self.root_names().any(|(_, root)| root.starts_with(name)) {
            return None;
        }
        let place = self.locate(name.into());
        let target = rustix::fs::readlinkat(self.handle(place.area), place.relative(), Vec::new()).ok()?;
        Some(OsString::from_vec(target.into_bytes()).into())
    }

    fn root_names(&self) -> impl Iterator<Item = (Area, &PathBuf)> {
        let borrowed = (0..self.view.borrowed.len()).map(Area::Borrowed);
        let named = [Area::Project, Area::Temp].into_iter().chain(borrowed).flat_map(|area| {
            self.root(area).into_iter().flat_map(|root| &root.names).map(move |name| (area, name))
        });
        // The checkout's path always leads to the view, so that no call reaches past it.
        named.chain([(Area::Project, &self.contract.project)])
    }

    fn root(&self, area: Area) -> Option<&Root> {
        match area {
            Area::Project => Some(&self.view.project),
            Area::Temp => self.view.temp.as_ref(),
            Area::Borrowed(index) => self.view.borrowed.get(index),
            Area::Host => None,
        }
    }

    /// What `Place::relative` starts from. An absolute path takes no notice of it.
    pub(crate) fn handle(&self, area: Area) -> BorrowedFd<'_> {
        self.root(area).map_or(CWD, |root| root.handle.as_fd())
    }

    pub(crate) fn open(&self, place: &Place, flags: OFlags) -> io::Result<File> {
        open::beneath(self.handle(place.area), place.relative(), flags)
    }

    pub(crate) fn project(&self) -> &Path {
        self.view.project.names.first().unwrap_or(&self.contract.project)
    }

    /// Where relative paths start.
    pub(crate) fn folder(&self) -> PathBuf {
        self.project().iter().chain(&self.contract.folder).collect()
    }

    pub(crate) fn cannot(&self, verb: &str, place: &Place, cause: impl Display) -> ToolResult {
        ToolResult::failed(format!("Cannot {verb} {}: {cause}.", shown(place, &self.folder())))
    }
}

/// A name that leads from `folder` to the place.
pub fn shown<'a>(place: &'a Place, folder: &Path) -> Cow<'a, str> {
    match place.name.strip_prefix(folder) {
        Ok(rest) if rest.as_os_str().is_empty() => ".".into(),
        rest => rest.unwrap_or(&place.name).to_string_lossy(),
    }
}

pub fn lies_below(path: &Path, folder: &Path) -> bool {
    path.starts_with(folder) && path != folder
}
