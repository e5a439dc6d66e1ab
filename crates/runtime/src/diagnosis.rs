//! What works on this machine. It must be able to say that the store does not.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use subcontract_config::{ModelWish, Roles, Settings, Sharing};
use subcontract_core::{Environment, Result};
use subcontract_workspace::{Tier, Workspaces};

use crate::Caller;
use crate::sharing::open_store;

/// What a program may rely on. A name is only ever added.
const CAPABILITIES: &[&str] = &[
    "spawn",
    "keys",
    "owners",
    "quiesce",
    "continue",
    "fork",
    "send",
    "sessions",
    "budgets",
    "approvals",
    "schema",
    "workspaces",
    "workflows",
    "councils",
    "flows",
    "executors",
    "contexts",
    "mcp",
    "http",
    "postgres",
];

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Diagnosis {
    pub version: &'static str,
    pub capabilities: &'static [&'static str],
    pub config_file: PathBuf,
    pub state_folder: PathBuf,
    /// Its file, or its URL without the password.
    pub store: Option<String>,
    pub project: PathBuf,
    pub git: Option<String>,
    /// The one that an agent gets when nothing names another.
    pub model: Option<String>,
    /// The names of the providers' key variables that are set.
    pub keys: Vec<String>,
    pub sandbox: SandboxSummary,
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct SandboxSummary {
    #[schemars(with = "String")]
    pub tier: Tier,
    pub enforces: String,
    /// Each better tier, and why it is not used.
    pub passed_over: Vec<String>,
}

/// It contacts no provider.
pub async fn diagnose(environment: Environment, caller: &Caller) -> Diagnosis {
    fn noted<T>(problems: &mut Vec<String>, result: Result<T>) -> Option<T> {
        result.map_err(|error| problems.push(error.to_string())).ok()
    }
    let (environment, mut problems) = (Arc::new(environment), Vec::new());
    let workspaces = Workspaces::new(Arc::clone(&environment));
    let sharing = Sharing::load(&environment);
    let has_fleet = sharing.as_ref().is_ok_and(|sharing| sharing.fleet.is_some());
    let store = sharing.and_then(|sharing| open_store(&environment, &sharing));
    let store = noted(&mut problems, store).map(|store| store.name());
    noted(&mut problems, workspaces.tier_cap());
    let git = noted(&mut problems, workspaces.git_version().await);
    let (mut model, mut keys) = (None, Vec::new());
    if let Some(mut settings) = noted(&mut problems, Settings::load(&environment, caller.project())) {
        settings.keys_are_elsewhere = has_fleet;
        let wish = ModelWish { named: None, effort: None, role: None, parent: None, lenient: false };
        let chosen = match &settings.default_executor {
            Some(name) => executor_model(&environment, &settings, name),
            None => settings.model(&environment, &wish).map(|(model, _)| model.name()),
        };
        model = noted(&mut problems, chosen);
        keys.extend(settings.key_variables().into_iter().filter(|name| environment.variable(name).is_some()));
        problems.extend(settings.warnings);
    }
    problems.extend_from_slice(Roles::load(&environment, caller.project(), caller.folder(), &[]).problems());
    let probe = workspaces.probe().await;
    Diagnosis {
        version: env!("CARGO_PKG_VERSION"),
        capabilities: CAPABILITIES,
        config_file: environment.config_folder.join("config.toml"),
        state_folder: environment.state_folder.clone(),
        project: caller.project().to_owned(),
        store,
        git,
        model,
        keys,
        sandbox: SandboxSummary {
            tier: probe.tier,
            enforces: probe.tier.enforces(),
            passed_over: probe
                .passed_over
                .iter()
                .map(|(tier, reason)| format!("{tier}, because {reason}"))
                .collect(),
        },
        problems,
    }
}

fn executor_model(environment: &Environment, settings: &Settings, name: &str) -> Result<String> {
    let executor = settings.executor(name)?.expect("the default is never our own loop");
    crate::executor_terms::check_installed(environment, &executor).map(|()| executor.as_model().name())
}
