//! The script's own thread, which takes one result at a time and answers with what the script did.

mod interpreter;
mod sources;
mod watchdog;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use subcontract_core::{Context, Error, Result};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::Run;
use crate::history::Budget;
use crate::request::Request;

/// Well above what the interpreter may use, so that it notices an overflow before the thread does.
const THREAD_STACK: usize = 4 * interpreter::STACK;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Call(Box<Request>),
    Phase(String),
    Log(String),
    Warning(Remark),
    Swallowed(Remark),
    Returned(Option<Value>),
    Threw(Remark),
}

/// By the time it leaves the machine, `message` opens with the place that `stack` names.
#[derive(Debug, Deserialize)]
pub struct Remark {
    pub message: String,
    stack: String,
}

#[derive(Serialize)]
pub struct Delivery {
    pub id: u32,
    pub value: Value,
    pub error: Option<String>,
    pub unanswered: bool,
    /// The call's own output tokens.
    pub tokens: u64,
    pub budget: Budget,
}

pub struct Machine {
    deliveries: mpsc::Sender<Delivery>,
    events: UnboundedReceiver<Vec<Event>>,
    abandoned: Arc<AtomicBool>,
    file: String,
    busy: Duration,
}

/// Refuses a script that has a syntax error or lacks a tool that it needs. Nothing of it is run.
pub async fn check(run: &Run) -> Result<()> {
    match Machine::spawn(run.clone(), None)?.events().await.pop() {
        Some(Event::Threw(error)) => Err(Error::usage(error.message)),
        _ => Ok(()),
    }
}

impl Event {
    fn threw(message: String) -> Self {
        Self::Threw(Remark { message, stack: String::new() })
    }
}

impl Machine {
    pub fn start(run: Run, budget: Budget) -> Result<Self> {
        Self::spawn(run, Some(budget))
    }

    /// Without a budget the script is only compiled.
    fn spawn(run: Run, budget: Option<Budget>) -> Result<Self> {
        let (deliveries, inbox) = mpsc::channel();
        let (outbox, events) = unbounded_channel();
        let abandoned = Arc::new(AtomicBool::new(false));
        let (file, busy) = (run.script.file().to_owned(), run.bounds.busy);
        let machine = Self { deliveries, events, abandoned: abandoned.clone(), file, busy };
        thread::Builder::new()
            .name("script".into())
            .stack_size(THREAD_STACK)
            .spawn(move || interpreter::serve(run, budget, abandoned, &inbox, &outbox))
            .or_system(|| "cannot start the script's thread")?;
        Ok(machine)
    }

    pub fn deliver(&self, delivery: Delivery) {
        // If the thread is gone, `events` says so.
        let _ = self.deliveries.send(delivery);
    }

    /// What the script did since it started or was last given a result.
    pub async fn events(&mut self) -> Vec<Event> {
        // The watchdog is not asked during one long operation of the engine's own.
        let patience = self.busy * 10 + Duration::from_secs(2);
        let fault = match tokio::time::timeout(patience, self.events.recv()).await {
            Ok(Some(events)) => return events,
            Ok(None) => "the interpreter crashed".into(),
            Err(_) => watchdog::complaint(self.busy),
        };
        vec![Event::threw(format!("{}: {fault}", self.file))]
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.abandoned.store(true, Ordering::Relaxed);
    }
}
