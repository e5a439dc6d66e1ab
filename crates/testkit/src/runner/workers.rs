//! Finds the processes that drive agents by the locks that they hold.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process};

use crate::poll;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worker {
    pub id: String,
    pub pid: u32,
}

/// `None` while one has taken its lock and has yet to write its pid.
pub(super) fn live(folder: &Path) -> Option<Vec<Worker>> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let worker = |path: PathBuf| {
        let pid = fs::read_to_string(&path).ok()?.lines().next()?.parse().ok()?;
        Some(Worker { id: path.file_stem()?.to_string_lossy().into_owned(), pid })
    };
    paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "lock") && is_held(path))
        .map(worker)
        .collect()
}

fn is_held(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    let attempt = file.try_lock_shared();
    // Closing would not do: a child that another test is starting may hold a copy of the descriptor.
    file.unlock().ok();
    matches!(attempt, Err(TryLockError::WouldBlock))
}

/// Whether they all died in time. The test's own process, which may embed the runtime, is spared.
pub(super) fn kill(folder: &Path) -> bool {
    poll(|| {
        let Some(mut workers) = live(folder) else { return false };
        workers.retain(|worker| worker.pid != std::process::id());
        for pid in workers.iter().filter_map(|worker| Pid::from_raw(worker.pid.try_into().ok()?)) {
            kill_process(pid, Signal::KILL).ok();
        }
        workers.is_empty()
    })
}
