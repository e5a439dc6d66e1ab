//! The user's `config.toml`, with the project's laid over it.

mod choice;
mod executors;
mod file;
mod foreign_models;
mod keys;
mod mcp;
mod overlay;
mod providers;
mod sharing;
mod trust;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use subcontract_core::{
    Endpoint, Environment, Error, Executor, Limits, Result, ToolPatterns, ToolSet, WorkspaceSettings,
};

pub use self::choice::ModelWish;
pub use self::executors::executor_installation;
use self::file::{File, ModelSection, Profile, RoleSection};
use self::overlay::Overlay;
use self::providers::BUILT_IN;
pub use self::sharing::{Fleet, Sharing};
pub use self::trust::trust;
use self::values::{ModelChoice, ModelName, Name, Tier, Tools};
use crate::Mcp;
use crate::boundary::Boundary;
use crate::text::{joined, printable};

const PROJECT_FILE: &str = ".subcontract/config.toml";
const FILE_LIMIT: u64 = 256 << 10;
const DEFAULT_ROOTS: u32 = 32;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Only what was configured.
    pub limits: Limits,
    /// Further roots are queued.
    pub roots: u32,
    pub orchestrate: bool,
    pub workspace: WorkspaceSettings,
    pub default_executor: Option<String>,
    pub mcp: Mcp,
    pub warnings: Vec<String>,
    /// To be set where work goes to a fleet: a model can then be chosen without its key.
    pub keys_are_elsewhere: bool,
    executors: BTreeMap<String, Executor>,
    user_file: PathBuf,
    providers: BTreeMap<String, Endpoint>,
    untrusted_providers: BTreeSet<String>,
    key_variables: BTreeSet<String>,
    model: Option<ModelChoice>,
    models: BTreeMap<ModelName, ModelSection>,
    tiers: BTreeMap<Tier, ModelName>,
    profiles: BTreeMap<Name, Profile>,
    roles: BTreeMap<String, RoleSection>,
    toolsets: BTreeMap<String, Tools>,
}

impl Settings {
    pub fn load(environment: &Environment, project: &Path) -> Result<Self> {
        let mut settings = Self::of_user(environment)?;
        mcp::lay_json(&mut settings.mcp, environment, project);
        if let Some((path, text)) = project_file(environment, project)? {
            let trusted = trust::is_trusted(environment, project, PROJECT_FILE, &text);
            let guarded = settings.lay(&path, &text, trusted)?;
            if File::parse(&text).is_ok_and(|file| file.store.is_some() || file.fleet.is_some()) {
                let (path, own) = (printable(path.display()), printable(settings.user_file.display()));
                settings
                    .warnings
                    .push(format!("{path}: [store] and [fleet] are left out; they count only in {own}"));
            }
            if !trusted && !guarded.is_empty() {
                settings.warnings.push(format!(
                    "{} is not trusted as it stands, so this is left out until you run `subcontract trust`: {}",
                    printable(path.display()),
                    subcontract_core::text::clip(&guarded.join("; "), 2000),
                ));
            }
        }
        Ok(settings)
    }

    pub fn toolset(&self, name: &str) -> Result<ToolSet> {
        self.named_tools(name).map(|tools| tools.0.clone())
    }

    /// The toolset's MCP and custom tools.
    pub fn toolset_patterns(&self, name: &str) -> Result<ToolPatterns> {
        self.named_tools(name).map(|tools| tools.1.clone())
    }

    fn named_tools(&self, name: &str) -> Result<&Tools> {
        let found = self.toolsets.get(&Name::new(name).0);
        found.ok_or_else(|| unknown("toolset", name, self.toolsets.keys()))
    }

    /// Every variable that holds a provider's key, also where a later file named another.
    pub fn key_variables(&self) -> Vec<String> {
        self.key_variables.iter().cloned().collect()
    }

    /// What the executors that the user has set up get from the environment.
    pub fn executor_variables(&self) -> impl Iterator<Item = String> {
        self.configured_executors()
            .filter_map(|name| self.find_executor(name))
            .flat_map(|executor| executor.env)
    }

    pub fn providers(&self) -> impl Iterator<Item = &Endpoint> {
        self.providers.values()
    }

    fn of_user(environment: &Environment) -> Result<Self> {
        let path = user_file(environment);
        let built_in = BUILT_IN.iter().map(|known| Ok((known.name.to_owned(), known.endpoint(environment)?)));
        let mut settings = Self {
            limits: Limits::default(),
            roots: DEFAULT_ROOTS,
            orchestrate: false,
            workspace: WorkspaceSettings::default(),
            default_executor: None,
            mcp: Mcp::default(),
            warnings: Vec::new(),
            keys_are_elsewhere: false,
            executors: BTreeMap::new(),
            user_file: path.clone(),
            providers: built_in.collect::<Result<_>>()?,
            untrusted_providers: BTreeSet::new(),
            key_variables: BUILT_IN.iter().filter_map(|known| known.key_env).map(str::to_owned).collect(),
            model: None,
            models: BTreeMap::new(),
            tiers: BTreeMap::new(),
            profiles: BTreeMap::new(),
            roles: BTreeMap::new(),
            toolsets: BTreeMap::new(),
        };
        if let Some(text) = Boundary::NONE.read(&path, FILE_LIMIT)? {
            settings.lay(&path, &text, true)?;
        }
        Ok(settings)
    }

    fn lay(&mut self, path: &Path, text: &str, trusted: bool) -> Result<Vec<String>> {
        Overlay::lay(self, text, trusted).map_err(|flaw| flaw.in_file(path))
    }

    fn endpoint(&self, provider: &str) -> Result<&Endpoint> {
        self.providers.get(provider).ok_or_else(|| {
            if !self.untrusted_providers.contains(provider) {
                return unknown("provider", provider, self.providers.keys());
            }
            Error::usage(format!("the provider `{provider}` is defined by a project that is not trusted"))
                .hint("read .subcontract/config.toml and run `subcontract trust`, or give --model")
        })
    }

    fn profile(&self, name: &str) -> Result<&Profile> {
        let known = self.profiles.keys().map(|name| &name.0);
        self.profiles.get(&Name::new(name)).ok_or_else(|| unknown("profile", name, known))
    }
}

fn unknown<'a>(noun: &str, name: &str, known: impl ExactSizeIterator<Item = &'a String>) -> Error {
    let define = format!("define it under [{noun}s] in config.toml");
    let hint = if known.len() == 0 { define } else { format!("{define}, or use one of: {}", joined(known)) };
    Error::usage(format!("unknown {noun} `{}`", printable(name))).hint(printable(hint))
}

fn user_file(environment: &Environment) -> PathBuf {
    environment.config_folder.join("config.toml")
}

/// The path and text of the project's file, unless it has none or that is the user's own.
fn project_file(environment: &Environment, project: &Path) -> Result<Option<(PathBuf, String)>> {
    let path = project.join(PROJECT_FILE);
    if path == user_file(environment) {
        return Ok(None);
    }
    Ok(Boundary::around(project).read(&path, FILE_LIMIT)?.map(|text| (path, text)))
}
