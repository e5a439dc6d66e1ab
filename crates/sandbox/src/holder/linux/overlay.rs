//! Copy-on-write folders.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::Mode;
use rustix::mount::MountAttrFlags;

use super::mounts::filesystem;
use crate::error::Context;
use crate::policy::make_folder;
use crate::{Overlay, Result};

/// How long a holder that is ending may take to let go.
const HANDOVER: Duration = Duration::from_secs(5);

/// Locks the overlay, since the kernel would mount it twice and corrupt it.
pub fn claim(overlay: &Overlay) -> Result<File> {
    make_folder(&overlay.upper)?;
    make_folder(&overlay.work)?;
    let action = format!("lock {}", overlay.work.display());
    let lock = File::open(&overlay.work).cannot(&action)?;
    let deadline = Instant::now() + HANDOVER;
    loop {
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(5))
            }
            Err(TryLockError::WouldBlock) => return Err("another sandbox is using it").cannot(&action),
            locked => break locked.cannot(&action)?,
        }
    }
    // A volatile mount leaves a mark here that stops the next one.
    match fs::remove_dir_all(overlay.work.join("work")) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(error).cannot("clear an overlay's work folder")
        }
        _ => Ok(lock),
    }
}

/// The mount, not yet attached. It is volatile: otherwise unmounting syncs the whole filesystem.
pub fn mount(overlay: &Overlay) -> Result<OwnedFd> {
    let open = |path: &Path| File::open(path).cannot(format_args!("open {}", path.display()));
    let folders = [open(&overlay.lower)?, open(&overlay.upper)?, open(&overlay.work)?];
    // By handle, since options cannot hold every path.
    let [lower, upper, work] =
        folders.each_ref().map(|folder| format!("/proc/self/fd/{}", folder.as_raw_fd()));
    let options = [
        ("lowerdir", &*lower),
        ("upperdir", &*upper),
        ("workdir", &*work),
        ("userxattr", ""),
        ("volatile", ""),
    ];
    let mount = filesystem("overlay", &options, MountAttrFlags::MOUNT_ATTR_NODEV)
        .cannot(format_args!("overlay {}", overlay.lower.display()))?;
    // The kernel makes these with no permissions, so that their owner could not delete the workspace.
    for made in ["work", "work/incompat", "work/incompat/volatile"] {
        let _ = fs::set_permissions(overlay.work.join(made), Permissions::from_mode(Mode::RWXU.bits()));
    }
    Ok(mount)
}
