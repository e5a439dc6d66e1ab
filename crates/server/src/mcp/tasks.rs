//! The tasks extension. A task is a view of an agent in the store, so it outlives this process.

use std::time::Duration;

use rmcp::model::{CreateTaskResult, DetailedTask, InputResponses, Task, TaskPayload, TaskStatus};
use serde_json::{Value, json};
use subcontract_core::{Error, Id, Result, Status};
use subcontract_runtime::{Summary, Wait};
use tokio::time::Instant;

use super::attend::describe;
use super::{Context, Server, approvals, results};

const POLL_EVERY_MS: u64 = 1000;
const RESTART_WAIT: Duration = Duration::from_secs(2);

pub fn are_declared(context: &Context) -> bool {
    context.client_capabilities().is_some_and(|capabilities| capabilities.supports_tasks())
}

fn task(id: &str, summary: &Summary) -> Task {
    Task::new(id, TaskStatus::Working, &summary.created_at, &summary.updated_at)
        .with_status_message(describe(summary))
        .with_poll_interval_ms(POLL_EVERY_MS)
}

impl Server {
    /// Each call gets an id of its own: a client that has seen one finish would not poll it again.
    pub(super) async fn new_task(&self, agent: Id) -> Result<CreateTaskResult> {
        let summary = self.bounded.runtime.summary(agent).await?;
        Ok(CreateTaskResult::new(task(&format!("{agent}-{}", Id::random()), &summary)))
    }

    async fn agent_of(&self, task: &str) -> Result<Id> {
        let agent = task.split_once('-').and_then(|(agent, _)| agent.parse::<Id>().ok());
        let agent = agent.ok_or_else(|| Error::usage("there is no such task"))?;
        self.bounded.runtime.id(&self.bounded.caller, agent.as_str()).await
    }

    pub(super) async fn task_state(&self, id: &str, context: &Context) -> Result<DetailedTask> {
        let (runtime, agent) = (&self.bounded.runtime, self.agent_of(id).await?);
        let mut summaries = runtime.summaries(vec![agent]).await?;
        if summaries[0].status == Status::Interrupted {
            let wait = Wait { any: false, timeout: Some(RESTART_WAIT.min(self.max_wait)) };
            summaries = runtime.wait(&self.bounded.caller, &[agent.to_string()], wait).await?;
        }
        let seen = self.with_items(summaries).await?.remove(0);
        let status = seen.summary.status;
        let cannot_restart = status == Status::Interrupted && !seen.summary.warnings.is_empty();
        // What only the model or the command line can move on ends the task, or nobody would hear of it.
        let is_stuck = cannot_restart || status == Status::Waiting && seen.item.is_some();
        let payload = match self.askable(&seen, context) {
            Some(item) => TaskPayload::InputRequired { input_requests: approvals::input_requests([item]) },
            None if status == Status::Cancelled => TaskPayload::Cancelled,
            None if status.is_at_rest() || is_stuck => match json!(results::outcome(&seen)) {
                Value::Object(result) => TaskPayload::Completed { result },
                _ => unreachable!("a result is an object"),
            },
            None => TaskPayload::Working,
        };
        Ok(DetailedTask::new(task(id, &seen.summary), payload))
    }

    pub(super) async fn answer_task(&self, id: &str, responses: InputResponses) -> Result<()> {
        self.take_responses(&[self.agent_of(id).await?], responses).await
    }

    pub(super) async fn stop_task(&self, id: &str) -> Result<()> {
        let (bounded, agent) = (self.bounded.clone(), self.agent_of(id).await?);
        let cancel = async move { bounded.runtime.cancel(&bounded.caller, &[agent.to_string()]).await };
        self.slow.run_afresh(id, Instant::now() + self.max_wait, cancel).await.map(drop)
    }
}
