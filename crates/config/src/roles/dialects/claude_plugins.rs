//! The roles of the plugins that Claude Code has installed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use subcontract_core::Environment;

use super::{claude, read_json};
use crate::boundary::Boundary;
use crate::roles::Roles;
use crate::roles::folder::Folder;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Installed {
    /// By `plugin@marketplace`.
    plugins: BTreeMap<String, OneOrMany<Installation>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Installation {
    install_path: PathBuf,
    project_path: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HostSettings {
    enabled_plugins: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
struct Manifest {
    name: Option<String>,
    /// Files or folders besides `agents/`.
    agents: Option<OneOrMany<PathBuf>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

impl<T> OneOrMany<T> {
    fn items(&self) -> &[T] {
        match self {
            Self::Many(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }
}

pub(in crate::roles) fn load(roles: &mut Roles, environment: &Environment, project: &Path) {
    let home = claude::home(environment);
    let installed: Installed = read(roles, &home.join("plugins/installed_plugins.json"), &Boundary::NONE);
    if installed.plugins.is_empty() {
        return;
    }
    let mut enabled =
        read::<HostSettings>(roles, &home.join("settings.json"), &Boundary::NONE).enabled_plugins;
    for file in [".claude/settings.json", ".claude/settings.local.json"] {
        enabled.extend(
            read::<HostSettings>(roles, &project.join(file), &Boundary::around(project)).enabled_plugins,
        );
    }
    for (id, installations) in &installed.plugins {
        let find =
            |wanted| installations.items().iter().find(|found| found.project_path.as_deref() == wanted);
        if let Some(installation) = find(Some(project)).or_else(|| find(None))
            && enabled.get(id) != Some(&Value::Bool(false))
        {
            load_plugin(roles, id, &home.join("plugins").join(&installation.install_path));
        }
    }
}

fn load_plugin(roles: &mut Roles, id: &str, root: &Path) {
    let boundary = &Boundary::around(root);
    let manifest: Manifest = read(roles, &root.join(".claude-plugin/plugin.json"), boundary);
    let plugin = manifest.name.as_deref().or(id.split('@').next());
    let usual = root.join("agents");
    let further = manifest.agents.iter().flat_map(OneOrMany::items).map(|path| root.join(path));
    for path in further.filter(|path| !path.starts_with(&usual)).chain([usual.clone()]) {
        Folder { path: &path, boundary, format: &claude::PLUGIN_FORMAT, plugin }.load(roles);
    }
}

fn read<T: DeserializeOwned + Default>(roles: &mut Roles, path: &Path, boundary: &Boundary) -> T {
    let found = read_json(path, boundary).inspect_err(|error| roles.problems.push(error.to_string()));
    found.ok().flatten().map(|(value, _)| value).unwrap_or_default()
}
