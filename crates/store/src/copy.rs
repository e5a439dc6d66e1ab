//! Copying a SQLite store into another store.

use std::collections::BTreeMap;
use std::path::Path;

use subcontract_core::{Error, Id, Result};

use crate::database::{Cell, Cells, Database, Value};
use crate::sql::{Parameter, Tx};
use crate::sqlite;

/// What they hold is about processes, or about the store itself.
const LEFT_BEHIND: &str = "('settings', 'workers', 'locks', 'placements')";
/// A row that is there already means the same.
const SHARED: [&str; 2] = ["contracts", "sessions"];

impl Parameter for Value<'_> {
    fn value(&self) -> Value<'_> {
        self.clone()
    }
}

impl Tx<'_> {
    /// Each project that has an agent, a session or a council.
    pub fn projects(&self) -> Result<Vec<String>> {
        self.all(
            "SELECT project FROM agents UNION SELECT project FROM sessions UNION SELECT project FROM seats",
            &[],
        )
    }

    /// Adds all of the store in `folder`, with the projects under their new `names`. Returns the number of agents.
    pub fn copy_from(&self, folder: &Path, names: &BTreeMap<String, String>) -> Result<usize> {
        let connection = sqlite::open(folder)?;
        let source = Tx::new(&connection, connection.begin(false)?);
        let agents: Vec<Id> = source.all("SELECT id FROM agents", &[])?;
        for id in &agents {
            if self.find_agent(*id)?.is_some() {
                return Err(Error::conflict(format!("the agent {id} is in both stores"))
                    .hint("the local store has been copied already; nothing was changed"));
            }
        }
        let tables =
            format!("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN {LEFT_BEHIND}");
        for table in source.all::<String>(&tables, &[])? {
            let columns: Vec<(String, bool)> =
                source.all("SELECT name, type = 'TEXT' FROM pragma_table_info(?1)", &[&table])?;
            let places = Vec::from_iter((1..=columns.len()).map(|place| format!("?{place}"))).join(", ");
            let clash = if SHARED.contains(&&*table) { "ON CONFLICT DO NOTHING" } else { "" };
            let insert = format!("INSERT INTO {table} VALUES ({places}) {clash}");
            connection.query(&format!("SELECT * FROM {table}"), &[], &mut |row| {
                let values = values(row, &columns, names)?;
                self.execute(&insert, &Vec::from_iter(values.iter().map(|value| value as _)))
            })?;
        }
        Ok(agents.len())
    }
}

fn values(
    row: &dyn Cells,
    columns: &[(String, bool)],
    names: &BTreeMap<String, String>,
) -> Result<Vec<Value<'static>>> {
    let value = |(index, (column, is_text)): (usize, &(String, bool))| {
        Ok(match row.cell(index)? {
            Cell::Null if *is_text => Value::Text(None),
            Cell::Null => Value::Number(None),
            Cell::Number(number) => Value::Number(Some(number)),
            Cell::Text(bytes) => {
                let text = String::from_utf8_lossy(&bytes).into_owned();
                let name = names.get(&text).filter(|_| column == "project").cloned();
                Value::Text(Some(name.unwrap_or(text).into()))
            }
        })
    };
    columns.iter().enumerate().map(value).collect()
}
