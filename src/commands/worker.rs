use std::num::NonZeroU16;
use std::path::PathBuf;

use subcontract_core::{Environment, Error, Id, Result};
use subcontract_runtime::fleet::Fleet;

use crate::fleet;
use crate::output::Exit;

/// Drive a fleet's agents on this machine, until SIGTERM
///
/// It needs the cargo feature `fleet`, and the shared store. What is not given comes from [fleet] in config.toml.
#[derive(clap::Args)]
pub struct Worker {
    /// Temporal's address; with https:// it uses TLS
    #[arg(long, value_name = "URL")]
    temporal: Option<String>,
    /// The task queue to work on
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// Temporal's namespace [default: default]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// The most agents at work at once; those that wait do not count
    #[arg(long, value_name = "N", default_value = "16")]
    slots: NonZeroU16,
    // Commands start the workers of this machine with these, and a locked file as stdin.
    #[arg(long, hide = true, requires_all = ["state_folder", "config_folder"])]
    id: Option<Id>,
    #[arg(long, hide = true)]
    state_folder: Option<PathBuf>,
    #[arg(long, hide = true)]
    config_folder: Option<PathBuf>,
}

impl Worker {
    pub async fn run(self, mut environment: Environment) -> Result<Exit> {
        environment.state_folder = self.state_folder.unwrap_or(environment.state_folder);
        environment.config_folder = self.config_folder.unwrap_or(environment.config_folder);
        let runtime = subcontract_hosts::open_runtime(environment)?;
        if let Some(id) = self.id {
            fleet::connect(&runtime)?;
            return runtime.work_detached(id).await.map(|()| Exit::DONE);
        }
        let mut fleet = runtime.fleet().cloned().unwrap_or_else(|| Fleet::new("", ""));
        fleet.temporal = self.temporal.unwrap_or(fleet.temporal);
        fleet.queue = self.queue.unwrap_or(fleet.queue);
        fleet.namespace = self.namespace.unwrap_or(fleet.namespace);
        if fleet.temporal.is_empty() || fleet.queue.is_empty() {
            return Err(Error::usage("a worker needs Temporal's address and a queue")
                .hint("give --temporal URL and --queue NAME, or set them under [fleet] in config.toml"));
        }
        fleet::work(runtime, fleet, self.slots.get().into()).await.map(|()| Exit::DONE)
    }
}
