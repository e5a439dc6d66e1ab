//! The mounts and Landlock tiers.

mod landlock;
mod mounts;
mod namespaces;
mod overlay;
mod seccomp;
mod system;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::process::Command;

use rustix::process::{DumpableBehavior, Pid, getpid};
use rustix::thread::{CapabilitySet, CapabilitySets};

use self::landlock::Landlock;
use self::namespaces::Loopback;
use super::Entered;
use crate::error::Context;
use crate::wire::Setup;
use crate::{Result, Tier};

/// Best first.
pub const TIERS: &[Tier] = &[Tier::Mounts, Tier::Landlock];
pub const ADOPTS_ORPHANS: bool = true;

/// What an older kernel takes away from a tier.
pub fn kernel_gaps(tier: Tier) -> Vec<&'static str> {
    let landlock = Landlock::new(None);
    let gaps = [
        (
            tier == Tier::Mounts && !landlock.is_usable(),
            "Without Landlock, a hidden file that is made or replaced after the agent started can be read.",
        ),
        (
            tier == Tier::Mounts && !landlock.guards_socket_files(),
            "On this kernel, a host socket made outside /run and /tmp after the agent started can be reached.",
        ),
        (
            tier == Tier::Landlock && !landlock.guards_socket_files(),
            "On this kernel, commands cannot use Unix sockets at all.",
        ),
        (
            tier == Tier::Landlock && !landlock.has_scopes(),
            "On this kernel, commands can signal your processes.",
        ),
    ];
    gaps.into_iter().filter_map(|(applies, gap)| applies.then_some(gap)).collect()
}

pub fn adopt_orphans() -> Result<()> {
    rustix::process::set_child_subreaper(Some(getpid())).cannot("adopt orphans")
}

/// By each process's parent, since not every kernel lists a process's children.
pub fn children() -> Vec<Pid> {
    let own_id = getpid().as_raw_pid().to_string();
    let child = |entry: fs::DirEntry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let status = fs::read(entry.path().join("stat")).ok()?;
        // The name comes first, in brackets, and may hold anything. Then come the state and the parent.
        let parent = status.rsplit(|byte| *byte == b')').next()?.split(|byte| *byte == b' ').nth(2)?;
        (parent == own_id.as_bytes()).then_some(id)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}

/// Run by the holder, which keeps the locks that this returns.
pub fn prepare(setup: &Setup) -> Result<Vec<File>> {
    if setup.tier != Tier::Mounts {
        return Ok(Vec::new());
    }
    namespaces::enter()?;
    setup.policy.overlays.iter().map(overlay::claim).collect()
}

pub struct Confinement {
    landlock: Landlock,
    loopback: Option<Loopback>,
}

impl Confinement {
    /// Confines the server, and so every command, in all that commands have in common.
    pub fn enter(Setup { tier, policy }: &Setup) -> Result<(Self, Entered)> {
        let landlock = Landlock::new(policy.landlock_limit);
        let mut entered = Entered::default();
        let mut loopback = None;
        match tier {
            Tier::Mounts => {
                mounts::build(policy, !landlock.guards_socket_files())?;
                if !policy.network {
                    loopback = Some(Loopback::make(&policy.host_ports, &mut entered.listeners)?);
                }
                landlock.back_up_mounts(policy)?;
            }
            Tier::Landlock => entered.unhidden = landlock.confine(policy)?,
            Tier::Seatbelt | Tier::None => return Ok((Self { landlock, loopback }, entered)),
        }
        seccomp::deny_side_doors()?;
        // Commands run as the same user. This keeps them out of the helpers' memory and handles.
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).cannot("protect the helper")?;
        Ok((Self { landlock, loopback }, entered))
    }

    /// Confines a supervisor further, for its command, and says how to launch that.
    pub fn narrow(
        &self,
        Setup { tier, policy }: &Setup,
        network: bool,
    ) -> Result<impl Fn(&OsStr) -> Command> {
        let has_mounts = *tier == Tier::Mounts;
        if *tier != Tier::None {
            match &self.loopback {
                _ if network => {}
                Some(loopback) => loopback.join()?,
                None if policy.host_ports.is_empty() => seccomp::deny_network()?,
                None => {
                    self.landlock.allow_only_ports(&policy.host_ports)?;
                    seccomp::deny_network_but_tcp()?;
                }
            }
            // Abstract sockets belong to a network, and mounts cover the others.
            let guards_sockets = match has_mounts {
                true => !network || self.landlock.has_scopes(),
                false => self.landlock.guards_socket_files(),
            };
            if !guards_sockets {
                seccomp::deny_unix_sockets()?;
            }
            drop_capabilities(has_mounts)?;
        }
        Ok(|program: &OsStr| Command::new(program))
    }
}

/// Root keeps what it needs to work in a checkout that another user owns, and to unpack archives where
/// only the workspace is writable. `no_new_privs` is set, so no program gets the rest back.
fn drop_capabilities(has_mounts: bool) -> Result<()> {
    let mut kept = CapabilitySet::empty();
    if rustix::process::geteuid().is_root() {
        kept.insert(CapabilitySet::DAC_OVERRIDE);
        kept.set(CapabilitySet::CHOWN | CapabilitySet::FOWNER, has_mounts);
        kept &= rustix::thread::capabilities(None).cannot("read capabilities")?.permitted;
    }
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    rustix::thread::set_capabilities(None, sets).cannot("drop capabilities")
}
