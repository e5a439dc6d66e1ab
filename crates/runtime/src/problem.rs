//! An error, as every interface shows it in JSON.

use serde::Serialize;
use subcontract_core::{Error, ErrorKind, text};

/// A message may repeat the input that it refuses, or a check's output.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Problem {
    /// What failed, with its cause.
    pub error: String,
    pub error_kind: ProblemKind,
    /// What to do about it.
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    /// Bad usage or configuration: nothing was started.
    Usage,
    /// Nothing of the conflicting work changed.
    Conflict,
    /// A check failed, so nothing was integrated.
    Check,
    /// The store, the disk, git or the operating system failed.
    System,
}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Self {
        let error_kind = match error.kind {
            ErrorKind::Usage => ProblemKind::Usage,
            ErrorKind::Conflict | ErrorKind::Fenced => ProblemKind::Conflict,
            ErrorKind::Check => ProblemKind::Check,
            ErrorKind::Store | ErrorKind::System => ProblemKind::System,
        };
        Self {
            error: text::clip(&error.message, MAX_MESSAGE_BYTES).into_owned(),
            error_kind,
            hint: error.hint.clone(),
        }
    }
}
