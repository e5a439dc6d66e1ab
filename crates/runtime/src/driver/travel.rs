//! What a driver does for an agent that other machines may have driven, or may drive next.

use std::path::Path;

use subcontract_core::{Entry, Error, ErrorKind, Intent, Result, Speaker, Status};
use subcontract_store::Record;

use super::Driver;
use crate::fleet::Shift;

const MOVED: &str = "You are in a new copy of the project, without ignored files, git commits or background jobs from \
                     before. The project's folder is";

/// What to tell an agent that knows the project by another path than this machine's, or `has_left_things` elsewhere.
pub(super) fn note_of_move(
    records: &[Record],
    first_place: &Path,
    project: &Path,
    has_left_things: bool,
) -> Option<String> {
    let note = |folder: &Path| format!("{MOVED} {}/", folder.display());
    let last = records.iter().rev().find_map(|record| match &record.entry {
        Entry::Told { by: Speaker::Runtime, text } if text.starts_with(MOVED) => Some(Some(text.clone())),
        // The summary may have left the note out.
        Entry::Compacted { .. } => Some(None),
        _ => None,
    });
    let known = last.flatten().unwrap_or_else(|| note(first_place));
    Some(note(project)).filter(|present| has_left_things || *present != known)
}

/// Unwinds a driver whose shift is over, as the loss of its claim would.
pub(super) fn leave() -> Error {
    Error::new(ErrorKind::Fenced, "the worker is handing the agent back")
}

impl Driver {
    /// Only what the journal names counts: a tree that is left here may be older, or another driver's.
    pub(super) async fn take_up_travelled_files(&mut self) -> Result<()> {
        let state = &self.journal.state;
        let Some(files) = state.work.files.clone() else { return Ok(()) };
        let edits = state.open_calls().any(|(_, open)| matches!(open.intent, Some(Intent::Edit(_))));
        let (uncaptured, changes) = (state.work.uncaptured, state.work.changes.clone());
        if uncaptured || state.moving_from.is_some() {
            self.record(Entry::Captured { files, changes });
        }
        // An edit that was cut off is simply made again.
        if uncaptured && !edits && !self.contract.authority.read_only {
            let text = "You were interrupted. What your last command or turn did to your files was undone.";
            self.record(Entry::Told { by: Speaker::Runtime, text: text.into() });
        }
        self.drop_uncaptured().await
    }

    /// In a fleet: the agent waits for others, which may need its slots.
    pub(super) fn stand_aside(&mut self) {
        if let (Some(shift), Some(station)) = (&self.shift, self.runtime.station.get()) {
            shift.stand_aside();
            station.due.notify_one();
            self.release_slot();
        }
    }

    /// In a fleet, only the store knows how many of a tree are at work. If there is room, the agent is running.
    pub(super) async fn find_room_in_fleet(&mut self) -> Result<bool> {
        let root = self.agent.root;
        self.journal.set_status(Status::Queued, None, None);
        self.commit_with(move |commit| {
            let has_room = commit.has_room(root)?;
            has_room.then(|| commit.set_status(commit.agent, Status::Running, None, None)).transpose()?;
            Ok(has_room)
        })
        .await
    }

    pub(super) fn is_shift_over(&self) -> bool {
        self.shift.as_deref().is_some_and(Shift::is_over)
    }

    /// Stores all that the next driver needs, if this one stopped because its shift is over.
    pub(super) async fn hand_back(&mut self, driven: Result<()>) -> Result<()> {
        if driven.as_ref().is_err_and(|error| error.message == leave().message) {
            self.quiesce().await?;
            self.commit().await?;
        }
        driven
    }

    /// Returns whether there was anything to tell.
    pub(super) fn tell_of_move(&mut self) -> bool {
        let note = self.move_note.take().filter(|_| !self.is_terminal());
        note.map(|text| self.record(Entry::Told { by: Speaker::Runtime, text })).is_some()
    }
}
