//! A scratch project, with a folder beside it that is outside.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use subcontract_core::{Contract, Environment, Tool, ToolResult};
use subcontract_tools::Files;
use subcontract_workspace::{Root, View};
use tempfile::TempDir;

pub const LIMIT: usize = 2000;

pub struct Project {
    _scratch: Option<TempDir>,
    pub outside: PathBuf,
    pub root: PathBuf,
    pub contract: Contract,
    pub environment: Environment,
    pub view: Arc<View>,
}

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let project = Self::at(scratch.path().canonicalize().unwrap());
        for (path, content) in files {
            project.put(path, content);
        }
        Self { _scratch: Some(scratch), ..project }
    }

    pub fn at(outside: PathBuf) -> Self {
        let root = outside.join("project");
        fs::create_dir_all(&root).unwrap();
        let endpoint = json!({"provider": "test", "api": "chat", "base_url": "",
            "idle_timeout": {"secs": 1, "nanos": 0}, "max_completion_tokens": false});
        let authority = json!({"tools": [], "read_only": false, "scope": [], "in_place": true,
            "network": false, "no_sandbox": false, "allow_read": [], "allow_write": [], "approvals": "deny"});
        let contract = json!({"role": "general", "system": "", "definitions": [], "tools": [],
            "model": {"endpoint": endpoint, "id": "test"}, "authority": authority, "integrate": false,
            "project": root, "folder": "", "workspace": {}});
        let environment = Environment {
            variables: Default::default(),
            home: outside.clone(),
            config_folder: outside.join("config"),
            state_folder: outside.join("state"),
            helper: PathBuf::new(),
        };
        let view = Arc::new(View::of_checkout(&root).unwrap());
        let contract = serde_json::from_value(contract).unwrap();
        Self { _scratch: None, outside, root, contract, environment, view }
    }

    /// Moves the agent to an empty workspace in the state folder, which it knows by `name`.
    /// Its temp folder goes by the name of the folder that holds the checkout, as `/tmp` may.
    pub fn enter_workspace(&mut self, name: &str) {
        let open = |name: &str, location: &str| {
            fs::create_dir_all(self.outside.join(location)).unwrap();
            Root::open(vec![self.outside.join(name).iter().collect()], self.outside.join(location)).unwrap()
        };
        self.view = Arc::new(View {
            project: open(name, "state/tree"),
            temp: Some(open("", "state/temp")),
            borrowed: vec![open(&format!("{name}/node_modules"), "project/node_modules")],
            is_checkout: false,
        });
    }

    pub fn files(&self) -> Files {
        Files::new(self.view.clone(), self.contract.clone().into(), self.environment.clone().into(), LIMIT)
    }

    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.root.join(path)).unwrap();
    }

    pub fn bytes(&self, path: &str) -> Vec<u8> {
        fs::read(self.root.join(path)).unwrap()
    }

    pub fn call(&self, tool: Tool, arguments: Value) -> ToolResult {
        let (files, json) = (self.files(), arguments.to_string());
        let result = match tool {
            Tool::Read => files.read(&json),
            Tool::Grep => files.grep(&json),
            Tool::Glob => files.glob(&json),
            _ => files.plan(tool, &json).map_or_else(|failure| failure, |change| change.apply()),
        };
        assert!(result.text.len() <= LIMIT, "{tool} gave {} bytes", result.text.len());
        result
    }

    pub fn read(&self, path: impl AsRef<Path>) -> ToolResult {
        self.call(Tool::Read, json!({"path": path.as_ref()}))
    }

    pub fn write(&self, path: impl AsRef<Path>, content: &str) -> ToolResult {
        self.call(Tool::Write, json!({"path": path.as_ref(), "content": content}))
    }

    pub fn edit(&self, path: &str, old: &str, new: &str) -> ToolResult {
        self.call(Tool::Edit, json!({"path": path, "old_string": old, "new_string": new}))
    }

    pub fn grep(&self, pattern: &str, path: &str) -> ToolResult {
        self.call(Tool::Grep, json!({"pattern": pattern, "path": path}))
    }

    pub fn glob(&self, pattern: &str) -> ToolResult {
        self.call(Tool::Glob, json!({"pattern": pattern}))
    }
}

#[track_caller]
pub fn ok(result: ToolResult) -> String {
    assert!(!result.failed, "{result:?}");
    result.text
}

#[track_caller]
pub fn fails(result: ToolResult, why: &str) {
    assert!(result.failed && !result.denied && result.text.contains(why), "{result:?}");
}

#[track_caller]
pub fn denied(result: ToolResult, why: &str) {
    assert!(result.denied && result.text.contains(why), "{result:?}");
}
