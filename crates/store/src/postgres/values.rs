//! Values on their way to and from PostgreSQL, whose text cannot hold a NUL.

use std::borrow::Cow;
use std::error::Error;

use bytes::BytesMut;
use subcontract_core::Result;
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::database::{Cell, Cells, Value};
use crate::sql::damaged;

/// NUL is stored as this and 1, and this itself as this and 2, which keeps the order of texts.
const ESCAPE: u8 = 1;

type Failure = Box<dyn Error + Send + Sync>;

#[derive(Debug)]
pub(super) enum Argument {
    Number(Option<i64>),
    Text(Option<String>),
}

impl From<Value<'_>> for Argument {
    fn from(value: Value) -> Self {
        let escaped = |text: Cow<str>| match text.bytes().any(|byte| byte <= ESCAPE) {
            true => text.replace('\u{1}', "\u{1}\u{2}").replace('\0', "\u{1}\u{1}"),
            false => text.into_owned(),
        };
        match value {
            Value::Number(number) => Self::Number(number),
            Value::Text(text) => Self::Text(text.map(escaped)),
        }
    }
}

impl Argument {
    pub fn kind(&self) -> Type {
        if matches!(self, Self::Number(_)) { Type::INT8 } else { Type::TEXT }
    }
}

impl ToSql for Argument {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        match self {
            Self::Number(number) => number.to_sql_checked(kind, out),
            Self::Text(text) => text.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, Failure> {
        Ok(match *kind {
            Type::INT8 => Self::Number(i64::from_sql(kind, raw)?),
            Type::INT4 => Self::Number(i32::from_sql(kind, raw)?.into()),
            Type::BOOL => Self::Number(bool::from_sql(kind, raw)?.into()),
            _ if raw.contains(&ESCAPE) => Self::Text(unescaped(raw).into()),
            _ => Self::Text(raw.into()),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Failure> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT8 | Type::INT4 | Type::BOOL | Type::TEXT)
    }
}

fn unescaped(raw: &[u8]) -> Vec<u8> {
    let mut bytes = raw.iter().copied();
    let next = || {
        bytes.next().and_then(|byte| if byte == ESCAPE { bytes.next()?.checked_sub(1) } else { Some(byte) })
    };
    std::iter::from_fn(next).collect()
}

impl Cells for Row {
    fn cell(&self, index: usize) -> Result<Cell<'_>> {
        self.try_get(index).map_err(damaged)
    }
}
