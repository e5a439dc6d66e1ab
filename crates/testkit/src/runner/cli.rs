//! A scratch home, state folder and git project, and the binary to run in them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::{env, fs};

use tempfile::TempDir;
use toml::{Table, Value};

use super::invocation::Account;
use super::{Folder, Invocation, Output, Running, Worker, workers};
use crate::{Api, Price, Server, eventually};

pub const STORE_VARIABLE: &str = "SUBCONTRACT_STORE_URL";
const NOBODY: u32 = 65_534;
const GIT_CONFIG: &str = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n\
                          [maintenance]\nauto = false\n";

/// Its workers are killed, and its folders removed, when it is dropped.
pub struct Cli {
    /// A git repository whose one commit holds `README.md`. Commands start here.
    pub project: Folder,
    /// `HOME`.
    pub home: Folder,
    /// `SUBCONTRACT_HOME`.
    pub state: Folder,
    /// Holds the three above, and is in no repository.
    pub scratch: Folder,
    pub binary: PathBuf,
    config: Table,
    _cleanup: TempDir,
}

/// Setting up.
impl Cli {
    /// The scripted model's name in the configuration.
    pub const MODEL: &str = "scripted/model";
    pub const KEY_VARIABLE: &str = "SCRIPTED_KEY";
    pub const KEY: &str = "dummy-key-for-the-scripted-model";

    /// With no model and no `config.toml`.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let cleanup = TempDir::with_prefix("subcontract-test-").expect("no scratch folder could be made");
        let path = cleanup.path().canonicalize().expect("the scratch folder has no canonical path");
        let mut variables = BTreeMap::from([
            ("HOME".to_owned(), path.join("home").into()),
            ("SUBCONTRACT_HOME".to_owned(), path.join("state").into()),
            ("TMPDIR".to_owned(), path.join("tmp").into()),
            ("PATH".to_owned(), search_path()),
            ("GIT_CONFIG_NOSYSTEM".to_owned(), "1".into()),
        ]);
        variables.extend(shared_store().map(|url| (STORE_VARIABLE.to_owned(), url.into())));
        let scratch = Folder { path, account: Account { variables, user: None } };
        let [project, home, state, _] = ["project", "home", "state", "tmp"].map(|name| scratch.folder(name));
        home.write(".gitconfig", GIT_CONFIG);
        project.git(["init", "--quiet"]);
        project.write("README.md", "# Project\n").commit("Start");
        Self { project, home, state, scratch, binary: binary.into(), config: Table::new(), _cleanup: cleanup }
    }

    /// Makes this server the default model: over Anthropic's API, at the default price, with a dummy key.
    pub fn model(self, server: &Server) -> Self {
        self.variable(Self::KEY_VARIABLE, Self::KEY)
            .config(&format!("model = '{}'", Self::MODEL))
            .provider_config(&format!("base_url = '{}'\nkey_env = '{}'", server.url(), Self::KEY_VARIABLE))
            .api(Api::Anthropic)
            .price(Price::DEFAULT)
    }

    pub fn api(self, api: Api) -> Self {
        self.provider_config(&format!("api = '{}'", api.name()))
    }

    /// Such as `200ms`.
    pub fn idle_timeout(self, duration: &str) -> Self {
        self.provider_config(&format!("idle_timeout = '{duration}'"))
    }

    pub fn price(self, Price { input, cached, cache_write, output }: Price) -> Self {
        let rates = format!(
            "input = {input:?}, cached = {cached:?}, cache_write = {cache_write:?}, output = {output:?}"
        );
        self.model_config(&format!("price = {{ {rates} }}"))
    }

    pub fn unpriced(mut self) -> Self {
        let model =
            self.config.get_mut("models").and_then(|models| models.get_mut(Self::MODEL)?.as_table_mut());
        model.expect("`model` comes before `unpriced`").remove("price");
        self.config("")
    }

    pub fn context(self, tokens: u64) -> Self {
        self.model_config(&format!("context = {tokens}"))
    }

    pub fn max_output(self, tokens: u64) -> Self {
        self.model_config(&format!("max_output = {tokens}"))
    }

    /// Merges this into `config.toml`, table by table.
    pub fn config(mut self, toml: &str) -> Self {
        merge(&mut self.config, toml.parse().unwrap_or_else(|error| panic!("bad TOML in the test: {error}")));
        self.state.write("config.toml", self.config.to_string());
        self
    }

    /// Sets a variable for every command.
    pub fn variable(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.change_account(|account| {
            drop(account.variables.insert(name.to_owned(), value.as_ref().to_owned()))
        })
    }

    /// For a test that is about SQLite's files, or names a store of its own.
    pub fn local_store(self) -> Self {
        self.change_account(|account| drop(account.variables.remove(STORE_VARIABLE)))
    }

    /// Where the tests run as root, hands all that is in the scratch folder, and every command, to `nobody`.
    pub fn unprivileged(mut self) -> Self {
        if !rustix::process::geteuid().is_root() {
            return self;
        }
        let as_root = self.scratch.clone();
        as_root.program("chown", ["-R", &format!("{NOBODY}:{NOBODY}"), "."]).run().success();
        // The binary's own folder may be closed to that user. It is linked after `chown`, to stay root's.
        let reachable = as_root.folder("bin").join(self.binary.file_name().expect("the binary has no name"));
        if fs::hard_link(&self.binary, &reachable).is_err() {
            // Were it written by this process, a child being started could hold it open, and so keep it from running.
            as_root.program("cp", [&self.binary, &reachable]).run().success();
        }
        self.binary = reachable;
        self.change_account(|account| account.user = Some(NOBODY))
    }

    fn provider_config(self, fields: &str) -> Self {
        self.config(&format!("[providers.scripted]\n{fields}"))
    }

    fn model_config(self, fields: &str) -> Self {
        self.config(&format!("[models.'{}']\n{fields}", Self::MODEL))
    }

    fn change_account(mut self, change: impl Fn(&mut Account)) -> Self {
        for folder in [&mut self.project, &mut self.home, &mut self.state, &mut self.scratch] {
            change(&mut folder.account);
        }
        self
    }
}

/// Running.
impl Cli {
    /// All that a command gets.
    pub fn variables(&self) -> BTreeMap<String, OsString> {
        self.project.account.variables.clone()
    }

    pub fn command(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Invocation {
        self.project.program(&self.binary, arguments)
    }

    #[track_caller]
    pub fn run(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Output {
        self.command(arguments).run()
    }

    #[track_caller]
    pub fn start(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Running {
        self.command(arguments).start()
    }

    /// The live processes that drive agents: detached workers, and foreground commands too.
    #[track_caller]
    pub fn workers(&self) -> Vec<Worker> {
        let mut live = None;
        eventually("every held worker lock names a pid", || {
            live = workers::live(&self.state.join("workers"));
            live.is_some()
        });
        live.unwrap_or_default()
    }

    /// Sends SIGKILL to each of [`Self::workers`], and returns once they are dead.
    #[track_caller]
    pub fn kill_workers(&self) {
        if !workers::kill(&self.state.join("workers")) {
            crate::fail_unless_failing("a worker's lock is still held after SIGKILL");
        }
    }
}

impl Drop for Cli {
    fn drop(&mut self) {
        self.kill_workers();
        if fs::remove_dir_all(&self.scratch.path).is_err() {
            // Overlays and package caches leave folders that their owner may not change.
            std::process::Command::new("chmod").args(["-R", "u+rwX"]).arg(&self.scratch.path).output().ok();
        }
    }
}

/// A new store on the PostgreSQL server that `SUBCONTRACT_TEST_STORE` names, if it is set.
pub fn shared_store() -> Option<String> {
    let server = env::var("SUBCONTRACT_TEST_STORE").ok()?;
    Some(format!("{server}?schema=test_{:x}", RandomState::new().hash_one(())))
}

/// Git's folder and the system's, so that nothing else of the user's can be found.
fn search_path() -> OsString {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let git =
        env::split_paths(&inherited).find(|folder| folder.join("git").is_file()).expect("git is not on PATH");
    env::join_paths([git.as_path(), Path::new("/usr/bin"), Path::new("/bin")]).expect("folders from a PATH")
}

fn merge(table: &mut Table, other: Table) {
    for (key, value) in other {
        match (table.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(other)) => merge(inner, other),
            (_, value) => drop(table.insert(key, value)),
        }
    }
}
