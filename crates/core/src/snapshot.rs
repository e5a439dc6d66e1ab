use serde::{Deserialize, Serialize};

/// A project's or workspace's files at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Snapshot {
    pub commit: String,
    /// Equal for equal files, whenever and wherever they were captured.
    pub tree: String,
    /// The user's HEAD when these files were taken from the checkout; `None` while it is unborn.
    pub head: Option<String>,
}
