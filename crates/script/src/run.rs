//! What a pass over a script is given.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use subcontract_core::Snapshot;

use crate::{Library, Script};

#[derive(Clone, Debug)]
pub struct Run {
    pub script: Script,
    /// `None` is `undefined`.
    pub args: Option<Value>,
    pub cwd: PathBuf,
    /// Where `workflow()` looks.
    pub library: Library,
    /// The files that the run started from; `None` where it has no snapshots.
    pub base: Option<Snapshot>,
    /// `budget.total`, in output tokens.
    pub budget: Option<u64>,
    /// The names of the tools that its agents can have, for `meta.needsTools`.
    pub tools: Vec<String>,
    /// The run had ended, so the calls that failed get a new attempt.
    pub retry_failures: bool,
    /// But not the commands whose outcome is unknown: nobody has asked for that.
    pub spare_lost_commands: bool,
    pub allow_failures: bool,
    pub bounds: Bounds,
}

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// How long the script may compute without waiting for a call.
    pub busy: Duration,
    /// In bytes.
    pub memory: usize,
}

impl Run {
    pub fn new(script: Script, cwd: PathBuf, library: Library) -> Self {
        Self {
            script,
            args: None,
            cwd,
            library,
            base: None,
            budget: None,
            tools: Vec::new(),
            retry_failures: false,
            spare_lost_commands: false,
            allow_failures: false,
            bounds: Bounds { busy: Duration::from_secs(10), memory: 512 << 20 },
        }
    }
}
