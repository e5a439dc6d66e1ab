use std::path::PathBuf;

use subcontract_core::{Environment, Id, Result};

use crate::output::Exit;

/// Drive detached work. Other commands start this; its stdin is its locked file
#[derive(clap::Args)]
pub struct Worker {
    #[arg(long)]
    id: Id,
    #[arg(long)]
    state_folder: PathBuf,
    #[arg(long)]
    config_folder: PathBuf,
}

impl Worker {
    pub async fn run(self, environment: Environment) -> Result<Exit> {
        let environment =
            Environment { state_folder: self.state_folder, config_folder: self.config_folder, ..environment };
        subcontract_hosts::open_runtime(environment)?.work_detached(self.id).await.map(|()| Exit::DONE)
    }
}
