//! What the store needs of SQLite and of PostgreSQL. All other code is written once, for both.

use std::borrow::Cow;

use subcontract_core::{Error, Id, Result};

use crate::bells::Ring;
use crate::sql::{Parameters, Timestamp};

/// A store's format is the number of these that it has had. Never edit one that was released.
pub(crate) const MIGRATIONS: &[&str] =
    &[include_str!("../migrations/0001.sql"), include_str!("../migrations/0002.sql")];

pub(crate) trait Database {
    /// A transaction that writes is the only one that does, and its time follows the order of commits.
    fn begin(&self, writes: bool) -> Result<Timestamp>;

    /// It may wait for the next `query` or the commit, and fail there.
    fn execute(&self, sql: &str, parameters: Parameters) -> Result<()>;

    fn query(&self, sql: &str, parameters: Parameters, each: EachRow) -> Result<()>;

    fn commit(&self, rings: &[Ring]) -> Result<()>;

    /// Ends a transaction that has failed. If the connection was lost, it waits for a new one.
    fn recover(&self) -> Result<Recovery>;

    /// Whether other machines may use it, and so its connection may be lost.
    fn is_shared(&self) -> bool {
        false
    }

    /// Whether a worker on another machine lives.
    fn is_present(&self, _worker: Id) -> Result<bool> {
        Ok(false)
    }
}

pub(crate) type EachRow<'a> = &'a mut dyn FnMut(&dyn Cells) -> Result<()>;

pub(crate) enum Recovery {
    Failed,
    /// Only the connection failed, before the commit.
    Repeat,
    /// Only the answer to the commit was lost.
    Committed,
}

/// A null has a type, which PostgreSQL asks for.
#[derive(Clone)]
pub(crate) enum Value<'a> {
    Number(Option<i64>),
    Text(Option<Cow<'a, str>>),
}

pub(crate) enum Cell<'a> {
    Null,
    Number(i64),
    Text(Cow<'a, [u8]>),
}

pub(crate) trait Cells {
    fn cell(&self, index: usize) -> Result<Cell<'_>>;
}

/// Returns how many of the migrations `store` has had.
pub(crate) fn known_format(format: u32, store: impl std::fmt::Display) -> Result<usize> {
    let ours = MIGRATIONS.len();
    if format as usize > ours {
        return Err(Error::usage(format!(
            "the store {store} has format {format}, from a newer version of Subcontract; this one reads up to format {ours}"
        ))
        .hint("upgrade Subcontract; the store was not changed"));
    }
    Ok(format as usize)
}
