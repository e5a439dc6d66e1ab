//! The store's thread, which runs the jobs that are waiting as one transaction.

use std::sync::mpsc;

use subcontract_core::{Error, Result, crash_point};
use tokio::sync::oneshot;

use crate::bells::{Bells, Ring};
use crate::database::{Database, Recovery};
use crate::sql::Tx;
use crate::store::Work;

/// Bounds the time for which one process keeps the others from writing.
const MAX_GROUP: usize = 512;

pub(crate) trait Job: Send {
    fn writes(&self) -> bool;
    /// Returns whether it succeeded.
    fn run(&mut self, tx: &Tx) -> bool;
    fn answer(self: Box<Self>, committed: Result<()>);
}

struct Pending<T, F> {
    writes: bool,
    work: Option<F>,
    result: Option<Result<T>>,
    sender: oneshot::Sender<Result<T>>,
}

pub(crate) fn job<T: Send + 'static>(
    writes: bool,
    work: impl Work<T>,
) -> (Box<dyn Job>, oneshot::Receiver<Result<T>>) {
    let (sender, answer) = oneshot::channel();
    (Box::new(Pending { writes, work: Some(work), result: None, sender }), answer)
}

impl<T: Send, F: Work<T>> Job for Pending<T, F> {
    fn writes(&self) -> bool {
        self.writes
    }

    fn run(&mut self, tx: &Tx) -> bool {
        let work = if tx.is_shared() { self.work.clone() } else { self.work.take() };
        self.result.insert(work.expect("only a shared store repeats a job")(tx)).is_ok()
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        let Self { work, result, sender, .. } = *self;
        // What it holds is let go of before its caller goes on.
        drop(work);
        let answer = match (result, committed) {
            (Some(Err(error)), _) | (_, Err(error)) => Err(error),
            (result, Ok(())) => result.expect("each job of a group that committed has run"),
        };
        sender.send(answer).ok();
    }
}

pub(crate) fn serve(database: &dyn Database, queue: &mpsc::Receiver<Box<dyn Job>>, bells: &Bells) {
    while let Ok(first) = queue.recv() {
        let waiting = std::iter::once(first).chain(queue.try_iter().take(MAX_GROUP));
        let (writes, reads): (Vec<_>, Vec<_>) = waiting.partition(|job| job.writes());
        for mut group in [reads, writes].into_iter().filter(|group| !group.is_empty()) {
            let outcome = transact(database, &mut group).map(|rings| bells.ring(&rings));
            group.into_iter().for_each(|job| job.answer(outcome.clone()));
        }
    }
}

fn transact(database: &dyn Database, group: &mut [Box<dyn Job>]) -> Result<Vec<Ring>> {
    loop {
        let mut rings = Vec::new();
        let Err(error) = attempt(database, group, &mut rings) else { return Ok(rings) };
        match database.recover()? {
            Recovery::Failed => return Err(error),
            Recovery::Committed => return Ok(rings),
            Recovery::Repeat => {}
        }
    }
}

fn attempt(database: &dyn Database, group: &mut [Box<dyn Job>], rings: &mut Vec<Ring>) -> Result<()> {
    let writes = group[0].writes();
    let tx = Tx::new(database, database.begin(writes)?);
    for job in group {
        tx.execute("SAVEPOINT job", &[])?;
        let rung = tx.rings.borrow().len();
        if !job.run(&tx) {
            tx.rings.borrow_mut().truncate(rung);
            // After a full disk or an I/O error, the database may have undone the whole group.
            let undone =
                |_| Error::store("the store failed, and a group of writes was undone").hint("check the disk");
            tx.execute("ROLLBACK TO job", &[]).map_err(undone)?;
        }
        tx.execute("RELEASE job", &[])?;
    }
    *rings = tx.rings.take();
    rings.sort_unstable();
    rings.dedup();
    let at = |point| writes.then(|| crash_point(point));
    at("commit-before");
    let committed = database.commit(rings);
    at("commit-after");
    committed
}
