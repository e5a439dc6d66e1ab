//! Where a link may lead. A cloned repository can hold a link to any of the user's files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use subcontract_core::{Context, Error, Result, is_secret};

use crate::text::{printable, read_text};

/// The folder that links must stay in. The user's own files have none.
pub(crate) struct Boundary(Option<PathBuf>);

impl Boundary {
    pub const NONE: Self = Self(None);

    pub fn around(folder: &Path) -> Self {
        Self(Some(folder.canonicalize().unwrap_or_else(|_| folder.to_owned())))
    }

    /// Refuses a path that leads outside, to a secret, or to something that could block a read.
    pub fn check(&self, path: &Path) -> Result<()> {
        let name = || printable(path.display());
        let target = path.canonicalize().or_usage(|| format!("cannot read {}", name()))?;
        let refusal = match self.0.as_ref().map(|folder| target.strip_prefix(folder)) {
            Some(Err(_)) => "leads outside the project",
            // Git's configuration often holds a token.
            Some(Ok(inside)) if inside.iter().any(|part| part.eq_ignore_ascii_case(".git")) => {
                "leads into git's own files"
            }
            _ if target.is_dir() => return Ok(()),
            _ if is_secret(&target) => "leads to a secret file",
            _ if !target.is_file() => "is not a regular file",
            _ => return Ok(()),
        };
        Err(Error::usage(format!("{} {refusal}, so it is not read", name())).hint("put a plain file there"))
    }

    /// `None` if nothing is there.
    pub fn read(&self, path: &Path, limit: u64) -> Result<Option<String>> {
        if is_absent(path) {
            return Ok(None);
        }
        self.check(path)?;
        read_text(path, limit).map(Some)
    }
}

/// A dangling link or a forbidden folder is not absent: it is a problem to report.
pub(crate) fn is_absent(path: &Path) -> bool {
    path.symlink_metadata()
        .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// The project's root, and each folder below it down to `folder`.
pub(crate) fn root_down_to<'a>(project: &'a Path, folder: &'a Path) -> Vec<&'a Path> {
    let below = folder.ancestors().take_while(|above| above.starts_with(project) && *above != project);
    let mut folders: Vec<_> = below.chain([project]).collect();
    folders.reverse();
    folders
}
