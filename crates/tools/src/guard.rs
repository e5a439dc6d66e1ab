//! What an agent may read and write. Every rule judges the resolved place, not the path as given.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use subcontract_core::{ToolResult, is_secret};

use crate::files::{Attempt, Files};
use crate::place::{Area, Place, lies_below};

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
}

const SECRET: &str = "is hidden, as its name marks it as holding secrets";

impl Files {
    /// A file or a folder that the agent may read.
    pub(crate) fn open_readable(&self, path: &str) -> Attempt<(Place, File)> {
        let place = self.resolve(Path::new(path))?;
        if let Some(reason) = self.closed(&place, Access::Read) {
            return Err(refusal(path, reason, Some("--allow-read")));
        }
        let opened = self.open(&place, OFlags::RDONLY);
        // A folder named `.env` is no secret.
        let is_folder =
            || opened.as_ref().is_ok_and(|file| file.metadata().is_ok_and(|found| found.is_dir()));
        if self.is_hidden(&place, Access::Read) && !is_folder() {
            return Err(refusal(path, SECRET, Some("--allow-read and the file's path")));
        }
        match opened {
            Ok(file) => Ok((place, file)),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(self.cannot("read", &place, "it does not exist. Look for it with glob"))
            }
            Err(error) => Err(self.cannot("read", &place, error)),
        }
    }

    pub(crate) fn writable(&self, path: &Path) -> Attempt<Place> {
        let place = self.resolve(path)?;
        let authority = &self.contract.authority;
        let in_checkout = place.name.starts_with(&self.contract.project);
        let outside_scope;
        let (reason, flag) = if authority.read_only {
            ("cannot be changed, as you are read-only", None)
        } else if place.relative().iter().any(|part| part.eq_ignore_ascii_case(".git")) {
            ("is git's own, and only git may change it", None)
        } else if matches!(place.area, Area::Borrowed(_)) || place.area == Area::Host && in_checkout {
            ("is borrowed from the user's checkout, to be read only", None)
        } else if let Some(reason) = self.closed(&place, Access::Write) {
            (reason, Some("--allow-write"))
        } else if self.is_hidden(&place, Access::Write) {
            (SECRET, Some("--allow-write and the file's path"))
        } else if place.area == Area::Project && !authority.scope.allows(place.relative()) {
            outside_scope = format!("is outside your scope ({})", authority.scope);
            (outside_scope.as_str(), None)
        } else {
            return Ok(place);
        };
        Err(refusal(&path.to_string_lossy(), reason, flag))
    }

    /// Why the place, and all below it, is out of reach.
    pub(crate) fn closed(&self, place: &Place, access: Access) -> Option<&'static str> {
        let name = self.users_name(place);
        if place.area == Area::Host && self.grants(&name, access).next().is_none() {
            return Some("is outside the project");
        }
        let is_private = self.private_folders().iter().any(|folder| {
            // Workspaces and temp folders live in the state folder, and a project may.
            let holds_the_root = match place.area {
                Area::Project => lies_below(&self.contract.project, folder),
                Area::Temp | Area::Borrowed(_) => true,
                Area::Host => false,
            };
            !holds_the_root
                && starts_with_any_case(&name, folder)
                && !self.grants(&name, access).any(|grant| grant.starts_with(folder))
        });
        is_private.then_some("is hidden, as it holds the runtime's own state or settings")
    }

    /// Whether a file here is a secret. Allowing a folder outside the project does not give away
    /// the secrets that happen to lie in it: those must be named.
    pub(crate) fn is_hidden(&self, place: &Place, access: Access) -> bool {
        (place.has_secret_alias || is_secret(&place.name) || is_git_config(&place.name)) && {
            let name = self.users_name(place);
            !self
                .grants(&name, access)
                .any(|grant| *grant == name || grant.starts_with(&self.contract.project))
        }
    }

    pub(crate) fn allowed(&self) -> impl Iterator<Item = &PathBuf> {
        let authority = &self.contract.authority;
        authority.allow_read.iter().chain(&authority.allow_write)
    }

    /// The allowed paths that cover `name`.
    fn grants<'a>(&'a self, name: &'a Path, access: Access) -> impl Iterator<Item = &'a PathBuf> {
        let for_reading_only = match access {
            Access::Read => 0,
            Access::Write => self.contract.authority.allow_read.len(),
        };
        self.allowed().skip(for_reading_only).filter(move |grant| name.starts_with(grant))
    }

    /// The authority and the environment name the checkout, wherever the workspace is.
    fn users_name(&self, place: &Place) -> PathBuf {
        match place.name.strip_prefix(self.project()) {
            Ok(rest) => self.contract.project.join(rest),
            Err(_) => place.name.clone(),
        }
    }

    fn private_folders(&self) -> &[PathBuf] {
        self.private_folders.get_or_init(|| {
            // `/proc` shows this process's variables, and so its keys.
            [&self.environment.state_folder, &self.environment.config_folder, Path::new("/proc")]
                .map(|folder| folder.canonicalize().unwrap_or_else(|_| folder.to_owned()))
        })
    }
}

/// It often holds a token: in a remote's URL, or as the header that a CI checkout leaves there.
fn is_git_config(name: &Path) -> bool {
    name.file_name()
        .is_some_and(|file| ["config", "config.worktree"].iter().any(|it| file.eq_ignore_ascii_case(it)))
        && name.iter().any(|part| part.eq_ignore_ascii_case(".git"))
}

/// Some filesystems take a name in any letter case.
fn starts_with_any_case(name: &Path, folder: &Path) -> bool {
    let mut parts = name.iter();
    folder.iter().all(|wanted| parts.next().is_some_and(|part| part.eq_ignore_ascii_case(wanted)))
}

fn refusal(path: &str, reason: &str, flag: Option<&str>) -> ToolResult {
    let remedy = flag.map(|flag| format!(" The user can allow it with {flag}.")).unwrap_or_default();
    ToolResult::denied(format!("{path} {reason}. If the task needs it, say so in your report.{remedy}"))
}
