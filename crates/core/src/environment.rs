use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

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
