//! Changes that must be seen through, however long they take and whatever becomes of their request.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use subcontract_core::{Context, Id, Result};
use tokio::sync::RwLock;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

#[derive(Default)]
pub struct Jobs {
    /// By the call that began them, for that call to take up when it is made again.
    outlasting: Mutex<HashMap<String, JoinHandle<Result<Vec<Id>>>>>,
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
        let outlasting = || self.outlasting.lock().expect("nothing panics under this lock");
        let running = Arc::clone(&self.running).read_owned().await;
        let begun = outlasting().remove(call);
        let mut job = begun.unwrap_or_else(|| {
            tokio::spawn(async move {
                let _running = running;
                work.await
            })
        });
        match timeout_at(deadline, &mut job).await {
            Ok(done) => done.or_system(|| "an internal task failed")?.map(Some),
            Err(_) => {
                outlasting().insert(call.to_owned(), job);
                Ok(None)
            }
        }
    }

    pub async fn finish(&self) {
        drop(self.running.write().await);
    }
}
