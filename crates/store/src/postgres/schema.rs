//! Brings a PostgreSQL store up to the present format.

use subcontract_core::Result;

use super::{NOW, Postgres};
use crate::database::{Database, MIGRATIONS, known_format};

/// `commits` has each process's last commit, by which it learns the fate of one whose answer was lost.
const OWN_TABLES: &str = "CREATE TABLE format (number BIGINT NOT NULL); INSERT INTO format VALUES (0);
    CREATE TABLE commits (writer TEXT PRIMARY KEY, number BIGINT NOT NULL, at BIGINT NOT NULL)";
const MICROSECONDS_A_WEEK: u64 = 7 * 86_400_000_000;
/// About one process in this many clears out the rows of those that are long gone.
const SWEEPERS: u8 = 32;

pub(super) fn bring_up_to_date(database: &Postgres) -> Result<()> {
    if format(database)? == Some(MIGRATIONS.len()) {
        let is_sweeper = database.name.as_str().bytes().fold(0, u8::wrapping_add).is_multiple_of(SWEEPERS);
        let sweep = format!("DELETE FROM commits WHERE at < {NOW} - {MICROSECONDS_A_WEEK}");
        // A user who may only read can still look.
        if is_sweeper && database.run_script(&sweep).is_err() {
            database.recover()?;
        }
        return Ok(());
    }
    database.begin(true)?;
    let (from, schema) = (format(database)?, &database.address.schema);
    if !database.tx().one::<bool>("SELECT count(*) FROM pg_namespace WHERE nspname = ?1", &[schema])? {
        database.run_script(&format!("CREATE SCHEMA \"{schema}\""))?;
    }
    if from.is_none() {
        database.run_script(OWN_TABLES)?;
    }
    for migration in &MIGRATIONS[from.unwrap_or(0)..] {
        // Ids and owners are looked up by ranges of bytes.
        database.run_script(&migration.replace(" TEXT", " TEXT COLLATE \"C\""))?;
    }
    database.run_script(&format!("UPDATE format SET number = {}; COMMIT", MIGRATIONS.len()))
}

/// `None` if there is no store yet.
fn format(database: &Postgres) -> Result<Option<usize>> {
    let (tx, address) = (database.tx(), &database.address);
    let sql = "SELECT count(*) FROM pg_tables WHERE schemaname = ?1 AND tablename = 'format'";
    if !tx.one::<bool>(sql, &[&address.schema])? {
        return Ok(None);
    }
    known_format(tx.one(&format!("SELECT number FROM \"{}\".format", address.schema), &[])?, address)
        .map(Some)
}
