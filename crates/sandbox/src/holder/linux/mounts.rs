//! The filesystem that commands see: the host's, read-only, with layers on top.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, fstat};
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags};

use super::overlay;
use super::system::restrict_mount;
use crate::error::Context;
use crate::policy::MOUNTED_TEMP;
use crate::{Error, Policy, Result};

/// Harmless devices. Root could open a disk through a read-only mount, so no others are there.
pub const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
/// What covers a hidden file. Tools stumble over an unreadable settings file, but not over an empty one.
pub const EMPTY_FILE: &str = "/dev/empty";
/// Holds the sockets of the host's services, and a container's secrets.
const RUN: &str = "/run";
const READ_ONLY: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_RDONLY;

enum Layer {
    /// Opened before anything was covered or made read-only.
    Mount(OwnedFd),
    /// Hides what is there, if anything is.
    Cover,
}

/// Runs in process 1. `cover_sockets` stands in for Landlock, where that cannot guard socket files.
pub fn build(policy: &Policy, cover_sockets: bool) -> Result<()> {
    let mut layers = system_layers().cannot("mount /proc and /dev")?;
    layers.extend(policy_layers(policy)?);
    if cover_sockets {
        let sockets = host_sockets().into_iter().filter(|socket| !policy.allow_write.contains(socket));
        layers.extend(sockets.map(|socket| (socket, Layer::Cover)));
    }
    // Stable: of two layers at one path, the later is on top.
    layers.sort_by_key(|(path, _)| path.components().count());

    let sealed = READ_ONLY | MountAttrFlags::MOUNT_ATTR_NODEV | MountAttrFlags::MOUNT_ATTR_NOSUID;
    File::open("/").and_then(|root| restrict_mount(root, sealed, true)).cannot("make the root read-only")?;
    // Empty folders stay writable until the layers in them have their mount points.
    let mut empty_folders = vec![make_device_folder().cannot("mount /dev")?];
    for (path, layer) in layers {
        match layer {
            Layer::Mount(mount) => attach(&mount, &path).cannot(format_args!("mount {}", path.display()))?,
            Layer::Cover => {
                empty_folders.extend(cover(&path).cannot(format_args!("hide {}", path.display()))?)
            }
        }
    }
    empty_folders
        .iter()
        .try_for_each(|folder| restrict_mount(folder, READ_ONLY, false))
        .cannot("seal hidden folders")
}

fn system_layers() -> io::Result<Vec<(PathBuf, Layer)>> {
    let none = MountAttrFlags::empty();
    let mut layers = vec![
        // Read-only, since root needs no capability to write the kernel's settings.
        ("/proc", filesystem("proc", &[], READ_ONLY)?),
        ("/dev/pts", filesystem("devpts", &[("ptmxmode", "0666")], none)?),
        ("/dev/shm", filesystem("tmpfs", &[], none)?),
    ];
    for device in DEVICES.into_iter().filter(|device| Path::new(device).exists()) {
        layers.push((device, copy_mount(Path::new(device), false)?));
    }
    Ok(layers.into_iter().map(|(path, mount)| (path.into(), Layer::Mount(mount))).collect())
}

fn policy_layers(policy: &Policy) -> Result<Vec<(PathBuf, Layer)>> {
    let bind = |source: &Path, at: &Path, writable| {
        let mount = copy_mount(source, writable).cannot(format_args!("mount {}", source.display()))?;
        Ok((at.to_owned(), Layer::Mount(mount)))
    };
    let tree = policy.mount_at.as_ref().unwrap_or(&policy.tree);
    let own_folders = [Path::new("/"), Path::new(MOUNTED_TEMP)];
    if let Some(path) =
        policy.allow_write.iter().chain([tree]).find(|path| own_folders.contains(&path.as_path()))
    {
        return Err(Error(format!("the sandbox has its own {}: use a folder inside it", path.display())));
    }
    let mut layers = vec![
        (RUN.into(), Layer::Cover),
        bind(&policy.temp, Path::new(MOUNTED_TEMP), true)?,
        bind(&policy.tree, tree, !policy.read_only)?,
    ];
    for overlay in &policy.overlays {
        layers.push((overlay.at.clone(), Layer::Mount(overlay::mount(overlay)?)));
    }
    for extra in &policy.binds {
        layers.push(bind(&extra.source, &extra.at, extra.writable)?);
    }
    layers.extend(policy.hidden.iter().map(|path| (path.clone(), Layer::Cover)));
    for path in policy.allow_read.iter().cloned().chain(needed_from_run(policy)) {
        if path == Path::new(MOUNTED_TEMP) {
            return Err(Error(format!("the sandbox has its own {MOUNTED_TEMP}: allow a path inside it")));
        }
        // Elsewhere it is readable already, and a mount would cover the agent's own files.
        let is_inside = |folder: &Path| path.starts_with(folder);
        let mut unseen =
            policy.hidden.iter().map(PathBuf::as_path).chain([RUN, MOUNTED_TEMP, "/dev"].map(Path::new));
        if unseen.any(is_inside) && !is_inside(tree) {
            layers.push(bind(&path, &path, false)?);
        }
    }
    for path in &policy.allow_write {
        layers.push(bind(path, path, true)?);
    }
    Ok(layers)
}

/// The resolver's settings, and programs: NixOS and some version managers reach theirs by a symlink in /run.
fn needed_from_run(policy: &Policy) -> Vec<PathBuf> {
    let programs = policy.variables.get("PATH").into_iter().flat_map(std::env::split_paths);
    let first_symlink = |folder: PathBuf| {
        folder.ancestors().filter(|path| path.is_symlink()).last().unwrap_or(&folder).to_owned()
    };
    let mut needed: Vec<_> =
        programs.filter(|folder| folder.starts_with(RUN) && folder.exists()).map(first_symlink).collect();
    needed.extend(fs::canonicalize("/etc/resolv.conf").into_iter().filter(|path| path.starts_with(RUN)));
    needed
}

/// The files of the sockets that are bound now.
fn host_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let mut sockets: Vec<_> = table.lines().filter_map(|line| Some(&line[line.find(" /")? + 1..])).collect();
    sockets.sort_unstable();
    sockets.dedup();
    let real = sockets.into_iter().filter_map(|socket| fs::canonicalize(socket).ok());
    real.filter(|path| path.metadata().is_ok_and(|found| found.file_type().is_socket())).collect()
}

fn make_device_folder() -> io::Result<OwnedFd> {
    let folder = empty_folder_at(Path::new("/dev"))?;
    File::create(EMPTY_FILE)?;
    DEVICE_LINKS.into_iter().try_for_each(|(link, target)| symlink(target, link))?;
    Ok(folder)
}

/// Returns the mount if it is a folder.
fn cover(path: &Path) -> io::Result<Option<OwnedFd>> {
    match path.metadata() {
        Ok(found) if found.is_dir() => empty_folder_at(path).map(Some),
        Ok(_) => attach(&copy_mount(Path::new(EMPTY_FILE), false)?, path).map(|()| None),
        // What this process cannot reach, commands cannot.
        Err(_) => Ok(None),
    }
}

fn empty_folder_at(path: &Path) -> io::Result<OwnedFd> {
    let folder = filesystem("tmpfs", &[("mode", "0755")], MountAttrFlags::empty())?;
    attach(&folder, path).map(|()| folder)
}

/// A new filesystem, not yet attached. An option without a value is a flag.
pub fn filesystem(kind: &str, options: &[(&str, &str)], attributes: MountAttrFlags) -> io::Result<OwnedFd> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for &(name, value) in options {
        match value {
            "" => mount::fsconfig_set_flag(&context, name)?,
            _ => mount::fsconfig_set_string(&context, name, value)?,
        }
    }
    mount::fsconfig_create(&context)?;
    Ok(mount::fsmount(
        &context,
        FsMountFlags::FSMOUNT_CLOEXEC,
        attributes | MountAttrFlags::MOUNT_ATTR_NOSUID,
    )?)
}

fn copy_mount(source: &Path, writable: bool) -> io::Result<OwnedFd> {
    let flags =
        OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let mount = mount::open_tree(CWD, source, flags)?;
    if !writable {
        restrict_mount(&mount, READ_ONLY, true)?;
    }
    Ok(mount)
}

fn attach(mount: &OwnedFd, path: &Path) -> io::Result<()> {
    if !path.exists() {
        let is_folder = FileType::from_raw_mode(fstat(mount)?.st_mode).is_dir();
        fs::create_dir_all(path.parent().filter(|_| !is_folder).unwrap_or(path))?;
        if !is_folder {
            File::create(path)?;
        }
    }
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS;
    Ok(mount::move_mount(mount, "", CWD, path, flags)?)
}
