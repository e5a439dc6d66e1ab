//! The worker's side: each activity drives one agent.

use std::pin::pin;
use std::sync::Arc;

use subcontract_core::{Context, Error, Result};
use subcontract_model::root_cause;
use subcontract_runtime::Runtime;
use subcontract_runtime::fleet::{Dispatcher, Shift};
use temporalio_client::errors::AsyncActivityError;
use temporalio_client::{ActivityIdentifier, AsyncActivityHandle, Client};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{ApplicationFailure, Worker, WorkerOptions};
use tokio::sync::watch;

use crate::connection::Temporal;
use crate::workflow::{Order, Wake};

/// Heartbeats within the time after which Temporal gives up on a worker.
const BEATS: u32 = 4;
const WORKFLOW_SLOTS: usize = 16;

pub struct Shifts {
    runtime: Runtime,
    /// Each shift holds a receiver until it is over.
    draining: watch::Sender<bool>,
    report: fn(&str),
}

#[activities]
impl Shifts {
    /// Returns early if the agent waits, which frees the slot. The shift goes on, and ends the activity itself.
    #[activity]
    pub async fn drive(self: Arc<Self>, context: ActivityContext, order: Order) -> Result<(), ActivityError> {
        let (info, shift) = (context.info(), Arc::new(Shift::default()));
        let token = ActivityIdentifier::from_task_token(info.task_token.clone().into());
        let activity = context.client().get_async_activity_handle(token);
        let draining = self.draining.subscribe();
        let work = tokio::spawn(self.work_shift(order, info.attempt, Arc::clone(&shift), activity, draining));
        tokio::select! {
            _ = work => {}
            () = shift.waiting() => {}
        }
        Err(ActivityError::WillCompleteAsync)
    }
}

impl Shifts {
    async fn work_shift(
        self: Arc<Self>,
        order: Order,
        attempt: u32,
        shift: Arc<Shift>,
        activity: AsyncActivityHandle<Client>,
        mut draining: watch::Receiver<bool>,
    ) {
        let Order { agent, ticket, heartbeat } = order;
        let beat = async {
            loop {
                tokio::time::sleep(heartbeat / BEATS).await;
                match activity.heartbeat(None::<()>, Default::default()).await {
                    Ok(answer) if answer.cancel_requested => shift.end(),
                    Err(AsyncActivityError::NotFound(_)) => shift.end(),
                    // While Temporal is away the agent works on. If it is given to another, the epoch stops it.
                    _ => {}
                }
            }
        };
        let drain = async {
            draining.wait_for(|is_draining| *is_draining).await.ok();
            shift.end();
            std::future::pending().await
        };
        let driven = tokio::select! {
            driven = self.runtime.drive_placed(agent, ticket, attempt, Arc::clone(&shift)) => driven,
            never = beat => never,
            never = drain => never,
        };
        // If Temporal does not get this, it tries again, and that attempt finds what there is to do.
        let _ = match driven {
            Ok(()) => activity.complete(Some(()), Default::default()).await,
            Err(error) => {
                (self.report)(&format!("{agent} will be tried again: {error}"));
                let failure = ApplicationFailure::new(Error::system("see the worker's output"));
                activity.fail(failure, None::<()>, Default::default()).await
            }
        };
    }
}

/// Drives what Temporal sends. After `stop`, it returns once each agent is between steps and handed back.
/// `report` gets a line for each thing that an operator should know.
pub async fn work(
    runtime: Runtime,
    temporal: Temporal,
    slots: usize,
    report: fn(&str),
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let queue = temporal.fleet.queue.clone();
    runtime.join_fleet(&queue, slots)?;
    temporal.check().await?;
    runtime.add_dispatcher(temporal.clone());
    let draining = watch::Sender::new(false);
    let fixed = FixedSizeSlotSupplier::new;
    let tuner = TunerHolder::builder()
        .workflow_task_slot_supplier(fixed(WORKFLOW_SLOTS))
        .activity_task_slot_supplier(fixed(slots))
        .local_activity_task_slot_supplier(fixed(1))
        .nexus_task_slot_supplier(fixed(1));
    let cannot_start = || "cannot start the worker";
    let options = WorkerOptions::new(&queue)
        .register_workflow::<Wake>()
        .or_system(cannot_start)?
        .register_activities(Shifts { runtime: runtime.clone(), draining: draining.clone(), report })
        // A workflow that is cached here would wait for this worker after its death.
        .max_cached_workflows(0)
        .tuner(tuner.build());
    let core = temporalio_sdk::Runtime::from_current_tokio(Default::default()).or_system(cannot_start)?;
    let mut worker = Worker::new(&core, temporal.client().await?, options.build()).or_system(cannot_start)?;
    let stop_polling = worker.shutdown_handle();
    report(&format!("Working on the queue {queue}, with {slots} slots."));
    let serve = async {
        let mut polling = pin!(worker.run());
        let ended = tokio::select! {
            ended = &mut polling => Some(ended),
            () = stop => None,
        };
        stop_polling();
        draining.send_replace(true);
        let ended = match ended {
            Some(ended) => ended,
            None => polling.await,
        };
        draining.closed().await;
        runtime.finish().await?;
        ended.map_err(|error| Error::system(format!("the worker has stopped: {}", root_cause(&error))))
    };
    let relay = async {
        loop {
            if let Err(error) = runtime.relay_next().await {
                report(&error.to_string());
            }
        }
    };
    tokio::select! {
        served = serve => served,
        never = relay => never,
    }
}
