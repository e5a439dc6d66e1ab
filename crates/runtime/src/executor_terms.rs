//! Choosing an executor, and refusing the terms that another program cannot keep.

use subcontract_config::Role;
use subcontract_core::budget::Account;
use subcontract_core::{Contract, Environment, Error, Executor, Limits, Result, Tool, ToolDefinition};

use crate::Terms;
use crate::catalog::Catalog;
use crate::lineage::Cut;
use crate::resolve::Lineage;

/// The terms', then the parent's, then the configuration's. `None` is our own loop.
pub(crate) fn choose(catalog: &Catalog, terms: &Terms, lineage: Lineage) -> Result<Option<Executor>> {
    let settings = &catalog.settings;
    let names_our_model =
        terms.model.as_ref().and_then(|name| name.split_once('/')).is_some_and(|(provider, _)| {
            settings.providers().any(|known| known.provider.eq_ignore_ascii_case(provider.trim()))
        });
    let mut executor = match (&terms.executor, lineage.ceiling()) {
        (Some(name), _) => settings.executor(name)?,
        (None, Some(ceiling)) => ceiling.executor.clone(),
        (None, None) if names_our_model => None,
        (None, None) => {
            settings.default_executor.as_deref().map(|name| settings.executor(name)).transpose()?.flatten()
        }
    };
    if let Some(executor) = &mut executor
        && let Some(model) = &terms.model
    {
        // A script or a model names those that it knows, whatever the user has.
        (executor.model, executor.needs_model) = (Some(model.trim().to_owned()), lineage.parent.is_none());
    }
    executor.iter().try_for_each(|executor| check_installed(&catalog.environment, executor))?;
    Ok(executor)
}

pub(crate) fn check_installed(environment: &Environment, executor: &Executor) -> Result<()> {
    let first = executor.terminal.prefix.iter().chain(&executor.command).next();
    crate::executor::find_program(environment, executor, first.map_or("", String::as_str))?;
    if executor.is_terminal() {
        crate::executor::find_tmux(environment, executor)?;
        crate::executor::Patterns::of(executor)?;
    }
    Ok(())
}

pub(crate) fn lets_write(role: &Role) -> bool {
    let has = |tool: &Tool| {
        role.tools.as_ref().is_none_or(|tools| tools.contains(tool)) && !role.denied.contains(tool)
    };
    [Tool::Edit, Tool::Write].iter().any(has)
}

/// An executor has the network and the user's login, so a model may choose only one that the user set up.
pub(crate) fn offer(catalog: &Catalog, definitions: &mut [ToolDefinition]) {
    let names = Vec::from_iter(catalog.settings.configured_executors());
    for task in definitions.iter_mut().filter(|shown| shown.name == Tool::Task.name() && !names.is_empty()) {
        task.parameters["properties"]["executor"] = serde_json::json!({"type": "string", "enum": names});
    }
}

pub(crate) fn check_offered(catalog: &Catalog, name: &str) -> Result<()> {
    match catalog.settings.executor(name)? {
        Some(chosen) if catalog.settings.configured_executors().all(|name| *name != chosen.name) => {
            Err(Error::conflict(format!("the user has not set up the executor {}", chosen.name))
                .hint("leave `executor` out"))
        }
        _ => Ok(()),
    }
}

/// Another program has tools of its own, so only what the sandbox enforces can be promised.
pub(crate) fn check(
    contract: &Contract,
    terms: &Terms,
    role: Option<&Role>,
    is_child: bool,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let Some(executor) = &contract.executor else { return Ok(()) };
    let (authority, own_tools) = (&contract.authority, "it has its own tools");
    let needed = [Tool::Read, Tool::Grep, Tool::Glob, Tool::Bash, Tool::Edit, Tool::Write];
    let needed = &needed[..if authority.read_only { 4 } else { 6 }];
    let has_context = !terms.context.is_empty() || !terms.context_files.is_empty();
    let unkept = [
        (terms.tools.is_some() || terms.toolset.is_some(), "a tool list", own_tools),
        (!needed.iter().all(|tool| authority.tools.contains(tool)), "a denial of tools", own_tools),
        (contract.team.flow.is_some(), "a flow", "it has no `phase` tool"),
        (contract.team.council.is_some(), "a seat in a council", "it has no `send` tool"),
        (terms.effort.is_some() && !is_child, "an effort", "it chooses its own"),
        (executor.needs_model && executor.is_terminal(), "a model", "it chooses its own"),
        (has_context && executor.is_terminal(), "context", "only the prompt is typed at it"),
    ];
    if let Some((_, term, reason)) = unkept.into_iter().find(|(is_asked, ..)| *is_asked) {
        return Err(refusal(executor, term, reason));
    }
    if terms.effort.is_some() {
        warnings.push(format!("the effort was left out: {} chooses its own", executor.name));
    }
    if executor.is_terminal() && role.is_some_and(|role| role.source != "built-in") {
        warnings.push(format!(
            "the role's prompt and tool list were left out: only the prompt is typed at {}",
            executor.name
        ));
    } else if role.is_some_and(|role| role.tools.is_some() && role.source != "built-in") {
        warnings
            .push(format!("the role's tool list binds {} only where it asks for permission", executor.name));
    }
    Ok(())
}

/// The limits on spend that a caller gave to an ancestor, without those of the configuration.
pub(crate) fn asked_above(catalog: &Catalog, accounts: &[Account]) -> Limits {
    let (given, configured) = (accounts.iter().map(|account| account.given), catalog.settings.limits);
    let given = given.fold(Limits::default(), Limits::or);
    Limits {
        max_cost: given.max_cost.filter(|_| given.max_cost != configured.max_cost),
        max_tokens: given.max_tokens.filter(|_| given.max_tokens != configured.max_tokens),
        max_requests: given.max_requests.filter(|_| given.max_requests != configured.max_requests),
        ..Limits::default()
    }
}

/// `asked` is what callers gave, without the configuration's limits.
pub(crate) fn check_start(contract: &Contract, asked: Limits, cut: Option<&Cut>) -> Result<()> {
    if let Some(fork) = cut.filter(|cut| cut.is_announced)
        && let Some(executor) = contract.executor.as_ref().or(fork.contract.executor.as_ref())
    {
        return Err(refusal(executor, "a fork", "it keeps its conversation to itself"));
    }
    let limits = [
        (asked.max_cost.is_some(), "a hard limit on cost"),
        (asked.max_tokens.is_some(), "a hard limit on tokens"),
        (asked.max_requests.is_some(), "a limit on requests"),
        (asked.max_steps.is_some(), "a limit on steps"),
    ];
    let reason = "it sends its own requests, and reports them afterwards at best (--max-time does hold)";
    let unkept = contract.executor.as_ref().zip(limits.into_iter().find(|(is_asked, _)| *is_asked));
    unkept.map_or(Ok(()), |(executor, (_, term))| Err(refusal(executor, term, reason)))
}

fn refusal(executor: &Executor, term: &str, reason: &str) -> Error {
    Error::usage(format!("the executor {} cannot keep {term}: {reason}", executor.name))
        .hint(format!("leave that out, or use --executor {}", Executor::OWN))
}
