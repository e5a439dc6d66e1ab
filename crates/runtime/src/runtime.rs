use std::collections::HashMap;
use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use subcontract_config::Sharing;
use subcontract_core::{Context, Contract, Environment, ExecutorKind, Id, Result};
use subcontract_model::{Client, Throttle};
use subcontract_store::Store;
use subcontract_workspace::Workspaces;

use crate::CustomTool;
use crate::executor::Launcher;
use crate::fleet::{Dispatcher, Station};
use crate::projects::Checkouts;
use crate::toolbox::Toolbox;
use crate::tree::Tree;
use crate::worker::{Deaths, Worker};

/// A handle on the user's store, through which agents are started, steered and looked at.
/// Clones share everything. It must be used inside a Tokio runtime.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

#[doc(hidden)]
pub struct Shared {
    pub(crate) environment: Arc<Environment>,
    pub(crate) sharing: Sharing,
    pub(crate) store: Store,
    pub(crate) checkouts: Checkouts,
    pub(crate) workspaces: Arc<Workspaces>,
    pub(crate) client: Client,
    pub(crate) throttle: Throttle,
    pub(crate) toolbox: Arc<Toolbox>,
    /// Set once this process drives agents.
    pub(crate) worker: OnceLock<Result<Worker>>,
    pub(crate) dispatcher: OnceLock<Box<dyn Dispatcher>>,
    /// Set in a worker of a fleet.
    pub(crate) station: OnceLock<Station>,
    pub(crate) deaths: Deaths,
    pub(crate) launchers: Mutex<HashMap<ExecutorKind, Arc<dyn Launcher>>>,
    pub(crate) trees: Registry<Id, Tree>,
    pub(crate) contracts: Registry<String, Contract>,
    pub(crate) lock_queues: Registry<String, tokio::sync::Mutex<()>>,
}

impl std::ops::Deref for Runtime {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Runtime {
    /// Opens the store that the configuration names, else the one in `environment.state_folder`. It is made
    /// if there is none.
    pub fn open(environment: Environment) -> Result<Self> {
        Self::with_tools(environment, [])
    }

    /// Like [`open`](Self::open), with tools of this program's own for agents whose terms name them.
    pub fn with_tools(environment: Environment, tools: impl IntoIterator<Item = CustomTool>) -> Result<Self> {
        let (sharing, environment) = (Sharing::load(&environment)?, Arc::new(environment));
        Ok(Self(Arc::new(Shared {
            toolbox: Arc::new(Toolbox::new(&environment, tools)?),
            store: crate::sharing::open_store(&environment, &sharing)?,
            checkouts: Checkouts::default(),
            workspaces: Workspaces::new(Arc::clone(&environment)),
            client: Client::new(&environment),
            throttle: Throttle::default(),
            worker: OnceLock::new(),
            dispatcher: OnceLock::new(),
            station: OnceLock::new(),
            deaths: Deaths::default(),
            launchers: Mutex::default(),
            trees: Registry::default(),
            contracts: Registry::default(),
            lock_queues: Registry::default(),
            environment,
            sharing,
        })))
    }

    /// What it was opened with.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// As it was written, on whatever machine.
    pub(crate) async fn stored_contract(&self, digest: &str) -> Result<Arc<Contract>> {
        let digest = digest.to_owned();
        if let Some(contract) = self.contracts.get(&digest) {
            return Ok(contract);
        }
        let runtime = self.clone();
        self.store
            .read(move |tx| match runtime.contracts.get(&digest) {
                Some(contract) => Ok(contract),
                None => tx.contract(&digest).map(|contract| runtime.contracts.get_or(digest, || contract)),
            })
            .await
    }

    /// Opens a file in a folder of the state folder, to be locked.
    pub(crate) fn lock_file(&self, folder: &str, name: &str) -> Result<File> {
        let folder = self.environment.state_folder.join(folder);
        let path = folder.join(name).with_added_extension("lock");
        std::fs::create_dir_all(&folder)
            .and_then(|()| File::options().create(true).append(true).open(&path))
            .or_system(|| format!("cannot open {}", path.display()))
    }
}

/// Values that are shared for as long as anyone holds them.
pub(crate) struct Registry<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for Registry<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: std::hash::Hash + Eq, V> Registry<K, V> {
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        locked(&self.0).get(key)?.upgrade()
    }

    pub fn get_or(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let mut values = locked(&self.0);
        values.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            if values.len() == values.capacity() {
                values.retain(|_, value| value.strong_count() > 0);
            }
            let value = Arc::new(make());
            values.insert(key, Arc::downgrade(&value));
            value
        })
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.or_system(|| "an internal task failed")
}

/// Waits for a file lock on a thread of its own, which holds up neither the pool nor an exit.
pub(crate) async fn acquire(file: File, lock: fn(&File) -> std::io::Result<()>) -> Result<File> {
    let (sender, acquired) = tokio::sync::oneshot::channel();
    let wait = move || drop(sender.send(lock(&file).map(|()| file)));
    std::thread::Builder::new().spawn(wait).or_system(|| "cannot start a thread")?;
    acquired.await.expect("the thread answers").or_system(|| "cannot lock a file")
}
