use std::fmt::{self, Display};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// In the system's words, and in git's.
const FULL_DISK: [&str; 3] = ["No space left on device", "Disk quota exceeded", "Out of diskspace"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad usage or configuration: nothing was started.
    Usage,
    /// A key, lineage, busy or merge conflict: nothing of the conflicting work changed.
    Conflict,
    /// A check failed on the merged files: nothing was integrated.
    Check,
    /// Another driver has claimed the agent, or it was deleted, so this write was refused.
    Fenced,
    /// The store cannot be read or written, or a disk is full. No failure is recorded: the work is interrupted.
    Store,
    /// The disk, git or the operating system failed.
    System,
}

/// What failed, with its cause, and what to do about it.
#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub fn system(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::System, message)
    }

    pub fn store(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Store, message)
    }

    /// A full disk is no fault of the agent that meets it. If it failed, its parent would go on without its work.
    #[must_use]
    pub fn noting_full_disk(self) -> Self {
        if !FULL_DISK.iter().any(|words| self.message.contains(words)) {
            return self;
        }
        Self::store(self.message)
            .hint("free some space, then try again; `subcontract resume` goes on with interrupted work")
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hint {
            Some(hint) => write!(formatter, "{}; {hint}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

/// Turns a foreign error into ours, as `what failed: cause`.
pub trait Context<T> {
    fn or_system<M: Display>(self, what: impl FnOnce() -> M) -> Result<T>;
    fn or_usage<M: Display>(self, what: impl FnOnce() -> M) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn or_system<M: Display>(self, what: impl FnOnce() -> M) -> Result<T> {
        self.map_err(|cause| Error::system(format!("{}: {cause}", what())).noting_full_disk())
    }

    fn or_usage<M: Display>(self, what: impl FnOnce() -> M) -> Result<T> {
        self.map_err(|cause| Error::usage(format!("{}: {cause}", what())))
    }
}
