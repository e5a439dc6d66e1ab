//! `edit` and `write`, in two halves, so that the intent can be journaled between them.

use std::io;
use std::path::Path;

use rustix::fs::OFlags;
use serde::Deserialize;
use subcontract_core::{EditIntent, Tool, ToolResult, text};

use crate::content::{self, FILE_BYTES};
use crate::files::{Attempt, Files};
use crate::place::{Area, Place, shown};
use crate::slot::Slot;
use crate::{arguments, open};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    #[serde(alias = "file_path")]
    path: String,
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Write {
    #[serde(alias = "file_path")]
    path: String,
    content: String,
}

/// A change that the guards have allowed, and that has not been made.
pub struct Change {
    files: Files,
    place: Place,
    intent: EditIntent,
    after: Vec<u8>,
    /// What the model is told once it is made.
    summary: String,
}

/// What became of a change that a crash cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reconciled {
    Applied,
    NotApplied,
    /// The file is neither as it was nor as it was to be, or cannot be read. It was left alone.
    Diverged,
}

impl Files {
    /// Works out what `edit` or `write` would do, and changes nothing.
    pub fn plan(&self, tool: Tool, json: &str) -> Result<Change, ToolResult> {
        match tool {
            Tool::Edit => {
                let Edit { path, old_string, new_string, replace_all } = arguments(json)?;
                self.change(tool, &path, |before, name| {
                    let before =
                        before.ok_or("it does not exist. Find it with glob, or make it with write")?;
                    let edited = content::edit(before, &old_string, &new_string, replace_all == Some(true))?;
                    let summary = match (edited.matches, edited.first_line) {
                        (1, line) => format!("Edited {name} at line {line}."),
                        (matches, line) => format!("Edited {name} in {matches} places, from line {line}."),
                    };
                    Ok((edited.bytes, summary))
                })
            }
            Tool::Write => {
                let Write { path, content } = arguments(json)?;
                self.change(tool, &path, |before, name| {
                    let after = content::write(before, content)?;
                    let verb = if before.is_some() { "Overwrote" } else { "Created" };
                    let summary = format!("{verb} {name} ({} bytes).", after.len());
                    Ok((after, summary))
                })
            }
            _ => Err(ToolResult::failed(format!("{tool} changes no file."))),
        }
    }

    fn change(
        &self,
        tool: Tool,
        path: &str,
        make: impl FnOnce(Option<&[u8]>, &str) -> Result<(Vec<u8>, String), String>,
    ) -> Attempt<Change> {
        let place = self.writable(Path::new(path))?;
        let cannot = |cause: &str| self.cannot(tool.name(), &place, cause);
        if path.ends_with('/') {
            return Err(cannot("a path that ends in / is a folder. Name a file"));
        }
        let before = self.open(&place, OFlags::RDONLY).and_then(|file| open::content(&file, FILE_BYTES));
        let before = open::optional(before).map_err(|error| cannot(&error.to_string()))?;
        let (after, summary) =
            make(before.as_deref(), &shown(&place, &self.folder())).map_err(|cause| cannot(&cause))?;
        let path = if place.area == Area::Project { place.relative() } else { &place.name };
        let path = path.to_str().ok_or_else(|| cannot("its name is not UTF-8"))?.into();
        let intent = EditIntent { path, before: before.map(text::digest), after: text::digest(&after) };
        Ok(Change { files: self.clone(), place, intent, after, summary })
    }

    /// Tells whether a change was made. It finishes one that was cut off halfway, and clears up after it.
    pub fn reconcile(&self, intent: &EditIntent) -> Reconciled {
        let Ok(place) = self.writable(&self.project().join(&intent.path)) else {
            return Reconciled::Diverged;
        };
        match open::optional(self.slot(&place, intent, false)) {
            Ok(Some(slot)) => slot.reconcile().unwrap_or(Reconciled::Diverged),
            Ok(None) if intent.before.is_none() => Reconciled::NotApplied,
            _ => Reconciled::Diverged,
        }
    }

    fn slot<'a>(
        &self,
        place: &'a Place,
        intent: &'a EditIntent,
        makes_folders: bool,
    ) -> io::Result<Slot<'a>> {
        let is_synced = match place.area {
            Area::Project => self.view.is_checkout,
            area => area == Area::Host,
        };
        Slot::open(self.handle(place.area), place.relative(), intent, is_synced, makes_folders)
    }
}

impl Change {
    /// Its path is from the project's root, or absolute where the file is outside the project.
    pub fn intent(&self) -> EditIntent {
        self.intent.clone()
    }

    /// Fails, and changes nothing, if the file is no longer as it was planned from.
    pub fn apply(self) -> ToolResult {
        let slot = self.files.slot(&self.place, &self.intent, self.intent.before.is_none());
        match slot.and_then(|slot| slot.fill(&self.after)) {
            Ok(()) => ToolResult::ok(self.summary),
            Err(cause) => self.files.cannot("change", &self.place, cause),
        }
    }
}
