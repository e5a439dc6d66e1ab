//! Handing agents to workers, in the transaction that makes them due.

use std::collections::BTreeSet;
use std::fs::File;
use std::process::Stdio;

use subcontract_config::Settings;
use subcontract_core::{Context, Contract, Environment, Id, Result, text};
use subcontract_store::{Claim, Tx};

use crate::{Place, Runtime};

/// What a worker must have in common with the command whose agents it drives.
#[derive(Clone, Default)]
pub(crate) struct Pool(String);

impl Pool {
    pub fn new(environment: &Environment, settings: &Settings, contract: &Contract) -> Self {
        let mut names: BTreeSet<String> = settings.key_variables().into_iter().collect();
        names.extend(contract.model.endpoint.key_env.iter().chain(&contract.workspace.env).cloned());
        names.extend(
            contract
                .executor
                .iter()
                .flat_map(|executor| executor.env.clone())
                .chain(settings.executor_variables()),
        );
        names.extend(
            ["PATH", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "SUBCONTRACT_SANDBOX", "SUBCONTRACT_CRASH_AT"]
                .map(String::from),
        );
        names.extend(settings.mcp.variables());
        // What commands get, which has the certificates that requests trust too.
        names.extend(subcontract_sandbox::allowed_variables(&environment.variables, &[]).into_keys());
        let is_shared = |name: &String| {
            names.contains(name)
                || name.to_ascii_lowercase().ends_with("_proxy")
                || name.ends_with("_BASE_URL")
        };
        let variables = Vec::from_iter(environment.variables.iter().filter(|(name, _)| is_shared(name)));
        let Environment { home, config_folder, helper, .. } = environment;
        Self(format!(
            "{:?}",
            (env!("CARGO_PKG_VERSION"), helper, home, config_folder, settings.roots, variables)
        ))
    }
}

pub(crate) struct Handover {
    runtime: Runtime,
    place: Place,
    pool: Pool,
    /// The pool's worker, once it is known.
    pooled: Option<Id>,
    to_launch: Vec<Claim>,
    to_start: Vec<(Id, File)>,
}

impl Handover {
    pub fn place(&self) -> Place {
        self.place
    }

    pub fn hand(&mut self, tx: &Tx, agent: Id) -> Result<()> {
        if self.place == Place::Here {
            self.to_launch.push(tx.hand_to(agent, self.runtime.worker()?.id)?);
            return Ok(());
        }
        let worker = match self.pooled {
            Some(worker) => worker,
            None => self.find_pooled(tx)?,
        };
        self.pooled = Some(worker);
        tx.call_worker(worker);
        tx.hand_to(agent, worker).map(drop)
    }

    fn find_pooled(&mut self, tx: &Tx) -> Result<Id> {
        let salt = tx.salt(&[(); 4].map(|()| Id::random().to_string()).concat())?;
        let pool = text::digest(salt + &self.pool.0);
        if let Some(worker) = tx.worker_of_pool(&pool)?
            && self.runtime.is_alive(worker)?
        {
            return Ok(worker);
        }
        let worker = self.new_worker()?;
        tx.enlist_worker(&pool, worker)?;
        Ok(worker)
    }

    /// It counts as alive from now on: we hold its lock until its process does.
    pub fn new_worker(&mut self) -> Result<Id> {
        let (id, lock) = self.runtime.new_worker_lock()?;
        self.to_start.push((id, lock));
        Ok(id)
    }

    /// To be called once the transaction has committed.
    pub fn complete(self) -> Result<()> {
        self.to_launch.into_iter().for_each(|claim| self.runtime.launch(claim));
        let environment = &self.runtime.environment;
        self.to_start.into_iter().try_for_each(|(id, lock)| {
            start(environment, id, lock)
                .or_system(|| format!("cannot start {} as a worker", environment.helper.display()))
        })
    }
}

fn start(environment: &Environment, id: Id, lock: File) -> std::io::Result<()> {
    let log = File::options().create(true).append(true).open(environment.state_folder.join("workers.log"))?;
    tokio::process::Command::new(&environment.helper)
        .args(["worker", "--id", id.as_str()])
        .args(["--state-folder".as_ref(), environment.state_folder.as_os_str()])
        .args(["--config-folder".as_ref(), environment.config_folder.as_os_str()])
        .env_clear()
        .envs(&environment.variables)
        .env("HOME", &environment.home)
        .current_dir("/")
        .stdin(lock)
        .stdout(Stdio::null())
        .stderr(log)
        .spawn()
        .map(drop)
}

impl Runtime {
    pub(crate) fn handover(&self, place: Place, pool: Pool) -> Handover {
        Handover {
            runtime: self.clone(),
            place,
            pool,
            pooled: None,
            to_launch: Vec::new(),
            to_start: Vec::new(),
        }
    }

    /// One transaction, after which what it handed over is set going, even if this future is dropped.
    pub(crate) async fn dispatch<T: Send + 'static>(
        &self,
        mut handover: Handover,
        work: impl FnOnce(&Tx, &mut Handover) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        let task = tokio::spawn(async move {
            let (value, handover) = store.write(move |tx| Ok((work(tx, &mut handover)?, handover))).await?;
            handover.complete().map(|()| value)
        });
        task.await.or_system(|| "an internal task failed")?
    }
}
