use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use subcontract_core::{Context, Result};

/// The folders that an agent's file tools work in: the same files that its shell sees.
#[derive(Debug)]
pub struct View {
    pub project: Root,
    /// The temp folder that the agent's tree shares.
    pub temp: Option<Root>,
    /// Read-only folders of the project that `project` lacks: the user's dependency folders.
    pub borrowed: Vec<Root>,
    /// The user's own files, which no snapshot would bring back: a write must be synced.
    pub is_checkout: bool,
}

#[derive(Debug)]
pub struct Root {
    /// The absolute paths by which the agent may name this folder. Output uses the first.
    pub names: Vec<PathBuf>,
    pub handle: OwnedFd,
    /// Where this process finds the folder, for listing it. Files are opened through `handle`.
    pub location: PathBuf,
}

impl Root {
    pub fn open(names: Vec<PathBuf>, location: PathBuf) -> Result<Self> {
        let handle = rustix::fs::open(&location, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
            .or_system(|| format!("cannot open {}", location.display()))?;
        Ok(Self { names, handle, location })
    }
}

impl View {
    pub fn of_checkout(project: &Path) -> Result<Self> {
        let project = Root::open(vec![project.to_owned()], project.to_owned())?;
        Ok(Self { project, temp: None, borrowed: Vec::new(), is_checkout: true })
    }
}
