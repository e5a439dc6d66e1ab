//! `--lock` across machines. On one machine a file lock does it, which the kernel takes back.

use subcontract_core::{Id, Result};

use crate::sql::Tx;
use crate::{Agent, Topic};

impl Tx<'_> {
    /// The agent that took the lock last, unless it has let go. Its worker may have died.
    pub fn lock_holder(&self, name: &str) -> Result<Option<Agent>> {
        Ok(self.agents_where("id IN (SELECT agent FROM locks WHERE name = ?1)", &[&name])?.pop())
    }

    pub fn take_lock(&self, name: &str, agent: Id) -> Result<()> {
        let sql = "INSERT INTO locks VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET agent = ?2";
        self.execute(sql, &[&name, &agent])
    }

    pub fn holds_lock(&self, agent: Id) -> Result<bool> {
        self.one("SELECT count(*) FROM locks WHERE agent = ?1", &[&agent])
    }

    pub fn let_go_of_lock(&self, agent: Id) -> Result<()> {
        if self.is_shared() {
            self.execute("DELETE FROM locks WHERE agent = ?1", &[&agent])?;
            self.ring(Topic::Status, agent);
        }
        Ok(())
    }
}
