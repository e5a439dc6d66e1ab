use std::path::{Path, PathBuf};

use subcontract_core::{Context, Result};

/// The canonical root of a git work tree, else the starting folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    pub root: PathBuf,
    pub is_git: bool,
}

impl Project {
    pub fn discover(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().or_usage(|| format!("cannot find {}", folder.display()))?;
        Ok(match folder.ancestors().find(|root| is_work_tree(root)) {
            Some(root) => Self { root: root.to_owned(), is_git: true },
            None => Self { root: folder, is_git: false },
        })
    }
}

/// In a linked worktree or a submodule, `.git` is a file that names the repository.
pub fn is_work_tree(folder: &Path) -> bool {
    folder.join(".git/HEAD").symlink_metadata().is_ok() || folder.join(".git").is_file()
}

/// The shortest start of `path` that leads into `project` on this machine, and its real name.
pub fn way_into(project: &Path, path: &Path) -> Option<(PathBuf, PathBuf)> {
    let starts = Vec::from_iter(path.ancestors()).into_iter().rev();
    let mut found = starts.map_while(|start| Some((start.to_owned(), start.canonicalize().ok()?)));
    found.find(|(_, real)| real.starts_with(project))
}
