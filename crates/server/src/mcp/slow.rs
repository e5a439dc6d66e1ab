//! Changes that must be seen through, however long they take and whatever becomes of their request.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use subcontract_core::{Context, Id, Result};
use tokio::sync::RwLock;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

const TASK_FAILED: &str = "an internal task failed";

type Job = JoinHandle<Result<Vec<Id>>>;

#[derive(Default)]
pub struct Jobs {
    /// By the call that began them, for that call to take up when it is made again.
    outlasting: Mutex<HashMap<String, Job>>,
    running: Arc<RwLock<()>>,
}

impl Jobs {
    /// `None` if the work is still going on at the deadline.
    pub async fn run(
        &self,
        call: &str,
        deadline: Instant,
        work: impl Future<Output = Result<Vec<Id>>> + Send + 'static,
    ) -> Result<Option<Vec<Id>>> {
        let running = Arc::clone(&self.running).read_owned().await;
        let begun = self.outlasting().remove(call);
        let mut job = begun.unwrap_or_else(|| {
            tokio::spawn(async move {
                let _running = running;
                work.await
            })
        });
        match timeout_at(deadline, &mut job).await {
            Ok(done) => done.or_system(|| TASK_FAILED)?.map(Some),
            Err(_) => {
                self.outlasting().insert(call.to_owned(), job);
                Ok(None)
            }
        }
    }

    /// For a change that is harmless twice. If it succeeded and nobody came for the result, the agent
    /// may have gone on since, so the same call must make it anew.
    pub async fn run_afresh(
        &self,
        call: &str,
        deadline: Instant,
        work: impl Future<Output = Result<Vec<Id>>> + Send + 'static,
    ) -> Result<Option<Vec<Id>>> {
        let finished = {
            let mut outlasting = self.outlasting();
            outlasting.get(call).is_some_and(JoinHandle::is_finished).then(|| outlasting.remove(call))
        };
        if let Some(job) = finished.flatten() {
            job.await.or_system(|| TASK_FAILED)??;
        }
        self.run(call, deadline, work).await
    }

    fn outlasting(&self) -> MutexGuard<'_, HashMap<String, Job>> {
        self.outlasting.lock().expect("nothing panics under this lock")
    }

    pub async fn finish(&self) {
        drop(self.running.write().await);
    }
}
