//! One module a dialect: where its files are, and what their fields mean.

mod claude;
mod claude_plugins;
mod codex;
mod copilot;
mod gemini;
mod opencode;
mod opencode_rules;
mod pi;
mod subcontract;

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use subcontract_core::{Environment, Result};

pub(super) use self::claude_plugins::load as load_plugins;
use super::Roles;
use super::folder::{FILE_LIMIT, Folder, Format};
use crate::boundary::Boundary;
use crate::text::parse_json;

/// The user's own files, or those of one folder of the project.
pub(super) struct Level<'a> {
    environment: &'a Environment,
    project_folder: Option<&'a Path>,
    boundary: &'a Boundary,
}

impl<'a> Level<'a> {
    pub fn user(environment: &'a Environment) -> Self {
        Self { environment, project_folder: None, boundary: &Boundary::NONE }
    }

    pub fn project(environment: &'a Environment, folder: &'a Path, boundary: &'a Boundary) -> Self {
        Self { environment, project_folder: Some(folder), boundary }
    }

    /// Reads `of_user`, or `of_project` below the project's folder. Started at home, those are the same.
    fn load(&self, roles: &mut Roles, of_user: Option<PathBuf>, of_project: &str, format: &Format) {
        let path = match self.project_folder {
            Some(folder) => Some(folder.join(of_project)).filter(|path| Some(path) != of_user.as_ref()),
            None => of_user,
        };
        if let Some(path) = &path {
            Folder { path, boundary: self.boundary, format, plugin: None }.load(roles);
        }
    }
}

/// A later dialect wins over an earlier one.
pub(super) fn load(roles: &mut Roles, level: &Level) {
    for load in
        [pi::load, copilot::load, gemini::load, opencode::load, codex::load, claude::load, subcontract::load]
    {
        load(roles, level);
    }
}

/// Our dialect reads Claude Code's files too, which is what such folders mostly hold.
pub(super) fn load_extra(roles: &mut Roles, path: &Path, boundary: &Boundary) {
    for format in [&codex::FORMAT, &subcontract::FORMAT] {
        Folder { path, boundary, format, plugin: None }.load(roles);
    }
}

/// The folder that `variable` names, else `usual` in the user's home.
pub(crate) fn host_folder(environment: &Environment, variable: &str, usual: &str) -> PathBuf {
    environment.home.join(environment.variable(variable).unwrap_or(usual))
}

/// A JSON file that may hold comments, with its text. `None` if it is absent or empty.
fn read_json<T: DeserializeOwned>(path: &Path, boundary: &Boundary) -> Result<Option<(T, String)>> {
    let text = boundary.read(path, FILE_LIMIT)?.filter(|text| !text.trim().is_empty());
    text.map(|text| parse_json(path, text)).transpose()
}
