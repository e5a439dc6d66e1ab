//! Following all of a caller's agents at once.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use subcontract_core::{Id, Result};
use subcontract_store::{Agent, Filter, Listener, Remains, Timestamp, Tx};
use tokio::time::Instant;

use crate::{Caller, InboxItem, Runtime, Summary};

/// Changes that come faster than this are read together, so that watching never slows the work.
const LEAST_REST: Duration = Duration::from_millis(100);

/// Gives the present state of what has changed, and not each state on the way to it.
pub struct Feed {
    runtime: Runtime,
    caller: Caller,
    bell: Listener,
    cursor: Option<Timestamp>,
    /// Whether each worker with unsettled agents lived at the last look.
    workers: BTreeMap<Id, bool>,
    /// Each open item, and its agent. `None` before the first look.
    items: Option<BTreeMap<Id, Id>>,
    rest_until: Instant,
}

#[derive(Debug)]
pub struct News {
    /// Parents first.
    pub agents: Vec<Summary>,
    /// The whole inbox, if it has changed. The first news always has it.
    pub inbox: Option<Vec<InboxItem>>,
    /// A feed that starts from here misses nothing that came later.
    pub cursor: u64,
}

impl Runtime {
    /// The first news has all that is unsettled, and all that has changed since `cursor`.
    #[doc(hidden)]
    pub fn feed(&self, caller: &Caller, cursor: Option<u64>) -> Result<Feed> {
        Ok(Feed {
            bell: self.store.listen_to_all()?,
            runtime: self.clone(),
            caller: caller.clone(),
            cursor: cursor.map(Timestamp),
            workers: BTreeMap::new(),
            items: None,
            rest_until: Instant::now(),
        })
    }
}

impl Feed {
    pub async fn next(&mut self) -> Result<News> {
        loop {
            if self.items.is_some() {
                self.until_changed().await?;
            }
            let began = Instant::now();
            let news = self.look().await?;
            self.rest_until = Instant::now() + LEAST_REST.max(began.elapsed() * 4);
            if !news.agents.is_empty() || news.inbox.is_some() {
                return Ok(news);
            }
        }
    }

    async fn until_changed(&mut self) -> Result<()> {
        tokio::time::sleep_until(self.rest_until).await;
        let living = self.workers.iter().filter(|(_, lives)| **lives);
        let mut deaths = FuturesUnordered::new();
        deaths.extend(living.map(|(worker, _)| self.runtime.death(*worker)));
        tokio::select! {
            () = self.bell.rung() => Ok(()),
            Some(death) = deaths.next() => death,
        }
    }

    async fn look(&mut self) -> Result<News> {
        let inbox = self.runtime.inbox(&self.caller).await?;
        let items = BTreeMap::from_iter(inbox.iter().map(|item| (item.id, item.agent)));
        let before = self.items.clone().unwrap_or_default();
        let came_or_went = items.iter().chain(&before).filter(|(id, _)| items.get(id) != before.get(id));
        let askers = Vec::from_iter(came_or_went.map(|(_, agent)| *agent));
        let (runtime, filter, since) = (self.runtime.clone(), self.caller.filter(), self.cursor);
        let known = self.workers.clone();
        let read = move |tx: &Tx| {
            // A clock that was set back must not hide the changes that follow.
            let cursor = tx.last_change()?.min(Timestamp::now());
            let (mut changed, mut workers) = (tx.changed_since(since.unwrap_or(cursor))?, BTreeMap::new());
            changed.extend(askers);
            for worker in tx.busy_workers()? {
                let lives = runtime.is_alive(tx, worker)?;
                if known.get(&worker) != Some(&lives) {
                    changed.extend(tx.claims_of(worker)?.into_iter().map(|claim| claim.agent));
                }
                workers.insert(worker, lives);
            }
            let agents = with_ancestors(tx, changed, &filter)?.into_iter();
            Ok((agents.map(|agent| runtime.summarise(tx, agent)).collect::<Result<_>>()?, workers, cursor))
        };
        let (agents, workers, cursor) = self.runtime.store.read(read).await?;
        let inbox = (self.items.as_ref() != Some(&items)).then_some(inbox);
        (self.cursor, self.workers, self.items) = (Some(cursor), workers, Some(items));
        Ok(News { agents, inbox, cursor: cursor.0 })
    }
}

/// An agent's usage and `waiting_on` cover its subtree, so a change reaches all its ancestors.
fn with_ancestors(tx: &Tx, mut pending: Vec<Id>, filter: &Filter) -> Result<Vec<Agent>> {
    let is_wanted = |agent: &Agent| {
        agent.remains != Remains::Deleted
            && filter.project.as_ref().is_none_or(|project| *project == agent.project)
            && filter.session.as_ref().is_none_or(|session| *session == agent.session)
    };
    let (mut seen, mut agents) = (BTreeSet::new(), Vec::new());
    while let Some(id) = pending.pop() {
        if seen.insert(id)
            && let Some(agent) = tx.find_agent(id)?.filter(is_wanted)
        {
            pending.extend(agent.parent);
            agents.push(agent);
        }
    }
    agents.sort_by_key(|agent| (agent.depth, agent.created_at));
    Ok(agents)
}
