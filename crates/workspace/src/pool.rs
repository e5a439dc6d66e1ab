//! Copies that no agent owns. Readers share one under a shared lock; whoever can lock one alone
//! may take it and turn it into something else.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use subcontract_core::{Contract, Result, Snapshot};

use crate::View;
use crate::access::{Access, Loan};
use crate::clone;
use crate::disk::{self, Cannot, Lock};
use crate::folder::Folder;
use crate::replica::Replica;
use crate::repository::{self, Repository};

/// As many as work at once by default.
const POOL_LIMIT: usize = 16;

impl Repository {
    fn pool(&self) -> PathBuf {
        self.folder.join("pool")
    }

    /// The pooled copies that nobody uses, the newest first, each locked as it is reached.
    fn idle_copies(&self) -> Result<impl Iterator<Item = (PathBuf, Lock)>> {
        let mut folders = disk::children(&self.pool())?;
        folders.sort_by_cached_key(|it| std::cmp::Reverse(it.metadata().and_then(|it| it.modified()).ok()));
        Ok(folders
            .into_iter()
            .filter_map(|folder| Lock::on_folder(&folder, File::try_lock).map(|lock| (folder, lock))))
    }

    /// Makes `folder` a copy of `to`, out of a pooled one if there is any.
    pub fn take_copy(&self, folder: &Path, to: &Snapshot, access: &Access) -> Result<Replica> {
        self.trash.throw(folder)?;
        if let Some((idle, _lock)) = self.idle_copies()?.next() {
            disk::rename(&idle, folder)?;
            let copy = Replica(folder.to_owned());
            // Whatever is wrong with a used copy, a fresh one will do.
            if copy.is_trusted() && copy.fill(self, to, access).is_ok() {
                return Ok(copy);
            }
            self.trash.throw(folder)?;
        }
        let fresh =
            Replica::create(folder.to_owned()).and_then(|copy| copy.fill(self, to, access).map(|()| copy));
        if fresh.is_err() {
            self.trash.throw(folder)?;
        }
        fresh
    }

    pub fn return_copy(&self, copy: &Replica) -> Result<()> {
        if disk::children(&self.pool())?.len() >= POOL_LIMIT {
            return self.trash.throw(&copy.0);
        }
        disk::rename(&copy.0, &self.pool().join(disk::random_name()))
    }

    pub fn move_idle_copies(&self, to: &Path) -> Result<()> {
        self.idle_copies()?
            .try_for_each(|(folder, _lock)| disk::rename(&folder, &to.join(disk::random_name())))
    }

    /// Its name says what it holds.
    fn shared_copy(&self, start: &Snapshot, access: &Access, loans: &[Loan]) -> Result<Replica> {
        let mut checkout = Folder::open(&self.project)?;
        let mut contents = format!("{} {:?}", start.tree, access.rules());
        for loan in loans.iter().filter(|loan| !loan.is_folder()) {
            contents += &format!("{:?}", checkout.status(&loan.name)?.map(|status| status.stamp));
        }
        Ok(Replica(self.pool().join(repository::short_digest(contents.as_bytes()))))
    }

    /// Like `take_copy`, but an idle copy that was made for readers of `to`, with no lent file, is
    /// taken as it is: nobody has had a way to write to it.
    pub fn take_shared_or_copy(&self, folder: &Path, to: &Snapshot, access: &Access) -> Result<Replica> {
        let shared = self.shared_copy(to, access, &[])?;
        let Some(_lock) = Lock::on_folder(&shared.0, File::try_lock).filter(|_| shared.is_trusted()) else {
            return self.take_copy(folder, to, access);
        };
        self.trash.throw(folder)?;
        disk::rename(&shared.0, folder).map(|()| Replica(folder.to_owned()))
    }

    pub fn open_shared(&self, start: &Snapshot, contract: &Contract) -> Result<Shared> {
        let (survey, access) = (self.survey(start)?, &Access::new(contract));
        let loans = access.loans(self, &survey)?;
        let copy = self.shared_copy(start, access, &loans)?;
        let _building = Lock::exclusive(&self.folder.join("sharing.lock"))?;
        let lock = match Lock::on_folder(&copy.0, File::try_lock_shared) {
            Some(lock) if copy.is_trusted() => lock,
            _ => self.build_shared(&copy, start, access, &loans)?,
        };
        Ok(Shared { copy, loans, views: Mutex::default(), _lock: lock })
    }

    fn build_shared(
        &self,
        copy: &Replica,
        start: &Snapshot,
        access: &Access,
        loans: &[Loan],
    ) -> Result<Lock> {
        let scratch = self.scratch()?;
        let built = self.take_copy(&scratch.path().join("copy"), start, access)?;
        clone::lent_files(&self.project, &built.files(), loans)?;
        let lock = Lock::on_folder(&built.0, File::try_lock_shared)
            .ok_or("it is in use")
            .cannot("lock", &built.0)?;
        // A copy under this name is either not to be trusted, or about to be moved by its taker.
        let _old = Lock::on_folder(&copy.0, |folder| folder.lock().map_err(std::fs::TryLockError::Error));
        self.trash.throw(&copy.0)?;
        disk::rename(&built.0, &copy.0)?;
        Ok(lock)
    }
}

/// A copy that agents read until they need a tree of their own.
pub struct Shared {
    pub copy: Replica,
    pub loans: Vec<Loan>,
    views: Mutex<Vec<Weak<View>>>,
    _lock: Lock,
}

impl Shared {
    /// The copy stays as it is for as long as `view` lives.
    pub fn lend(&self, view: &Arc<View>) {
        let mut views = self.views.lock().expect("no holder panics");
        views.retain(|view| view.strong_count() > 0);
        views.push(Arc::downgrade(view));
    }

    fn is_viewed(&self) -> bool {
        self.views.lock().expect("no holder panics").iter().any(|view| view.strong_count() > 0)
    }
}

/// The shared copies that this process has open: one lock each, however many agents read them.
#[derive(Default)]
pub struct SharedCopies(Mutex<HashMap<(PathBuf, String), Arc<Slot>>>);

#[derive(Default)]
pub struct Slot(pub tokio::sync::OnceCell<Shared>);

impl SharedCopies {
    pub fn slot(&self, project: &Path, start: &Snapshot, access_key: &str) -> Arc<Slot> {
        let key = (project.to_owned(), format!("{} {access_key}", start.tree));
        self.0.lock().expect("no holder panics").entry(key).or_default().clone()
    }

    /// Unlocks those that no agent and no view needs.
    pub fn release_idle(&self) {
        let is_needed =
            |slot: &Arc<Slot>| Arc::strong_count(slot) > 1 || slot.0.get().is_some_and(Shared::is_viewed);
        self.0.lock().expect("no holder panics").retain(|_, slot| is_needed(slot));
    }
}
