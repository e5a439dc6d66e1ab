use std::fs::File;
use std::os::fd::AsFd;
use std::path::PathBuf;

use subcontract_core::{Context, Environment, Id, Result};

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
        // The terminal that started the work may close, and its Ctrl-C is not for us.
        rustix::process::setsid().ok();
        let lock = take_stdin().or_system(|| "cannot take over the worker's lock")?;
        let environment =
            Environment { state_folder: self.state_folder, config_folder: self.config_folder, ..environment };
        let runtime = subcontract_hosts::open_runtime(environment)?;
        runtime.work(self.id, lock).await?;
        runtime.retire();
        Ok(Exit::DONE)
    }
}

/// A child that inherited the lock would make this worker look alive after its death.
fn take_stdin() -> std::io::Result<File> {
    let lock = std::io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    Ok(lock.into())
}
