//! Serving callers who may never exceed the terms and limits that a server was started with.

mod reach;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use subcontract_core::{Approvals, Authority, Error, Id, Kind, Limits, Result, Tool};
use subcontract_store::Filter;

use crate::caller::{Access, id_prefix, only};
use crate::catalog::Catalog;
use crate::resolve::{DELEGATING, Lineage, asked_outside, asked_tools, authority, refuse_widening};
use crate::terms::{check_limits, checked_owner};
use crate::{Brief, Caller, Collected, InboxItem, Integration, Place, Runtime, Terms, Workflow};

const ONLY_NARROWS: &str = "only the person who starts the server can widen its terms";

/// The runtime's calls that start, steer or land work, under a ceiling. New work inherits the
/// ceiling's terms and may narrow them; work that was started under wider terms cannot be steered.
/// All of it goes to detached workers. Looking, waiting and stopping need no ceiling.
/// Each call is that of the same name on [`Runtime`].
#[derive(Clone)]
pub struct Bounded {
    pub runtime: Runtime,
    pub caller: Caller,
    ceiling: Arc<Brief>,
    can_approve: bool,
}

/// The ceiling, as the user's and the project's files make it at one moment.
struct Bounds {
    catalog: Arc<Catalog>,
    /// With all that binds made explicit.
    terms: Terms,
    authority: Authority,
}

impl Bounded {
    /// The ceiling's prompt is not used.
    pub fn new(runtime: Runtime, caller: Caller, ceiling: Brief) -> Result<Self> {
        if ceiling.key.is_some() {
            return Err(Error::usage("--key names one agent, and a server starts many"));
        }
        check_limits(&ceiling.limits)?;
        ceiling.owner.as_deref().map(checked_owner).transpose()?;
        Ok(Self { runtime, caller, ceiling: Arc::new(ceiling), can_approve: false })
    }

    /// For a caller who can also approve, and so stands for the person. An agent's network, work in place
    /// and higher limits do not keep such a caller from steering it, unless the ceiling itself forbids them.
    #[must_use]
    pub fn for_approver(self) -> Self {
        Self { can_approve: true, ..self }
    }

    /// The terms and limits that it was made with.
    pub fn ceiling(&self) -> &Brief {
        &self.ceiling
    }

    /// The same, except that new work gets no network even if the ceiling has it.
    #[must_use]
    pub fn without_network(&self) -> Self {
        let mut ceiling = Brief::clone(&self.ceiling);
        ceiling.terms.network = false;
        Self { ceiling: Arc::new(ceiling), ..self.clone() }
    }

    /// Finds a role, tool or path that does not exist before the first caller meets it.
    pub async fn check(&self) -> Result<()> {
        self.bounds().await.map(drop)
    }

    pub async fn spawn(&self, brief: Brief) -> Result<Id> {
        let brief = self.narrow(brief, Kind::Agent).await?;
        self.runtime.spawn(&self.caller, brief, Place::Detached).await
    }

    pub async fn fork(&self, id: &str, step: Option<u32>, asked: Brief) -> Result<Id> {
        let source = self.reach(id, Access::Fork).await?;
        let Terms { role, in_place, network, no_sandbox, allow_read, allow_write, .. } = asked.terms.clone();
        let mut brief = self.narrow(asked, Kind::Agent).await?;
        // A fork inherits these from its source, which may have less than the ceiling.
        brief.terms = Terms { role, in_place, network, no_sandbox, allow_read, allow_write, ..brief.terms };
        self.runtime.fork(&self.caller, source.id.as_str(), step, brief, Place::Detached).await
    }

    pub async fn continue_agent(&self, id: &str, mut brief: Brief) -> Result<Id> {
        brief.check_continuation()?;
        let agent = self.reach(id, Access::Fork).await?;
        if self.caller.session().is_some_and(|session| session != agent.session) {
            // It goes to the session's own fork, which has an account of its own.
            brief.limits = brief.limits.or(self.ceiling.limits);
        }
        self.check_spending(&agent, brief.limits).await?;
        self.runtime.continue_agent(&self.caller, agent.id.as_str(), brief, Place::Detached).await
    }

    pub async fn resume(&self, id: &str, limits: Limits, script: Option<&str>) -> Result<Id> {
        let agent = self.reach(id, Access::Act).await?;
        self.check_spending(&agent, limits).await?;
        let Some(script) = script else {
            return self.runtime.resume(&self.caller, agent.id.as_str(), limits, Place::Detached).await;
        };
        self.check_script(script).await?;
        let contract = self.runtime.contract(&agent).await?;
        if agent.kind == Kind::Run && !contract.authority.is_served {
            return Err(beyond("a new script for a run that no server started"));
        }
        self.runtime
            .resume_with_script(&self.caller, agent.id.as_str(), script, limits, Place::Detached)
            .await
    }

    pub async fn run_workflow(&self, workflow: Workflow, brief: Brief) -> Result<Id> {
        self.check_script(&workflow.script).await?;
        let brief = self.narrow(brief, Kind::Run).await?;
        self.runtime.run_workflow(&self.caller, workflow, brief, Place::Detached).await
    }

    pub async fn dry_run(&self, workflow: Workflow, brief: Brief) -> Result<crate::DryRun> {
        self.check_script(&workflow.script).await?;
        self.runtime.dry_run(&self.caller, workflow, self.narrow(brief, Kind::Run).await?).await
    }

    pub async fn send(&self, id: &str, text: &str) -> Result<Id> {
        let agent = self.reach(id, Access::Act).await?;
        self.runtime.send(&self.caller, agent.id.as_str(), text).await
    }

    pub async fn answer(&self, item: &str, text: &str) -> Result<InboxItem> {
        let prefix = id_prefix(item)?;
        let find = move |tx: &subcontract_store::Tx| {
            only(tx.items_with_prefix(&prefix)?, "inbox item", &prefix, "inbox")
        };
        let item = self.runtime.store.read(find).await?;
        self.reach(item.agent.as_str(), Access::Act).await?;
        self.runtime.answer(&self.caller, item.id.as_str(), text).await
    }

    /// The ceiling's check must pass on the merged files, whatever the agent's own did.
    pub async fn integrate(&self, id: &str, integration: &Integration) -> Result<Id> {
        let (id, integration) = self.allow_integration(id, integration).await?;
        self.runtime.integrate(&self.caller, id.as_str(), &integration).await
    }

    /// Adds the ceiling's own check.
    pub(crate) async fn allow_integration(
        &self,
        id: &str,
        integration: &Integration,
    ) -> Result<(Id, Integration)> {
        let (agent, bounds) = (self.reach_changes(id).await?, self.bounds().await?);
        if integration.no_sandbox && !bounds.authority.no_sandbox {
            return Err(beyond("--no-sandbox"));
        }
        if integration.check.is_some() {
            bounds.allow_check(integration.check.as_deref())?;
            // The caller's command would run with the agent's authority.
            self.reach(agent.id.as_str(), Access::Act).await?;
        }
        let check = both_checks(bounds.terms.check, integration.check.clone());
        Ok((agent.id, Integration { check, ..integration.clone() }))
    }

    pub async fn hand_back_conflict(&self, id: &str) -> Result<Option<Id>> {
        let agent = self.reach(id, Access::Act).await?;
        self.check_spending(&agent, Limits::default()).await?;
        self.runtime.hand_back_conflict(&self.caller, agent.id.as_str(), Place::Detached).await
    }

    pub async fn discard(&self, id: &str) -> Result<Id> {
        let agent = self.reach_changes(id).await?;
        self.runtime.discard(&self.caller, agent.id.as_str()).await
    }

    /// Only for the caller's project and session, and the ceiling's owner.
    pub async fn gc(&self, older_than: Option<Duration>) -> Result<Collected> {
        let owner = self.ceiling.owner.as_deref().map(checked_owner).transpose()?;
        self.runtime.collect(Filter { owner, ..self.caller.filter() }, older_than).await
    }

    async fn bounds(&self) -> Result<Bounds> {
        let catalog = self.runtime.catalog(&self.caller, Vec::new()).await?;
        let mut terms = self.ceiling.terms.clone();
        if let Some(role) = &terms.role {
            terms.read_only |= catalog.roles.find(role)?.read_only;
        }
        if let Some(mut tools) = asked_tools(&catalog, &terms)? {
            if tools.contains(&Tool::Task) {
                tools.extend(DELEGATING.into_iter().chain([Tool::Wait, Tool::Send]));
            }
            let others = Tool::ALL.iter().filter(|tool| !tools.contains(tool));
            terms.deny_tools.extend(others.map(ToString::to_string));
        }
        terms.outer_tools = asked_outside(&catalog, &terms)?;
        let authority = authority(&catalog, &terms, None, Lineage::default())?;
        Ok(Bounds { catalog, terms, authority })
    }

    async fn narrow(&self, asked: Brief, kind: Kind) -> Result<Brief> {
        asked.check_path_count()?;
        let bounds = self.bounds().await?;
        if let Some(name) = excess(asked.limits, self.most(&bounds, kind), false) {
            return Err(beyond(&format!("this {name}")));
        }
        let limits = asked.limits.or(self.ceiling.limits);
        if let Some(key) = &asked.key
            && let Some(known) = self.runtime.agent_with_key(&self.caller, key).await?
        {
            self.check_spending(&self.reach(known.id.as_str(), Access::Act).await?, limits).await?;
        }
        Ok(Brief {
            terms: bounds.narrow(asked.terms, kind)?,
            owner: narrow_owner(asked.owner.as_deref(), self.ceiling.owner.as_deref())?,
            unattended: asked.unattended || self.ceiling.unattended,
            limits,
            ..asked
        })
    }

    /// A limit that the ceiling does not name is still the configured one, or the default.
    fn most(&self, bounds: &Bounds, kind: Kind) -> Limits {
        let max_agents = (kind == Kind::Run).then_some(crate::workflow::MAX_AGENTS);
        let configured = self.ceiling.limits.or(bounds.catalog.settings.limits);
        configured.or(Limits { max_agents, ..Limits::default() }).or(Limits::DEFAULT)
    }

    /// Errors quote a script, so a file that agents may not read cannot be one.
    async fn check_script(&self, script: &str) -> Result<()> {
        let Ok(file) = self.caller.folder().join(script).canonicalize() else { return Ok(()) };
        let Authority { allow_read, allow_write, .. } = self.bounds().await?.authority;
        let mut readable =
            allow_read.iter().chain(&allow_write).map(Path::new).chain([self.caller.project()]);
        if readable.any(|folder| file.starts_with(folder)) {
            return Ok(());
        }
        Err(beyond("a script outside the project"))
    }
}

impl Bounds {
    fn narrow(&self, asked: Terms, kind: Kind) -> Result<Terms> {
        let mut top = self.terms.clone();
        if kind == Kind::Run {
            (top.schema, top.flow, top.council) = (None, None, None);
        }
        let loosening = Terms { read_only: false, ..asked.clone() };
        let mut most = self.authority.clone();
        most.in_place = top.in_place;
        refuse_widening(&authority(&self.catalog, &loosening, None, Lineage::default())?, &most)
            .map_err(|error| Error {
                message: error.message.replace("it would inherit", "this server has"),
                ..error
            })
            .map_err(|error| error.hint(ONLY_NARROWS))?;
        if asked.approvals == Some(Approvals::Ask) && top.approvals == Some(Approvals::Deny) {
            return Err(beyond("--approvals ask"));
        }
        if asked.lock.is_some() && top.lock.is_some() && asked.lock != top.lock {
            return Err(beyond("another lock"));
        }
        self.allow_check(asked.check.as_deref())?;
        if let Some(executor) = &asked.executor {
            self.allow_executor(executor)?;
            if asked.executor != top.executor {
                (top.model, top.effort) = (None, None);
            }
        }
        if asked.tools.is_some() || asked.toolset.is_some() || asked.role.is_some() {
            (top.tools, top.toolset) = (asked.tools, asked.toolset);
        }
        Ok(Terms {
            role: asked.role.or(top.role),
            model: asked.model.or(top.model),
            effort: asked.effort.or(top.effort),
            executor: asked.executor.or(top.executor),
            deny_tools: [top.deny_tools, asked.deny_tools].concat(),
            read_only: top.read_only || asked.read_only,
            outer_scope: top.scope,
            is_served: true,
            scope: asked.scope,
            lock: top.lock.or(asked.lock),
            check: both_checks(top.check, asked.check),
            integrate: top.integrate || asked.integrate,
            schema: asked.schema.or(top.schema),
            context: asked.context.into_iter().chain(top.context).collect(),
            context_files: asked.context_files.into_iter().chain(top.context_files).collect(),
            tags: [top.tags, asked.tags].concat(),
            flow: top.flow.or(asked.flow),
            council: asked.council.or(top.council),
            approvals: asked.approvals.or(top.approvals),
            ..top
        })
    }

    /// An executor has the network and the user's login.
    fn allow_executor(&self, name: &str) -> Result<()> {
        match &self.terms.executor {
            Some(own) if own.trim().eq_ignore_ascii_case(name.trim()) => Ok(()),
            _ => crate::executor_terms::check_offered(&self.catalog, name),
        }
    }

    fn allow_check(&self, check: Option<&str>) -> Result<()> {
        if check.is_some() && !self.authority.tools.contains(&Tool::Bash) {
            return Err(beyond("a check, which is a command,"));
        }
        Ok(())
    }
}

fn both_checks(ceilings: Option<String>, callers: Option<String>) -> Option<String> {
    match (ceilings, callers) {
        // Quoted, so that nothing in the caller's command can undo the ceiling's.
        (Some(first), Some(second)) => {
            Some(format!("{}{}'", followed(&first), second.replace('\'', r"'\''")))
        }
        (first, second) => first.or(second),
    }
}

/// How a check starts that runs this one first, and then a caller's.
fn followed(check: &str) -> String {
    format!("({check}\n) && eval '")
}

fn beyond(what: &str) -> Error {
    Error::conflict(format!("{what} goes beyond the terms that this server was started with"))
        .hint(ONLY_NARROWS)
}

/// The first limit that is above `most`. With `is_whole`, one that is left out is no limit at all.
fn excess(limits: Limits, most: Limits, is_whole: bool) -> Option<&'static str> {
    fn above<T: PartialOrd>(limit: Option<T>, most: Option<T>, is_whole: bool) -> bool {
        most.is_some_and(|most| limit.map_or(is_whole, |limit| limit > most))
    }
    let excesses = [
        ("max_steps", above(limits.max_steps, most.max_steps, is_whole)),
        ("max_cost", above(limits.max_cost, most.max_cost, is_whole)),
        ("max_tokens", above(limits.max_tokens, most.max_tokens, is_whole)),
        ("max_requests", above(limits.max_requests, most.max_requests, is_whole)),
        ("max_time", above(limits.max_time, most.max_time, is_whole)),
        ("max_agents", above(limits.max_agents, most.max_agents, is_whole)),
        ("max_depth", above(limits.max_depth, most.max_depth, is_whole)),
        ("concurrency", above(limits.concurrency, most.concurrency, is_whole)),
    ];
    excesses.into_iter().find_map(|(name, is_above)| is_above.then_some(name))
}

fn is_under(owner: Option<&str>, top: &str) -> bool {
    let parts = |owner| checked_owner(owner).map(|owner| owner + "/");
    matches!((owner.map(parts), parts(top)), (Some(Ok(owner)), Ok(top)) if owner.starts_with(&top))
}

fn narrow_owner(asked: Option<&str>, top: Option<&str>) -> Result<Option<String>> {
    match top {
        Some(top) if asked.is_some() && !is_under(asked, top) => Err(beyond("this owner")),
        _ => Ok(asked.or(top).map(str::to_owned)),
    }
}
