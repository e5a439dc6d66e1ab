//! A store that machines share. As in SQLite, one transaction writes at a time, so the same statements are right.

mod address;
mod line;
mod schema;
mod values;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::future::join_all;
use subcontract_core::{Context, Error, Id, Result};
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::{Client, Row, Statement};

pub(crate) use self::address::Address;
use self::address::Unreachable;
pub(crate) use self::line::Line;
use self::values::Argument;
use crate::bells::{Ring, by_band};
use crate::database::{Database, EachRow, Recovery};
use crate::sql::{Parameters, Timestamp, Tx};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
/// A message holds less than 8,000 bytes.
const PACKETS_A_MESSAGE: usize = 800;
const MOST_WAITING: usize = 1000;
const NOW: &str = "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)";

pub(crate) struct Postgres {
    address: Arc<Address>,
    /// Ours among those who write, and who ring.
    name: Id,
    executor: tokio::runtime::Runtime,
    session: RefCell<Session>,
    writes: Cell<bool>,
    /// Counts our commits. `in_doubt` is set while the last has no answer.
    commits: Cell<u64>,
    in_doubt: Cell<bool>,
}

struct Session {
    client: Client,
    statements: HashMap<String, Statement>,
    /// Statements that return nothing travel with the next that does, which spares their round trips.
    waiting: Vec<(Statement, Vec<Argument>)>,
    /// After any error of the server the whole transaction fails, since its cause may be an earlier job's.
    failure: Option<Error>,
    is_lost: bool,
}

fn executor() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().or_system(|| "cannot start")
}

impl Session {
    async fn open(address: &Address) -> Result<Self, Unreachable> {
        let (client, connection) = address.connect().await?;
        tokio::spawn(connection);
        Ok(Self { client, statements: HashMap::new(), waiting: Vec::new(), failure: None, is_lost: false })
    }

    async fn add(&mut self, sql: &str, parameters: Parameters<'_>) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let arguments = Vec::from_iter(parameters.iter().map(|parameter| Argument::from(parameter.value())));
        if !self.statements.contains_key(sql) {
            let kinds = Vec::from_iter(arguments.iter().map(Argument::kind));
            let prepared = self.client.prepare_typed(&sql.replace('?', "$"), &kinds).await;
            let statement = prepared.map_err(|error| self.fail(&error))?;
            self.statements.insert(sql.to_owned(), statement);
        }
        self.waiting.push((self.statements[sql].clone(), arguments));
        if self.waiting.len() > MOST_WAITING { self.send_all_but(1).await.map(drop) } else { Ok(()) }
    }

    /// Returns the rows of the last that is sent.
    async fn send_all_but(&mut self, kept: usize) -> Result<Vec<Row>> {
        let (client, count) = (&self.client, self.waiting.len() - kept);
        // Each is sent when it is first polled, which is in order.
        let send = async |(statement, arguments): (Statement, Vec<Argument>)| {
            client.query_raw(&statement, arguments).await?.try_collect::<Vec<_>>().await
        };
        let answers = join_all(self.waiting.drain(..count).map(send)).await;
        answers.into_iter().try_fold(Vec::new(), |_, answer| answer).map_err(|error| self.fail(&error))
    }

    fn fail(&mut self, error: &tokio_postgres::Error) -> Error {
        self.is_lost |= match error.as_db_error() {
            // A server that takes no writes has handed over to another.
            Some(said) => {
                said.parsed_severity() != Some(Severity::Error)
                    || *said.code() == SqlState::READ_ONLY_SQL_TRANSACTION
            }
            None => self.client.is_closed() || error.is_closed(),
        };
        self.failure.insert(Error::store(format!("the store failed: {}", address::cause(error)))).clone()
    }
}

impl Postgres {
    pub fn open(address: Arc<Address>, name: Id) -> Result<Self> {
        let executor = executor()?;
        let session = executor.block_on(Session::open(&address)).map_err(|unreachable| unreachable.error)?;
        let (writes, commits, in_doubt) = Default::default();
        let database = Self { address, name, executor, session: session.into(), writes, commits, in_doubt };
        schema::bring_up_to_date(&database).map(|()| database)
    }

    fn tx(&self) -> Tx<'_> {
        Tx::new(self, Timestamp::now())
    }

    fn flush(&self) -> Result<()> {
        self.executor.block_on(self.session.borrow_mut().send_all_but(0)).map(drop)
    }

    fn run_script(&self, script: &str) -> Result<()> {
        self.flush()?;
        let mut session = self.session.borrow_mut();
        let done = self.executor.block_on(session.client.batch_execute(script));
        done.map_err(|error| session.fail(&error))
    }

    /// The write lock is free only once the lost connection's transaction has ended.
    fn has_committed(&self) -> Result<bool> {
        self.begin(true)?;
        let sql = "SELECT count(*) FROM commits WHERE writer = ?1 AND number = ?2";
        let has_committed = self.tx().one(sql, &[&self.name, &self.commits.get()])?;
        self.run_script("ROLLBACK").map(|()| has_committed)
    }
}

impl Database for Postgres {
    fn begin(&self, writes: bool) -> Result<Timestamp> {
        self.writes.set(writes);
        if !writes {
            return self
                .execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", &[])
                .map(|()| Timestamp::now());
        }
        self.execute("BEGIN ISOLATION LEVEL READ COMMITTED", &[])?;
        // The server ends a process that freezes while it holds the lock. What it acknowledges is on disk.
        let lock = format!(
            "SELECT set_config('idle_in_transaction_session_timeout', '10s', true),
             CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END,
             pg_advisory_xact_lock({})",
            self.address.write_lock()
        );
        self.execute(&lock, &[])?;
        self.tx().one(&format!("SELECT {NOW}"), &[])
    }

    fn execute(&self, sql: &str, parameters: Parameters) -> Result<()> {
        self.executor.block_on(self.session.borrow_mut().add(sql, parameters))
    }

    fn query(&self, sql: &str, parameters: Parameters, each: EachRow) -> Result<()> {
        self.execute(sql, parameters)?;
        let rows = self.executor.block_on(self.session.borrow_mut().send_all_but(0))?;
        rows.iter().try_for_each(|row| each(row))
    }

    fn commit(&self, rings: &[Ring]) -> Result<()> {
        for (band, packets) in by_band(rings) {
            for packets in packets.chunks(PACKETS_A_MESSAGE) {
                let message = format!("{}{}", self.name, String::from_utf8_lossy(packets.as_flattened()));
                self.execute("SELECT pg_notify(?1, ?2)", &[&line::channel(&self.address, band), &message])?;
            }
        }
        if self.writes.get() {
            self.commits.update(|number| number + 1);
            let sql = format!(
                "INSERT INTO commits VALUES (?1, ?2, {NOW}) ON CONFLICT (writer) DO UPDATE SET number = ?2, at = excluded.at"
            );
            self.execute(&sql, &[&self.name, &self.commits.get()])?;
        }
        self.execute("COMMIT", &[])?;
        self.in_doubt.set(self.writes.get());
        self.flush().inspect(|()| self.in_doubt.set(false))
    }

    fn recover(&self) -> Result<Recovery> {
        let in_doubt = self.in_doubt.take();
        self.session.borrow_mut().waiting.clear();
        self.session.borrow_mut().failure = None;
        let was_lost = self.session.borrow().is_lost;
        if !was_lost && self.run_script("ROLLBACK").is_ok() {
            return Ok(Recovery::Failed);
        }
        loop {
            match self.executor.block_on(Session::open(&self.address)) {
                Err(Unreachable { error, is_refusal: true }) => return Err(error),
                Err(_) => {}
                Ok(session) => {
                    self.session.replace(session);
                    match if in_doubt { self.has_committed() } else { Ok(false) } {
                        Ok(true) => return Ok(Recovery::Committed),
                        Ok(false) => return Ok(Recovery::Repeat),
                        Err(error) if !self.session.borrow().is_lost => return Err(error),
                        Err(_) => {}
                    }
                }
            }
            std::thread::sleep(RECONNECT_PAUSE);
        }
    }

    fn is_shared(&self) -> bool {
        true
    }

    /// A worker also counts while it may be on its way to its lock: just after it was handed work, and
    /// after the server's restart.
    fn is_present(&self, worker: Id) -> Result<bool> {
        let sql = format!(
            "SELECT NOT pg_try_advisory_xact_lock_shared(?2)
             OR EXISTS (SELECT 1 FROM agents WHERE worker = ?1 AND updated_at > {NOW} - 5000000)
             OR pg_postmaster_start_time() > clock_timestamp() - interval '15 seconds'"
        );
        self.tx().one(&sql, &[&worker, &line::presence_lock(worker)])
    }
}
