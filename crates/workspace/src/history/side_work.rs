//! Commits that an agent left outside its files: on another branch, or in its stash.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::kept_histories;

const MAX_LOG_BYTES: u64 = 1 << 20;

/// Where repositories with such work go once the agent is to have a fresh one.
pub fn set_aside(owner_folder: &Path) -> PathBuf {
    owner_folder.join("side-work")
}

/// Names such as `.git/refs/stash`. The agent wrote these repositories, so git is not run on them.
pub fn names(owner_folder: &Path) -> Vec<String> {
    let repositories = [(kept_histories(owner_folder), 1), (set_aside(owner_folder), 2)]
        .into_iter()
        .flat_map(|(folder, depth)| WalkDir::new(folder).min_depth(depth).max_depth(depth))
        .flatten()
        .filter(|entry| entry.file_type().is_dir());
    let mut names = Vec::from_iter(repositories.flat_map(|repository| in_repository(repository.path())));
    names.sort();
    names.dedup();
    names
}

fn in_repository(repository: &Path) -> Vec<String> {
    let (head, logs) = (read(&repository.join("HEAD")), repository.join("logs"));
    let entries = WalkDir::new(&logs).follow_root_links(false).min_depth(2).into_iter().flatten();
    let side_work = entries.filter_map(|log| {
        let name = log.path().strip_prefix(&logs).ok()?.to_string_lossy().into_owned();
        let text = read(log.path());
        let is_branch_with_commits = text.contains("\tcommit") && head.trim() != format!("ref: {name}");
        (is_branch_with_commits || name == "refs/stash" && !text.is_empty()).then(|| format!(".git/{name}"))
    });
    side_work.collect()
}

/// Nothing for a link, a pipe or a huge file.
fn read(file: &Path) -> String {
    let is_plain = file.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_LOG_BYTES);
    let bytes = if is_plain { std::fs::read(file).unwrap_or_default() } else { Vec::new() };
    String::from_utf8_lossy(&bytes).into_owned()
}
