//! The `task` tool: starting a child, or giving one a further assignment.

use std::sync::Arc;

use serde::Deserialize;
use subcontract_core::{Entry, Error, ErrorKind, Id, Intent, Limits, Result, Tool, ToolResult};

use super::Driver;
use super::calls::Allowed;
use super::children::Awaited;
use super::journal::Commit;
use crate::catalog::Catalog;
use crate::lineage::Cut;
use crate::spawn::Parent;
use crate::worker::Handover;
use crate::{Brief, Terms};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Task {
    prompt: String,
    description: Option<String>,
    name: Option<String>,
    role: Option<String>,
    model: Option<String>,
    scope: Option<Globs>,
    check: Option<String>,
    lock: Option<String>,
    flow: Option<String>,
    executor: Option<String>,
    max_steps: Option<u32>,
    background: Option<bool>,
    continue_from: Option<String>,
    fork: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Globs {
    One(String),
    Many(Vec<String>),
}

/// Models fill the arguments that they do not need with empty text.
fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.trim().is_empty())
}

impl Driver {
    pub(super) async fn delegate(&mut self, calls: Vec<Allowed>) -> Result<()> {
        self.capture().await?;
        let mut awaited = Vec::new();
        for call in &calls {
            let task: Task = match subcontract_tools::arguments(&call.arguments) {
                Ok(task) => task,
                Err(result) => {
                    self.finish_call(call.number, result);
                    continue;
                }
            };
            let child = match call.intent {
                Some(Intent::Child(child)) => Ok(Some(child)),
                _ => self.start_task(call, &task).await,
            };
            match child {
                Ok(None) => return Ok(()),
                Ok(Some(child)) if task.background == Some(true) => {
                    let text = format!("Agent {child} has started. `wait` gives its report.");
                    self.finish_call(call.number, ToolResult::ok(text));
                }
                Ok(Some(child)) => awaited.push((call.number, child)),
                Err(error) => self.finish_call(call.number, refusal(error)?),
            }
        }
        let children = Vec::from_iter(awaited.iter().map(|(_, child)| *child));
        if !children.is_empty()
            && self.await_children(Awaited { children: &children, ..Awaited::default() }).await?.is_some()
        {
            let results = self.collect(&children, 0).await?;
            for ((number, _), result) in awaited.into_iter().zip(results) {
                self.finish_call(number, result);
            }
        }
        Ok(())
    }

    /// `None` on a halt.
    async fn start_task(&mut self, call: &Allowed, task: &Task) -> Result<Option<Id>> {
        let limits = Limits { max_steps: task.max_steps.filter(|steps| *steps > 0), ..Limits::default() };
        let scope = match &task.scope {
            Some(Globs::One(glob)) => Vec::from_iter(given(&Some(glob.clone()))),
            Some(Globs::Many(globs)) => globs.clone(),
            None => Vec::new(),
        };
        let (role, model, check, lock) =
            (given(&task.role), given(&task.model), given(&task.check), given(&task.lock));
        let executor = given(&task.executor);
        if let Some(name) = &executor {
            crate::executor_terms::check_offered(&*self.catalog().await?, name)?;
        }
        if check.is_some() && !self.contract.authority.tools.contains(&Tool::Bash) {
            return Err(Error::conflict("`check` runs a command, and `bash` is beyond your authority")
                .hint("leave it out"));
        }
        let flow = given(&task.flow).map(|flow| flow.parse()).transpose()?;
        let terms = Terms {
            role,
            model,
            scope,
            check,
            lock,
            executor,
            flow,
            read_only: !self.phase_may_write(),
            ..Terms::default()
        };
        let brief = Brief {
            terms,
            limits,
            name: given(&task.name),
            title: given(&task.description),
            ..Brief::new(&task.prompt)
        };
        brief.check()?;
        let (number, parent) = (call.number, self.as_parent().await?);
        if let Some(name) = given(&task.continue_from) {
            let child = self.descendant(&name).await?;
            if !self.phase_may_write() && !self.runtime.contract(&child).await?.authority.read_only {
                return Err(Error::conflict(format!(
                    "agent {} can write, which this phase forbids",
                    child.id
                )));
            }
            let brief = Brief { terms: Terms { read_only: false, ..brief.terms }, ..brief };
            let further = self.runtime.further_assignment(child, &brief, Some(&parent)).await?;
            return self.commit_task(number, move |commit, handover| further.store(commit, handover)).await;
        }
        let cut = match task.fork {
            Some(true) => {
                self.commit().await?;
                Some(Cut::before_last_request(&self.agent, &self.contract, &self.journal.records().await?))
            }
            _ => None,
        };
        let child =
            self.runtime.draft_child(&*self.catalog().await?, &parent, &brief, call.id.clone(), cut).await?;
        self.commit_task(number, move |commit, handover| child.store(commit, handover)).await
    }

    /// The child and the record of the call that made it are one transaction, so a replay finds it.
    async fn commit_task(
        &mut self,
        call: usize,
        store: impl FnOnce(&Commit, &mut Handover) -> Result<Result<Id>> + Clone + Send + 'static,
    ) -> Result<Option<Id>> {
        let start = move |commit: &mut Commit, handover: &mut Handover| {
            let child = if commit.halt.is_none() { Some(store(commit, handover)?) } else { None };
            if let Some(Ok(child)) = child {
                commit.entries.push(Entry::CallStarted { call, intent: Intent::Child(child) });
            }
            Ok(child)
        };
        self.commit_handing_over(start).await?.transpose()
    }

    pub(super) async fn as_parent(&self) -> Result<Parent> {
        let agent = self.agent.id;
        let accounts = self.runtime.store.read(move |tx| tx.accounts(agent)).await?;
        Ok(Parent {
            agent: Arc::clone(&self.agent),
            contract: Arc::clone(&self.contract),
            task: self.journal.state.assignment.task.clone(),
            files: self.journal.state.work.files.clone(),
            accounts,
        })
    }

    /// Read once for a tree, so that siblings get one prefix even if the files change meanwhile.
    pub(super) async fn catalog(&self) -> Result<Arc<Catalog>> {
        let load = || self.runtime.catalog_of(&self.agent, &self.contract, Vec::new());
        self.tree.catalog.get_or_try_init(load).await.cloned()
    }
}

/// A request that the runtime will not meet is the model's to deal with. Anything else is ours.
pub(super) fn refusal(error: Error) -> Result<ToolResult> {
    match error.kind {
        ErrorKind::Usage => Ok(ToolResult::failed(error.to_string())),
        ErrorKind::Conflict => Ok(ToolResult::denied(error.to_string())),
        _ => Err(error),
    }
}
