//! Waiting for work, and restarting what a dead worker left.

use std::time::Duration;

use futures_util::future::{select_all, try_join_all};
use subcontract_core::{Error, ErrorKind, Id, Kind, Result, Status};
use subcontract_store::{Agent, Topic, Tx};

use crate::caller::Access;
use crate::worker::Revival;
use crate::{Caller, Place, Runtime, Summary};

/// More than a guilty agent needs to be found out. Past it, no worker is getting as far as a commit.
const MAX_FRUITLESS_RESTARTS: u32 = 12;

/// How long [`Runtime::wait`] waits. By default, for all and with no timeout.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wait {
    /// Return when the first is ready, not the last.
    pub any: bool,
    pub timeout: Option<Duration>,
}

type Test = fn(&Tx, &Agent) -> Result<bool>;

impl Runtime {
    /// Waits until each has ended, is paused or needs a person, and restarts those that are interrupted.
    pub async fn wait(&self, caller: &Caller, ids: &[String], wait: Wait) -> Result<Vec<Summary>> {
        let ids = self.find_all(caller, ids, Access::Look).await?;
        let needs_person: Test =
            |tx, agent| Ok(crate::inbox::only_waits(agent) && crate::inbox::waiting_on(tx, agent)?.is_some());
        let obstacles = std::sync::Mutex::new(Vec::new());
        let one = async |id: Id| match self.until(id, needs_person).await {
            Err(error) if error.kind == ErrorKind::Usage => {
                crate::runtime::locked(&obstacles).push((id, format!("it was not restarted: {error}")));
                Ok(())
            }
            waited => waited.map(drop),
        };
        let waits = Vec::from_iter(ids.iter().map(|id| Box::pin(one(*id))));
        let ready = async {
            if wait.any && !waits.is_empty() {
                select_all(waits).await.0
            } else {
                try_join_all(waits).await.map(drop)
            }
        };
        tokio::time::timeout(wait.timeout.unwrap_or(Duration::MAX), ready).await.unwrap_or(Ok(()))?;
        let mut summaries = self.summaries(ids.clone()).await?;
        for (id, obstacle) in crate::runtime::locked(&obstacles).drain(..) {
            summaries
                .iter_mut()
                .filter(|summary| summary.id == id)
                .for_each(|summary| summary.warnings.push(obstacle.clone()));
        }
        Ok(summaries)
    }

    /// Waits until it has ended or is paused, however long a person takes to answer it.
    pub async fn join(&self, id: Id) -> Result<Summary> {
        self.until_at_rest(id).await?;
        self.summary(id).await
    }

    pub(crate) async fn until_at_rest(&self, id: Id) -> Result<Agent> {
        self.until(id, |_, _| Ok(false)).await
    }

    async fn until(&self, id: Id, is_enough: Test) -> Result<Agent> {
        let (mut known, mut restarts, mut has_restarted) = (0, 0, false);
        loop {
            let dead = match self.until_undriven(id, is_enough).await? {
                (agent, false) => return Ok(agent),
                (Agent { worker, .. }, true) => worker,
            };
            // A store that has failed a fresh worker too would only have the same request paid for again.
            if let Some(cause) = dead.filter(|_| has_restarted).and_then(|worker| self.last_words(worker)) {
                return Err(Error::store(format!("{id} is interrupted, because {cause}")));
            }
            has_restarted = true;
            let progress = self.store.read(move |tx| tx.progress(id)).await?;
            restarts = if std::mem::replace(&mut known, progress) == progress { restarts + 1 } else { 0 };
            if restarts > MAX_FRUITLESS_RESTARTS {
                let log = self.environment.state_folder.join("workers.log");
                return Err(Error::system(format!("each worker for {id} dies as it starts"))
                    .hint(format!("see {}", log.display())));
            }
            Box::pin(self.revive(id, Revival::Restart, Place::Detached)).await?;
        }
    }

    /// Returns when the agent is at rest or interrupted, or `is_enough`; and whether it is interrupted.
    pub(crate) async fn until_undriven(&self, id: Id, is_enough: Test) -> Result<(Agent, bool)> {
        let mut bell = self.store.listen(Topic::Status, id)?;
        let mut dead = None;
        loop {
            let runtime = self.clone();
            let look = move |tx: &Tx| {
                let agent = Box::new(tx.agent(id)?);
                Ok((is_enough(tx, &agent)? && runtime.has_live_worker(tx, &agent)?, agent))
            };
            let (is_enough, agent) = self.store.read(look).await?;
            if agent.kind == Kind::Context && matches!(agent.status, Status::Queued | Status::Running) {
                bell.rung().await;
                continue;
            }
            let Some(worker) = agent.worker else { return Ok((*agent, false)) };
            // A worker may finish and exit between our read and our look at its lock, so read again.
            if dead == Some(worker) {
                return Ok((*agent, true));
            }
            if is_enough {
                return Ok((*agent, false));
            }
            drop(agent);
            tokio::select! {
                () = bell.rung() => {}
                death = self.death(worker) => dead = death.map(|()| Some(worker))?,
            }
        }
    }
}
