use std::fmt::Display;

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

/// Text only, because most failures happen in the holder and cross a socket.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

pub(crate) trait Context<T> {
    /// Names what could not be done: `.cannot("mount /proc")`.
    fn cannot(self, action: impl Display) -> Result<T>;
}

impl<T, Cause: Display> Context<T> for std::result::Result<T, Cause> {
    fn cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|cause| Error(format!("cannot {action}: {cause}")))
    }
}
