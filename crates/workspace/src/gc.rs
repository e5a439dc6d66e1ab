//! Freeing what nobody has a claim on.

use std::collections::BTreeSet;

use subcontract_core::Result;

use crate::listing::Listing;
use crate::repository::{self, Repository};
use crate::{disk, folder, history, land, tree};

impl Repository {
    /// Returns the bytes that were freed.
    pub fn collect(&self) -> Result<u64> {
        let (alone, garbage) = (self.hold_alone()?, self.folder.join("garbage"));
        drop(land::settle(self)?);
        let before = disk::size(&self.store());
        self.move_idle_copies(&garbage)?;
        let histories = repository::owners(&self.folder)?.is_empty().then(|| history::histories(self));
        for folder in histories.into_iter().chain([self.scratch_folder()]).filter(|folder| folder.exists()) {
            disk::rename(&folder, &garbage.join(disk::random_name()))?;
        }
        self.prune()?;
        let freed = before.saturating_sub(disk::size(&self.store()));
        // Agents need not wait for the slow part.
        drop(alone);
        let size = disk::size(&garbage);
        disk::remove(&garbage).map(|()| freed + size)
    }

    fn prune(&self) -> Result<()> {
        let owners = repository::owners(&self.folder)?;
        let mut commits = BTreeSet::new();
        for owner in owners {
            commits.extend(self.claims(owner)?);
            commits.extend(tree::last_capture(&self.owner_folder(owner))?.map(|snapshot| snapshot.commit));
        }
        if commits.is_empty() {
            // The listing goes first: it promises that its snapshot is there.
            disk::remove(&self.checkout_listing())?;
            disk::sync(&self.folder)?;
            return disk::remove(&self.store());
        }
        let last = Listing::load(&self.checkout_listing())?.and_then(|listing| listing.snapshot);
        commits.extend(last.map(|snapshot| snapshot.commit));
        self.keep_carriers_of(|commit| commits.contains(commit))?;
        // A claim on a snapshot that is gone must not stop every collection from now on.
        let asked: String = commits.iter().flat_map(|commit| [commit, "\n"]).collect();
        let found =
            folder::text(&self.call().feed(["cat-file", "--batch-check=%(objectname)"], asked.as_bytes())?);
        let present = found.lines().filter(|line| !line.ends_with("missing"));
        let references: String = present.map(|commit| format!("{commit} refs/claims/{commit}\n")).collect();
        disk::replace_synced(&self.store().join("packed-refs"), references.as_bytes())?;
        self.call().settings(["repack.writeBitmaps=false"]).run(["repack", "-a", "-d", "-q", "-n"])?;
        self.call().run(["prune", "--expire=now"])?;
        disk::remove(&self.store().join("packed-refs"))
    }
}
