//! Words on their way to an agent.

use serde::{Deserialize, Serialize};
use subcontract_core::{Id, Result, Speaker, Status};

use crate::sql::{Json, Tx};
use crate::{Agent, Identity, Topic};

/// PostgreSQL refuses to index a row of over 2,704 bytes.
const LONGEST_INDEXED_PATH: usize = 2000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Letter {
    pub by: Speaker,
    /// Exactly as the model gets it.
    pub text: String,
}

impl Letter {
    /// The runtime's own notices are not worth a request: they never keep an agent from ending.
    pub fn is_notice(&self) -> bool {
        self.by == Speaker::Runtime
    }
}

impl Tx<'_> {
    /// A letter's position is the size of the mailbox with it, so that one look-up gives that size.
    pub fn post(&self, recipient: Id, letter: &Letter) -> Result<()> {
        let sql =
            "INSERT INTO mail SELECT ?1, coalesce(max(position), 0) + ?2, ?3 FROM mail WHERE recipient = ?1";
        self.execute(sql, &[&recipient, &(letter.text.len().max(1) as u64), &Json(letter)])?;
        self.ring(Topic::Control, recipient);
        Ok(())
    }

    /// Oldest first.
    pub fn mail(&self, recipient: Id) -> Result<Vec<Letter>> {
        let letters =
            self.all("SELECT letter FROM mail WHERE recipient = ?1 ORDER BY position", &[&recipient])?;
        Ok(letters.into_iter().map(|Json(letter)| letter).collect())
    }

    pub fn unread_bytes(&self, recipient: Id) -> Result<u64> {
        let sql = "SELECT coalesce(max(position), 0) FROM mail WHERE recipient = ?1";
        self.one(sql, &[&recipient])
    }

    /// Empties the mailbox. The caller puts the letters into the journal in the same transaction.
    pub fn take_mail(&self, recipient: Id) -> Result<Vec<Letter>> {
        let letters = self.mail(recipient)?;
        if !letters.is_empty() {
            self.execute("DELETE FROM mail WHERE recipient = ?1", &[&recipient])?;
            let sql = "UPDATE agents SET messages = messages + ?2 WHERE id = ?1";
            self.execute(sql, &[&recipient, &(letters.len() as u64)])?;
        }
        Ok(letters)
    }

    /// The agent's siblings, oldest first, with their stored status.
    pub fn siblings(&self, agent: &Identity) -> Result<Vec<(Id, Status)>> {
        self.all(
            "SELECT id, status FROM agents WHERE parent = ?1 AND id <> ?2 AND remains <> 'deleted'
             ORDER BY created_at",
            &[&agent.parent, &agent.id],
        )
    }

    /// The parent, siblings and children of the agent that have this name, or an id that starts so.
    pub fn relatives_named(&self, agent: &Identity, name: &str) -> Result<Vec<Agent>> {
        let name = name.to_ascii_lowercase();
        let mut found = self.agents_where(
            "parent IN (?1, ?2) AND name IS NOT NULL AND lower(name) = ?3",
            &[&agent.id, &agent.parent, &name],
        )?;
        found.extend(self.agents_where("id = ?1 AND lower(name) = ?2", &[&agent.parent, &name])?);
        if found.is_empty() && name.len() >= 4 {
            found = self.agents_with_prefix(&name)?;
            found.truncate(usize::from(found.len() == 1));
        }
        let is_sibling = |other: &Agent| other.parent.is_some() && other.parent == agent.parent;
        let is_relative = |other: &Agent| {
            is_sibling(other) || other.parent == Some(agent.id) || agent.parent == Some(other.id)
        };
        found.retain(|other| other.id != agent.id && is_relative(other));
        Ok(found)
    }

    /// Notes that the agent has changed a file. The first time, returns the other agents of its
    /// project and session that have changed it too and are still at work. An ancestor whose
    /// present files the agent started from is no rival.
    pub fn touch(&self, agent: &Identity, path: &str) -> Result<Vec<Id>> {
        let sql = "INSERT INTO touches VALUES (?1, ?2) ON CONFLICT DO NOTHING RETURNING 1";
        if path.len() > LONGEST_INDEXED_PATH || self.optional::<bool>(sql, &[&agent.id, &path])?.is_none() {
            return Ok(Vec::new());
        }
        let mut rivals: Vec<Id> = self.all(
            "SELECT id FROM touches JOIN agents ON id = agent
             WHERE path = ?2 AND id <> ?1 AND project = ?3 AND session = ?4 AND worker IS NOT NULL LIMIT 20",
            &[&agent.id, &path, &agent.project, &agent.session],
        )?;
        if !rivals.is_empty() {
            for link in self.ancestry(agent.id)?.windows(2) {
                let (base, files) =
                    (self.agent(link[0])?.standing.work.base, self.agent(link[1])?.standing.work.files);
                if base.map(|base| base.tree) != files.map(|files| files.tree) {
                    break;
                }
                rivals.retain(|rival| *rival != link[1]);
            }
        }
        Ok(rivals)
    }
}
