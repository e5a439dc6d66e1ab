use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Context;
use crate::{Error, Result, Tier};

/// Where commands see the temp folder when there are mounts.
pub(crate) const MOUNTED_TEMP: &str = "/tmp";
/// Their listeners cross a socket in one message.
pub(crate) const MAX_HOST_PORTS: usize = 64;

/// What the commands of one [`Shell`](crate::Shell) may see and do. Paths are absolute.
/// Where rules overlap, the one for the deeper path wins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    /// The real folder that commands work in. It may lie inside a hidden folder.
    pub tree: PathBuf,
    /// With mounts, where commands see the tree.
    pub mount_at: Option<PathBuf>,
    /// Denies writes to the tree. To throw them away instead, put an overlay at its path.
    pub read_only: bool,
    /// Made if missing. With mounts, commands see it as `/tmp`.
    pub temp: PathBuf,
    /// Only with mounts.
    pub overlays: Vec<Overlay>,
    /// Only with mounts.
    pub binds: Vec<Bind>,
    /// Files and folders, by the path that commands see. Missing ones are skipped.
    pub hidden: Vec<PathBuf>,
    /// Readable even where hidden. Missing ones are skipped.
    pub allow_read: Vec<PathBuf>,
    /// Writable at their own path. Missing ones are skipped.
    pub allow_write: Vec<PathBuf>,
    /// The host's network for every command.
    pub network: bool,
    /// Ports on the host's loopback that commands may reach.
    pub host_ports: Vec<u16>,
    /// The whole environment of commands, but for `TMPDIR`, `PWD` and, for root, `TAR_OPTIONS`.
    pub variables: BTreeMap<String, String>,
    /// Where commands start, relative to the tree.
    pub folder: PathBuf,
    /// Uses no Landlock version above this one, so that tests can behave as on an older kernel.
    pub landlock_limit: Option<u8>,
}

/// A folder that commands see copy-on-write. All but `lower` are made if missing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlay {
    pub lower: PathBuf,
    /// Receives the writes.
    pub upper: PathBuf,
    /// The kernel's scratch space, on the filesystem of `upper`.
    pub work: PathBuf,
    pub at: PathBuf,
}

/// A file or folder that commands see at another path, which is made if missing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bind {
    pub source: PathBuf,
    pub at: PathBuf,
    pub writable: bool,
}

impl Policy {
    pub(crate) fn visible_tree(&self, tier: Tier) -> &Path {
        self.mount_at.as_ref().filter(|_| tier == Tier::Mounts).unwrap_or(&self.tree)
    }

    pub(crate) fn visible_temp(&self, tier: Tier) -> &Path {
        if tier == Tier::Mounts { Path::new(MOUNTED_TEMP) } else { &self.temp }
    }

    /// The same policy by real paths, since rules are compared and stacked by path.
    pub(crate) fn resolved(mut self, tier: Tier) -> Result<Self> {
        self.host_ports.sort_unstable();
        self.host_ports.dedup();
        if self.host_ports.len() > MAX_HOST_PORTS || self.host_ports.contains(&0) {
            return Err(Error(format!(
                "host_ports takes at most {MAX_HOST_PORTS} ports, each from 1 to 65535"
            )));
        }
        // As root, tar fails unless it can give files away, which a confined root may be unable to do.
        if tier != Tier::None && rustix::process::geteuid().is_root() {
            self.variables.entry("TAR_OPTIONS".into()).or_insert("--no-same-owner".into());
        }
        make_folder(&self.temp)?;
        for folder in [&mut self.tree, &mut self.temp].into_iter().chain(&mut self.mount_at) {
            *folder = folder.canonicalize().cannot(format_args!("find {}", folder.display()))?;
        }
        for paths in [&mut self.allow_read, &mut self.allow_write] {
            *paths = paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
        }
        // What this process finds under the mounted tree's path says nothing of what commands will find.
        let covered = self.mount_at.as_ref().filter(|_| tier == Tier::Mounts);
        let is_covered = |path: &Path| covered.is_some_and(|covered| path.starts_with(covered));
        self.hidden.retain(|path| is_covered(path) || path.exists());
        let overlays = self.overlays.iter_mut().map(|overlay| &mut overlay.at);
        let binds = self.binds.iter_mut().map(|bind| &mut bind.at);
        for path in self.hidden.iter_mut().chain(overlays).chain(binds).filter(|path| !is_covered(path)) {
            if let Ok(real) = path.canonicalize() {
                *path = real;
            }
        }
        self.hidden.sort_unstable();
        self.hidden.dedup();
        self.hidden.retain(|path| !self.allow_read.contains(path) && !self.allow_write.contains(path));
        Ok(self)
    }
}

pub(crate) fn make_folder(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path).cannot(format_args!("make {}", path.display()))
}
