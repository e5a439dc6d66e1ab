use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};

use rustix::mount::{MountPropagationFlags, mount_change};
use rustix::process::{getegid, geteuid};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space};

use super::system;
use crate::Result;
use crate::error::Context;

/// Gives this process mounts of its own, and makes its next child process 1.
pub fn enter() -> Result<()> {
    let namespaces = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    // Root does without a user namespace if it can: in one, other users' files could not be written or copied up.
    let (user, group) = (geteuid(), getegid());
    if !user.is_root() || system::unshare(namespaces).is_err() {
        system::unshare(namespaces | UnshareFlags::NEWUSER).cannot("make a user namespace")?;
        fs::write("/proc/self/setgroups", "deny")
            .and_then(|()| fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw())))
            .and_then(|()| fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw())))
            .cannot("map the user into a user namespace")?;
    }
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .cannot("make mounts private")
}

/// A network with only a loopback. The server stays in the host's, since nobody can go back to that,
/// and a later command may be allowed it.
pub struct Loopback(File);

impl Loopback {
    /// Adds a listener on the new loopback for each port and address family.
    pub fn make(ports: &[u16], listeners: &mut Vec<OwnedFd>) -> Result<Self> {
        let make = || -> io::Result<Self> {
            system::unshare(UnshareFlags::NEWNET)?;
            system::bring_up_loopback()?;
            for &port in ports {
                listeners.push(TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.into());
                // IPv6 may be turned off.
                listeners.extend(TcpListener::bind((Ipv6Addr::LOCALHOST, port)).map(OwnedFd::from));
            }
            File::open("/proc/thread-self/ns/net").map(Self)
        };
        // Only the thread moves, and it has ended before this process forks again.
        let made = std::thread::scope(|scope| {
            std::thread::Builder::new().spawn_scoped(scope, make).map(|thread| thread.join())
        });
        made.and_then(|joined| joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .cannot("make a private network")
    }

    pub fn join(&self) -> Result<()> {
        move_into_link_name_space(self.0.as_fd(), Some(LinkNameSpaceType::Network))
            .cannot("join the private network")
    }
}
