//! The script's own thread, which gives it one result at a time and answers with what it did.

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

use crate::history::Budget;
use crate::request::Request;
use crate::{CallResult, End, Run};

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
    id: u32,
    value: Value,
    error: Option<String>,
    unanswered: bool,
    /// The call's own output tokens.
    tokens: u64,
    budget: Budget,
}

impl Delivery {
    pub fn new(id: u32, end: &End, value: Value, budget: Budget) -> Self {
        let error =
            if let CallResult::Failed(error) = &end.result { Some(error.message.clone()) } else { None };
        let unanswered = end.result == CallResult::Unanswered;
        Self { id, value, error, unanswered, tokens: end.output_tokens(), budget }
    }
}

/// What the script did since it started, or with a row of results.
pub struct Turn {
    /// How many of the row it was given, from the first on. The others are dropped.
    pub taken: usize,
    pub events: Vec<Event>,
}

pub struct Machine {
    deliveries: mpsc::Sender<Vec<Delivery>>,
    turns: UnboundedReceiver<Turn>,
    abandoned: Arc<AtomicBool>,
    file: String,
    busy: Duration,
}

/// Refuses a script that has a syntax error or lacks a tool that it needs. Nothing of it is run.
pub async fn check(run: &Run) -> Result<()> {
    match Machine::spawn(run.clone(), None)?.turn().await.events.pop() {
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
        let (outbox, turns) = unbounded_channel();
        let abandoned = Arc::new(AtomicBool::new(false));
        let (file, busy) = (run.script.file().to_owned(), run.bounds.busy);
        let machine = Self { deliveries, turns, abandoned: abandoned.clone(), file, busy };
        thread::Builder::new()
            .name("script".into())
            .stack_size(THREAD_STACK)
            .spawn(move || interpreter::serve(run, budget, abandoned, &inbox, &outbox))
            .or_system(|| "cannot start the script's thread")?;
        Ok(machine)
    }

    /// The script takes at least the first, and none after one that makes it call or throw.
    pub async fn deliver(&mut self, row: Vec<Delivery>) -> Turn {
        // If the thread is gone, `turn` says so.
        let _ = self.deliveries.send(row);
        self.turn().await
    }

    pub async fn turn(&mut self) -> Turn {
        // The watchdog is not asked during one long operation of the engine's own.
        let patience = self.busy * 10 + Duration::from_secs(2);
        let fault = match tokio::time::timeout(patience, self.turns.recv()).await {
            Ok(Some(turn)) => return turn,
            Ok(None) => "the interpreter crashed".into(),
            Err(_) => watchdog::complaint(self.busy),
        };
        Turn { taken: 1, events: vec![Event::threw(format!("{}: {fault}", self.file))] }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.abandoned.store(true, Ordering::Relaxed);
    }
}
