//! This program as the helper: the sandbox and detached workers start it again.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsFd;

use subcontract_core::{Context, Environment, Error, Id, Result};

use crate::Runtime;

/// Makes this program its own helper. Call it first in `main`, before any thread is started: if the
/// program was started as a sandbox or a worker, it does that job and exits.
pub fn helper_main_if_asked() {
    subcontract_sandbox::helper_main_if_asked();
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    let [command, id_flag, id, state_flag, state, config_flag, config] = &arguments[..] else { return };
    if [command, id_flag, state_flag, config_flag] != ["worker", "--id", "--state-folder", "--config-folder"]
    {
        return;
    }
    if let Err(error) = be_worker(id, state, config) {
        // A worker's stderr is `workers.log`.
        eprintln!("{error}");
        std::process::exit(1);
    }
    std::process::exit(0)
}

fn be_worker(id: &OsString, state_folder: &OsString, config_folder: &OsString) -> Result<()> {
    let id = id.to_string_lossy().parse().map_err(|_| Error::usage("a worker needs an id"))?;
    let helper = std::env::current_exe().or_system(|| "cannot find this program's own file")?;
    let environment = Environment {
        state_folder: state_folder.into(),
        config_folder: config_folder.into(),
        ..Environment::new(std::env::vars_os(), helper)?
    };
    let executor =
        tokio::runtime::Builder::new_current_thread().enable_all().build().or_system(|| "cannot start")?;
    let result = executor.block_on(async { Runtime::open(environment)?.work_detached(id).await });
    executor.shutdown_background();
    result
}

impl Runtime {
    /// The life of a process that was started as a worker, with its locked file as stdin.
    #[doc(hidden)]
    pub async fn work_detached(&self, id: Id) -> Result<()> {
        // The terminal that started the work may close, and its Ctrl-C is not for us.
        rustix::process::setsid().ok();
        let lock = take_stdin().or_system(|| "cannot take over the worker's lock")?;
        self.work(id, lock).await.map(|()| self.retire())
    }
}

/// A child that inherited the lock would make this worker look alive after its death.
fn take_stdin() -> std::io::Result<File> {
    let lock = std::io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    Ok(lock.into())
}
