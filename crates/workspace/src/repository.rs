//! What we hold for one project: a repository of snapshots, and who has a claim on them.
//!
//! The repository borrows no object from the user's, so nothing that the user does can harm it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use subcontract_core::{Environment, Error, Id, Result, Snapshot, text};

use crate::blob::Blob;
use crate::checkout::Survey;
use crate::disk::{self, Cannot, Lock, Trash};
use crate::folder::{self, Name};
use crate::git::{self, Call, Git};
use crate::import::Import;
use crate::remote::Remote;

const BRANCH: &str = "import";

pub fn home(environment: &Environment) -> PathBuf {
    environment.state_folder.join("workspaces")
}

pub fn trash(environment: &Environment) -> Trash {
    Trash(home(environment).join("trash"))
}

pub fn projects(environment: &Environment) -> PathBuf {
    home(environment).join("projects")
}

pub fn folder(environment: &Environment, project: &Path) -> PathBuf {
    projects(environment).join(short_digest(&folder::name_of(project)))
}

pub fn owner_folder(environment: &Environment, project: &Path, owner: Id) -> PathBuf {
    folder(environment, project).join("owners").join(owner.as_str())
}

pub fn short_digest(bytes: &[u8]) -> String {
    text::digest(bytes)[..16].to_owned()
}

/// The project that a folder under `projects` belongs to.
pub fn project_of(folder: &Path) -> Result<Option<PathBuf>> {
    Ok(disk::read(&folder.join("project"))?.map(|name| folder::path(&name).to_owned()))
}

pub fn owners(folder: &Path) -> Result<BTreeSet<Id>> {
    let held = [disk::children(&folder.join("claims"))?, disk::children(&folder.join("owners"))?].concat();
    Ok(held.iter().filter_map(|path| path.file_name()?.to_str()?.parse().ok()).collect())
}

fn claims_file(folder: &Path, owner: Id) -> PathBuf {
    folder.join("claims").join(owner.as_str())
}

pub fn discard(environment: &Environment, project: &Path, owner: Id) -> Result<()> {
    trash(environment).throw(&owner_folder(environment, project, owner))?;
    disk::remove(&claims_file(&folder(environment, project), owner))
}

pub struct Change {
    pub name: Name,
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

pub struct Repository {
    pub environment: Arc<Environment>,
    pub project: PathBuf,
    pub folder: PathBuf,
    pub git: Git,
    pub trash: Trash,
    pub remote: Arc<OnceLock<Remote>>,
    /// The last look at the checkout, and the tree that it goes with.
    pub survey: Mutex<Option<(String, Arc<Survey>)>>,
}

impl Repository {
    pub fn open(
        environment: Arc<Environment>,
        project: &Path,
        remote: Arc<OnceLock<Remote>>,
    ) -> Result<Self> {
        let git = Git::find(&environment, Some(project))?;
        git.version()?;
        let (folder, trash) = (folder(&environment, project), trash(&environment));
        trash.sweep();
        Ok(Self {
            environment,
            project: project.to_owned(),
            folder,
            git,
            trash,
            remote,
            survey: Mutex::default(),
        })
    }

    pub fn store(&self) -> PathBuf {
        self.folder.join("snapshots.git")
    }

    pub fn owner_folder(&self, owner: Id) -> PathBuf {
        owner_folder(&self.environment, &self.project, owner)
    }

    pub fn call(&self) -> Call {
        self.git.own(&self.store())
    }

    /// While this is held no snapshot is collected, claimed or not.
    pub fn hold(&self) -> Result<Lock> {
        let lock = Lock::shared(&self.folder.join("gc.lock"))?;
        // An archive of the state folder may have left out empty folders.
        let is_whole = |part| self.store().join(part).metadata().is_ok_and(|it| it.is_dir() || it.len() > 0);
        if !["HEAD", "config", "refs", "objects", "../project"].into_iter().all(is_whole) {
            git::initialise(&self.store(), "sha1", true)?;
            disk::make_folder(&self.folder.join("claims"))?;
            disk::replace_synced(&self.folder.join("project"), &folder::name_of(&self.project))?;
            self.folder.ancestors().skip(1).take(3).try_for_each(disk::sync)?;
        }
        Ok(lock)
    }

    pub fn hold_alone(&self) -> Result<Lock> {
        Lock::exclusive(&self.folder.join("gc.lock"))
    }

    pub fn scratch_folder(&self) -> PathBuf {
        self.folder.join("scratch")
    }

    /// A folder for one operation, on the state folder's file system.
    pub fn scratch(&self) -> Result<tempfile::TempDir> {
        let folder = self.scratch_folder();
        disk::make_folder(&folder)?;
        tempfile::tempdir_in(&folder).cannot("write in", &folder)
    }

    pub fn claims(&self, owner: Id) -> Result<Vec<String>> {
        let claims = folder::text(&disk::read(&claims_file(&self.folder, owner))?.unwrap_or_default());
        let is_whole = |line: &&str| line.len() == 40 && line.bytes().all(|byte| byte.is_ascii_hexdigit());
        Ok(claims.lines().filter(is_whole).map(str::to_owned).collect())
    }

    /// Without those that are gone.
    pub fn claimed_snapshots(&self, owner: Id) -> Result<Vec<Snapshot>> {
        let snapshot = |commit: String| {
            let tree = self.call().ask(["rev-parse", "--verify", "--quiet", &format!("{commit}^{{tree}}")]);
            tree.map(|tree| tree.map(|tree| Snapshot { commit, tree, head: None })).transpose()
        };
        self.claims(owner)?.into_iter().filter_map(snapshot).collect()
    }

    pub fn claim(&self, owner: Id, snapshot: &Snapshot) -> Result<()> {
        let (path, claims) = (claims_file(&self.folder, owner), self.claims(owner)?);
        if claims.contains(&snapshot.commit) {
            return Ok(());
        }
        disk::make_folder(disk::folder_of(&path))?;
        let mut file = File::options().create(true).append(true).open(&path).cannot("open", &path)?;
        // The line break comes first, so that a torn line spoils no other.
        let written = file.write_all(format!("\n{}", snapshot.commit).as_bytes());
        written.and_then(|()| file.sync_all()).cannot("write", &path)?;
        if claims.is_empty() { disk::sync(disk::folder_of(&path)) } else { Ok(()) }
    }

    /// Starts a snapshot that holds `tree`, and whatever is changed before `finish`.
    pub fn begin(&self, tree: Option<&str>) -> Result<Import> {
        let mut import = Import::start(self.call())?;
        import.commit(BRANCH, None, tree);
        Ok(import)
    }

    pub fn finish(&self, import: Import, head: Option<String>) -> Result<Snapshot> {
        let (commit, tree) = import.finish_detached(BRANCH)?;
        Ok(Snapshot { commit, tree, head })
    }

    pub fn files(&self, snapshot: &Snapshot) -> Result<BTreeMap<Name, Blob>> {
        let output = self.call().run(["ls-tree", "-r", "-z", &snapshot.tree])?;
        let file = |record| {
            let ([mode, _, id], name) = git::words_and_name(record)?;
            Some((name.to_vec(), Blob::parse(mode, id)?))
        };
        git::records(&output).map(file).collect::<Option<_>>().ok_or_else(damaged)
    }

    /// Sorted by name, deletions first: those make room for a folder that replaces a file.
    pub fn changes(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<Change>> {
        if from.tree == to.tree {
            return Ok(Vec::new());
        }
        let output = self.call().run(["diff-tree", "-r", "-z", "--no-renames", &from.tree, &to.tree])?;
        let change = |pair: &[&[u8]]| {
            let [old_mode, new_mode, old, new] = git::words(pair[0].strip_prefix(b":")?)?;
            let (old, new) = (Blob::parse(old_mode, old), Blob::parse(new_mode, new));
            Some(Change { name: pair.get(1)?.to_vec(), old, new })
        };
        let records: Vec<_> = git::records(&output).collect();
        let mut changes: Vec<_> = records.chunks(2).map(change).collect::<Option<_>>().ok_or_else(damaged)?;
        changes.sort_by_key(|change| change.new.is_some());
        Ok(changes)
    }

    pub fn diff(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<u8>> {
        self.call().run(["diff-tree", "--patch", "--binary", "--find-renames", &from.tree, &to.tree])
    }

    /// Hands over the bytes of each blob in turn, with what the caller paired it with.
    pub fn read_blobs<T>(
        &self,
        blobs: &[(T, Blob)],
        mut each: impl FnMut(&T, Blob, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let ids = Vec::from_iter(blobs.iter().map(|(_, blob)| blob.id()));
        self.call().read_objects(&ids, |place, bytes| each(&blobs[place].0, blobs[place].1, bytes))
    }
}

fn damaged() -> Error {
    Error::system("a snapshot in the state folder is damaged")
}
