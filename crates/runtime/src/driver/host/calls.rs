//! The agent behind a script's call: starting it, and finding how it ended.

use std::future::pending;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use subcontract_core::{Entry, Error, Id, Outcome, Reason, Result, State, Status, Tool, Work};
use subcontract_script::{AgentCall, AgentEnd, CallError, Edits, Report};
use subcontract_store::{Agent, Remains, Topic, Tx};

use super::{RunHost, scripts_fault};
use crate::catalog::Catalog;
use crate::lineage::Cut;
use crate::spawn::Parent;
use crate::{Brief, Terms};

impl RunHost {
    async fn catalog(&self, role_folders: &Vec<PathBuf>) -> Result<Arc<Catalog>> {
        let mut catalogs = self.catalogs.lock().await;
        if !catalogs.contains_key(role_folders) {
            let catalog = self.runtime.catalog_of(&self.run.agent, &self.run.contract, role_folders.clone());
            catalogs.insert(role_folders.clone(), catalog.await?);
        }
        Ok(Arc::clone(&catalogs[role_folders]))
    }

    pub(super) async fn start(&self, call: AgentCall) -> Result<Id> {
        let (catalog, in_place) =
            (self.catalog(&call.role_folders).await?, self.run.contract.authority.in_place);
        if call.apart && in_place {
            return Err(Error::usage("a call cannot be isolated in a run that works --in-place"));
        }
        let subcontract_script::Terms {
            role,
            model,
            effort,
            schema,
            toolset,
            mut exclude_tools,
            scope,
            check,
            executor,
        } = call.terms;
        self.check_call(&catalog, check.as_deref(), executor.as_deref()).map_err(scripts_fault)?;
        // In scripts from elsewhere these name tools and toolsets that do not exist here.
        exclude_tools.retain(|name| subcontract_config::parse_tools(std::slice::from_ref(name)).is_ok());
        let (toolset, unknown) =
            toolset.into_iter().partition::<Vec<_>, _>(|name| catalog.settings.toolset(name).is_ok());
        let role = role.or(self.default_role.clone()).or(Some("general".into()));
        let (toolset, deny_tools) = (toolset.into_iter().next(), exclude_tools);
        let terms = Terms {
            role,
            model,
            effort,
            schema,
            toolset,
            deny_tools,
            executor,
            scope,
            check,
            in_place,
            ..Terms::default()
        };
        let brief = Brief { terms, title: Some(call.label), ..Brief::new(call.prompt) };
        brief.check()?;
        let mut cut = None;
        if let Some(source) = call.fork {
            let source = self.runtime.store.read(move |tx| tx.agent(source)).await?;
            let contract = self.runtime.contract(&source).await?;
            cut = Some(Cut {
                is_announced: false,
                ..Cut::new(&source, &contract, source.length, Work::default())
            });
        }
        let parent = Parent { files: call.files, ..self.run.clone() };
        let mut draft = self
            .runtime
            .draft_child(&catalog, &parent, &brief, call.key, cut)
            .await
            .map_err(scripts_fault)?;
        draft.entries.extend(
            unknown.iter().map(|name| Entry::Warned { text: format!("there is no toolset `{name}`") }),
        );
        self.hand_over(move |tx, handover| draft.store(tx, handover)).await
    }

    /// Neither may be a way round the run's authority.
    fn check_call(&self, catalog: &Catalog, check: Option<&str>, executor: Option<&str>) -> Result<()> {
        let contract = &self.run.contract;
        if check.is_some() && !contract.authority.tools.contains(&Tool::Bash) {
            return Err(Error::usage("`check` needs the tool `bash`, which this run denies"));
        }
        let is_the_runs = |name: &&str| contract.executor.as_ref().is_some_and(|own| own.name == *name);
        let other = executor.filter(|name| contract.authority.is_served && !is_the_runs(name));
        other.map_or(Ok(()), |name| crate::executor_terms::check_offered(catalog, name))
    }

    pub(super) async fn end_of(&self, id: Id, timeout: Option<Duration>) -> Result<AgentEnd> {
        let (store, claim) = (&self.runtime.store, self.claim);
        let timed_out = tokio::select! {
            rested = self.until_stopped_for_good(id) => rested.map(|()| false)?,
            late = self.overdue(id, timeout) => late.map(|()| true)?,
        };
        if timed_out {
            Box::pin(self.runtime.halt(&[id], Outcome::CANCELLED)).await?;
        }
        let read = move |tx: &Tx| {
            let agent = tx.agent(id)?;
            if agent.status != Status::Completed && tx.fence(claim)?.is_some() {
                return Ok(None);
            }
            let message = match &agent.standing.error {
                _ if timed_out => "it ran out of time".into(),
                Some(error) => error.clone(),
                None => format!(
                    "it was {}{}",
                    agent.status,
                    agent.reason.map(|reason| format!(" ({reason})")).unwrap_or_default()
                ),
            };
            let report = if agent.status == Status::Completed { first_report(tx, &agent)? } else { None };
            let result = report.ok_or(CallError {
                reason: if timed_out { Some(Reason::Time) } else { agent.reason },
                message,
            });
            let Work { base, files, .. } = agent.standing.work;
            let edits = base.zip(files).filter(|_| result.is_ok()).map(|(base, files)| Edits { base, files });
            Ok(Some(AgentEnd { agent: id, result, usage: tx.account(id)?.spent, edits }))
        };
        match store.read(read).await? {
            Some(end) => Ok(end),
            None => pending().await,
        }
    }

    /// A call that the user has paused has not failed: it is waited for.
    async fn until_stopped_for_good(&self, id: Id) -> Result<()> {
        let is_on_hold = |agent: &Agent| agent.status == Status::Paused && agent.reason == Some(Reason::User);
        while is_on_hold(&self.runtime.until_at_rest(id).await?) {
            self.runtime
                .store
                .first(Topic::Status, id, move |tx| Ok((!is_on_hold(&tx.agent(id)?)).then_some(())))
                .await?;
        }
        Ok(())
    }

    /// The time counts from when the agent leaves the queue.
    async fn overdue(&self, id: Id, timeout: Option<Duration>) -> Result<()> {
        let Some(timeout) = timeout else { return pending().await };
        let used = move |tx: &Tx| {
            (tx.agent(id)?.status != Status::Queued).then(|| Ok(tx.account(id)?.elapsed)).transpose()
        };
        let used = self.runtime.store.first(Topic::Status, id, used).await?;
        tokio::time::sleep(timeout.saturating_sub(used)).await;
        Ok(())
    }
}

/// The report of its first assignment: later ones only resolve conflicts.
pub(super) fn first_report(tx: &Tx, agent: &Agent) -> Result<Option<Report>> {
    let mut standing = agent.standing.clone();
    if agent.remains != Remains::Whole {
        return Ok(None);
    }
    if agent.assignments > 1 {
        let mut state = State::default();
        for record in tx.records(agent.id, agent.fork_position..agent.length)? {
            state.apply(&record.entry);
            if state.outcome.as_ref().is_some_and(|outcome| outcome.status == Status::Completed) {
                break;
            }
        }
        standing = state.standing();
    }
    Ok(Some(Report { text: standing.report.unwrap_or_default(), output: standing.output }))
}
