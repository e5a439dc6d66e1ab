//! Telling an agent's changes from the user's in the checkout, and taking them back.

use std::collections::BTreeSet;

use subcontract_core::{Id, Result, Snapshot};

use crate::folder::{self, Name};
use crate::merge::{self, Merge};
use crate::repository::Repository;
use crate::{land, written};

/// In an owner's folder: what the checkout held, before work in place, that its snapshot lacks.
const LEFT_OUT: &str = "left-out";

impl Repository {
    /// A file that an agent overwrites or stops ignoring looks new, but must not be deleted.
    pub fn note_left_out(&self, owner: Id, start: &Snapshot) -> Result<()> {
        let names = self.survey(start)?.left_out.iter().map(|(name, _)| name.clone()).collect();
        written::extend(&self.owner_folder(owner).join(LEFT_OUT), names).map(drop)
    }

    pub fn has(&self, snapshot: &Snapshot) -> Result<bool> {
        let question = ["rev-parse", "--verify", "--quiet", &format!("{}^{{commit}}", snapshot.commit)];
        Ok(self.call().ask(question)?.is_some())
    }

    /// The user's present files, those without the changes from `base` to `files`, and the names
    /// of the files that stay because no snapshot has what they held before.
    fn without(
        &self,
        owner: Id,
        base: &Snapshot,
        files: &Snapshot,
    ) -> Result<(Snapshot, Merge, Vec<String>)> {
        let left_out =
            BTreeSet::from_iter(written::extend(&self.owner_folder(owner).join(LEFT_OUT), Vec::new())?);
        let mut added = self.changes(base, files)?;
        added.retain(|change| change.old.is_none());
        let present = self.snapshot(&Vec::from_iter(added.iter().map(|change| change.name.clone())))?;
        let was_there =
            |name: &Name| folder::parents(name).chain([&name[..]]).any(|it| left_out.contains(it));
        let (mut import, mut spared) = (self.begin(Some(&base.tree))?, Vec::new());
        for change in added.iter().filter(|change| was_there(&change.name)) {
            let blob = change.new.expect("it was added");
            import.link(&change.name, blob.mode, blob.id());
            spared.push(folder::text(&change.name));
        }
        let merge = self.merge(files, &present, &self.finish(import, None)?)?;
        Ok((present, merge, spared))
    }

    /// Returns the names of the files that were spared.
    pub fn undo(&self, owner: Id, base: &Snapshot, files: &Snapshot) -> Result<Vec<String>> {
        match self.without(owner, base, files)? {
            (present, Merge::Clean(undone), spared) => land::land(self, &present, &undone).map(|()| spared),
            (_, Merge::Conflict { files, .. }, _) => {
                Err(merge::conflict("nothing was undone, because these have been changed since", &files)
                    .hint(format!("`subcontract diff {owner}` shows what to take back by hand")))
            }
        }
    }

    /// A base and files that differ by the agent's earlier changes, and both hold the user's since.
    /// Where those cannot be told apart, or `gc` has freed the snapshots, the present is the base.
    pub fn rebase_in_place(&self, owner: Id, base: &Snapshot, files: &Snapshot) -> Result<[Snapshot; 2]> {
        if self.has(base)?
            && self.has(files)?
            && let (present, Merge::Clean(undone), _) = self.without(owner, base, files)?
        {
            return Ok([undone, present]);
        }
        self.snapshot(&[]).map(|present| [present.clone(), present])
    }
}
