//! The one thread that talks to the database, and commits writes in groups.

use std::path::Path;
use std::sync::{Arc, mpsc};

use rusqlite::Connection;
use subcontract_core::{Context, Error, Id, Result, crash_point};
use tokio::sync::oneshot;

use crate::bells::{Bells, Listener, Topic};
use crate::schema;
use crate::sql::{Tx, failure};

/// Bounds the time for which one process keeps the others from writing.
const MAX_GROUP: usize = 512;
const LONG_LOG_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Store {
    jobs: mpsc::Sender<Job>,
    bells: Arc<Bells>,
}

struct Job {
    writes: bool,
    work: Work,
}

type Work = Box<dyn FnOnce(Result<&Tx>) -> Done + Send>;

struct Done {
    succeeded: bool,
    /// Takes the outcome of the commit.
    answer: Box<dyn FnOnce(Result<()>)>,
}

impl Store {
    /// Makes the folder and the database if need be.
    pub fn open(folder: &Path) -> Result<Self> {
        let connection = schema::open(folder)?;
        let bells = Bells::new(folder.join("bells"));
        let (jobs, queue) = mpsc::channel();
        let thread = std::thread::Builder::new().name("store".into());
        let for_thread = Arc::clone(&bells);
        thread
            .spawn(move || serve(&connection, &queue, &for_thread))
            .or_system(|| "cannot start a thread")?;
        Ok(Self { jobs, bells })
    }

    /// Empties the write-ahead log, which still holds the text of deleted rows. It blocks.
    pub fn scrub(folder: &Path) -> Result<()> {
        empty_log(&schema::open(folder)?)
    }

    /// Empties a long write-ahead log, which the next process to open the store would read whole.
    /// It waits for nobody: whoever is in the way gets the same chance later.
    pub fn shorten_log(folder: &Path) -> Result<()> {
        if folder.join("store.db-wal").metadata().is_ok_and(|log| log.len() > LONG_LOG_BYTES) {
            let connection = schema::open(folder)?;
            connection.busy_timeout(std::time::Duration::ZERO).map_err(failure)?;
            empty_log(&connection)?;
        }
        Ok(())
    }

    /// Runs `work` as one transaction, and returns once it is on disk. An error undoes all of it.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(true, work).await
    }

    /// Runs `work` on one consistent view.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(false, work).await
    }

    /// Listen first and read afterwards, so that no change falls between the two.
    pub fn listen(&self, topic: Topic, id: Id) -> Result<Listener> {
        self.bells.listen(topic, id)
    }

    /// Rings whenever any bell does.
    pub fn listen_to_all(&self) -> Result<Listener> {
        self.bells.listen_to_all()
    }

    /// The first value that `look` gives. It is asked again whenever the bell rings.
    pub async fn first<T: Send + 'static>(
        &self,
        topic: Topic,
        id: Id,
        look: impl Fn(&Tx) -> Result<Option<T>> + Clone + Send + 'static,
    ) -> Result<T> {
        let mut bell = self.listen(topic, id)?;
        loop {
            match self.read(look.clone()).await? {
                Some(value) => return Ok(value),
                None => bell.rung().await,
            }
        }
    }

    async fn submit<T: Send + 'static>(
        &self,
        writes: bool,
        work: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, answer) = oneshot::channel();
        let work = Box::new(move |tx: Result<&Tx>| {
            let result = tx.and_then(work);
            let succeeded = result.is_ok();
            let answer = move |committed: Result<()>| {
                drop(sender.send(result.and_then(|value| committed.map(|()| value))))
            };
            Done { succeeded, answer: Box::new(answer) }
        });
        let gone = || Error::store("the store's thread has ended");
        self.jobs.send(Job { writes, work }).map_err(|_| gone())?;
        answer.await.map_err(|_| gone())?
    }
}

fn empty_log(connection: &Connection) -> Result<()> {
    connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())).map_err(failure)
}

fn serve(connection: &Connection, queue: &mpsc::Receiver<Job>, bells: &Bells) {
    while let Ok(first) = queue.recv() {
        let waiting = std::iter::once(first).chain(queue.try_iter().take(MAX_GROUP));
        let (writes, reads): (Vec<_>, Vec<_>) = waiting.partition(|job| job.writes);
        for group in [reads, writes].into_iter().filter(|group| !group.is_empty()) {
            transact(connection, group, bells);
        }
    }
}

fn transact(connection: &Connection, group: Vec<Job>, bells: &Bells) {
    let writes = group[0].writes;
    let mut outcome =
        Tx::new(connection).execute(if writes { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[]).map(drop);
    // Its time is taken under the write lock, so that times follow the order of commits.
    let tx = Tx::new(connection);
    let run = |sql| tx.execute(sql, &[]).map(drop);
    let mut answers = Vec::with_capacity(group.len());
    for job in group {
        outcome = outcome.and_then(|()| run("SAVEPOINT job"));
        let rung = tx.rings.borrow().len();
        let done = (job.work)(outcome.clone().map(|()| &tx));
        if !done.succeeded {
            tx.rings.borrow_mut().truncate(rung);
            // After a full disk or an I/O error, SQLite may have undone the whole group.
            let undone =
                |_| Error::store("the store failed, and a group of writes was undone").hint("check the disk");
            outcome = outcome.and_then(|()| run("ROLLBACK TO job").map_err(undone));
        }
        outcome = outcome.and_then(|()| run("RELEASE job"));
        answers.push(done.answer);
    }
    let at = |point| writes.then(|| crash_point(point));
    at("commit-before");
    outcome = outcome.and_then(|()| run("COMMIT"));
    at("commit-after");
    match outcome {
        Ok(()) => bells.ring(tx.rings.take()),
        Err(_) if connection.is_autocommit() => {}
        Err(_) => outcome = outcome.and(connection.execute_batch("ROLLBACK").map_err(failure)),
    }
    for answer in answers {
        answer(outcome.clone());
    }
}
