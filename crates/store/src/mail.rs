//! Words on their way to an agent.

use serde::{Deserialize, Serialize};
use subcontract_core::{Id, Result, Speaker};

use crate::sql::{Json, Tx};
use crate::{Identity, Topic};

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
    pub fn post(&self, recipient: Id, letter: &Letter) -> Result<()> {
        let sql =
            "INSERT INTO mail SELECT ?1, coalesce(max(position), 0) + 1, ?2 FROM mail WHERE recipient = ?1";
        self.execute(sql, &[&recipient, &Json(letter)])?;
        self.ring(Topic::Control, recipient);
        Ok(())
    }

    /// Oldest first.
    pub fn mail(&self, recipient: Id) -> Result<Vec<Letter>> {
        let letters =
            self.all("SELECT letter FROM mail WHERE recipient = ?1 ORDER BY position", &[&recipient])?;
        Ok(letters.into_iter().map(|Json(letter)| letter).collect())
    }

    pub fn count_mail(&self, recipient: Id) -> Result<u64> {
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

    /// Notes that the agent has changed a file. The first time, returns the other agents of its
    /// project and session that have changed it too and are still at work.
    pub fn touch(&self, agent: &Identity, path: &str) -> Result<Vec<Id>> {
        if self.execute("INSERT INTO touches VALUES (?1, ?2) ON CONFLICT DO NOTHING", &[&agent.id, &path])?
            == 0
        {
            return Ok(Vec::new());
        }
        self.all(
            "SELECT id FROM touches JOIN agents ON id = agent
             WHERE path = ?2 AND id <> ?1 AND project = ?3 AND session = ?4 AND worker IS NOT NULL LIMIT 20",
            &[&agent.id, &path, &agent.project, &agent.session],
        )
    }
}
