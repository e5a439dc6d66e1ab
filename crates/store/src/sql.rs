//! Statements, parameters and columns.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;
use subcontract_core::{Error, Id, Kind, Money, Reason, Result, Status};

use crate::bells::{Ring, Topic};
use crate::database::{Cell, Cells, Database, Value};

/// One transaction. What it rings is heard once it has committed.
pub struct Tx<'a> {
    database: &'a dyn Database,
    pub(crate) rings: RefCell<Vec<Ring>>,
    presences: RefCell<HashMap<Id, bool>>,
    pub now: Timestamp,
}

pub(crate) type Parameters<'a> = &'a [&'a dyn Parameter];

impl<'a> Tx<'a> {
    pub(crate) fn new(database: &'a dyn Database, now: Timestamp) -> Self {
        Self { database, rings: RefCell::default(), presences: RefCell::default(), now }
    }

    /// Whether other machines may use this store.
    pub fn is_shared(&self) -> bool {
        self.database.is_shared()
    }

    /// Whether a worker on another machine lives.
    pub fn is_present(&self, worker: Id) -> Result<bool> {
        let known = self.presences.borrow().get(&worker).copied();
        let is_present = known.map_or_else(|| self.database.is_present(worker), Ok)?;
        self.presences.borrow_mut().insert(worker, is_present);
        Ok(is_present)
    }

    pub(crate) fn ring(&self, topic: Topic, id: Id) {
        self.rings.borrow_mut().push((topic, id));
    }

    pub(crate) fn execute(&self, sql: &str, parameters: Parameters) -> Result<()> {
        self.database.execute(sql, parameters)
    }

    pub(crate) fn all<T: FromRow>(&self, sql: &str, parameters: Parameters) -> Result<Vec<T>> {
        let mut all = Vec::new();
        let mut add = |cells: &dyn Cells| T::from_row(&mut Row { cells, next: 0 }).map(|row| all.push(row));
        self.database.query(sql, parameters, &mut add).map(|()| all)
    }

    pub(crate) fn optional<T: FromRow>(&self, sql: &str, parameters: Parameters) -> Result<Option<T>> {
        Ok(self.all(sql, parameters)?.pop())
    }

    pub(crate) fn one<T: FromRow>(&self, sql: &str, parameters: Parameters) -> Result<T> {
        self.optional(sql, parameters)?.ok_or_else(|| damaged("a row is missing"))
    }
}

pub(crate) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::store(format!("the store is damaged: {cause}")).hint(
        "restore it from a backup, or move store.db aside to start afresh; `subcontract doctor` shows where it is",
    )
}

/// Microseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub u64);

impl Timestamp {
    pub fn now() -> Self {
        Self(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64)
    }

    pub(crate) fn after(self, span: Duration) -> Self {
        Self(self.0 + span.as_micros() as u64)
    }

    pub fn time(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_micros(self.0)
    }
}

/// A value that is stored as JSON text.
pub(crate) struct Json<T>(pub T);

pub(crate) trait Parameter {
    fn value(&self) -> Value<'_>;
}

pub(crate) trait Nullable {
    const NULL: Value<'static> = Value::Text(None);
}

pub(crate) trait Column: Sized {
    fn read(cell: Cell) -> Result<Self>;
}

impl Cell<'_> {
    pub fn text(&self) -> Result<&str> {
        match self {
            Self::Text(bytes) => str::from_utf8(bytes).map_err(damaged),
            _ => Err(damaged("a column holds no text")),
        }
    }
}

impl Parameter for str {
    fn value(&self) -> Value<'_> {
        Value::Text(Some(self.into()))
    }
}

impl Nullable for str {}

impl<T: Parameter + ?Sized> Parameter for &T {
    fn value(&self) -> Value<'_> {
        T::value(self)
    }
}

impl<T: Nullable + ?Sized> Nullable for &T {
    const NULL: Value<'static> = T::NULL;
}

impl<T: Parameter + Nullable> Parameter for Option<T> {
    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(T::NULL, T::value)
    }
}

impl<T: Column> Column for Option<T> {
    fn read(cell: Cell) -> Result<Self> {
        (!matches!(cell, Cell::Null)).then(|| T::read(cell)).transpose()
    }
}

impl<T: Serialize> Parameter for Json<T> {
    fn value(&self) -> Value<'_> {
        Value::Text(Some(serde_json::to_string(&self.0).expect("stored types have a JSON form").into()))
    }
}

impl<T> Nullable for Json<T> {}

impl<T: DeserializeOwned> Column for Json<T> {
    fn read(cell: Cell) -> Result<Self> {
        serde_json::from_str(cell.text()?).map(Json).map_err(damaged)
    }
}

/// A column whose damage concerns one record, and not the query.
impl<T: Column> Column for Result<T> {
    fn read(cell: Cell) -> Result<Self> {
        Ok(T::read(cell))
    }
}

macro_rules! text_columns {
    ($($type:ty => $text:ident),+) => {$(
        impl $crate::sql::Parameter for $type {
            fn value(&self) -> $crate::database::Value<'_> {
                $crate::database::Value::Text(Some(self.$text().into()))
            }
        }

        impl $crate::sql::Nullable for $type {}

        impl $crate::sql::Column for $type {
            fn read(cell: $crate::database::Cell) -> subcontract_core::Result<Self> {
                cell.text()?.parse().map_err($crate::sql::damaged)
            }
        }
    )+};
}
text_columns!(String => as_str, Id => as_str, Kind => name, Status => name, Reason => name);

macro_rules! number_columns {
    ($($type:ty: $to:expr, $from:expr;)+) => {$(
        impl Parameter for $type {
            fn value(&self) -> Value<'_> {
                Value::Number(Some(i64::try_from($to(*self)).unwrap_or(i64::MAX)))
            }
        }

        impl Nullable for $type {
            const NULL: Value<'static> = Value::Number(None);
        }

        impl Column for $type {
            fn read(cell: Cell) -> Result<Self> {
                let Cell::Number(number) = cell else { return Err(damaged("a column holds no number")) };
                u64::try_from(number).map($from).map_err(damaged)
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
    cells: &'a dyn Cells,
    next: usize,
}

impl Row<'_> {
    pub fn take<T: Column>(&mut self) -> Result<T> {
        self.next += 1;
        T::read(self.cells.cell(self.next - 1)?)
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
