//! Callers' conversations, and where they branched.

use subcontract_core::{Id, Result};

use crate::Agent;
use crate::sql::{FromRow, Row, Timestamp, Tx};

#[derive(Clone, Debug)]
pub struct Session {
    pub name: String,
    pub parent: Option<String>,
    pub created_at: Timestamp,
    /// Its deletion has begun, and it takes no more work.
    pub deleting: bool,
}

impl FromRow for Session {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self { name: row.take()?, parent: row.take()?, created_at: row.take()?, deleting: row.take()? })
    }
}

const SELECT_SESSIONS: &str = "SELECT name, parent, created_at, deleting FROM sessions WHERE project = ?1";

impl Tx<'_> {
    pub fn sessions(&self, project: &str) -> Result<Vec<Session>> {
        self.all(&format!("{SELECT_SESSIONS} ORDER BY created_at, name"), &[&project])
    }

    pub fn session(&self, project: &str, name: &str) -> Result<Option<Session>> {
        self.optional(&format!("{SELECT_SESSIONS} AND name = ?2"), &[&project, &name])
    }

    /// The session, which is made if it does not exist.
    pub fn open_session(&self, project: &str, name: &str) -> Result<Session> {
        let sql = "INSERT INTO sessions VALUES (?1, ?2, NULL, ?3, 0) ON CONFLICT DO NOTHING";
        self.execute(sql, &[&project, &name, &self.now])?;
        self.one(&format!("{SELECT_SESSIONS} AND name = ?2"), &[&project, &name])
    }

    /// From the session up to its first ancestor.
    pub fn session_lineage(&self, project: &str, name: &str) -> Result<Vec<String>> {
        let mut lineage = vec![name.to_owned()];
        while let Some(parent) =
            self.session(project, &lineage[lineage.len() - 1])?.and_then(|found| found.parent)
        {
            lineage.push(parent);
        }
        Ok(lineage)
    }

    pub fn branch_session(&self, project: &str, parent: &str, name: &str) -> Result<()> {
        self.execute(
            "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, 0)",
            &[&project, &name, &parent, &self.now],
        )?;
        self.execute(
            "INSERT INTO branch_points SELECT project, ?3, id, length FROM agents
             WHERE project = ?1 AND session = ?2 AND session <> '' AND remains = 'whole'",
            &[&project, &parent, &name],
        )
    }

    /// How long the agent's journal was when `session` branched off the agent's own.
    pub fn branch_point(&self, project: &str, session: &str, agent: Id) -> Result<Option<u64>> {
        let sql = "SELECT position FROM branch_points WHERE project = ?1 AND session = ?2 AND agent = ?3";
        self.optional(sql, &[&project, &session, &agent])
    }

    /// The agent itself if the session owns it, or the session's fork of it.
    pub fn holder(&self, project: &str, session: &str, original: Id) -> Result<Option<Agent>> {
        let condition = "(id = ?3 AND session = ?2 OR project = ?1 AND session = ?2 AND stands_for = ?3)
                         AND remains <> 'deleted'";
        Ok(self.agents_where(condition, &[&project, &session, &original])?.pop())
    }

    pub fn begin_deleting_session(&self, project: &str, name: &str) -> Result<()> {
        self.execute("UPDATE sessions SET deleting = 1 WHERE project = ?1 AND name = ?2", &[&project, &name])
    }

    /// Leaves an agent of a deleted session to the user, and not to a later session of that name.
    pub fn disown(&self, agent: Id) -> Result<()> {
        let sql = "UPDATE agents SET session = '', spawn_key = NULL, stands_for = NULL WHERE id = ?1";
        self.execute(sql, &[&agent])
    }

    /// Its branches become branches of its parent, from where it branched off itself.
    pub fn remove_session(&self, project: &str, session: &Session) -> Result<()> {
        let name = &session.name;
        self.execute(
            "INSERT INTO branch_points SELECT points.project, sessions.name, agent, position
             FROM branch_points AS points JOIN sessions ON sessions.project = ?1 AND sessions.parent = ?2
             WHERE points.project = ?1 AND points.session = ?2",
            &[&project, name],
        )?;
        let sql = "UPDATE sessions SET parent = ?3 WHERE project = ?1 AND parent = ?2";
        self.execute(sql, &[&project, name, &session.parent])?;
        // A child's contract quotes its parent's prompt.
        let unused = "digest NOT IN (SELECT contract FROM agents WHERE remains <> 'deleted')";
        self.execute(&format!("DELETE FROM contracts WHERE {unused}"), &[])?;
        self.execute("DELETE FROM branch_points WHERE project = ?1 AND session = ?2", &[&project, name])?;
        self.execute("DELETE FROM sessions WHERE project = ?1 AND name = ?2", &[&project, name])
    }
}
