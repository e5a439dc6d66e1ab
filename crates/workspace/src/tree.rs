//! An agent's own copy of the project. All that is known of it is on disk, so any process can take it up.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use subcontract_core::{Id, Result, Snapshot};
use walkdir::WalkDir;

use crate::access::{Access, Loan};
use crate::disk::{self, Cannot};
use crate::folder::{self, Folder, Name, path};
use crate::kept::Kept;
use crate::listing::Listing;
use crate::replica::{Replica, visible};
use crate::repository::{self, Repository};
use crate::walk::{self, Excludes, Kind};
use crate::{clone, history};

/// A tree exists once it has this file, which is renamed when it starts to be taken apart.
const LAYOUT: &str = "layout";
const CLOSING: &str = "closing";
const CLOCK_TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    pub start: Snapshot,
    pub created: SystemTime,
    /// Nothing that is written in it is kept.
    pub is_throwaway: bool,
    pub excludes: Excludes,
    pub loans: Vec<Loan>,
    /// The tracked secrets that its snapshots hold and its files lack.
    hidden: Vec<Name>,
    /// The folders of `loans` that are mounted. `None` until the first command.
    pub overlaid: Option<Vec<Name>>,
    pub is_cloned: bool,
    /// The root of each repository in it, with the object folder that its git reads. `None` until the first command.
    pub objects: Option<Vec<(Name, Name)>>,
    /// What the file tools wrote inside `loans`.
    pub written_in_loans: BTreeSet<Name>,
    /// The lock files that the set-up command last ran for.
    pub set_up_for: Option<String>,
}

#[derive(Clone)]
pub struct Tree {
    pub copy: Replica,
    pub layout: Layout,
}

pub enum Found {
    Nothing,
    Tree(Box<Tree>),
    /// It could not be trusted.
    SetAside,
}

fn tree_folder(owner_folder: &Path) -> PathBuf {
    owner_folder.join("tree")
}

pub fn may_exist(owner_folder: &Path) -> bool {
    tree_folder(owner_folder).exists()
}

/// A process may have been killed between a capture and its claim.
pub fn last_capture(owner_folder: &Path) -> Result<Option<Snapshot>> {
    Ok(Listing::load(&Replica(tree_folder(owner_folder)).listing_path())?
        .and_then(|listing| listing.snapshot))
}

impl Tree {
    pub fn find(repository: &Repository, owner: Id) -> Result<Found> {
        let owner_folder = repository.owner_folder(owner);
        let copy = Replica(tree_folder(&owner_folder));
        let (open, closing) = (disk::read(&copy.0.join(LAYOUT))?, disk::read(&copy.0.join(CLOSING))?);
        let is_closing = closing.is_some();
        let Some(bytes) = open.or(closing) else { return Ok(Found::Nothing) };
        if !copy.is_trusted() {
            disk::rename(&copy.0, &owner_folder.join("set-aside").join(disk::random_name()))?;
            return Ok(Found::SetAside);
        }
        let layout = serde_json::from_slice(&bytes).cannot("read", &copy.0.join(LAYOUT))?;
        let tree = Self { copy, layout };
        if is_closing {
            tree.close(repository)?;
            return Ok(Found::Nothing);
        }
        Ok(Found::Tree(Box::new(tree)))
    }

    pub fn create(
        repository: &Repository,
        owner: Id,
        start: &Snapshot,
        access: &Access,
        is_throwaway: bool,
    ) -> Result<Self> {
        let owner_folder = repository.owner_folder(owner);
        repository.claim(owner, start)?;
        let survey = repository.survey(start)?;
        let copy = repository.take_shared_or_copy(&tree_folder(&owner_folder), start, access)?;
        let loans =
            clone::lent_files(&repository.project, &copy.files(), &access.loans(repository, &survey)?)?;
        let layout = Layout {
            start: start.clone(),
            created: SystemTime::now(),
            is_throwaway,
            excludes: survey.excludes.clone(),
            loans,
            hidden: survey.withheld.iter().filter(|name| access.hides(name)).cloned().collect(),
            overlaid: None,
            is_cloned: false,
            objects: None,
            written_in_loans: BTreeSet::new(),
            set_up_for: None,
        };
        let tree = Self { copy, layout };
        tree.save()?;
        // Only now, since a tree without a layout is thrown away.
        tree.kept().put_back(&tree.copy.files(), &tree.lent_names())?;
        Ok(tree)
    }

    pub fn save(&self) -> Result<()> {
        disk::replace(&self.copy.0.join(LAYOUT), &serde_json::to_vec(&self.layout).expect("it is plain data"))
    }

    pub fn owner_folder(&self) -> &Path {
        disk::folder_of(&self.copy.0)
    }

    fn kept(&self) -> Kept {
        Kept::of(self.owner_folder())
    }

    fn lent_names(&self) -> Vec<Name> {
        self.layout.loans.iter().map(|loan| loan.name.clone()).collect()
    }

    pub fn overlays(&self) -> PathBuf {
        self.copy.0.join("overlays")
    }

    /// Holds the `upper` and `work` folders of the overlay on `name`.
    pub fn overlay(&self, name: &[u8]) -> PathBuf {
        self.overlays().join(repository::short_digest(name))
    }

    /// A lent file could never land, with the user's own in its way, so it is kept instead.
    pub fn capture(&mut self, repository: &Repository, written: Vec<Name>) -> Result<Snapshot> {
        let lent = self.lent_names();
        let (in_loans, written): (Vec<_>, Vec<_>) =
            written.into_iter().partition(|name| lent.iter().any(|lent| folder::is_within(name, lent)));
        if !in_loans.is_empty() {
            self.layout.written_in_loans.extend(in_loans);
            self.save()?;
        }
        let (mut files, listing) = (Folder::open(&self.copy.files())?, self.copy.listing()?);
        let mut scan =
            walk::scan(&files, &self.layout.excludes, listing.files.keys().chain(&written), &lent)?;
        // A file in place of a secret's folder would delete a secret that the agent never saw.
        let shelters: HashSet<_> = self.layout.hidden.iter().flat_map(|name| folder::parents(name)).collect();
        scan.files.retain(|(name, _)| !shelters.contains(&name[..]));
        listing.record(repository, &mut files, &scan, &written, &self.copy.listing_path())
    }

    /// Files that are the same in `from` and `to` are left alone, also if they were changed since.
    pub fn advance(
        &self,
        repository: &Repository,
        from: &Snapshot,
        to: &Snapshot,
        access: &Access,
    ) -> Result<()> {
        let old = visible(repository, from, access)?;
        let make_room = |files: &mut Folder, name: &[u8], blob| match files.status(name)? {
            None => Ok(()),
            Some(_) if files.holds(name, blob)? => files.remove_file(name),
            Some(_) => self.kept().take(files, name, name),
        };
        self.copy.update(
            repository,
            &old,
            &self.copy.listing()?,
            (to, visible(repository, to, access)?),
            make_room,
        )
    }

    /// Keeps what no snapshot holds, and pools the rest. No process of the agent may be alive.
    pub fn close(&self, repository: &Repository) -> Result<()> {
        let (layout, closing) = (self.copy.0.join(LAYOUT), self.copy.0.join(CLOSING));
        disk::if_present(std::fs::rename(&layout, &closing)).cannot("move", &layout)?;
        let (kept, lent) = (self.kept(), self.lent_names());
        if !self.layout.is_throwaway {
            history::keep(self)?;
            self.keep_changes_in_loans(&repository.project)?;
        }
        let mut files = Folder::open(&self.copy.files())?;
        for name in &lent {
            // In a folder that is locked, it goes with the whole tree.
            let _ = files.status(name)?.map(|_| repository.trash.throw(&files.location.join(path(name))));
            files.prune(name);
        }
        let keep = |files: &mut Folder, name: &[u8]| {
            if self.layout.is_throwaway || lent.iter().any(|lent| lent == name) {
                Ok(())
            } else {
                kept.take(files, name, name)
            }
        };
        let listing = match self.copy.tidy(repository, &self.layout.excludes, &lent, keep) {
            Err(_) if self.layout.is_throwaway => None,
            listing => listing?,
        };
        let Some(listing) = listing else { return repository.trash.throw(&self.copy.0) };
        repository.trash.throw(&self.overlays())?;
        disk::remove(&closing)?;
        listing.save(&self.copy.listing_path())?;
        repository.return_copy(&self.copy)
    }

    /// What commands did to dependency folders is dropped; what they made in an included path is kept.
    fn keep_changes_in_loans(&self, checkout: &Path) -> Result<()> {
        let uppers =
            self.layout.overlaid.iter().flatten().map(|name| (self.overlay(name).join("upper"), name));
        let mut files = Folder::open(&self.copy.files())?;
        let mut places: Vec<_> = uppers.collect();
        for loan in &self.layout.loans {
            places.extend(
                files.status(&loan.name)?.map(|_| (files.location.join(path(&loan.name)), &loan.name)),
            );
        }
        for (place, root) in places {
            let is_included =
                self.layout.loans.iter().any(|loan| loan.name == *root && loan.kind != Kind::Dependencies);
            if !is_included && !self.layout.written_in_loans.iter().any(|name| folder::is_within(name, root))
            {
                continue;
            }
            let entries = WalkDir::new(&place).follow_root_links(false).into_iter().flatten();
            for entry in entries.filter(|entry| entry.file_type().is_file()) {
                let inner = entry.path().strip_prefix(&place).expect("the walk stays below its root");
                let name = folder::name_of(&path(root).iter().chain(inner).collect::<PathBuf>());
                let modified = |file: &Path| file.symlink_metadata().and_then(|it| it.modified()).ok();
                let is_new = modified(entry.path()).is_some_and(|time| {
                    time + CLOCK_TICK > self.layout.created
                        && Some(time) != modified(&checkout.join(path(&name)))
                });
                if (is_included && is_new) || self.layout.written_in_loans.contains(&name) {
                    let mut holder = Folder::open(disk::folder_of(entry.path()))?;
                    self.kept().take(&mut holder, &folder::name_of(entry.file_name().as_ref()), &name)?;
                }
            }
        }
        Ok(())
    }
}
