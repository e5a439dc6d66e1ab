//! `glob`: files by name.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use rustix::fs::FileType;
use serde::Deserialize;
use subcontract_core::ToolResult;

use crate::files::{Attempt, Files, answer};
use crate::found::Found;
use crate::place::shown;
use crate::walk::Walk;
use crate::{arguments, open};

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];
const PATTERN_BYTES: usize = 4096;

/// The arguments of `glob` and of `grep`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pub pattern: String,
    pub path: Option<String>,
}

impl Search {
    pub fn parse(json: &str) -> Attempt<Self> {
        let search: Self = arguments(json)?;
        if search.pattern.len().max(search.path().len()) > PATTERN_BYTES {
            let complaint = format!("pattern and path have at most {PATTERN_BYTES} bytes. Shorten them.");
            return Err(ToolResult::failed(complaint));
        }
        Ok(search)
    }

    pub fn path(&self) -> &str {
        self.path.as_deref().filter(|path| !path.is_empty()).unwrap_or(".")
    }
}

impl Files {
    pub fn glob(&self, json: &str) -> ToolResult {
        answer(self.try_glob(json))
    }

    fn try_glob(&self, json: &str) -> Attempt {
        let search = Search::parse(json)?;
        let (mut found, folder) = (Found::default(), self.folder());
        for entry in self.walk_glob(search.path(), &search.pattern)? {
            match entry {
                Ok((place, _)) => found.lines.extend([&shown(&place, &folder), "\n"]),
                Err(place) => found.unreadable.push(shown(&place, &folder).into()),
            }
            if found.lines.len() > self.room {
                break;
            }
        }
        Ok(found.into_result(self.room))
    }

    /// The files that `path` names: itself, those below it, or those that it matches as a glob.
    pub(crate) fn walk_path(&self, path: &str) -> Attempt<Walk<'_>> {
        match self.walk(path, None) {
            // A name such as `app/[id]` is first taken as it stands.
            Err(_) if path.contains(WILDCARDS) => self.walk_glob(".", path),
            walk => walk,
        }
    }

    /// The folders that a pattern starts with are a path like any other, and nothing else is walked.
    fn walk_glob(&self, path: &str, pattern: &str) -> Attempt<Walk<'_>> {
        let literal = &pattern[..pattern.find(WILDCARDS).unwrap_or(pattern.len())];
        let (folders, rest) = pattern.split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
        let depth = if pattern.contains('/') { "" } else { "**/" };
        let glob = format!("{depth}{rest}{}", if rest.is_empty() || rest.ends_with('/') { "**" } else { "" });
        let glob = GlobBuilder::new(&glob).literal_separator(true).build().map_err(|error| {
            ToolResult::failed(format!("Bad glob: {}. Put \\ before a literal [ or {{.", error.kind()))
        })?;
        self.walk(&Path::new(path).join(folders).to_string_lossy(), Some(glob.compile_matcher()))
    }

    fn walk(&self, path: &str, only: Option<GlobMatcher>) -> Attempt<Walk<'_>> {
        let (place, file) = self.open_readable(path)?;
        let kind = if file.metadata().is_ok_and(|found| found.is_dir()) {
            FileType::Directory
        } else if only.is_some() {
            return Err(self.cannot("list", &place, "it is not a folder"));
        } else {
            open::plain_length(&file).map_err(|cause| self.cannot("search", &place, cause))?;
            FileType::RegularFile
        };
        Ok(Walk::new(self, place, kind, only))
    }
}
