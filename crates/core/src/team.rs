use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Flow;

/// The part of a contract that places an agent among others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Team {
    /// What its parent was asked to do.
    pub parent_task: Option<String>,
    pub tags: BTreeSet<String>,
    pub context: BTreeMap<String, Value>,
    /// Text by file name, as it was at the root's spawn.
    pub context_files: BTreeMap<String, String>,
    pub flow: Option<Flow>,
    pub council: Option<String>,
}
