use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use subcontract_core::{Contract, Environment, ToolResult};
use subcontract_workspace::View;

/// Kept free in each result for the note that says how to get the rest.
const NOTE_BYTES: usize = 200;
/// With less, reading on would hardly advance.
const LEAST_ROOM: usize = 64;

/// `Err` is as much an answer for the model as `Ok`; the split only lets `?` end a call.
pub(crate) type Attempt<T = ToolResult> = Result<T, ToolResult>;

/// One agent's file tools. All of them block.
#[derive(Clone)]
pub struct Files {
    pub(crate) view: Arc<View>,
    pub(crate) contract: Arc<Contract>,
    pub(crate) environment: Arc<Environment>,
    /// Bytes of content that one result may hold.
    pub(crate) room: usize,
    pub(crate) private_folders: Arc<OnceLock<[PathBuf; 3]>>,
}

impl Files {
    /// `output_limit` is in bytes.
    pub fn new(
        view: Arc<View>,
        contract: Arc<Contract>,
        environment: Arc<Environment>,
        output_limit: usize,
    ) -> Self {
        Self { view, contract, environment, room: room(output_limit), private_folders: Arc::default() }
    }
}

pub(crate) fn room(output_limit: usize) -> usize {
    output_limit.saturating_sub(NOTE_BYTES).max(LEAST_ROOM)
}

pub(crate) fn answer(attempt: Attempt) -> ToolResult {
    attempt.unwrap_or_else(|failure| failure)
}
