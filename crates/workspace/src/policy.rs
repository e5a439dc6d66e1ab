//! What an agent's commands may see and do.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use subcontract_core::{Environment, Error, Result, is_secret};
use subcontract_sandbox::{Bind, Policy, Tier, allowed_variables, credentials};
use walkdir::WalkDir;

use crate::access::Access;
use crate::checkout::UsersRepository;
use crate::clone::Relocation;
use crate::folder::{self, Folder, path};
use crate::git::Git;
use crate::repository::Repository;
use crate::tree::Tree;
use crate::{Spec, blob, branch, disk, history, project, repository, walk};

const PROVIDER_KEYS: [&str; 9] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "DEEPSEEK_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "SUBCONTRACT_STORE_URL",
    "SUBCONTRACT_TOKEN",
];

/// Without mounts the user's caches are read-only, and too large to copy for each agent.
const CACHE_VARIABLES: [&str; 5] =
    ["XDG_CACHE_HOME", "npm_config_cache", "PIP_CACHE_DIR", "UV_CACHE_DIR", "GOCACHE"];

/// How many entries are searched for secrets where commands run in the user's own folder.
const SEARCH_LIMIT: usize = 500_000;

pub fn temp_folder(environment: &Environment, root: subcontract_core::Id) -> PathBuf {
    repository::home(environment).join("temp").join(root.as_str())
}

pub fn mirror_link(environment: &Environment, project: &Path, root: subcontract_core::Id) -> Result<()> {
    let way = environment.variable("PWD").and_then(|start| project::way_into(project, Path::new(start)));
    let Some((way, real)) = way.filter(|(way, real)| way != real) else { return Ok(()) };
    let Ok(name) = way.strip_prefix("/tmp") else { return Ok(()) };
    let temp = temp_folder(environment, root);
    disk::make_folder(&temp)?;
    // A name with `..` is refused, and commands then meet a missing folder.
    let _ = Folder::open(&temp)?.create(&folder::name_of(name), blob::LINK, &folder::name_of(&real));
    Ok(())
}

/// A key is withheld under any name, also where `[workspace] env` asks for it.
fn variables(environment: &Environment, spec: &Spec) -> BTreeMap<String, String> {
    let names = PROVIDER_KEYS.into_iter().chain(spec.contract.model.endpoint.key_env.as_deref());
    let keys: Vec<_> = names.filter_map(|name| Some((name, environment.variable(name)?))).collect();
    let mut variables = allowed_variables(&environment.variables, &spec.contract.workspace.env);
    // A local server's key may be a common word.
    variables.retain(|name, value| {
        !keys.iter().any(|(its_name, key)| its_name == name || (key.len() > 15 && value.contains(key)))
    });
    variables.insert("SUBCONTRACT_AGENT".into(), spec.agent.to_string());
    variables
}

fn common(environment: &Environment, spec: &Spec, tier: Tier) -> Policy {
    let (contract, authority) = (&spec.contract, &spec.contract.authority);
    // Inside the project, what is allowed is put into the tree.
    let outside =
        |paths: &[PathBuf]| paths.iter().filter(|it| !it.starts_with(&contract.project)).cloned().collect();
    let mut hidden = credentials(&environment.home, &environment.variables);
    hidden.extend([environment.state_folder.clone(), environment.config_folder.clone()]);
    let mut policy = Policy {
        temp: temp_folder(environment, spec.root),
        hidden,
        allow_read: outside(&authority.allow_read),
        allow_write: outside(&authority.allow_write),
        network: authority.network,
        host_ports: contract.workspace.host_ports.clone(),
        variables: variables(environment, spec),
        folder: contract.folder.clone(),
        ..Policy::default()
    };
    if authority.read_only {
        let allowed = std::mem::take(&mut policy.allow_write);
        policy.allow_read.extend(allowed);
    }
    if !matches!(tier, Tier::Mounts | Tier::None) {
        for name in CACHE_VARIABLES {
            let cache = policy.temp.join("cache").join(name.to_lowercase());
            policy.variables.insert(name.into(), cache.display().to_string());
        }
    }
    policy
}

/// Readies the tree for commands.
pub fn in_tree(repository: &Repository, spec: &Spec, tree: &mut Tree, tier: Tier) -> Result<Policy> {
    let (environment, checkout) = (&repository.environment, &repository.project);
    if tree.layout.objects.is_none() {
        tree.layout.objects = Some(history::provide(repository, tree, &Access::new(&spec.contract))?);
        tree.save()?;
    }
    let mut policy = Policy { tree: tree.copy.files(), ..common(environment, spec, tier) };
    // A start folder that is empty or ignored is in no snapshot.
    if Folder::open(&policy.tree)?.make_folder(&folder::name_of(&policy.folder)).is_err() {
        policy.folder.clear();
    }
    history::lend_objects(tree, tier, &mut policy)?;
    let cargo_home =
        environment.variable("CARGO_HOME").map_or(environment.home.join(".cargo"), PathBuf::from);
    if tier == Tier::Mounts {
        policy.mount_at = Some(checkout.clone());
        policy.overlays = tree.overlay_caches(&environment.home, &cargo_home);
        policy
            .overlays
            .retain(|cache| !cache.lower.starts_with(checkout) && !policy.tree.starts_with(&cache.lower));
        policy.overlays.extend(tree.overlay_dependencies(checkout)?);
    } else {
        tree.clone_dependencies(checkout)?;
        // Hidden, the checkout can neither give away its secrets nor stand in for the agent's code.
        policy.hidden.push(checkout.clone());
        relocate(&mut policy, tree, checkout);
        if tier != Tier::None && spec.contract.workspace.setup.is_some() {
            allow_installs(&mut policy, tree, &cargo_home)?;
        }
    }
    Ok(policy)
}

/// Moving these caches costs a fresh install or build, so only a project with a set-up command pays it.
fn allow_installs(policy: &mut Policy, tree: &Tree, cargo_home: &Path) -> Result<()> {
    let files = tree.copy.listing()?.files;
    let has = |file| files.keys().any(|name| path(name).ends_with(file));
    if has("pnpm-lock.yaml") {
        let store = policy.temp.join("cache/pnpm-store");
        policy.variables.insert("npm_config_store_dir".into(), store.display().to_string());
        // Otherwise it asks before it changes store. In CI it would also refuse to update the lock file.
        policy.variables.insert("npm_config_ci".into(), "true".into());
        policy.variables.insert("npm_config_frozen_lockfile".into(), "false".into());
    }
    if has("Cargo.toml") {
        let home = tree.link_cargo_home(cargo_home)?;
        policy.variables.insert("CARGO_HOME".into(), home.display().to_string());
        policy.allow_write.push(home);
    }
    Ok(())
}

fn relocate(policy: &mut Policy, tree: &Tree, checkout: &Path) {
    let relocation = Relocation { checkout, tree: &policy.tree };
    for value in policy.variables.values_mut() {
        *value = folder::text(&relocation.in_text(value.as_bytes()));
    }
    // An editable install in an environment outside the project still names the checkout.
    let has_environment = tree
        .layout
        .loans
        .iter()
        .any(|it| it.is_folder() && policy.tree.join(path(&it.name)).join("pyvenv.cfg").exists());
    let start = policy.tree.join(&policy.folder);
    let mut folders = start.ancestors().take_while(|folder| folder.starts_with(&policy.tree));
    let package =
        folders.find(|folder| ["pyproject.toml", "setup.py"].iter().any(|file| folder.join(file).exists()));
    if let Some(package) = package.filter(|_| !has_environment) {
        let sources = if package.join("src").is_dir() { package.join("src") } else { package.to_owned() };
        let users = policy.variables.get("PYTHONPATH").map(|users| format!(":{users}")).unwrap_or_default();
        policy.variables.insert("PYTHONPATH".into(), format!("{}{users}", sources.display()));
    }
}

/// For commands that run in the user's own folder: in place, or reading a project that is not in git.
pub fn in_checkout(environment: &Environment, spec: &Spec, tier: Tier) -> Result<Policy> {
    let checkout = &spec.contract.project;
    let read_only = spec.contract.authority.read_only;
    let mut policy = Policy { tree: checkout.clone(), read_only, ..common(environment, spec, tier) };
    if tier != Tier::None {
        policy.hidden.extend(secrets(checkout, &Access::new(&spec.contract), &policy.hidden)?);
    }
    if project::is_work_tree(checkout) {
        let users = UsersRepository::read(&Git::find(environment, Some(checkout))?, checkout)?;
        if !read_only {
            branch::note_filters(&users, &repository::owner_folder(environment, checkout, spec.agent))?;
            // Only what exists can be mounted. Where we cannot make it, commands cannot.
            let _ = std::fs::create_dir(users.common_folder.join("hooks"));
        }
        // Git would run what is written there, outside the sandbox.
        for source in ["config", "hooks"].map(|part| users.common_folder.join(part)) {
            if source.starts_with(checkout) && source.exists() {
                policy.binds.push(Bind { at: source.clone(), source, writable: false });
            }
        }
        policy.allow_read.extend(Some(users.common_folder).filter(|folder| !folder.starts_with(checkout)));
    }
    Ok(policy)
}

fn secrets(checkout: &Path, access: &Access, hidden: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let is_searched = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().as_encoded_bytes();
        entry.depth() == 0
            || !(name == b".git"
                || walk::is_dependency_name(name)
                || hidden.iter().any(|it| it == entry.path()))
    };
    let mut secrets = Vec::new();
    for (count, entry) in WalkDir::new(checkout).into_iter().filter_entry(is_searched).flatten().enumerate() {
        if count == SEARCH_LIMIT {
            let message = format!(
                "{} has over {SEARCH_LIMIT} files, too many to search for secrets",
                checkout.display()
            );
            return Err(Error::usage(message).hint("start in a smaller folder"));
        }
        let name = entry.path().strip_prefix(checkout).expect("the walk stays below its root");
        if is_secret(name) && entry.path().is_file() && access.hides(&folder::name_of(name)) {
            secrets.push(entry.into_path());
        }
    }
    Ok(secrets)
}
