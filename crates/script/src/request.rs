//! A call as the script makes it.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::checkpoint::Checkpoint;
use crate::{CallKind, Terms};

#[derive(Debug, Deserialize)]
pub struct Request {
    /// Counts the calls of one pass. It is no part of the key.
    pub id: u32,
    pub work: Work,
    pub label: String,
    pub phase: Option<String>,
    pub thread: Option<String>,
    #[serde(default)]
    pub apart: bool,
    #[serde(default)]
    pub retries: u32,
    timeout_ms: Option<u64>,
    /// The number of the script that made it.
    pub script: usize,
    /// Where it was made: a stack trace from the prelude, and `FILE:LINE:COLUMN` from the machine on.
    pub place: String,
    #[serde(skip)]
    pub role_folders: Vec<PathBuf>,
}

/// What a call asks for. Its JSON goes into the call's key, so its shape is a stored format.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Agent { prompt: String, terms: Box<Terms> },
    Command(String),
    Checkpoint(Checkpoint),
}

impl Request {
    pub fn kind(&self) -> CallKind {
        match self.work {
            Work::Agent { .. } => CallKind::Agent,
            Work::Command(_) => CallKind::Command,
            Work::Checkpoint(_) => CallKind::Checkpoint,
        }
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout_ms.map(Duration::from_millis)
    }
}
