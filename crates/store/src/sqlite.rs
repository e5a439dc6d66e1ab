//! The store of one machine: a SQLite database in the state folder.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, ErrorCode, params_from_iter};
use subcontract_core::{Context, Error, Result};

use crate::bells::Ring;
use crate::database::{Cell, Cells, Database, EachRow, MIGRATIONS, Recovery, Value, known_format};
use crate::sql::{Parameter, Parameters, Timestamp, damaged};

const LONG_LOG_BYTES: u64 = 1 << 20;
const BUSY_PAUSE: Duration = Duration::from_millis(1);
const BUSY_TRIES: i32 = 120_000;

pub fn file(folder: &Path) -> PathBuf {
    folder.join("store.db")
}

/// Makes the database if need be, and brings it up to the present format.
pub fn open(folder: &Path) -> Result<Connection> {
    let path = file(folder);
    let cannot_open = || format!("cannot open the store in {}", folder.display());
    if !path.exists() {
        // SQLite gives its other files the mode of this one. Closing it would drop the locks of
        // a connection in this process, so a store that exists is left alone.
        File::options().create(true).append(true).mode(0o600).open(&path).or_system(cannot_open)?;
    }
    let mut connection = Connection::open(&path).map_err(failure)?;
    // SQLite's own handler backs off to 100 ms, and so starves behind a busy worker.
    let wait = |tries| {
        std::thread::sleep(BUSY_PAUSE);
        tries < BUSY_TRIES
    };
    connection.busy_handler(Some(wait)).map_err(failure)?;
    connection.set_prepared_statement_cache_capacity(128);
    let settings = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;
                    PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 4194304";
    connection.execute_batch(settings).map_err(failure)?;
    if format(&connection, &path)? < MIGRATIONS.len() {
        // The switch to WAL does not wait for other connections, so they take turns here.
        let turn = File::open(folder).or_system(cannot_open)?;
        turn.lock().or_system(cannot_open)?;
        let from = format(&connection, &path)?;
        migrate(&mut connection, from).map_err(failure)?;
    }
    Ok(connection)
}

fn format(connection: &Connection, path: &Path) -> Result<usize> {
    let format: u32 =
        connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(|cause| {
            let error = failure(cause);
            Error { message: format!("{} ({})", error.message, path.display()), ..error }
        })?;
    known_format(format, path.display())
}

fn migrate(connection: &mut Connection, from: usize) -> rusqlite::Result<()> {
    connection.execute_batch("PRAGMA journal_mode = WAL")?;
    for (index, migration) in MIGRATIONS.iter().enumerate().skip(from) {
        let transaction = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", index as u32 + 1)?;
        transaction.commit()?;
    }
    Ok(())
}

pub fn empty_log(folder: &Path) -> Result<()> {
    checkpoint(&open(folder)?)
}

/// It waits for nobody: whoever is in the way gets the same chance later.
pub fn shorten_log(folder: &Path) -> Result<()> {
    if folder.join("store.db-wal").metadata().is_ok_and(|log| log.len() > LONG_LOG_BYTES) {
        let connection = open(folder)?;
        connection.busy_timeout(Duration::ZERO).map_err(failure)?;
        checkpoint(&connection)?;
    }
    Ok(())
}

fn checkpoint(connection: &Connection) -> Result<()> {
    connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())).map_err(failure)
}

impl Database for Connection {
    fn begin(&self, writes: bool) -> Result<Timestamp> {
        Database::execute(self, if writes { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[])
            .map(|()| Timestamp::now())
    }

    fn execute(&self, sql: &str, parameters: Parameters) -> Result<()> {
        let mut statement = self.prepare_cached(sql).map_err(failure)?;
        statement.execute(params_from_iter(parameters)).map(drop).map_err(failure)
    }

    fn query(&self, sql: &str, parameters: Parameters, each: EachRow) -> Result<()> {
        let mut statement = self.prepare_cached(sql).map_err(failure)?;
        let mut rows = statement.query(params_from_iter(parameters)).map_err(failure)?;
        while let Some(row) = rows.next().map_err(failure)? {
            each(row)?;
        }
        Ok(())
    }

    fn commit(&self, _: &[Ring]) -> Result<()> {
        Database::execute(self, "COMMIT", &[])
    }

    fn recover(&self) -> Result<Recovery> {
        if !self.is_autocommit() {
            self.execute_batch("ROLLBACK").map_err(failure)?;
        }
        Ok(Recovery::Failed)
    }
}

impl ToSql for &dyn Parameter {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        match self.value() {
            Value::Number(Some(number)) => slot.assign_int(number),
            Value::Text(Some(text)) => slot.assign_transient_text(&*text),
            Value::Number(None) | Value::Text(None) => slot.assign_null(),
        }
    }
}

impl Cells for rusqlite::Row<'_> {
    fn cell(&self, index: usize) -> Result<Cell<'_>> {
        Ok(match self.get_ref(index).map_err(failure)? {
            ValueRef::Integer(number) => Cell::Number(number),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Cell::Text(bytes.into()),
            ValueRef::Null | ValueRef::Real(_) => Cell::Null,
        })
    }
}

fn failure(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Error::store("the store cannot grow: the disk is full")
            .hint("free some space, then run `subcontract resume`; nothing that was stored is lost"),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damaged(error),
        Some(ErrorCode::SystemIoFailure) => Error::store(format!("the store failed: {error}"))
            .hint("check the disk and its free space, then run `subcontract resume`"),
        _ => Error::store(format!("the store failed: {error}")),
    }
}
