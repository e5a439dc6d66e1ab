//! A scratch home and project.

use std::fs;
use std::path::PathBuf;

use subcontract_config::{Role, Roles, Settings};
use subcontract_core::{Environment, Result, ToolSet};
use tempfile::TempDir;

pub const USER_CONFIG: &str = "home/config/config.toml";
pub const PROJECT_CONFIG: &str = "project/.subcontract/config.toml";

pub struct Machine {
    _scratch: TempDir,
    pub root: PathBuf,
    pub project: PathBuf,
    pub environment: Environment,
}

impl Machine {
    pub fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let environment = Environment {
            variables: Default::default(),
            home: root.join("home"),
            config_folder: root.join("home/config"),
            state_folder: root.join("home/state"),
            helper: PathBuf::new(),
        };
        fs::create_dir(root.join("project")).unwrap();
        Self { _scratch: scratch, project: root.join("project"), root, environment }
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let machine = Self::new();
        for (path, content) in files {
            machine.write(path, content);
        }
        machine
    }

    pub fn set(mut self, variable: &str, value: &str) -> Self {
        self.environment.variables.insert(variable.into(), value.into());
        self
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.place(path);
        fs::write(&path, content).unwrap();
        path
    }

    pub fn link(&self, path: &str, target: &str) {
        std::os::unix::fs::symlink(self.root.join(target), self.place(path)).unwrap();
    }

    pub fn settings(&self) -> Result<Settings> {
        Settings::load(&self.environment, &self.project)
    }

    pub fn roles(&self) -> Roles {
        Roles::load(&self.environment, &self.project, &self.project, &[])
    }

    fn place(&self, path: &str) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}

/// The role named `it`, from the only file of a project.
#[track_caller]
pub fn role(path: &str, content: impl AsRef<[u8]>) -> Role {
    let machine = Machine::new();
    machine.write(&format!("project/{path}"), content);
    let roles = machine.roles();
    assert_eq!(roles.problems(), [""; 0]);
    Role { source: String::new(), ..roles.find("it").unwrap().clone() }
}

/// The role of a file in a host's usual folder, with these further lines in its header.
#[track_caller]
pub fn role_of(host: &str, header: &str) -> Role {
    role(&format!(".{host}/agents/it.md"), format!("---\nname: it\n{header}\n---\nPrompt."))
}

pub fn tools(names: &str) -> ToolSet {
    names.split_whitespace().map(|name| name.parse().unwrap()).collect()
}

#[track_caller]
pub fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "no `{part}` in: {text}");
    }
}
