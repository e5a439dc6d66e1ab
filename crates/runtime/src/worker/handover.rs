//! Handing agents to workers, in the transaction that makes them due.

use std::collections::BTreeSet;
use std::fs::File;
use std::process::Stdio;
use std::sync::Arc;

use subcontract_config::Settings;
use subcontract_core::{Context, Contract, Environment, Id, Result, text};
use subcontract_store::{Claim, Tx};
use subcontract_workspace::Remote;

use crate::{Place, Runtime};

/// What a worker must have in common with the command whose agents it drives.
#[derive(Clone, Default)]
struct Pool(String);

impl Pool {
    fn new(environment: &Environment, settings: &Settings, contract: &Contract) -> Self {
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

#[derive(Clone)]
pub(crate) struct Handover {
    runtime: Runtime,
    place: Place,
    pool: Pool,
    /// Set where the agents go to a fleet, whatever the place.
    pub queue: Option<String>,
    /// The pool's worker, once it is known.
    pooled: Option<Id>,
    to_launch: Vec<Claim>,
    to_start: Vec<(Id, Arc<File>)>,
}

impl Handover {
    pub fn place(&self) -> Place {
        self.place
    }

    pub fn hand(&mut self, tx: &Tx, agent: Id) -> Result<()> {
        if let Some(queue) = &self.queue {
            return tx.place(agent, queue);
        }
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
            && self.runtime.is_alive_here(worker)? == Some(true)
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
        self.to_start.push((id, Arc::new(lock)));
        Ok(id)
    }

    /// To be called once the transaction has committed.
    pub fn complete(self) -> Result<()> {
        self.to_launch.into_iter().for_each(|claim| self.runtime.launch(claim));
        self.runtime.station.get().inspect(|station| station.due.notify_one());
        let environment = &self.runtime.environment;
        self.to_start.into_iter().try_for_each(|(id, lock)| {
            start(environment, id, &lock)
                .or_system(|| format!("cannot start {} as a worker", environment.helper.display()))
        })
    }
}

fn start(environment: &Environment, id: Id, lock: &File) -> std::io::Result<()> {
    let log = File::options().create(true).append(true).open(environment.state_folder.join("workers.log"))?;
    tokio::process::Command::new(&environment.helper)
        .args(["worker", "--id", id.as_str()])
        .args(["--state-folder".as_ref(), environment.state_folder.as_os_str()])
        .args(["--config-folder".as_ref(), environment.config_folder.as_os_str()])
        .env_clear()
        .envs(&environment.variables)
        .env("HOME", &environment.home)
        .current_dir("/")
        .stdin(lock.try_clone()?)
        .stdout(Stdio::null())
        .stderr(log)
        .spawn()
        .map(drop)
}

impl Runtime {
    /// For work that a caller starts or resumes. `project` is the name that the store has for it.
    pub(crate) async fn handover_for(
        &self,
        place: Place,
        settings: &Settings,
        contract: &Contract,
        project: &str,
    ) -> Result<Handover> {
        let queue = self.queue_for(contract).filter(|_| Remote::names(project)).map(str::to_owned);
        if queue.is_some() {
            self.check_fleet().await?;
        }
        Ok(Handover { queue, ..self.handover_on_machine(place, settings, contract) })
    }

    pub(crate) fn handover_on_machine(
        &self,
        place: Place,
        settings: &Settings,
        contract: &Contract,
    ) -> Handover {
        Handover { pool: Pool::new(&self.environment, settings, contract), ..self.handover(place) }
    }

    /// Children work where their parent does: in its process, or in its fleet.
    pub(crate) fn handover_of_children(&self) -> Handover {
        Handover {
            queue: self.station.get().map(|station| station.queue.clone()),
            ..self.handover(Place::Here)
        }
    }

    /// To this machine, for work that needs no key.
    pub(crate) fn handover(&self, place: Place) -> Handover {
        Handover {
            runtime: self.clone(),
            place,
            pool: Pool::default(),
            queue: None,
            pooled: None,
            to_launch: Vec::new(),
            to_start: Vec::new(),
        }
    }

    /// One transaction, after which what it handed over is set going, even if this future is dropped.
    pub(crate) async fn dispatch<T: Send + 'static>(
        &self,
        mut handover: Handover,
        work: impl FnOnce(&Tx, &mut Handover) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        let runtime = self.clone();
        let task = tokio::spawn(async move {
            let (value, handover) =
                runtime.store.write(move |tx| Ok((work(tx, &mut handover)?, handover))).await?;
            let must_relay = handover.queue.is_some() && runtime.station.get().is_none();
            handover.complete()?;
            if must_relay {
                // The wake-up is stored, and the workers relay it if we cannot.
                runtime.relay().await.ok();
            }
            Ok(value)
        });
        task.await.or_system(|| "an internal task failed")?
    }
}
