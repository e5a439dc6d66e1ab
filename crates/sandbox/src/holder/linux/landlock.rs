//! Landlock: the whole of one tier, and a second lock on the mounts.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, NetPort, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
};

use super::mounts::{DEVICES, EMPTY_FILE};
use super::system::landlock_version;
use crate::error::Context;
use crate::{Error, Policy, Result, Tier};

/// The newest version whose rights are dealt with here.
const KNOWN_VERSION: u8 = 9;

pub struct Landlock {
    version: u8,
}

impl Landlock {
    pub fn new(limit: Option<u8>) -> Self {
        Self { version: landlock_version().min(limit.unwrap_or(u8::MAX)).min(KNOWN_VERSION) }
    }

    /// The first version denies every move between folders, which breaks builds.
    pub fn is_usable(&self) -> bool {
        self.version >= 2
    }

    /// Whether signals and abstract sockets can be kept inside the sandbox.
    pub fn has_scopes(&self) -> bool {
        self.version >= 6
    }

    /// Whether connecting to a socket file that was bound outside the sandbox can be denied.
    pub fn guards_socket_files(&self) -> bool {
        self.version >= 9
    }

    fn abi(&self) -> ABI {
        ABI::from(i32::from(self.version))
    }

    /// Mounts leave the host's named pipes and sockets open, even where they are read-only.
    /// And a file's cover falls off when a program outside saves a new file over it.
    pub fn back_up_mounts(&self, policy: &Policy) -> Result<()> {
        if !self.is_usable() {
            return Ok(());
        }
        let mut rules = self.rules(AccessFs::from_write(self.abi()) | AccessFs::ReadFile)?;
        let mut own =
            vec![policy.visible_tree(Tier::Mounts), policy.visible_temp(Tier::Mounts), Path::new("/dev")];
        own.extend(policy.overlays.iter().map(|overlay| overlay.at.as_path()));
        own.extend(policy.binds.iter().filter(|bind| bind.writable).map(|bind| bind.at.as_path()));
        own.extend(policy.allow_write.iter().map(PathBuf::as_path));
        for path in &own {
            rules.grant(path, rules.full_access(path), &[])?;
        }
        let mut hidden = policy.hidden.clone();
        hidden.retain(|path| !own.iter().any(|folder| path.starts_with(folder)));
        let readable =
            policy.binds.iter().map(|bind| &bind.at).chain(&policy.allow_read).map(PathBuf::as_path);
        for path in readable.chain(["/", EMPTY_FILE].map(Path::new)) {
            rules.grant(path, AccessFs::ReadFile.into(), &hidden)?;
        }
        enforce(rules.ruleset)
    }

    /// Returns the hidden files that stay readable.
    pub fn confine(&self, policy: &Policy) -> Result<Vec<PathBuf>> {
        // Before the third version, any file could be truncated.
        if self.version < 3 {
            let version = self.version;
            return Err(Error(format!(
                "Landlock version 3 (Linux 6.2) is needed, and this kernel offers version {version}"
            )));
        }
        // Going round a file would leave its folder without rules, and so closed to new files.
        let (unhidden, mut hidden): (Vec<_>, Vec<_>) = (policy.hidden.iter().cloned())
            .partition(|path| !policy.read_only && path.starts_with(&policy.tree) && !path.is_dir());
        // Root could read the disk.
        hidden.push("/dev".into());

        let mut rules = self.rules(AccessFs::from_all(self.abi()))?;
        // Listing is open everywhere, or else no folder above a hidden one could be listed.
        rules.grant(Path::new("/"), AccessFs::ReadDir.into(), &[])?;
        for path in
            [Path::new("/"), &policy.tree].into_iter().chain(policy.allow_read.iter().map(PathBuf::as_path))
        {
            rules.grant(path, AccessFs::from_read(self.abi()), &hidden)?;
        }
        let tree = Some(&policy.tree).filter(|_| !policy.read_only);
        let devices = DEVICES.into_iter().chain(["/dev/ptmx", "/dev/pts", "/dev/shm"]).map(Path::new);
        for path in
            policy.allow_write.iter().chain(tree).chain([&policy.temp]).map(PathBuf::as_path).chain(devices)
        {
            rules.grant(path, rules.full_access(path), &hidden)?;
        }
        enforce(rules.ruleset).map(|()| unhidden)
    }

    /// Landlock knows ports, not addresses: these are open on every host.
    pub fn allow_only_ports(&self, ports: &[u16]) -> Result<()> {
        if self.version < 4 {
            return Err(Error("without mounts, host_ports needs Linux 6.7 or newer".into()));
        }
        let root = PathFd::new("/").cannot("open /")?;
        let build = || -> std::result::Result<_, RulesetError> {
            // Every layer of rules denies moves between folders unless it allows them.
            let ruleset = Ruleset::default()
                .handle_access(AccessNet::from_all(ABI::V4))?
                .handle_access(AccessFs::Refer)?;
            let ruleset = ruleset.create()?.add_rule(PathBeneath::new(root, AccessFs::Refer))?;
            ruleset.add_rules(ports.iter().map(|port| Ok(NetPort::new(*port, AccessNet::ConnectTcp))))
        };
        enforce(build().cannot("make Landlock rules")?)
    }

    fn rules(&self, handled: BitFlags<AccessFs>) -> Result<Rules> {
        let mut ruleset = Ruleset::default().handle_access(handled);
        if self.has_scopes() {
            ruleset = ruleset.and_then(|ruleset| ruleset.scope(Scope::from_all(ABI::V6)));
        }
        Ok(Rules { ruleset: ruleset.and_then(Ruleset::create).cannot("make Landlock rules")?, handled })
    }
}

struct Rules {
    ruleset: RulesetCreated,
    handled: BitFlags<AccessFs>,
}

impl Rules {
    /// A socket of the host is reachable only if it is itself the path that was allowed.
    fn full_access(&self, path: &Path) -> BitFlags<AccessFs> {
        let is_socket = path.metadata().is_ok_and(|found| found.file_type().is_socket());
        if is_socket { self.handled } else { self.handled & !AccessFs::ResolveUnix }
    }

    /// There is no rule that denies, so a folder with something hidden in it is granted entry by entry.
    /// What cannot be opened or listed stays denied.
    fn grant(&mut self, path: &Path, access: BitFlags<AccessFs>, hidden: &[PathBuf]) -> Result<()> {
        let inside: Vec<_> = hidden.iter().filter(|hidden| hidden.starts_with(path)).cloned().collect();
        if inside.is_empty() {
            if let Ok(handle) = PathFd::new(path) {
                let rule = PathBeneath::new(handle, access);
                (&mut self.ruleset).add_rule(rule).cannot(format_args!("allow {}", path.display()))?;
            }
        } else if !inside.iter().any(|hidden| hidden == path) {
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                // A symlink is judged where it leads.
                if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                    self.grant(&entry.path(), access, &inside)?;
                }
            }
        }
        Ok(())
    }
}

fn enforce(ruleset: RulesetCreated) -> Result<()> {
    match ruleset.restrict_self().cannot("apply Landlock")?.ruleset {
        RulesetStatus::NotEnforced => Err(Error("the kernel did not enforce the Landlock rules".into())),
        _ => Ok(()),
    }
}
