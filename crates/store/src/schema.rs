//! Opens the database and brings it up to the present format.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;
use subcontract_core::{Context, Error, Result};

use crate::sql::failure;

/// A store's format is the number of these that it has had. Never edit one that was released.
const MIGRATIONS: &[&str] = &[include_str!("../migrations/0001.sql")];
const BUSY_PAUSE: Duration = Duration::from_millis(1);
const BUSY_TRIES: i32 = 120_000;

pub fn open(folder: &Path) -> Result<Connection> {
    let path = folder.join("store.db");
    let cannot_open = || format!("cannot open the store in {}", folder.display());
    DirBuilder::new().recursive(true).mode(0o700).create(folder).or_system(cannot_open)?;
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
    if format as usize > MIGRATIONS.len() {
        let (path, ours) = (path.display(), MIGRATIONS.len());
        return Err(Error::usage(format!(
            "the store {path} has format {format}, from a newer version of Subcontract; this one reads up to format {ours}"
        ))
        .hint("upgrade Subcontract; the store was not changed"));
    }
    Ok(format as usize)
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
