//! What the store and the model each know when all is over.

use std::collections::{BTreeMap, HashMap};

use subcontract_core::budget::Account;
use subcontract_core::{Contract, Entry, Id, Speaker};
use subcontract_store::{Agent, Filter, Letter, Record, Tx};
use subcontract_testkit::Request;

use crate::Tally;
use crate::model::job_of;
use crate::world::World;

pub struct History(pub BTreeMap<Id, Life>);

pub struct Life {
    pub agent: Agent,
    pub contract: Contract,
    pub account: Account,
    pub unread: Vec<Letter>,
    /// The replies that it shares with the agent from which it was forked.
    pub shared_steps: usize,
    /// Its own.
    pub records: Vec<Record>,
    /// As the model got them.
    pub requests: Vec<Request>,
}

impl Life {
    fn read(tx: &Tx, agent: Agent) -> subcontract_core::Result<Self> {
        let shared = tx.records(agent.id, 0..agent.fork_position)?;
        Ok(Self {
            contract: tx.contract(&agent.contract)?,
            account: tx.account(agent.id)?,
            unread: tx.mail(agent.id)?,
            shared_steps: shared
                .iter()
                .filter(|record| matches!(record.entry, Entry::Replied { .. }))
                .count(),
            records: tx.records(agent.id, agent.fork_position..agent.length)?,
            requests: Vec::new(),
            agent,
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.records.iter().map(|record| &record.entry)
    }

    pub fn jobs(&self) -> impl Iterator<Item = &str> {
        self.entries().filter_map(|entry| match entry {
            Entry::Assigned { prompt, .. } => Some(prompt.as_str()),
            _ => None,
        })
    }
}

impl History {
    pub fn read(world: &World) -> Self {
        let all =
            |tx: &Tx| tx.list(&Filter::default())?.into_iter().map(|agent| Life::read(tx, agent)).collect();
        let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let lives: Vec<Life> = tokio.block_on(world.read(all));
        let mut holders = HashMap::new();
        for (job, id) in lives.iter().flat_map(|life| life.jobs().map(|job| (job.to_owned(), life.agent.id)))
        {
            assert!(holders.insert(job.clone(), id).is_none(), "{job} was assigned twice");
        }
        let mut lives = BTreeMap::from_iter(lives.into_iter().map(|life| (life.agent.id, life)));
        for request in world.server.requests() {
            let holder = holders.get(job_of(&request)).expect("a request was sent for a job in no journal");
            lives.get_mut(holder).unwrap().requests.push(request);
        }
        Self(lives)
    }

    pub fn lives(&self) -> impl Iterator<Item = &Life> {
        self.0.values()
    }

    /// The agent and its descendants.
    pub fn subtree(&self, top: Id) -> impl Iterator<Item = &Life> {
        let ancestry = |id| std::iter::successors(Some(id), |id| self.0[id].agent.parent);
        self.lives().filter(move |life| ancestry(life.agent.id).any(|id| id == top))
    }

    pub fn tally(&self) -> Tally {
        let mut kinds = Vec::new();
        for Life { agent, .. } in self.lives() {
            let reason = agent.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
            kinds.push(format!("agents {}{reason}", agent.status));
            kinds.extend(agent.parent.map(|_| "children".into()));
        }
        let kind = |entry: &Entry| match entry {
            Entry::Forked { .. } => Some("forks"),
            Entry::Requested { .. } => Some("requests"),
            Entry::RequestFailed { .. } => Some("requests failed"),
            Entry::RequestLost { .. } => Some("requests lost"),
            Entry::Told { by: Speaker::User | Speaker::Agent(_), .. } => Some("letters"),
            Entry::CallStarted { intent: subcontract_core::Intent::Edit(_), .. } => Some("files written"),
            Entry::CallFinished { result, .. } if result.denied => Some("calls denied"),
            Entry::CallFinished { result, .. } if result.text.contains("deadlock") => Some("deadlocks"),
            _ => None,
        };
        kinds.extend(self.lives().flat_map(Life::entries).filter_map(kind).map(String::from));
        let mut tally = Tally::new();
        kinds.into_iter().for_each(|kind| *tally.entry(kind).or_default() += 1);
        tally
    }
}
