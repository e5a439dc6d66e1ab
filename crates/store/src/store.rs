//! The handle on the one thread that talks to the database.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use subcontract_core::{Context, Environment, Error, Id, Result};

use crate::bells::{Bells, Carrier, Listener, Topic};
use crate::database::Database;
use crate::postgres::{Address, Line, Postgres};
use crate::sql::Tx;
use crate::sqlite;
use crate::transaction::{self, Job};

/// What one transaction does. It is done again if PostgreSQL's connection is lost before the commit.
pub(crate) trait Work<T>: FnOnce(&Tx) -> Result<T> + Clone + Send + 'static {}

impl<T, F: FnOnce(&Tx) -> Result<T> + Clone + Send + 'static> Work<T> for F {}

#[derive(Clone)]
pub struct Store {
    jobs: mpsc::Sender<Box<dyn Job>>,
    bells: Arc<Bells>,
    location: Arc<Location>,
}

enum Location {
    Folder(PathBuf),
    Server(Arc<Address>),
}

impl Store {
    /// Makes the folder and the database if need be.
    pub fn open(folder: &Path) -> Result<Self> {
        make_folder(folder)?;
        let (connection, bells) = (sqlite::open(folder)?, Bells::new(Carrier::Pipes(folder.join("bells"))));
        Self::start(Location::Folder(folder.to_owned()), bells, connection)
    }

    /// Fails if the server cannot be reached now. Later, transactions wait until it can.
    pub fn connect(url: &str, environment: &Environment) -> Result<Self> {
        make_folder(&environment.state_folder)?;
        let address = Arc::new(Address::new(url, environment)?);
        let bells = Bells::new(Carrier::Postgres(Line::new(Arc::clone(&address))));
        // Its own Tokio runtime cannot be entered on a thread of the caller's.
        let open = || Postgres::open(Arc::clone(&address), bells.name);
        let database = std::thread::scope(|scope| scope.spawn(open).join()).expect("it does not panic")?;
        Self::start(Location::Server(address), bells, database)
    }

    fn start(
        location: Location,
        bells: Arc<Bells>,
        database: impl Database + Send + 'static,
    ) -> Result<Self> {
        let ((jobs, queue), for_thread) = (mpsc::channel(), Arc::clone(&bells));
        let serve = move || transaction::serve(&database, &queue, &for_thread);
        std::thread::Builder::new()
            .name("store".into())
            .spawn(serve)
            .or_system(|| "cannot start a thread")?;
        Ok(Self { jobs, bells, location: Arc::new(location) })
    }

    /// The file of the store that `open` would open.
    pub fn file(folder: &Path) -> PathBuf {
        sqlite::file(folder)
    }

    /// Whether other machines may use it.
    pub fn is_shared(&self) -> bool {
        matches!(*self.location, Location::Server(_))
    }

    /// Its file, or its URL without the password.
    pub fn name(&self) -> String {
        match &*self.location {
            Location::Folder(folder) => Self::file(folder).display().to_string(),
            Location::Server(address) => address.to_string(),
        }
    }

    /// Empties SQLite's write-ahead log, which still holds the text of deleted rows. It blocks.
    pub fn scrub(&self) -> Result<()> {
        self.in_folder(sqlite::empty_log)
    }

    /// Empties that log if it is long, since the next process to open the store would read it whole.
    pub fn shorten_log(&self) -> Result<()> {
        self.in_folder(sqlite::shorten_log)
    }

    fn in_folder(&self, work: fn(&Path) -> Result<()>) -> Result<()> {
        if let Location::Folder(folder) = &*self.location { work(folder) } else { Ok(()) }
    }

    /// Shows other machines that the worker lives, for as long as this store is open.
    pub fn announce(&self, worker: Id) -> Result<()> {
        self.bells.announce(worker)
    }

    /// Runs `work` as one transaction, and returns once it is on disk. An error undoes all of it.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tx) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        self.submit(true, work).await
    }

    /// Runs `work` on one consistent view.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tx) -> Result<T> + Clone + Send + 'static,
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
        look: impl FnOnce(&Tx) -> Result<Option<T>> + Clone + Send + 'static,
    ) -> Result<T> {
        let mut bell = self.listen(topic, id)?;
        loop {
            match self.read(look.clone()).await? {
                Some(value) => return Ok(value),
                None => bell.rung().await,
            }
        }
    }

    async fn submit<T: Send + 'static>(&self, writes: bool, work: impl Work<T>) -> Result<T> {
        let (job, answer) = transaction::job(writes, work);
        let gone = || Error::store("the store's thread has ended");
        self.jobs.send(job).map_err(|_| gone())?;
        answer.await.map_err(|_| gone())?
    }
}

fn make_folder(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.or_system(|| format!("cannot open the store in {}", folder.display()))
}
