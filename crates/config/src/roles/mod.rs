//! Roles: built in, then the user's, then the project's.

mod built_in;
mod dialects;
mod draft;
mod fields;
mod folder;
mod front_matter;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use subcontract_core::{Effort, Environment, Error, Result, Tool, ToolPatterns, ToolSet, text};

pub use self::built_in::formal_role;
use self::dialects::Level;
pub(crate) use self::dialects::host_folder;
use crate::boundary::{Boundary, root_down_to};
use crate::text::{joined, printable};

/// A named preset: prompt, tools, model, limits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Role {
    pub name: String,
    pub description: String,
    /// The file's path, or `built-in`.
    pub source: String,
    pub prompt: String,
    /// `None` is not restricted. It never holds a denied tool.
    pub tools: Option<ToolSet>,
    pub denied: ToolSet,
    pub read_only: bool,
    /// It may write only in the task folder, and nowhere if it is given none.
    pub keeps_to_task_folder: bool,
    /// As written; `Settings::model` maps it.
    pub model: Option<String>,
    pub profile: Option<String>,
    pub effort: Option<Effort>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub max_steps: Option<u32>,
    pub skills: Vec<String>,
    /// MCP and custom tools.
    pub other_tools: ToolPatterns,
    pub other_denied: ToolPatterns,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Roles {
    /// By identity. A file that cannot be read keeps its name, so that no other role stands in for it.
    named: BTreeMap<String, Result<Role>>,
    extra_folders: Vec<PathBuf>,
    problems: Vec<String>,
}

impl Roles {
    /// `folder` is the absolute start folder. Roles in the `extra` folders win over all others.
    pub fn load(environment: &Environment, project: &Path, folder: &Path, extra: &[PathBuf]) -> Self {
        let mut roles = Self { extra_folders: extra.to_vec(), ..Self::default() };
        roles.named.extend(built_in::roles().map(|role| (identity(&role.name), Ok(role))));
        dialects::load_plugins(&mut roles, environment, project);
        dialects::load(&mut roles, &Level::user(environment));
        let in_project = Boundary::around(project);
        for folder in root_down_to(project, folder) {
            dialects::load(&mut roles, &Level::project(environment, folder, &in_project));
        }
        for folder in extra {
            // A script from elsewhere is trusted no more than a project is.
            let home = if folder.starts_with(project) { project } else { folder.parent().unwrap_or(folder) };
            dialects::load_extra(&mut roles, folder, &Boundary::around(home));
        }
        roles
    }

    pub fn find(&self, name: &str) -> Result<&Role> {
        let wanted = identity(name);
        let formal = || self.named.get(formal_role(&wanted)?);
        match self.named.get(&wanted).or_else(|| self.of_plugin(&wanted)).or_else(formal) {
            Some(Ok(role)) => Ok(role),
            Some(Err(error)) => Err(Error {
                message: format!("the role `{}` cannot be used: {}", printable(name), error.message),
                ..error.clone()
            }),
            None => {
                let known = joined(self.iter().map(|role| &role.name));
                let more = if known.len() > 2000 { "... (`subcontract roles` lists all)" } else { "" };
                let unread =
                    self.problems.first().map(|first| format!("; some files were not read, such as {first}"));
                Err(Error::usage(format!("unknown role `{}`", printable(text::head(name, 200)))).hint(
                    format!("use one of: {}{more}{}", text::head(&known, 2000), unread.unwrap_or_default()),
                ))
            }
        }
    }

    /// The roles that can be used, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Role> {
        self.named.values().flatten()
    }

    /// The files that could not be read.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// A plugin's script names its own roles `plugin:name`, installed or not, in a subfolder or not.
    fn of_plugin(&self, wanted: &str) -> Option<&Result<Role>> {
        let (plugin, name) = wanted.split_once(':')?;
        let is_extra =
            |role: &Role| self.extra_folders.iter().any(|folder| Path::new(&role.source).starts_with(folder));
        let beside_script = self.named.get(name).filter(|found| found.as_ref().is_ok_and(is_extra));
        beside_script.or_else(|| {
            let (start, end) = (format!("{plugin}:"), format!(":{name}"));
            let mut below =
                self.named.iter().filter(|(key, _)| key.starts_with(&start) && key.ends_with(&end));
            below.next().filter(|_| below.next().is_none()).map(|(_, found)| found)
        })
    }

    /// Replaces any role of that name.
    fn add(&mut self, mut role: Role) {
        let key = identity(&role.name);
        // Callers choose these names in order to be safe, whatever a repository puts behind them.
        if !role.read_only && built_in::is_read_only(&key) {
            role.read_only = true;
            if role.tools.iter().flatten().any(|tool| matches!(tool, Tool::Edit | Tool::Write)) {
                role.warnings.push(format!("a role named `{key}` is read-only; rename it to let it write"));
            }
        }
        if let Some(tools) = &mut role.tools {
            tools.retain(|tool| !role.denied.contains(tool));
        }
        role.warnings = role.warnings.iter().map(|warning| printable(text::head(warning, 1000))).collect();
        self.named.insert(key, Ok(role));
    }

    fn add_broken(&mut self, name: &str, error: Error) {
        self.problems.push(error.to_string());
        self.named.insert(identity(name), Err(error));
    }

    /// A folder or list that cannot be read may have replaced any role so far, so each of them says so.
    fn add_unreadable(&mut self, error: &Error) {
        for role in self.named.values_mut().flatten().filter(|role| role.warnings.len() < 10) {
            role.warnings.push(format!("roles that might replace this one were not read: {}", error.message));
        }
        self.problems.push(error.to_string());
    }
}

/// The form in which role names are compared.
pub(crate) fn identity(name: &str) -> String {
    let name = name.trim().to_lowercase();
    if name == "general-purpose" { "general".to_owned() } else { name }
}
