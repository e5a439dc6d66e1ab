//! What outlives a crash: the folders, the store and the model.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

use subcontract_runtime::{Caller, Environment, Result, Runtime};
use subcontract_store::{Store, Tx};
use subcontract_testkit::{Api, Price, STORE_VARIABLE, Server, eventually, shared_store};
use tempfile::TempDir;

use crate::model::Script;

pub struct World {
    pub script: Arc<Script>,
    pub server: Server,
    pub caller: Caller,
    /// A connection of the simulation's own.
    store: Store,
    environment: Environment,
    folder: TempDir,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let prefix = "subcontract-simulation-";
        let folder = TempDir::with_prefix_in(prefix, "/dev/shm").or_else(|_| TempDir::with_prefix(prefix));
        let folder = folder.unwrap();
        let [state, project] = ["state", "project"].map(|name| folder.path().join(name));
        let (url, script) = (shared_store(), Arc::new(Script::new(seed)));
        let shared = url.iter().map(|url| (STORE_VARIABLE.into(), url.clone()));
        let environment = Environment {
            variables: shared.chain([("KEY".into(), "dummy".into())]).collect(),
            home: folder.path().join("home"),
            config_folder: state.clone(),
            state_folder: state.clone(),
            helper: folder.path().join("no process is ever started"),
        };
        let store =
            url.map_or_else(|| Store::open(&state), |url| Store::connect(&url, &environment)).unwrap();
        let answering = Arc::clone(&script);
        let server = Server::start(move |request| answering.answer(request)).unwrap();
        let api = [Api::Anthropic, Api::Responses, Api::Chat][seed as usize % 3].name();
        let Price { input, cached, cache_write, output } = Price::DEFAULT;
        let config = format!(
            "model = 'scripted/model'
             providers.scripted = {{ api = '{api}', base_url = '{}', key_env = 'KEY' }}
             [models.'scripted/model']
             max_output = 2000
             price = {{ input = {input:?}, cached = {cached:?}, cache_write = {cache_write:?}, output = {output:?} }}",
            server.url()
        );
        fs::write(state.join("config.toml"), config).unwrap();
        fs::create_dir(&project).unwrap();
        Self { script, server, caller: Caller::new(&project, None).unwrap(), store, environment, folder }
    }

    fn state(&self) -> PathBuf {
        self.folder.path().join("state")
    }

    /// Runs `work` as one process would. All that is unfinished when it returns is cut off.
    pub fn in_process(&self, work: impl AsyncFnOnce(&Runtime)) {
        let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        tokio.block_on(async { work(&Runtime::open(self.environment.clone()).unwrap()).await });
        drop(tokio);
        for lock in fs::read_dir(self.state().join("workers")).into_iter().flatten() {
            let lock = File::open(lock.unwrap().path()).unwrap();
            eventually("a dropped runtime lets go of its lock", || lock.try_lock_shared().is_ok());
        }
    }

    pub async fn read<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Tx) -> Result<T> + Clone + Send + 'static,
    ) -> T {
        self.store.read(look).await.unwrap()
    }

    /// Returns the state folder.
    pub fn keep(self) -> PathBuf {
        self.folder.keep().join("state")
    }
}
