//! Looking at agents and runs. None of this starts or resumes work.

use serde::Serialize;
use serde_json::Value;
use subcontract_core::{Error, Id, Kind, Reason, Result, Status, Usage};
use subcontract_store::{Agent, Filter, Remains, Spend, Timestamp, Tx};

use crate::caller::Access;
use crate::control::UNSETTLED;
use crate::{Caller, Runtime};

/// An agent or a run, as every interface shows it.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Summary {
    pub id: Id,
    pub kind: Kind,
    pub role: String,
    pub model: String,
    pub name: Option<String>,
    pub title: String,
    pub key: Option<String>,
    pub owner: Option<String>,
    pub parent: Option<Id>,
    /// The parent's call that made it.
    pub origin: Option<String>,
    pub session: Option<String>,
    pub forked_from: Option<Id>,
    pub created_at: String,
    pub updated_at: String,
    pub status: Status,
    pub reason: Option<Reason>,
    pub error: Option<String>,
    /// An inbox item, its own or a descendant's.
    pub waiting_on: Option<Id>,
    pub steps: u32,
    pub report: Option<String>,
    pub output: Option<Value>,
    pub failures: Vec<Value>,
    pub warnings: Vec<String>,
    /// What a run's script logged.
    pub logs: Vec<String>,
    /// The user's HEAD when its files were taken.
    pub base: Option<String>,
    pub changes: Vec<String>,
    /// Ignored files that it made, which are kept and never integrated.
    pub kept: Vec<String>,
    /// The calls of a run whose changes are not among its own.
    pub apart: Vec<Id>,
    pub integrated: bool,
    /// Of the whole subtree.
    pub usage: UsageSummary,
    /// It is a terminal program that stopped early, so `continue` takes it further and `resume` may not.
    #[doc(hidden)]
    #[serde(skip)]
    pub needs_new_text: bool,
}

/// `None` is unknown, which is not zero.
#[derive(Clone, Copy, Debug, Serialize, schemars::JsonSchema)]
pub struct UsageSummary {
    pub requests: u64,
    /// Cached tokens included.
    pub input_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub estimated: bool,
}

/// Which agents to list. By default, the recent roots of the caller's project.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Of every project, descendants too, and not only the recent.
    pub all: bool,
    pub parent: Option<String>,
    pub tags: Vec<String>,
    pub status: Option<Status>,
    pub owner: Option<String>,
    /// Only those older than this one: the last of the previous page.
    pub before: Option<String>,
    pub limit: Option<u64>,
}

const RECENT: u64 = 50;

pub(crate) fn timestamp(at: Timestamp) -> String {
    humantime::format_rfc3339_seconds(at.time()).to_string()
}

impl From<Spend> for UsageSummary {
    fn from(Spend { requests, usage }: Spend) -> Self {
        let usage = if usage.unreported { Usage::default() } else { usage };
        let nothing = requests == 0;
        Self {
            requests,
            input_tokens: usage.input.or(nothing.then_some(0)),
            cached_tokens: usage.cached,
            cache_write_tokens: usage.cache_write,
            output_tokens: usage.output.or(nothing.then_some(0)),
            cost_usd: usage.cost.map(|cost| cost.usd()).or(nothing.then_some(0.0)),
            estimated: usage.estimated,
        }
    }
}

impl UsageSummary {
    pub fn tokens(&self) -> Option<u64> {
        self.input_tokens.zip(self.output_tokens).map(|(input, output)| input + output)
    }
}

impl Runtime {
    pub(crate) fn summarise(&self, tx: &Tx, agent: Agent) -> Result<Summary> {
        let (account, waiting_on) = (tx.account(agent.id)?, crate::inbox::waiting_on(tx, &agent)?);
        let (status, reason) = match (self.status(tx, &agent)?, &waiting_on) {
            (Status::Interrupted, _) => (Status::Interrupted, None),
            (_, Some(item)) if crate::inbox::only_waits(&agent) => {
                (Status::Waiting, Some(item.kind.reason()))
            }
            // It has given up its slot and wants no other: it is stopping its children, or putting its files away.
            (Status::Queued, _) if agent.halt.is_some() => (Status::Running, None),
            (status, _) => (status, agent.reason),
        };
        // Only an executor has this model, which spares the others the reading of their contracts.
        let needs_new_text = status.is_at_rest()
            && status != Status::Completed
            && agent.kind == Kind::Agent
            && agent.remains == Remains::Whole
            && agent.model.ends_with("/default")
            && tx.contract(&agent.contract)?.executor.is_some_and(|executor| executor.is_terminal());
        let Agent { identity, mut standing, .. } = agent;
        if !status.is_at_rest() && identity.kind != Kind::Context {
            (standing.error, standing.report, standing.output) = (None, None, None);
        }
        let mut usage = UsageSummary::from(Spend { requests: account.requests, usage: account.spent });
        if identity.kind == Kind::Context {
            (usage.input_tokens, usage.output_tokens, usage.cost_usd) = (None, None, None);
        }
        Ok(Summary {
            id: identity.id,
            kind: identity.kind,
            role: identity.role,
            model: identity.model,
            name: identity.name,
            title: identity.title,
            key: identity.key,
            owner: identity.owner,
            parent: identity.parent,
            origin: identity.origin,
            session: Some(identity.session).filter(|session| !session.is_empty()),
            forked_from: identity.forked_from,
            created_at: timestamp(agent.created_at),
            updated_at: timestamp(agent.updated_at),
            status,
            reason,
            error: standing.error,
            waiting_on: waiting_on.map(|item| item.id),
            steps: agent.steps,
            report: standing.report,
            output: standing.output,
            failures: standing.failures,
            warnings: standing.warnings,
            logs: standing.logs,
            integrated: standing.work.is_integrated(),
            base: standing.work.base.and_then(|base| base.head),
            changes: standing.work.changes,
            kept: standing.work.kept,
            apart: standing.work.apart,
            usage,
            needs_new_text,
        })
    }

    /// Its present state.
    pub async fn summary(&self, id: Id) -> Result<Summary> {
        Ok(self.summaries(vec![id]).await?.remove(0))
    }

    /// The state of each at one moment, in the order given.
    pub async fn summaries(&self, ids: Vec<Id>) -> Result<Vec<Summary>> {
        let runtime = self.clone();
        self.store
            .read(move |tx| ids.into_iter().map(|id| runtime.summarise(tx, tx.agent(id)?)).collect())
            .await
    }

    /// The id of which `prefix` is the start, if the caller may look at that agent.
    pub async fn id(&self, caller: &Caller, prefix: &str) -> Result<Id> {
        Ok(self.find(caller, prefix, Access::Look).await?.id)
    }

    /// The agent or run that the caller started with this key.
    pub async fn id_of_key(&self, caller: &Caller, key: &str) -> Result<Id> {
        let unknown = || {
            Error::usage(format!("no agent of this project and session has the key `{key}`"))
                .hint("nothing was started with it here: start the work, or give the --session that did")
        };
        Ok(self.agent_with_key(caller, key).await?.ok_or_else(unknown)?.id)
    }

    /// Newest first.
    pub async fn list(&self, caller: &Caller, listing: Listing) -> Result<Vec<Summary>> {
        let (runtime, caller) = (self.clone(), caller.clone());
        let list = move |tx: &Tx| {
            let look = |prefix: &Option<String>| {
                prefix.as_ref().map(|prefix| caller.find(tx, prefix, Access::Look)).transpose()
            };
            let is_filtered = listing.parent.is_some()
                || !listing.tags.is_empty()
                || listing.status.is_some()
                || listing.owner.is_some();
            let limit = listing.limit.or((!listing.all && !is_filtered).then_some(RECENT));
            let by_liveness = listing.status.filter(|status| !status.is_at_rest());
            let mut filter = Filter {
                roots_only: !listing.all && listing.parent.is_none() && listing.tags.is_empty(),
                parent: look(&listing.parent)?.map(|parent| parent.id),
                created_before: look(&listing.before)?.map(|last| last.created_at),
                tags: listing.tags,
                statuses: if by_liveness.is_some() {
                    UNSETTLED.to_vec()
                } else {
                    Vec::from_iter(listing.status)
                },
                owner: listing.owner.as_deref().map(crate::terms::checked_owner).transpose()?,
                limit: limit.filter(|_| by_liveness.is_none()),
                ..caller.filter()
            };
            filter
                .project
                .take_if(|_| caller.sees_all_projects() && (listing.all || filter.parent.is_some()));
            let summaries = tx.list(&filter)?.into_iter().map(|agent| runtime.summarise(tx, agent));
            let wanted = summaries.filter(|summary| {
                summary
                    .as_ref()
                    .map_or(true, |summary| by_liveness.is_none_or(|status| status == summary.status))
            });
            wanted.take(limit.unwrap_or(u64::MAX) as usize).collect()
        };
        self.store.read(list).await
    }

    /// The agent and all its descendants, parents first.
    pub async fn tree(&self, top: Id) -> Result<Vec<Summary>> {
        let runtime = self.clone();
        self.store
            .read(move |tx| tx.subtree(top)?.into_iter().map(|agent| runtime.summarise(tx, agent)).collect())
            .await
    }
}
