//! The row of an agent or a run, and the ways to find one.

use std::collections::BTreeMap;

use subcontract_core::{
    Contract, Error, Id, Kind, Limits, Outcome, Reason, Result, Standing, Status, named_enum,
};

use crate::sql::{FromRow, Json, Parameters, Row, Timestamp, Tx};

/// What is fixed when an agent is spawned.
#[derive(Clone, Debug)]
pub struct Identity {
    pub id: Id,
    pub kind: Kind,
    pub project: String,
    /// Empty for the user.
    pub session: String,
    pub parent: Option<Id>,
    pub root: Id,
    pub depth: u32,
    pub origin: Option<String>,
    pub key: Option<String>,
    pub key_terms: Option<BTreeMap<String, String>>,
    pub owner: Option<String>,
    pub name: Option<String>,
    pub title: String,
    pub role: String,
    pub model: String,
    /// The contract's digest.
    pub contract: String,
    pub forked_from: Option<Id>,
    pub fork_position: u64,
    pub stands_for: Option<Id>,
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub identity: Identity,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// As last written: it does not know that a worker has died.
    pub status: Status,
    pub reason: Option<Reason>,
    pub awaits: Option<Vec<Id>>,
    pub worker: Option<Id>,
    pub epoch: u64,
    pub crashes: u32,
    pub halt: Option<Outcome>,
    pub halted_by: Option<Id>,
    pub length: u64,
    pub steps: u32,
    pub tool_calls: u32,
    pub assignments: u32,
    pub messages: u32,
    pub standing: Standing,
    pub remains: Remains,
}

impl std::ops::Deref for Agent {
    type Target = Identity;

    fn deref(&self) -> &Identity {
        &self.identity
    }
}

named_enum! {
    /// How much of an agent is still stored.
    pub enum Remains: "state" {
        Whole = "whole",
        /// Its transcript is gone; its key, final status and changes are not.
        Tombstone = "tombstone",
        /// Users no longer see it. The row stays for its forks and its charges.
        Deleted = "deleted",
    }
}
text_columns!(Remains => name);

pub(crate) const SELECT_AGENTS: &str = "SELECT id, kind, project, session, parent, root, depth, origin,
    spawn_key, key_terms, owner, name, title, role, model, contract, forked_from, fork_position, stands_for,
    created_at, updated_at, status, reason, awaits, worker, epoch, crashes, halt, halted_by, length, steps,
    tool_calls, assignments, messages, standing, remains FROM agents";

/// The agent `?1` and its descendants.
pub(crate) const SUBTREE: &str = "(WITH RECURSIVE subtree (id) AS
    (SELECT id FROM agents WHERE id = ?1
    UNION ALL SELECT agents.id FROM agents JOIN subtree ON agents.parent = subtree.id)
    SELECT id FROM subtree)";

/// The first column of a row that could not be read. One such row must not hide the others.
struct Damage(Option<Error>);

impl Damage {
    fn or<T>(&mut self, column: Result<T>, stand_in: T) -> T {
        column.unwrap_or_else(|error| {
            self.0.get_or_insert(error);
            stand_in
        })
    }
}

impl FromRow for Agent {
    fn from_row(row: &mut Row) -> Result<Self> {
        let mut damage = Damage(None);
        let identity = Identity {
            id: row.take()?,
            kind: damage.or(row.take(), Kind::Agent),
            project: row.take()?,
            session: row.take()?,
            parent: row.take()?,
            root: row.take()?,
            depth: row.take()?,
            origin: row.take()?,
            key: row.take()?,
            key_terms: damage.or(row.optional_json(), None),
            owner: row.take()?,
            name: row.take()?,
            title: damage.or(row.take(), String::new()),
            role: damage.or(row.take(), String::new()),
            model: damage.or(row.take(), String::new()),
            contract: row.take()?,
            forked_from: row.take()?,
            fork_position: row.take()?,
            stands_for: row.take()?,
        };
        let mut agent = Self {
            identity,
            created_at: row.take()?,
            updated_at: row.take()?,
            status: damage.or(row.take(), Status::Failed),
            reason: damage.or(row.take(), None),
            awaits: damage.or(row.optional_json(), None),
            worker: row.take()?,
            epoch: row.take()?,
            crashes: damage.or(row.take(), 0),
            halt: damage.or(row.optional_json(), None),
            halted_by: damage.or(row.take(), None),
            length: row.take()?,
            steps: damage.or(row.take(), 0),
            tool_calls: damage.or(row.take(), 0),
            assignments: damage.or(row.take(), 0),
            messages: damage.or(row.take(), 0),
            standing: damage.or(row.json(), Standing::default()),
            remains: damage.or(row.take(), Remains::Whole),
        };
        if let Some(Error { message, .. }) = damage.0 {
            agent
                .standing
                .warnings
                .push(format!("part of the record of {} cannot be read: {message}", agent.id));
            // Whether it has work is unknown, and so nothing of it may be freed.
            agent.standing.work.uncaptured = true;
        }
        Ok(agent)
    }
}

impl Tx<'_> {
    /// The new agent is queued, and has no worker yet.
    pub fn insert_agent(&self, new: &Identity, contract: &Contract, limits: Limits) -> Result<()> {
        if self.optional::<bool>("SELECT 1 FROM contracts WHERE digest = ?1", &[&new.contract])?.is_none() {
            self.execute("INSERT INTO contracts VALUES (?1, ?2)", &[&new.contract, &Json(contract)])?;
        }
        self.execute(
            "INSERT INTO agents VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17,
             ?18, ?19, ?20, ?20, 'queued', NULL, NULL, NULL, 0, 0, NULL, NULL, ?18, 0, 0, 0, 0, '{}', 'whole')",
            &[
                &new.id,
                &new.kind,
                &new.project,
                &new.session,
                &new.parent,
                &new.root,
                &new.depth,
                &new.origin,
                &new.key,
                &new.key_terms.as_ref().map(Json),
                &new.owner,
                &new.name,
                &new.title,
                &new.role,
                &new.model,
                &new.contract,
                &new.forked_from,
                &new.fork_position,
                &new.stands_for,
                &Timestamp::now(),
            ],
        )?;
        for tag in &contract.team.tags {
            self.execute("INSERT INTO tags VALUES (?1, ?2)", &[tag, &new.id])?;
        }
        self.open_account(new.id, new.parent, limits)
    }

    pub(crate) fn agents_where(&self, condition: &str, parameters: Parameters) -> Result<Vec<Agent>> {
        self.all(&format!("{SELECT_AGENTS} WHERE {condition}"), parameters)
    }

    pub fn find_agent(&self, id: Id) -> Result<Option<Agent>> {
        Ok(self.agents_where("id = ?1", &[&id])?.pop())
    }

    pub fn agent(&self, id: Id) -> Result<Agent> {
        self.find_agent(id)?.ok_or_else(|| Error::usage(format!("there is no agent {id}")))
    }

    /// At most two: enough to tell whether the prefix is unique.
    pub fn agents_with_prefix(&self, prefix: &str) -> Result<Vec<Agent>> {
        let end = format!("{prefix}~");
        self.agents_where("id >= ?1 AND id < ?2 AND remains <> 'deleted' LIMIT 2", &[&prefix, &end])
    }

    pub fn agent_with_key(&self, project: &str, session: &str, key: &str) -> Result<Option<Agent>> {
        Ok(self
            .agents_where("project = ?1 AND session = ?2 AND spawn_key = ?3", &[&project, &session, &key])?
            .pop())
    }

    pub fn child_with_origin(&self, parent: Id, origin: &str) -> Result<Option<Agent>> {
        Ok(self.agents_where("parent = ?1 AND origin = ?2", &[&parent, &origin])?.pop())
    }

    pub fn children(&self, parent: Id) -> Result<Vec<Agent>> {
        self.agents_where("parent = ?1 AND remains <> 'deleted' ORDER BY created_at", &[&parent])
    }

    pub fn child_ids(&self, parent: Id) -> Result<Vec<Id>> {
        self.all(
            "SELECT id FROM agents WHERE parent = ?1 AND remains <> 'deleted' ORDER BY created_at",
            &[&parent],
        )
    }

    /// `top` and its descendants, parents first.
    pub fn subtree(&self, top: Id) -> Result<Vec<Agent>> {
        self.agents_where(&format!("id IN {SUBTREE} ORDER BY depth, created_at"), &[&top])
    }

    /// Those of `top` and its descendants that are not at rest, parents first.
    pub fn unsettled(&self, top: Id) -> Result<Vec<Agent>> {
        let condition = "status IN ('queued', 'running', 'waiting') ORDER BY depth, created_at";
        self.agents_where(&format!("id IN {SUBTREE} AND {condition}"), &[&top])
    }

    /// From the agent up to its root.
    pub fn ancestry(&self, agent: Id) -> Result<Vec<Id>> {
        let mut chain = vec![agent];
        while let Some(parent) = self.one("SELECT parent FROM accounts WHERE agent = ?1", &[&chain.last()])? {
            chain.push(parent);
        }
        Ok(chain)
    }

    pub fn contract(&self, digest: &str) -> Result<Contract> {
        self.one("SELECT body FROM contracts WHERE digest = ?1", &[&digest]).map(|Json(contract)| contract)
    }
}
