//! The workflow: it has Temporal try one activity until that succeeds.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use subcontract_core::Id;
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ActivityOptions, WorkflowContext, WorkflowResult};

use crate::worker::Shifts;

/// Temporal wants a limit. An agent that passes it is tried again, as after a crash.
const LONGEST_SHIFT: Duration = Duration::from_secs(365 * 86_400);
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Order {
    pub agent: Id,
    pub ticket: u64,
    pub heartbeat: Duration,
}

#[workflow]
#[derive(Default)]
pub struct Wake;

#[workflow_methods]
impl Wake {
    #[run]
    pub async fn run(context: &mut WorkflowContext<Self>, order: Order) -> WorkflowResult<()> {
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_SHIFT)
            .heartbeat_timeout(order.heartbeat)
            .retry_policy(RetryPolicy::builder().maximum_interval(LONGEST_RETRY_PAUSE).build());
        Ok(context.execute_activity(Shifts::drive, order, options.build()).await?)
    }
}
