//! The git remote through which snapshots reach other machines, and which names their project.

use std::path::{Path, PathBuf};

use subcontract_core::{Environment, Error, Result};

use crate::git::{self, Git};
use crate::repository::short_digest;
use crate::{disk, folder, project};

#[derive(Clone, Debug)]
pub struct Remote {
    /// Its URL without a password, which is the project's name on every machine.
    pub name: String,
    /// As git is to use it.
    pub(crate) url: String,
    /// This machine has no checkout of the project. An empty repository stands in for one.
    pub is_stand_in: bool,
}

impl Remote {
    /// The checkout's remote of that name, if it has one.
    pub fn of_checkout(environment: &Environment, checkout: &Path, name: &str) -> Result<Option<Self>> {
        if !project::is_work_tree(checkout) {
            return Ok(None);
        }
        let git = Git::find(environment, Some(checkout))?;
        let url = git.users(checkout).ask(["config", "--get", &format!("remote.{name}.url")])?;
        Ok(url.map(|url| {
            let url = as_url(url.trim(), checkout);
            Self { name: without_credentials(url.trim_end_matches('/')), url, is_stand_in: false }
        }))
    }

    /// Makes the folder if need be. It lies outside the state folder, which agents cannot see.
    pub fn stand_in(environment: &Environment, name: &str) -> Result<(PathBuf, Self)> {
        let data = environment.variable("XDG_DATA_HOME").map(PathBuf::from).filter(|data| data.is_absolute());
        let data = data.unwrap_or_else(|| environment.home.join(".local/share"));
        let folder = data.join("subcontract").join(short_digest(name.as_bytes()));
        if !project::is_work_tree(&folder) {
            git::initialise(&folder.join(".git"), "sha1", false)?;
        }
        let remote = Self { name: name.to_owned(), url: name.to_owned(), is_stand_in: true };
        Ok((project::Project::discover(&folder)?.root, remote))
    }

    /// Whether a project has its name from a remote. The others are named by their path.
    pub fn names(project: &str) -> bool {
        !project.starts_with('/')
    }

    /// The checkout in which a command was last run for the project.
    pub fn last_checkout(environment: &Environment, name: &str) -> Result<Option<PathBuf>> {
        Ok(disk::read(&record(environment, name))?.map(|path| folder::path(&path).to_owned()))
    }

    pub fn remember_checkout(&self, environment: &Environment, checkout: &Path) -> Result<()> {
        if Self::last_checkout(environment, &self.name)?.as_deref() == Some(checkout) {
            return Ok(());
        }
        let record = record(environment, &self.name);
        disk::make_folder(disk::folder_of(&record))?;
        disk::replace(&record, &folder::name_of(checkout))
    }

    pub(crate) fn no_checkout(&self) -> Error {
        Error::conflict(format!("this machine has no checkout of {}", self.name))
            .hint("run the command in one")
    }
}

fn record(environment: &Environment, name: &str) -> PathBuf {
    environment.state_folder.join("checkouts").join(short_digest(name.as_bytes()))
}

/// As git does, it takes for a path whatever has no colon before its first slash.
fn as_url(given: &str, checkout: &Path) -> String {
    if given.split('/').next().is_some_and(|start| start.contains(':')) {
        return given.to_owned();
    }
    let path = checkout.join(given);
    format!("file://{}", path.canonicalize().unwrap_or(path).display())
}

/// Over HTTP the user's name may be a token too.
fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let host_end = rest.find('/').unwrap_or(rest.len());
    let Some((credentials, _)) = rest[..host_end].rsplit_once('@') else { return url.to_owned() };
    let address = &rest[credentials.len() + 1..];
    match credentials.split(':').next() {
        Some(user) if scheme.contains("ssh") => format!("{scheme}://{user}@{address}"),
        _ => format!("{scheme}://{address}"),
    }
}
