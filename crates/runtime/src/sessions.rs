//! Sessions own agents, and can branch.

use schemars::JsonSchema;
use serde::Serialize;
use subcontract_core::{Error, Outcome, Result};
use subcontract_store::{Agent, Filter, Remains, Tx};

use crate::caller::checked_name;
use crate::runtime::blocking;
use crate::summary::timestamp;
use crate::{Caller, Runtime};

/// A caller's conversation, which owns agents.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SessionSummary {
    pub name: String,
    pub parent: Option<String>,
    pub created_at: String,
}

/// How long the journal of an ancestor session's agent was when the caller's line branched off it.
pub(crate) fn branch_point(tx: &Tx, caller: &Caller, agent: &Agent) -> Result<Option<u64>> {
    let lineage = tx.session_lineage(&caller.project, &caller.session)?;
    let branch = lineage.windows(2).find(|pair| pair[1] == agent.session);
    Ok(branch.map(|pair| tx.branch_point(&caller.project, &pair[0], agent.id)).transpose()?.flatten())
}

pub(crate) fn too_young(agent: &Agent) -> Error {
    Error::conflict(format!("{} was started after this session branched off {}", agent.id, agent.session))
}

/// The agent that holds the named one's conversation for the caller, and if that is an
/// ancestor session's, the position at which to fork it.
pub(crate) fn nearest_holder(tx: &Tx, caller: &Caller, named: Agent) -> Result<(Agent, Option<u64>)> {
    if caller.session.is_empty() || caller.session == named.session {
        return Ok((named, None));
    }
    for session in tx.session_lineage(&caller.project, &caller.session)? {
        let Some(holder) = tx.holder(&caller.project, &session, named.stands_for.unwrap_or(named.id))? else {
            continue;
        };
        if session == caller.session {
            return Ok((holder, None));
        }
        if let Some(position) = branch_point(tx, caller, &holder)? {
            return Ok((holder, Some(position)));
        }
    }
    Err(too_young(&named))
}

impl Runtime {
    /// The sessions of the caller's project.
    pub async fn sessions(&self, caller: &Caller) -> Result<Vec<SessionSummary>> {
        let project = caller.project.clone();
        let sessions = self.store.read(move |tx| tx.sessions(&project)).await?.into_iter();
        Ok(sessions
            .map(|found| SessionSummary {
                name: found.name,
                parent: found.parent,
                created_at: timestamp(found.created_at),
            })
            .collect())
    }

    /// Harmless twice.
    pub async fn branch_session(&self, caller: &Caller, parent: &str, name: &str) -> Result<SessionSummary> {
        let (parent, name) = (checked_name("session", parent)?, checked_name("session", name)?);
        let owner = Caller { session: parent.clone(), ..caller.clone() };
        if !caller.session.is_empty() && ![&parent, &name].contains(&&caller.session) {
            return Err(Error::conflict(format!(
                "the session {} cannot branch another session",
                caller.session
            )));
        }
        let branch = move |tx: &Tx| {
            owner.enter_session(tx)?;
            if tx.session_lineage(&owner.project, &parent)?.contains(&name) {
                return Err(Error::conflict(format!("branching {name} off {parent} would make a cycle")));
            }
            let created_at = match tx.session(&owner.project, &name)? {
                None => tx.branch_session(&owner.project, &parent, &name).map(|()| tx.now)?,
                Some(known) if known.parent.as_ref() == Some(&parent) => known.created_at,
                Some(_) => {
                    return Err(Error::conflict(format!("the session {name} exists already"))
                        .hint("choose another name"));
                }
            };
            Ok(SessionSummary { name, parent: Some(parent), created_at: timestamp(created_at) })
        };
        self.store.write(branch).await
    }

    /// Cancels the session's agents and removes their transcripts. Returns those that are still
    /// listed, because they have work that was not integrated.
    pub async fn delete_session(&self, caller: &Caller, name: &str) -> Result<Vec<subcontract_core::Id>> {
        let (project, name) = (caller.project.clone(), checked_name("session", name)?);
        if !caller.session.is_empty() && caller.session != name {
            return Err(Error::conflict(format!(
                "the session {} cannot delete another session",
                caller.session
            )));
        }
        let filter =
            Filter { project: Some(project.clone()), session: Some(name.clone()), ..Filter::default() };
        let (roots, key) = (Filter { roots_only: true, ..filter.clone() }, project.clone());
        let begin = move |tx: &Tx| {
            let unknown = || {
                Error::usage(format!("there is no session {name}"))
                    .hint("`subcontract session list` shows them")
            };
            let session = tx.session(&key, &name)?.ok_or_else(unknown)?;
            tx.begin_deleting_session(&key, &name)?;
            Ok((session, tx.list(&roots)?))
        };
        let (session, roots) = self.store.write(begin).await?;
        self.halt(&Vec::from_iter(roots.iter().map(|root| root.id)), Outcome::CANCELLED).await?;
        let finish = move |tx: &Tx| {
            let mut kept = Vec::new();
            for agent in tx.list(&filter)? {
                let has_work = agent.standing.work.must_be_kept();
                if !agent.status.is_at_rest() {
                    return Err(crate::lineage::busy(agent.id));
                }
                tx.bury(agent.id, if has_work { Remains::Tombstone } else { Remains::Deleted })?;
                tx.disown(agent.id)?;
                kept.extend(has_work.then_some(agent.id));
            }
            tx.remove_session(&project, &session).map(|()| kept)
        };
        let (kept, store) = (self.store.write(finish).await?, self.store.clone());
        blocking(move || store.scrub()).await?.map(|()| kept)
    }
}
