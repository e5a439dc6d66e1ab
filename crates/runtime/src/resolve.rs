//! Turns terms into a contract. Authority only narrows, and this is the one place that decides it.

mod outside;

use std::path::PathBuf;

use subcontract_config::{ModelWish, Role, parse_tools};
use subcontract_core::{
    Approvals, Authority, Context, Contract, Error, Model, Result, Scope, Team, Tool, ToolSet, text,
};
use subcontract_tools::bash::COMMAND_LIMIT;

pub(crate) use self::outside::{RunTools, asked as asked_outside};
use crate::caller::checked_name;
use crate::catalog::Catalog;
use crate::terms::check_nesting;
use crate::{Terms, contexts, executor_terms, prompt, schema};

pub const MAX_CONTEXT_BYTES: usize = 64 << 10;
const MAX_TAGS: usize = 64;
const MAX_GLOBS: usize = 1000;
const MAX_SCOPE_BYTES: usize = 64 << 10;
const TASK_FOLDER_KEY: &str = "task_dir";

pub(crate) const WRITING: [Tool; 3] = [Tool::Edit, Tool::Write, Tool::Integrate];
pub(crate) const DELEGATING: [Tool; 4] = [Tool::Task, Tool::Cancel, Tool::Diff, Tool::Integrate];
const FOR_TEAMS: [Tool; 3] = [Tool::Peers, Tool::Send, Tool::Wait];
/// These come with a schema or a flow, and cannot be asked for or denied.
pub(crate) const BY_CONTRACT: [Tool; 2] = [Tool::Report, Tool::Phase];

/// What an agent comes from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lineage<'a> {
    /// The parent's contract, and what the parent was asked to do.
    pub parent: Option<(&'a Contract, &'a str)>,
    /// The contract of the agent whose history it shares.
    pub source: Option<&'a Contract>,
    /// The depth limit leaves it no room for children.
    pub is_leaf: bool,
    pub unattended: bool,
    /// Set if the contract is for a run.
    pub run: Option<&'a RunTools<'a>>,
}

pub(crate) struct Resolved {
    pub contract: Contract,
    pub digest: String,
    pub warnings: Vec<String>,
    /// The role's own limit.
    pub max_steps: Option<u32>,
}

impl<'a> Lineage<'a> {
    pub fn ceiling(&self) -> Option<&'a Contract> {
        self.parent.map(|(parent, _)| parent).or(self.source)
    }
}

pub(crate) async fn resolve(catalog: &Catalog, terms: &Terms, lineage: Lineage<'_>) -> Result<Resolved> {
    // A fork keeps its source's role as it was frozen, whatever has become of the file.
    let same_role =
        |source: &&Contract| terms.role.as_ref().is_none_or(|role| role.eq_ignore_ascii_case(&source.role));
    let kept = lineage.source.filter(same_role);
    let role =
        kept.is_none().then(|| catalog.roles.find(terms.role.as_deref().unwrap_or("general"))).transpose()?;
    let mut warnings = role.map(|role| role.warnings.clone()).unwrap_or_default();
    if lineage.parent.is_none() {
        warnings.extend_from_slice(&catalog.settings.warnings);
        warnings.extend_from_slice(catalog.roles.problems());
    }
    let executor = executor_terms::choose(catalog, terms, lineage)?;
    // Another program can be kept from writing only by throwing away what it writes.
    let only_reads = executor.is_some() && role.is_some_and(|role| !executor_terms::lets_write(role));
    let narrowed = only_reads.then(|| Terms { read_only: true, ..terms.clone() });
    let authority = authority(catalog, narrowed.as_ref().unwrap_or(terms), role, lineage)?;
    let team = team(terms, lineage)?;
    let inherited = lineage.source.filter(|_| lineage.parent.is_none());
    let schema = terms.schema.clone().or_else(|| inherited?.schema.clone());
    schema.as_ref().map(schema::check).transpose()?;
    let mut tools = own_tools(catalog, terms, role, kept, &authority, lineage, &mut warnings)?;
    if team.council.is_some() {
        tools.extend(FOR_TEAMS.iter().filter(|tool| authority.tools.contains(tool)));
    }
    tools.extend(schema.as_ref().map(|_| Tool::Report).into_iter().chain(team.flow.map(|_| Tool::Phase)));

    let mut shown = tools.clone();
    if executor.is_some() {
        shown.clear();
    }
    // Showing `task` to the fork of an agent that had no room for children would cost it the prefix.
    let was_leaf = |source: &Contract| {
        source.tools.contains(&Tool::Task)
            && source.definitions.iter().all(|shown| shown.name != Tool::Task.name())
    };
    if lineage.is_leaf || kept.is_some_and(was_leaf) {
        shown.retain(|tool| !DELEGATING.contains(tool));
    }
    let mut definitions: Vec<_> =
        shown.iter().map(|tool| prompt::definition(*tool, schema.as_ref())).collect();
    executor_terms::offer(catalog, &mut definitions);
    let mut offers = Vec::new();
    // A run's are for its calls, some of which may name our own loop.
    if executor.is_none() || lineage.run.is_some() {
        offers = Box::pin(outside::tools(catalog, terms, role, &authority, lineage, &mut warnings)).await?;
    }
    definitions.extend(offers.iter().map(|offer| offer.definition.clone()));
    if let Some(source) = kept
        && definitions.iter().all(|new| source.definitions.iter().any(|old| old.name == new.name))
        && (schema.is_none() || schema == source.schema)
    {
        definitions.clone_from(&source.definitions);
    }
    let (role_name, system) = match (kept, role) {
        (Some(source), _) => (source.role.clone(), source.system.clone()),
        (None, role) => {
            let role = role.expect("a role is looked up unless the source's is kept");
            (role.name.clone(), prompt::system(catalog, role, shown.contains(&Tool::Task), &mut warnings))
        }
    };
    let lock = terms.lock.as_deref().map(|name| checked_name("lock", name)).transpose()?;
    let caller = &catalog.caller;
    let own_folder = || caller.folder().strip_prefix(caller.project()).map(PathBuf::from).unwrap_or_default();
    let contract = Contract {
        role: role_name,
        system,
        definitions,
        tools,
        outside: offers.into_iter().map(|offer| offer.tool).collect(),
        model: match &executor {
            Some(executor) => executor.as_model(),
            None => model(catalog, terms, role, lineage, &mut warnings)?,
        },
        authority,
        schema,
        check: terms.check.clone().or_else(|| inherited?.check.clone()),
        integrate: terms.integrate,
        lock: lock.or_else(|| inherited?.lock.clone()),
        project: caller.project().to_owned(),
        folder: lineage.ceiling().map_or_else(own_folder, |ceiling| ceiling.folder.clone()),
        workspace: lineage
            .ceiling()
            .map_or(&catalog.settings.workspace, |ceiling| &ceiling.workspace)
            .clone(),
        team,
        executor,
    };
    executor_terms::check(&contract, terms, role, lineage.parent.is_some(), &mut warnings)?;
    if contract.check.as_ref().is_some_and(|check| check.trim().is_empty()) {
        return Err(Error::usage("the check is empty").hint("give a command, such as `cargo test`"));
    }
    if contract.check.as_ref().is_some_and(|check| check.len() > COMMAND_LIMIT) {
        return Err(Error::usage(format!("the check is longer than {COMMAND_LIMIT} bytes"))
            .hint("put it into a script in the project"));
    }
    // A contract holds no limits, so a fork that keeps its role looks that one up.
    let max_steps = role.or_else(|| catalog.roles.find(&contract.role).ok()).and_then(|role| role.max_steps);
    let digest = text::digest(serde_json::to_vec(&contract).or_usage(|| "the terms cannot be stored")?);
    Ok(Resolved { contract, digest, warnings, max_steps })
}

pub(crate) fn authority(
    catalog: &Catalog,
    terms: &Terms,
    role: Option<&Role>,
    lineage: Lineage,
) -> Result<Authority> {
    let resolve_paths = |paths: &[PathBuf]| -> Result<Vec<PathBuf>> {
        let resolved = |path: &PathBuf| {
            catalog
                .caller
                .folder()
                .join(path)
                .canonicalize()
                .or_usage(|| format!("cannot allow {}", path.display()))
                .map_err(|error| error.hint("name a path that exists, such as the folder above it"))
        };
        paths.iter().map(resolved).collect()
    };
    let from_root = |glob: &String| catalog.caller.glob_from_root(glob);
    let default_approvals = if lineage.unattended { Approvals::Deny } else { Approvals::Ask };
    let asked = Authority {
        tools: Tool::ALL.iter().copied().collect(),
        outside: Default::default(),
        read_only: false,
        scope: Scope::default(),
        in_place: terms.in_place,
        network: terms.network,
        no_sandbox: terms.no_sandbox,
        allow_read: resolve_paths(&terms.allow_read)?,
        allow_write: resolve_paths(&terms.allow_write)?,
        approvals: terms.approvals.unwrap_or(default_approvals),
        is_served: terms.is_served,
    };
    let mut authority = match lineage.ceiling() {
        None => asked,
        Some(Contract { authority: ceiling, .. }) => {
            refuse_widening(&asked, ceiling)?;
            Authority {
                // Where there can be workspaces, a child or a fork gets one.
                in_place: ceiling.in_place && (asked.in_place || !catalog.caller.is_git),
                approvals: if lineage.parent.is_some() { ceiling.approvals } else { asked.approvals },
                ..ceiling.clone()
            }
        }
    };
    authority.read_only |= terms.read_only || role.is_some_and(|role| role.read_only);
    for globs in [&terms.outer_scope, &terms.scope] {
        if globs.len() > MAX_GLOBS || globs.iter().map(String::len).sum::<usize>() > MAX_SCOPE_BYTES {
            let limits = format!("a scope has at most {MAX_GLOBS} globs, and {} KiB", MAX_SCOPE_BYTES >> 10);
            return Err(Error::usage(limits).hint("name folders, or use `*`"));
        }
        authority.scope = authority.scope.narrowed(&Vec::from_iter(globs.iter().map(from_root)))?;
    }
    if role.is_some_and(|role| role.keeps_to_task_folder) {
        let inherited = || lineage.ceiling()?.team.context.get(TASK_FOLDER_KEY);
        match terms.context.get(TASK_FOLDER_KEY).or_else(inherited).and_then(|folder| folder.as_str()) {
            Some(folder) => {
                let folder = contexts::task_folder(catalog.caller.project(), folder.trim().as_ref())?;
                authority.scope = authority.scope.narrowed(&[contexts::folder_glob(&folder)])?;
            }
            None => authority.read_only |= terms.scope.is_empty(),
        }
    }
    if authority.read_only {
        authority.in_place = false;
        authority.allow_read.append(&mut authority.allow_write);
    }
    let (denied, read_only, network) =
        (parse_tools(&terms.deny_tools)?, authority.read_only, authority.network);
    authority.tools.retain(|tool| {
        !(denied.contains(tool) || read_only && WRITING.contains(tool) || *tool == Tool::Fetch && !network)
    });
    outside::narrow(&mut authority.outside, terms, lineage);
    Ok(authority)
}

pub(crate) fn refuse_widening(asked: &Authority, ceiling: &Authority) -> Result<()> {
    loosening(asked, ceiling).map_or(Ok(()), |term| {
        Err(Error::conflict(format!("{term} goes beyond the authority that it would inherit"))
            .hint("authority only narrows: start a new agent for that"))
    })
}

/// The first term that loosens a guard which the ceiling keeps.
pub(crate) fn loosening(asked: &Authority, ceiling: &Authority) -> Option<&'static str> {
    let within =
        |path: &PathBuf, allowed: &[PathBuf]| allowed.iter().any(|allowed| path.starts_with(allowed));
    let is_readable = |path| within(path, &ceiling.allow_read) || within(path, &ceiling.allow_write);
    let wider = [
        ("--in-place", asked.in_place && !ceiling.in_place),
        ("--network", asked.network && !ceiling.network),
        ("--no-sandbox", asked.no_sandbox && !ceiling.no_sandbox),
        ("--allow-read", !asked.allow_read.iter().all(is_readable)),
        ("--allow-write", !asked.allow_write.iter().all(|path| within(path, &ceiling.allow_write))),
    ];
    wider.into_iter().find_map(|(term, is_wider)| is_wider.then_some(term))
}

pub(crate) fn asked_tools(catalog: &Catalog, terms: &Terms) -> Result<Option<ToolSet>> {
    let listed = terms.tools.as_deref().map(parse_tools).transpose()?;
    let named = terms.toolset.as_deref().map(|name| catalog.settings.toolset(name)).transpose()?;
    Ok(listed.into_iter().chain(named).reduce(|listed, named| &listed | &named))
}

fn own_tools(
    catalog: &Catalog,
    terms: &Terms,
    role: Option<&Role>,
    kept: Option<&Contract>,
    authority: &Authority,
    lineage: Lineage,
    warnings: &mut Vec<String>,
) -> Result<ToolSet> {
    let asked = asked_tools(catalog, terms)?;
    for tool in asked.iter().flatten().filter(|tool| !authority.tools.contains(tool)) {
        let remedy = if *tool == Tool::Fetch && !authority.network { " without --network" } else { "" };
        warnings.push(format!("`{tool}` was left out: it is beyond this agent's authority{remedy}"));
    }
    let mut tools = asked.or_else(|| kept.map(|source| source.tools.clone())).unwrap_or_else(|| {
        let all =
            || Tool::ALL.iter().copied().filter(|tool| *tool != Tool::Peers || lineage.parent.is_some());
        role.and_then(|role| role.tools.clone()).unwrap_or_else(|| all().collect())
    });
    if catalog.settings.orchestrate && lineage.parent.is_none() && kept.is_none() {
        tools.retain(|tool| ![Tool::Edit, Tool::Write, Tool::Bash].contains(tool));
        tools.insert(Tool::Task);
    }
    let is_allowed =
        |tool: &Tool| authority.tools.contains(tool) && role.is_none_or(|role| !role.denied.contains(tool));
    if tools.contains(&Tool::Task) && is_allowed(&Tool::Task) {
        tools.extend(DELEGATING.into_iter().chain([Tool::Wait, Tool::Send]));
    } else {
        tools.retain(|tool| !DELEGATING.contains(tool));
    }
    tools.retain(|tool| is_allowed(tool) && !BY_CONTRACT.contains(tool));
    Ok(tools)
}

fn model(
    catalog: &Catalog,
    terms: &Terms,
    role: Option<&Role>,
    lineage: Lineage,
    warnings: &mut Vec<String>,
) -> Result<Model> {
    let parent = lineage
        .source
        .or(lineage.ceiling())
        .filter(|contract| contract.executor.is_none())
        .map(|contract| &contract.model);
    let wish = ModelWish {
        named: terms.model.as_deref(),
        effort: terms.effort,
        role,
        parent,
        lenient: lineage.parent.is_some(),
    };
    let (mut model, notes) = catalog.settings.model(&catalog.environment, &wish)?;
    subcontract_model::complete(&mut model);
    warnings.extend(notes);
    Ok(model)
}

fn team(terms: &Terms, lineage: Lineage) -> Result<Team> {
    let mut team = lineage.ceiling().map(|ceiling| ceiling.team.clone()).unwrap_or_default();
    if let Some((_, task)) = lineage.parent {
        team.parent_task = Some(task.to_owned()).filter(|task| !task.is_empty());
        team.flow = None;
    }
    team.flow = terms.flow.or(team.flow);
    team.council = terms.council.as_deref().map(|name| checked_name("council", name)).transpose()?;
    for tag in &terms.tags {
        team.tags.insert(checked_name("tag", tag)?);
    }
    terms.context.values().try_for_each(|value| check_nesting("a context value", value))?;
    team.context.extend(terms.context.clone());
    team.context_files.extend(terms.context_files.clone());
    let values = team.context.iter().map(|(key, value)| key.len() + value.to_string().len());
    let bytes: usize =
        values.chain(team.context_files.iter().map(|(name, text)| name.len() + text.len())).sum();
    if bytes > MAX_CONTEXT_BYTES || team.tags.len() > MAX_TAGS {
        return Err(Error::usage(format!(
            "the context has {bytes} bytes and {} tags; the limits are {MAX_CONTEXT_BYTES} and {MAX_TAGS}",
            team.tags.len()
        ))
        .hint("every descendant gets all of it: name large files in the prompt instead"));
    }
    Ok(team)
}

/// Whether anything that the agent or a descendant does could change the project.
pub(crate) fn can_write(contract: &Contract) -> bool {
    let writers = [Tool::Edit, Tool::Write, Tool::Bash, Tool::Task];
    !contract.authority.read_only && writers.iter().any(|tool| contract.tools.contains(tool))
}

/// Whether a history that was made under one contract is valid, and cached, under the other.
pub(crate) fn shares_prefix(one: &Contract, other: &Contract) -> bool {
    (&one.system, &one.definitions, &one.model.id, &one.model.endpoint)
        == (&other.system, &other.definitions, &other.model.id, &other.model.endpoint)
}
