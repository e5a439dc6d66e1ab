//! The sandbox in which another coding agent runs: the agent's own, with the network and a home of its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use subcontract_core::{Executor, Result};
use subcontract_runtime::executor::{Launch, find_program};
use subcontract_sandbox::Shell;

use crate::home::PrivateHome;

/// They would lead the program out of its own home.
const HOME_VARIABLES: [&str; 3] = ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"];

pub(crate) struct Confined {
    pub shell: Arc<Shell>,
    pub home: Arc<PrivateHome>,
    /// The first word of the command, found.
    pub program: PathBuf,
}

pub(crate) fn executor_of(launch: &Launch) -> &Executor {
    launch.contract.executor.as_ref().expect("a launch has an executor")
}

/// `name` is the program that will be started there.
pub(crate) async fn confine(launch: &Launch, name: &str) -> Result<Confined> {
    let (executor, environment) = (executor_of(launch), &launch.environment);
    let program = find_program(environment, executor, name)?;
    let home = PrivateHome::prepare(launch)?;
    let mut readable = installation(&program);
    readable.retain(|path| !path.starts_with(&launch.contract.project));
    let shell = launch.workspace.shell_with(|policy| {
        policy.network = true;
        policy.allow_read.extend(readable);
        policy.allow_write.push(home.path.clone());
        policy.variables.retain(|name, _| !HOME_VARIABLES.contains(&name.as_str()));
        policy.variables.insert("HOME".into(), home.path.display().to_string());
        let given = |name: &String| Some((name.clone(), environment.variable(name)?.to_owned()));
        policy.variables.extend(executor.env.iter().filter_map(given));
    });
    Ok(Confined { shell: shell.await?, home, program })
}

/// The program may be installed in a folder that commands cannot see.
fn installation(program: &Path) -> Vec<PathBuf> {
    let with_packages = |path: PathBuf| {
        let packages = path.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        packages.unwrap_or(&path).to_owned()
    };
    [program.to_owned()].into_iter().chain(program.canonicalize()).map(with_packages).collect()
}
