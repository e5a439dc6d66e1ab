//! Turns what is asked of a host's child into its terms.

use std::path::{Component, Path, PathBuf};

use subcontract_config::formal_role;
use subcontract_core::{
    Approvals, Authority, Context, Contract, Error, Executor, ExecutorKind, Id, Kind, Result, Scope, text,
};
use subcontract_store::{ContextTerms, Dispatch, Identity};

use crate::caller::checked_name;
use crate::{Brief, Caller};

/// Claude Code moves a hook's words into a file above 10,000 characters, and Codex cuts them about there.
const MAX_TERMS_BYTES: usize = 8 << 10;
/// The hosts' built-in kinds of child.
const READING_TYPES: [&str; 3] = ["explore", "explorer", "plan"];
const GENERAL_TYPES: [&str; 4] = ["default", "general", "general-purpose", "worker"];

/// What is asked of a host's child. Paths are from the caller's folder, and the scope from the project's root.
#[derive(Clone, Debug, Default)]
pub struct ContextBrief {
    pub title: String,
    pub role: Option<String>,
    pub agent_type: Option<String>,
    pub task_dir: Option<PathBuf>,
    /// By default, the title.
    pub goal: Option<String>,
    pub expected_output: Option<String>,
    /// Files to read.
    pub allow: Vec<PathBuf>,
    pub scope: Vec<String>,
    pub source: Option<String>,
    pub host: Option<String>,
    pub adapter: Option<String>,
    /// The host's name for the conversation that asks. By default, the session.
    pub parent: Option<String>,
}

impl ContextBrief {
    pub(super) fn resolve(self, caller: &Caller) -> Result<ContextTerms> {
        let given =
            |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let name = |noun, text| {
            given(text).map(|text| checked_name(noun, &text).map(|name| name.to_lowercase())).transpose()
        };
        let title = given(Some(self.title)).ok_or_else(|| Error::usage("the title is empty"))?;
        let agent_type = name("agent type", self.agent_type)?;
        let (role, dispatch) = role(name("role", self.role)?, agent_type.as_deref())?;
        let task_dir =
            self.task_dir.map(|folder| task_folder(caller.project(), &caller.folder().join(folder)));
        let task_dir = task_dir.transpose()?;
        if dispatch == Dispatch::Formal && task_dir.is_none() {
            return Err(Error::usage(format!("the role {role} needs a task folder")).hint("give --task-dir"));
        }
        let own_folder = Vec::from_iter(task_dir.as_deref().map(folder_glob));
        let mut globs = Vec::from_iter(self.scope.iter().map(|glob| caller.glob_from_root(glob)));
        let scope = if dispatch == Dispatch::Formal && role != "implement" {
            Scope::default().narrowed(&globs)?.narrowed(&own_folder)?
        } else {
            if !globs.is_empty() {
                // First, so that a negation in the scope holds there too.
                globs.splice(..0, own_folder);
            }
            Scope::default().narrowed(&globs)?
        };
        let shown = |file: &PathBuf| {
            let file = normal(&caller.folder().join(file));
            file.strip_prefix(caller.project()).map_or(file.clone(), Path::to_owned)
        };
        let read_only = agent_type.iter().chain([&role]).any(|name| READING_TYPES.contains(&name.as_str()));
        let terms = ContextTerms {
            goal: given(self.goal).unwrap_or(title.clone()),
            title,
            read_only,
            role,
            agent_type,
            dispatch,
            expected_output: given(self.expected_output),
            allow: self.allow.iter().map(shown).collect(),
            scope,
            project: caller.project().to_owned(),
            task_dir,
            source: given(self.source),
            host: name("host", self.host)?,
            adapter: given(self.adapter),
            parent: given(self.parent).or(caller.session()),
        };
        if terms.host.as_ref().is_some_and(|host| !host.is_ascii()) {
            return Err(Error::usage("the host's name goes into the host key, so it must be ASCII"));
        }
        let bytes = serde_json::to_vec(&terms).or_usage(|| "the assignment cannot be stored")?.len();
        if bytes > MAX_TERMS_BYTES {
            return Err(Error::usage(format!(
                "the assignment has {bytes} bytes, and hosts show a child at most about {MAX_TERMS_BYTES}"
            ))
            .hint("put the material into a file, and name that with --allow"));
        }
        Ok(terms)
    }
}

fn role(role: Option<String>, agent_type: Option<&str>) -> Result<(String, Dispatch)> {
    if let Some(agent_type) = agent_type {
        let others = [&READING_TYPES[..], &GENERAL_TYPES].concat();
        if formal_role(agent_type).is_none() && !others.contains(&agent_type) {
            return Err(Error::usage(format!("unknown agent type `{agent_type}`")).hint(format!(
                "use research, implement or check, with or without `cowork-`, or one of: {}",
                others.join(", ")
            )));
        }
        if let Some(role) = role.as_deref().filter(|role| formal_role(role) != formal_role(agent_type)) {
            return Err(Error::usage(format!("the role {role} contradicts the agent type {agent_type}"))
                .hint("give only one of them"));
        }
    }
    let name = role.as_deref().or(agent_type).unwrap_or("general");
    Ok(match formal_role(name) {
        Some(formal) => (formal.to_owned(), Dispatch::Formal),
        None => (name.to_owned(), Dispatch::Advisory),
    })
}

fn normal(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut path, part| {
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
        path
    })
}

/// The folder from the project's root. It need not exist yet.
pub(crate) fn task_folder(project: &Path, folder: &Path) -> Result<PathBuf> {
    let folder = normal(&project.join(folder));
    let real = folder
        .ancestors()
        .find_map(|known| Some(normal(&known.canonicalize().ok()?.join(folder.strip_prefix(known).ok()?))));
    let within =
        real.as_deref().filter(|real| !real.is_file()).and_then(|real| real.strip_prefix(project).ok());
    within.filter(|within| *within != Path::new("")).map(Path::to_owned).ok_or_else(|| {
        Error::usage(format!("the task folder {} is not a folder inside the project", folder.display()))
            .hint("give one such as `tasks/login`")
    })
}

/// Matches what is in the folder, whatever its name holds.
pub(crate) fn folder_glob(folder: &Path) -> String {
    let mut glob = String::from("/");
    for letter in folder.to_string_lossy().chars() {
        glob.extend(r"\*?[]{}".contains(letter).then_some('\\').into_iter().chain([letter]));
    }
    glob + "/"
}

/// The child as `list` and `show` see it: in the user's files, with all that its host allows.
pub(super) fn as_agent(id: Id, terms: &ContextTerms, caller: &Caller) -> Result<(Identity, Contract)> {
    let host = terms.host.as_deref().unwrap_or("host");
    let contract = Contract {
        role: terms.role.clone(),
        system: String::new(),
        definitions: Vec::new(),
        tools: Default::default(),
        outside: Vec::new(),
        model: Executor::new(host, ExecutorKind::Acp).as_model(),
        authority: Authority {
            tools: Default::default(),
            outside: Default::default(),
            read_only: terms.read_only,
            scope: terms.scope.clone(),
            in_place: true,
            network: true,
            no_sandbox: true,
            allow_read: Vec::new(),
            allow_write: Vec::new(),
            approvals: Approvals::Ask,
            is_served: false,
        },
        schema: None,
        check: None,
        integrate: false,
        lock: None,
        project: terms.project.clone(),
        folder: PathBuf::new(),
        workspace: Default::default(),
        team: Default::default(),
        executor: None,
    };
    let digest = text::digest(serde_json::to_vec(&contract).or_usage(|| "the terms cannot be stored")?);
    let root = caller.new_root(id, Brief::new(&terms.title).title(), &contract, digest);
    let identity = Identity { kind: Kind::Context, model: host.to_owned(), ..root };
    Ok((identity, contract))
}
