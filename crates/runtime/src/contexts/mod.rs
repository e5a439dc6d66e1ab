//! A host's own children. The host starts and drives one; a context holds its contract.
//!
//! A context has a row among the agents, so that it is listed, shown and waited for, but never a worker.

mod assignment;
mod words;

use serde::Serialize;
use subcontract_core::{
    Entry, Environment, Error, Id, Kind, Limits, Outcome, Reason, Result, Speaker, Standing, Status, text,
};
use subcontract_store::{Agent, ContextStatus, ContextTerms, HostContext, Store, Tx};

pub use self::assignment::ContextBrief;
pub(crate) use self::assignment::{folder_glob, task_folder};
pub use self::words::{CONTEXT_LABEL, HOST_KEY_LABEL};
use crate::caller::Access;
use crate::mail::{MAX_LETTER_BYTES, check_text};
use crate::{Caller, Runtime};

const MAX_HOST_KEY_BYTES: usize = 256;

#[derive(Clone, Debug, Serialize)]
pub struct ContextSummary {
    pub id: Id,
    pub status: ContextStatus,
    /// The key that it is bound to; until then, a suggestion.
    pub host_key: String,
    /// The host's conversation that a hook admitted.
    pub child: Option<String>,
    pub note: Option<String>,
    #[serde(flatten)]
    pub terms: ContextTerms,
    /// The start of the child's prompt.
    pub prompt_lines: Vec<String>,
    pub bind_command: String,
    /// What the child is told.
    pub contract: String,
}

/// A conversation of a host that lays claim to a context.
#[derive(Clone, Debug)]
pub struct Claimant {
    pub context: Id,
    /// `None` is the suggested key.
    pub host_key: Option<String>,
    /// Names the conversation among those of all hosts.
    pub child: String,
    /// The host's own id for it, to which its parent may have bound the context.
    pub native_id: String,
}

/// What a hook saw the child do.
#[derive(Clone, Debug)]
pub enum Sighting {
    Present,
    Prompted,
    Working,
    Stopped { reported: Option<ContextStatus>, message: String },
}

/// The contexts in the user's store.
pub struct Contexts(Store);

impl Runtime {
    pub fn contexts(&self) -> Contexts {
        Contexts(self.store.clone())
    }
}

impl Contexts {
    /// Opens the store and nothing else, for a hook, which has milliseconds.
    pub fn open(environment: &Environment) -> Result<Self> {
        crate::sharing::open_store(environment, &subcontract_config::Sharing::load(environment)?).map(Self)
    }

    pub async fn init(&self, caller: &Caller, brief: ContextBrief) -> Result<ContextSummary> {
        let (id, terms, caller) = (Id::random(), brief.resolve(caller)?, caller.clone());
        let (identity, contract) = assignment::as_agent(id, &terms, &caller)?;
        let context = HostContext {
            id,
            terms,
            status: ContextStatus::Pending,
            host_key: None,
            child: None,
            note: None,
            has_stopped: false,
        };
        let insert = move |tx: &Tx| {
            caller.enter_session(tx)?;
            tx.insert_agent(&identity, &contract, Limits::default())?;
            tx.put_context(&context)?;
            let (prompt, limits) = (context.terms.goal.clone(), Limits::default());
            tx.append(id, &[Entry::Assigned { preamble: String::new(), prompt, limits }])?;
            Ok(context.into())
        };
        self.0.write(insert).await
    }

    pub async fn status(&self, caller: &Caller, id: &str) -> Result<ContextSummary> {
        let (caller, id) = (caller.clone(), id.to_owned());
        self.0.read(move |tx| load(tx, caller.find(tx, &id, Access::Look)?.id)).await.map(Into::into)
    }

    /// The same key again changes nothing. It takes the whole id, so that none can be had by guessing.
    pub async fn bind(&self, caller: &Caller, id: &str, host_key: &str) -> Result<ContextSummary> {
        let id = whole_context_id(id)?;
        let host_key = host_key.to_owned();
        self.change(caller, id.as_str(), move |context| bind(context, &host_key)).await
    }

    pub async fn update(
        &self,
        caller: &Caller,
        id: &str,
        status: ContextStatus,
        note: Option<String>,
    ) -> Result<ContextSummary> {
        if status != ContextStatus::Active && !ContextStatus::OUTCOMES.contains(&status) {
            return Err(Error::usage(format!("a context cannot be updated to {status}"))
                .hint("use active, success, needs_context or blocked; `bind` and `close` do the rest"));
        }
        note.as_deref().map(|note| check_text("note", note)).transpose()?;
        let update = move |context: &mut HostContext| {
            check_open(context)?;
            let claims_work = matches!(status, ContextStatus::Active | ContextStatus::Success);
            let is_formal = context.terms.dispatch == subcontract_store::Dispatch::Formal;
            if claims_work && is_formal && context.host_key.is_none() {
                return Err(Error::conflict(format!("no child is bound to the context {}", context.id))
                    .hint(format!("`{}` comes first", words::bind_command(context))));
            }
            if note.is_some() || status != context.status {
                (context.status, context.note) = (status, note);
            }
            Ok(())
        };
        self.change(caller, id, update).await
    }

    /// Harmless twice.
    pub async fn close(&self, caller: &Caller, id: &str) -> Result<ContextSummary> {
        let (caller, id) = (caller.clone(), id.to_owned());
        self.0.write(move |tx| close(tx, caller.find(tx, &id, Access::Act)?.id)).await.map(Into::into)
    }

    /// Binds the context to the claimant, or finds that it is, and records what the child is doing.
    /// Also returns whether this was its first admission.
    pub async fn admit(&self, claimant: Claimant, sighting: Sighting) -> Result<(ContextSummary, bool)> {
        let id = claimant.context;
        let known = self.0.read(move |tx| load(tx, id)).await?;
        let admit = move |context: &mut HostContext| admit(context, &claimant, &sighting);
        // Most calls change nothing, and are spared a commit.
        let mut context = known.clone();
        admit(&mut context)?;
        if differs(&known, &context) {
            context = self.0.write(move |tx| change(tx, id, admit)).await?;
        }
        Ok((context.into(), known.child.is_none()))
    }

    async fn change(
        &self,
        caller: &Caller,
        id: &str,
        edit: impl FnOnce(&mut HostContext) -> Result<()> + Clone + Send + 'static,
    ) -> Result<ContextSummary> {
        let (caller, id) = (caller.clone(), id.to_owned());
        // The user's child may work in a linked worktree, which counts as another project.
        let access = if caller.session.is_empty() { Access::Look } else { Access::Act };
        self.0.write(move |tx| change(tx, caller.find(tx, &id, access)?.id, edit)).await.map(Into::into)
    }
}

pub fn whole_context_id(text: &str) -> Result<Id> {
    text.trim().to_ascii_lowercase().parse().map_err(|_| unknown(text::head(text, 64)))
}

fn unknown(id: &str) -> Error {
    Error::usage(format!("there is no context with the id `{id}`"))
        .hint("`subcontract context init` prints the whole id")
}

fn load(tx: &Tx, id: Id) -> Result<HostContext> {
    tx.context(id)?.ok_or_else(|| unknown(id.as_str()))
}

fn check_open(context: &HostContext) -> Result<()> {
    match context.status {
        ContextStatus::Closed => Err(Error::conflict(format!("the context {} is closed", context.id))
            .hint("`subcontract context init` makes a new one")),
        _ => Ok(()),
    }
}

fn taken(context: &HostContext) -> Error {
    Error::conflict(format!("the context {} is bound to another child", context.id))
        .hint("each child needs a context of its own")
}

fn bind(context: &mut HostContext, host_key: &str) -> Result<()> {
    let host_key = host_key.trim();
    let is_plain =
        host_key.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:@=/+".contains(letter));
    if host_key.is_empty() || host_key.len() > MAX_HOST_KEY_BYTES || !is_plain {
        return Err(Error::usage(format!("`{}` is not a valid host key", text::head(host_key, 64)))
            .hint(format!("use 1 to {MAX_HOST_KEY_BYTES} letters, digits and `-_.:@=/+`")));
    }
    check_open(context)?;
    match &context.host_key {
        Some(bound) if bound == host_key => {}
        Some(_) => return Err(taken(context)),
        None => {
            context.host_key = Some(host_key.to_owned());
            if context.status != ContextStatus::Active {
                (context.status, context.note) = (ContextStatus::Bound, None);
            }
        }
    }
    Ok(())
}

fn admit(context: &mut HostContext, claimant: &Claimant, sighting: &Sighting) -> Result<()> {
    use ContextStatus::{Active, Blocked, Bound};
    check_open(context)?;
    match &context.child {
        Some(child) if *child == claimant.child => {}
        // Two children that were given the same lines have the same key.
        Some(_) => return Err(taken(context)),
        None if context.host_key.as_ref() == Some(&claimant.native_id) => {}
        None => bind(context, &claimant.host_key.clone().unwrap_or_else(|| words::suggested_key(context)))?,
    }
    context.child = Some(claimant.child.clone());
    let has_reported = ContextStatus::OUTCOMES.contains(&context.status);
    match sighting {
        Sighting::Prompted if has_reported => (context.status, context.note) = (Active, None),
        // Some hosts give a child more work without showing its prompt to a hook.
        Sighting::Working if has_reported && context.has_stopped => {
            (context.status, context.note) = (Active, None)
        }
        Sighting::Working if context.status == Bound => context.status = Active,
        Sighting::Stopped { reported, message } if reported.is_some() || !has_reported => {
            let lead = if reported.is_some() { "" } else { "It stopped without a status.\n\n" };
            let note = format!("{lead}{}", text::clip(message, MAX_LETTER_BYTES));
            (context.status, context.note) = (reported.unwrap_or(Blocked), Some(note.trim().to_owned()));
        }
        Sighting::Stopped { message, .. } if context.note.is_none() && !message.trim().is_empty() => {
            context.note = Some(text::clip(message, MAX_LETTER_BYTES).into_owned());
        }
        _ => {}
    }
    if !matches!(sighting, Sighting::Present) {
        context.has_stopped = matches!(sighting, Sighting::Stopped { .. });
    }
    Ok(())
}

fn differs(one: &HostContext, other: &HostContext) -> bool {
    (one.status, &one.host_key, &one.child, &one.note, one.has_stopped)
        != (other.status, &other.host_key, &other.child, &other.note, other.has_stopped)
}

/// Stores the edit, and repeats it in the agent's row and journal.
fn change(tx: &Tx, id: Id, edit: impl FnOnce(&mut HostContext) -> Result<()>) -> Result<HostContext> {
    let before = load(tx, id)?;
    let mut context = before.clone();
    edit(&mut context)?;
    if !differs(&before, &context) {
        return Ok(context);
    }
    tx.put_context(&context)?;
    let is_closed = context.status == ContextStatus::Closed;
    let (status, reason) = match if is_closed { before.status } else { context.status } {
        ContextStatus::Success => (Status::Completed, None),
        ContextStatus::Blocked => (Status::Failed, Some(Reason::Executor)),
        _ if is_closed => (Status::Cancelled, None),
        ContextStatus::NeedsContext => (Status::Waiting, Some(Reason::Question)),
        ContextStatus::Pending => (Status::Queued, None),
        _ => (Status::Running, None),
    };
    let error = (status == Status::Failed).then(|| "the child is blocked".to_owned());
    tx.set_standing(id, &Standing { error, report: context.note.clone(), ..Standing::default() })?;
    tx.set_status(id, status, reason, None)?;
    let note = context.note.as_ref().filter(|_| context.note != before.note);
    let text = format!("{}{}", context.status, note.map(|note| format!(": {note}")).unwrap_or_default());
    tx.append(id, &[Entry::Told { by: Speaker::Runtime, text }]).map(|()| context)
}

fn close(tx: &Tx, id: Id) -> Result<HostContext> {
    change(tx, id, |context| {
        context.status = ContextStatus::Closed;
        Ok(())
    })
}

/// All that we can do to stop a host's child is to close its context.
pub(crate) fn halt(tx: &Tx, agent: &Agent, outcome: &Outcome) -> Result<()> {
    match outcome.status {
        Status::Paused => refuse(agent),
        _ if tx.context(agent.id)?.is_none() => Ok(()),
        _ => close(tx, agent.id).map(drop),
    }
}

/// For all that needs an agent's conversation or its workspace.
pub(crate) fn refuse(agent: &Agent) -> Result<()> {
    if agent.kind != Kind::Context {
        return Ok(());
    }
    Err(Error::usage(format!("{} is a host's own child: the host drives it, in your files", agent.id))
        .hint("`subcontract context` shows, updates and closes it"))
}

impl From<HostContext> for ContextSummary {
    fn from(context: HostContext) -> Self {
        Self {
            host_key: words::host_key(&context),
            prompt_lines: words::prompt_lines(&context),
            bind_command: words::bind_command(&context),
            contract: words::contract(&context),
            id: context.id,
            status: context.status,
            child: context.child,
            note: context.note,
            terms: context.terms,
        }
    }
}
