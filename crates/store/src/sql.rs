//! The only code that knows SQLite's client: statements, parameters and columns.

use std::cell::RefCell;
use std::time::{Duration, SystemTime};

use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, ErrorCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use subcontract_core::{Error, Id, Kind, Money, Reason, Result, Status};

use crate::bells::{Ring, Topic};

/// One transaction. What it rings is heard once it has committed.
pub struct Tx<'a> {
    connection: &'a Connection,
    pub(crate) rings: RefCell<Vec<Ring>>,
    pub now: Timestamp,
}

pub(crate) type Parameters<'a> = &'a [&'a dyn Parameter];

impl<'a> Tx<'a> {
    pub(crate) fn new(connection: &'a Connection) -> Self {
        Self { connection, rings: RefCell::default(), now: Timestamp::now() }
    }

    pub(crate) fn ring(&self, topic: Topic, id: Id) {
        self.rings.borrow_mut().push((topic, id));
    }

    /// Returns the number of rows changed.
    pub(crate) fn execute(&self, sql: &str, parameters: Parameters) -> Result<usize> {
        let mut statement = self.connection.prepare_cached(sql).map_err(failure)?;
        statement.execute(bound(parameters)).map_err(failure)
    }

    pub(crate) fn all<T: FromRow>(&self, sql: &str, parameters: Parameters) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(sql).map_err(failure)?;
        let mut rows = statement.query(bound(parameters)).map_err(failure)?;
        let mut all = Vec::new();
        while let Some(row) = rows.next().map_err(failure)? {
            all.push(T::from_row(&mut Row { row, next: 0 })?);
        }
        Ok(all)
    }

    pub(crate) fn optional<T: FromRow>(&self, sql: &str, parameters: Parameters) -> Result<Option<T>> {
        Ok(self.all(sql, parameters)?.pop())
    }

    pub(crate) fn one<T: FromRow>(&self, sql: &str, parameters: Parameters) -> Result<T> {
        self.optional(sql, parameters)?.ok_or_else(|| damaged("a row is missing"))
    }
}

fn bound<'a>(parameters: Parameters<'a>) -> impl rusqlite::Params + 'a {
    rusqlite::params_from_iter(parameters)
}

pub(crate) fn failure(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Error::store("the store cannot grow: the disk is full")
            .hint("free some space, then run `subcontract resume`; nothing that was stored is lost"),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damaged(error),
        Some(ErrorCode::SystemIoFailure) => Error::store(format!("the store failed: {error}"))
            .hint("check the disk and its free space, then run `subcontract resume`"),
        _ => Error::store(format!("the store failed: {error}")),
    }
}

pub(crate) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::store(format!("the store is damaged: {cause}")).hint(
        "restore store.db from a backup, or move it aside to start afresh; `subcontract doctor` shows where it is",
    )
}

/// Microseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub u64);

impl Timestamp {
    pub fn now() -> Self {
        Self(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64)
    }

    pub fn time(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_micros(self.0)
    }
}

/// A value that is stored as JSON text.
pub(crate) struct Json<T>(pub T);

pub(crate) trait Parameter {
    fn bind(&self, slot: Assign) -> rusqlite::Result<()>;
}

impl ToSql for &dyn Parameter {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.bind(slot)
    }
}

pub(crate) trait Column: Sized {
    fn read(value: ValueRef) -> Result<Self>;
}

impl Parameter for str {
    fn bind(&self, slot: Assign) -> rusqlite::Result<()> {
        slot.assign_transient_text(self)
    }
}

impl<T: Parameter + ?Sized> Parameter for &T {
    fn bind(&self, slot: Assign) -> rusqlite::Result<()> {
        T::bind(self, slot)
    }
}

impl<T: Parameter> Parameter for Option<T> {
    fn bind(&self, slot: Assign) -> rusqlite::Result<()> {
        match self {
            Some(value) => value.bind(slot),
            None => slot.assign_null(),
        }
    }
}

impl<T: Column> Column for Option<T> {
    fn read(value: ValueRef) -> Result<Self> {
        (value != ValueRef::Null).then(|| T::read(value)).transpose()
    }
}

impl<T: Serialize> Parameter for Json<T> {
    fn bind(&self, slot: Assign) -> rusqlite::Result<()> {
        serde_json::to_string(&self.0).expect("stored types have a JSON form").into_sql(slot)
    }
}

impl<T: DeserializeOwned> Column for Json<T> {
    fn read(value: ValueRef) -> Result<Self> {
        serde_json::from_slice(value.as_bytes().map_err(damaged)?).map(Json).map_err(damaged)
    }
}

/// A column whose damage concerns one record, and not the query.
impl<T: Column> Column for Result<T> {
    fn read(value: ValueRef) -> Result<Self> {
        Ok(T::read(value))
    }
}

macro_rules! text_columns {
    ($($type:ty => $text:ident),+) => {$(
        impl $crate::sql::Parameter for $type {
            fn bind(&self, slot: rusqlite::types::Assign) -> rusqlite::Result<()> {
                slot.assign_transient_text(self.$text())
            }
        }

        impl $crate::sql::Column for $type {
            fn read(value: rusqlite::types::ValueRef) -> subcontract_core::Result<Self> {
                value.as_str().map_err($crate::sql::damaged)?.parse().map_err($crate::sql::damaged)
            }
        }
    )+};
}
text_columns!(String => as_str, Id => as_str, Kind => name, Status => name, Reason => name);

macro_rules! number_columns {
    ($($type:ty: $to:expr, $from:expr;)+) => {$(
        impl Parameter for $type {
            fn bind(&self, slot: Assign) -> rusqlite::Result<()> {
                slot.assign_int(i64::try_from($to(*self)).unwrap_or(i64::MAX))
            }
        }

        impl Column for $type {
            fn read(value: ValueRef) -> Result<Self> {
                let number = u64::try_from(value.as_i64().map_err(damaged)?).map_err(damaged)?;
                Ok($from(number))
            }
        }
    )+};
}
number_columns! {
    u64: |number| number, |number| number;
    u32: u64::from, |number| number as u32;
    bool: u64::from, |number| number > 0;
    Money: |money: Money| money.0, Money;
    Timestamp: |time: Timestamp| time.0, Timestamp;
    Duration: |time: Duration| time.as_micros(), Duration::from_micros;
}

/// Hands out a row's columns in order.
pub(crate) struct Row<'a> {
    row: &'a rusqlite::Row<'a>,
    next: usize,
}

impl Row<'_> {
    pub fn take<T: Column>(&mut self) -> Result<T> {
        self.next += 1;
        T::read(self.row.get_ref(self.next - 1).map_err(failure)?)
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.take().map(|Json(value)| value)
    }

    pub fn optional_json<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        Ok(self.take::<Option<Json<T>>>()?.map(|Json(value)| value))
    }
}

pub(crate) trait FromRow: Sized {
    fn from_row(row: &mut Row) -> Result<Self>;
}

impl<T: Column> FromRow for T {
    fn from_row(row: &mut Row) -> Result<Self> {
        row.take()
    }
}

impl<A: FromRow, B: FromRow> FromRow for (A, B) {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok((A::from_row(row)?, B::from_row(row)?))
    }
}

impl<A: FromRow, B: FromRow, C: FromRow> FromRow for (A, B, C) {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok((A::from_row(row)?, B::from_row(row)?, C::from_row(row)?))
    }
}
