use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use crate::{Context, Error, Result};

/// What the calling process knows of its machine. Libraries read this, never the process's own.
#[derive(Clone)]
pub struct Environment {
    /// Holds keys: never stored, logged or handed on whole.
    pub variables: BTreeMap<String, String>,
    pub home: PathBuf,
    /// Holds `config.toml`.
    pub config_folder: PathBuf,
    /// Holds the store and the workspaces. It may be the config folder.
    pub state_folder: PathBuf,
    /// The binary that workers and the sandbox run.
    pub helper: PathBuf,
}

impl Environment {
    /// Finds the user's folders as the command line does: from `HOME`, the `XDG_` variables and
    /// `SUBCONTRACT_HOME`. Variables that are not UTF-8 are left out.
    pub fn new(
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
        helper: PathBuf,
    ) -> Result<Self> {
        let text = |text: OsString| text.into_string().ok();
        let variables: BTreeMap<_, _> = variables
            .into_iter()
            .filter_map(|(name, value)| text(name.into()).zip(text(value.into())))
            .collect();
        let path = |name| {
            variables.get(name).map(|path| path.trim()).filter(|path| !path.is_empty()).map(PathBuf::from)
        };
        let home =
            path("HOME").ok_or_else(|| Error::usage("cannot find your home folder").hint("set HOME"))?;
        let both = path("SUBCONTRACT_HOME")
            .map(std::path::absolute)
            .transpose()
            .or_usage(|| "cannot use SUBCONTRACT_HOME")?;
        let folder = |variable, usual| {
            let base = path(variable).filter(|base| base.is_absolute()).unwrap_or_else(|| home.join(usual));
            both.clone().unwrap_or(base.join("subcontract"))
        };
        let (config_folder, state_folder) =
            (folder("XDG_CONFIG_HOME", ".config"), folder("XDG_STATE_HOME", ".local/state"));
        Ok(Self { variables, home, config_folder, state_folder, helper })
    }

    /// Trimmed; an empty variable counts as unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// The file that a bare name stands for on `PATH`.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        let folders = std::env::split_paths(self.variable("PATH")?).filter(|folder| folder.is_absolute());
        folders.map(|folder| folder.join(name)).find(|path| path.is_file())
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Environment")
            .field("state_folder", &self.state_folder)
            .finish_non_exhaustive()
    }
}
