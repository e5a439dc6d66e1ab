//! Pushing snapshots to the project's remote, and fetching them.
//!
//! A ref is `refs/subcontract/COMMIT/OWNER-EPOCH`. It is never moved, so a worker that has lost its claim can
//! overwrite nothing. Our repository has a copy of each that it has pushed or fetched.
//!
//! A snapshot has no parent, and git would send all of its files. So its ref names a carrier: a commit of the same
//! files, whose parents are the snapshot and the carrier of a similar one.

use std::path::{Path, PathBuf};
use std::time::Duration;

use subcontract_core::{Error, Id, Result, Snapshot};

use crate::disk::{self, Lock};
use crate::git::{self, Call, EMAIL, NAME};
use crate::remote::Remote;
use crate::repository::Repository;
use crate::{folder, project};

const REFS: &str = "refs/subcontract";
/// Between the tries to reach the remote.
const PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(2)];
const REFUSALS: [&str; 2] = ["[remote rejected]", "remote unpack failed"];
const DELETIONS_A_PUSH: usize = 200;

/// A ref on the remote.
pub struct Published {
    name: String,
    pub owner: Id,
    pub epoch: u64,
}

impl Repository {
    pub fn is_stand_in(&self) -> bool {
        self.remote.get().is_some_and(|remote| remote.is_stand_in)
    }

    /// `near` has been published, and shares most files with it. Without one, it is a base: the commit
    /// that its files were taken on goes with it, for the agent's git.
    pub fn publish(&self, owner: Id, epoch: u64, snapshot: &Snapshot, near: Option<&Snapshot>) -> Result<()> {
        let Some(remote) = self.remote.get() else { return Ok(()) };
        let name = |commit: &str| format!("{REFS}/{commit}/{owner}-{epoch}");
        if self.store().join(name(&snapshot.commit)).exists() {
            return Ok(());
        }
        self.obtain(snapshot)?;
        let last_base = self.folder.join("last-base");
        let is_base = near.is_none();
        let near = match near {
            Some(near) => Some(near.commit.clone()),
            None => disk::read(&last_base)?.map(|commit| folder::text(&commit)),
        };
        let carrier = match self.carrier(&snapshot.commit)? {
            Some(known) => known,
            None => {
                self.new_carrier(snapshot, near.map(|near| self.carrier(&near)).transpose()?.flatten())?
            }
        };
        self.push(remote, || self.at_store(), &[format!("{carrier}:{}", name(&snapshot.commit))])?;
        if let Some(head) = snapshot.head.as_ref().filter(|head| is_base && self.checkout_has(head)) {
            match self.push(remote, || self.at_checkout(), &[format!("{head}:{}", name(head))]) {
                // A remote takes a shallow clone's commit only if it has the rest. The agent's git can do without.
                Err(error) if error.message.contains("shallow update not allowed") => {}
                pushed => pushed?,
            }
        }
        if is_base {
            disk::replace(&last_base, snapshot.commit.as_bytes())?;
        }
        self.call().run(["update-ref", &name(&snapshot.commit), &carrier]).map(drop)
    }

    /// Fetches the snapshot unless it is here, or the project has no remote. The remote may lack it too.
    pub fn obtain(&self, snapshot: &Snapshot) -> Result<()> {
        let Some(remote) = self.remote.get() else { return Ok(()) };
        if self.carrier(&snapshot.commit)?.is_some() {
            return Ok(());
        }
        let _turn = Lock::exclusive(&self.folder.join("fetch.lock"))?;
        // A fetch that was cut off may have left the commit without its files.
        if self.call().run(["rev-list", "--objects", "--quiet", &snapshot.commit]).is_ok() {
            return Ok(());
        }
        self.fetch(remote, || self.at_store(), &snapshot.commit)
    }

    /// Gives a stand-in the history that the snapshot's files were taken on.
    pub fn obtain_head(&self, snapshot: &Snapshot) -> Result<()> {
        let stand_in = self.remote.get().filter(|remote| remote.is_stand_in);
        let Some((remote, head)) = stand_in.zip(snapshot.head.as_ref()) else { return Ok(()) };
        let _turn = Lock::exclusive(&self.folder.join("fetch.lock"))?;
        if disk::children(&self.project.join(".git").join(REFS).join(head))?.iter().any(is_ref) {
            return Ok(());
        }
        self.fetch(remote, || self.at_checkout(), head)
    }

    pub fn published(&self) -> Result<Vec<Published>> {
        let Some(remote) = self.remote.get() else { return Ok(Vec::new()) };
        let listed =
            reach(remote, || self.at_store().run(["ls-remote", "--", &remote.url, &format!("{REFS}/*")]))?;
        let parse = |line: &str| {
            let name = line.split_once('\t')?.1;
            let (owner, epoch) = name.strip_prefix(REFS)?.rsplit_once('/')?.1.split_once('-')?;
            Some(Published { name: name.to_owned(), owner: owner.parse().ok()?, epoch: epoch.parse().ok()? })
        };
        Ok(folder::text(&listed).lines().filter_map(parse).collect())
    }

    pub fn withdraw(&self, refs: &[Published]) -> Result<()> {
        let Some(remote) = self.remote.get() else { return Ok(()) };
        let deletions = Vec::from_iter(refs.iter().map(|published| format!(":{}", published.name)));
        deletions
            .chunks(DELETIONS_A_PUSH)
            .try_for_each(|deletions| self.push(remote, || self.at_store(), deletions))
    }

    /// Drops our copies of the refs of all other snapshots, which would keep them from being freed.
    pub fn keep_carriers_of(&self, is_kept: impl Fn(&str) -> bool) -> Result<()> {
        let all = disk::children(&self.store().join(REFS))?;
        let is_unneeded =
            |folder: &&PathBuf| !folder.file_name().and_then(|name| name.to_str()).is_some_and(&is_kept);
        all.iter().filter(is_unneeded).try_for_each(|folder| disk::remove(folder))
    }

    fn carrier(&self, commit: &str) -> Result<Option<String>> {
        let copy =
            disk::children(&self.store().join(REFS).join(commit))?.into_iter().find(|copy| is_ref(copy));
        Ok(copy.map(|copy| disk::read(&copy)).transpose()?.flatten().map(|carrier| git::line(&carrier)))
    }

    fn new_carrier(&self, snapshot: &Snapshot, near: Option<String>) -> Result<String> {
        let parents = near.iter().chain([&snapshot.commit]).flat_map(|parent| ["-p", parent]);
        let call = self.call().settings([format!("user.name={NAME}"), format!("user.email={EMAIL}")]);
        call.line(["commit-tree", "-m", "Snapshot", &snapshot.tree].into_iter().chain(parents))
    }

    fn checkout_has(&self, commit: &str) -> bool {
        !self.is_stand_in() && self.git.users(&self.project).run(["cat-file", "-e", commit]).is_ok()
    }

    fn at_checkout(&self) -> Call {
        self.git.users(&self.project).online(&self.environment)
    }

    /// The checkout's settings may say how to reach the remote, as they do on CI runners.
    fn at_store(&self) -> Call {
        let call = self.git.users(&self.store()).variable("GIT_DIR", self.store()).online(&self.environment);
        let settings = project::is_work_tree(&self.project).then(|| self.project.join(".git/config"));
        call.settings(
            settings.filter(|file| file.is_file()).map(|file| format!("include.path={}", file.display())),
        )
    }

    fn push(&self, remote: &Remote, git: impl Fn() -> Call, refs: &[String]) -> Result<()> {
        let push = [
            "push",
            "--quiet",
            "--force",
            "--no-follow-tags",
            "--no-signed",
            "--recurse-submodules=no",
            "--",
        ];
        let arguments =
            || push.into_iter().chain([remote.url.as_str()]).chain(refs.iter().map(String::as_str));
        reach(remote, || git().run(arguments())).map(drop)
    }

    fn fetch(&self, remote: &Remote, git: impl Fn() -> Call, commit: &str) -> Result<()> {
        let refs = format!("+{REFS}/{commit}/*:{REFS}/{commit}/*");
        let options =
            ["--no-tags", "--no-prune", "--no-write-fetch-head", "--no-auto-gc", "--recurse-submodules=no"];
        let arguments = || ["fetch", "--quiet"].into_iter().chain(options).chain(["--", &remote.url, &refs]);
        reach(remote, || git().run(arguments())).map(drop)
    }
}

fn is_ref(path: impl AsRef<Path>) -> bool {
    path.as_ref().extension().is_none()
}

/// Without its remote, nothing of an agent's files can be recorded, which is no failure of the agent's. A refusal is.
fn reach<T>(remote: &Remote, call: impl Fn() -> Result<T>) -> Result<T> {
    let is_refusal = |error: &Error| REFUSALS.iter().any(|words| error.message.contains(words));
    let again = |result: Result<T>, pause| match result {
        Err(error) if !is_refusal(&error) => {
            std::thread::sleep(pause);
            call()
        }
        result => result,
    };
    PAUSES.into_iter().fold(call(), again).map_err(|error| {
        let (name, cause) = (&remote.name, error.message.replace(&remote.url, &remote.name));
        match is_refusal(&error) {
            true => Error::system(format!("the remote {name} refuses the files: {cause}"))
                .hint("let it take them, or have git ignore them"),
            false => Error::store(format!("cannot reach the remote {name}: {cause}"))
                .hint("check that `git push` to it works on this machine without a prompt"),
        }
    })
}
