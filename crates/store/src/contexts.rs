//! The contracts of children that a host starts itself.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use subcontract_core::{Id, Result, Scope, named_enum};

use crate::sql::{FromRow, Json, Row, Tx};

named_enum! {
    pub enum ContextStatus: "status" {
        Pending = "pending",
        Bound = "bound",
        Active = "active",
        Success = "success",
        NeedsContext = "needs_context",
        Blocked = "blocked",
        Closed = "closed",
    }
}
text_columns!(ContextStatus => name);

impl ContextStatus {
    /// What a child can report at the end of its work.
    pub const OUTCOMES: [Self; 3] = [Self::Success, Self::NeedsContext, Self::Blocked];
}

named_enum! {
    pub enum Dispatch: "dispatch" {
        Formal = "formal",
        Advisory = "advisory",
    }
}

/// What is fixed when a context is made. Paths within the project are from its root.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ContextTerms {
    pub title: String,
    pub role: String,
    pub agent_type: Option<String>,
    pub dispatch: Dispatch,
    pub goal: String,
    pub expected_output: Option<String>,
    /// Files to read.
    pub allow: Vec<PathBuf>,
    pub read_only: bool,
    pub scope: Scope,
    pub project: PathBuf,
    pub task_dir: Option<PathBuf>,
    pub source: Option<String>,
    pub host: Option<String>,
    pub adapter: Option<String>,
    pub parent: Option<String>,
}

#[derive(Clone, Debug)]
pub struct HostContext {
    pub id: Id,
    pub terms: ContextTerms,
    pub status: ContextStatus,
    /// `None` until it is bound.
    pub host_key: Option<String>,
    /// The conversation that a hook admitted.
    pub child: Option<String>,
    pub note: Option<String>,
    /// That conversation has ended its turn, and has not worked since.
    pub has_stopped: bool,
}

impl FromRow for HostContext {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            terms: row.json()?,
            status: row.take()?,
            host_key: row.take()?,
            child: row.take()?,
            note: row.take()?,
            has_stopped: row.take()?,
        })
    }
}

impl Tx<'_> {
    pub fn context(&self, id: Id) -> Result<Option<HostContext>> {
        let sql =
            "SELECT agent, terms, status, host_key, child, note, stopped FROM contexts WHERE agent = ?1";
        self.optional(sql, &[&id])
    }

    pub fn put_context(&self, context: &HostContext) -> Result<()> {
        let HostContext { id, terms, status, host_key, child, note, has_stopped } = context;
        self.execute(
            "INSERT INTO contexts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
             ON CONFLICT (agent) DO UPDATE SET status = ?3, host_key = ?4, child = ?5, note = ?6, stopped = ?7",
            &[id, &Json(terms), status, host_key, child, note, has_stopped],
        )
    }
}
