//! One pass over a script: replays what is recorded, and has the host do the rest.
//!
//! The script is given one result at a time and runs until it is idle, and recorded results always go
//! before live ones. So all that it can observe, the head and the budget included, follows from the
//! order of the `Ended` records.

mod finish;
mod launch;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use serde_json::Value;
use subcontract_core::{Id, Outcome, Reason, Result, Snapshot, text};
use tokio::task::JoinSet;

use self::launch::{Finish, Launch};
use crate::history::{Budget, History, Recorded, Stage};
use crate::machine::{Event, Machine};
use crate::record::short_digest;
use crate::request::Request;
use crate::{Attempt, CallKind, Host, Progress, Record, Run};

/// Live results that are at hand share one commit, up to this many records.
const GROUP: usize = 512;

#[derive(Debug)]
pub struct Ending {
    /// `None` if the host halted the run.
    pub outcome: Option<Outcome>,
    /// What the script returned.
    pub output: Option<Value>,
    /// Left for the host: the results of finished calls, where the script did not return.
    pub finished: Vec<String>,
    pub progress: Progress,
}

/// Runs the script to its end, reusing what `records`, the run's journal so far, holds.
/// The future may be dropped at any point, as if the process had been killed.
pub async fn run<H: Host>(host: Arc<H>, run: Run, mut records: Vec<Record>) -> Result<Ending> {
    let phases = run.script.meta().phases.iter().map(|phase| phase.title.clone()).collect();
    let began = Record::Began {
        retry: run.retry_failures,
        spare_lost_commands: run.spare_lost_commands,
        budget: run.budget,
        phases,
    };
    let progress = Progress::of(&records);
    records.push(began.clone());
    let history = History::load(records, &*host).await?;
    let seen = history.first_budget.unwrap_or_default();
    let allow_failures = run.allow_failures;
    let mut engine = Engine {
        host,
        head: run.base.clone(),
        heads: run.base.iter().map(|base| base.tree.clone()).collect(),
        machine: Machine::start(run, seen)?,
        history,
        progress,
        seen,
        uncommitted: vec![began],
        calls: HashMap::new(),
        occurrences: HashMap::new(),
        threads: HashMap::new(),
        replayable: BTreeMap::new(),
        row_length: 1,
        launches: Vec::new(),
        queued_commands: VecDeque::new(),
        running_commands: 0,
        tasks: JoinSet::new(),
        finished: VecDeque::new(),
        resolving: HashMap::new(),
        parked: Vec::new(),
        output: None,
        fault: None,
        halted: false,
    };
    engine.drive().await?;
    Ok(engine.ending(allow_failures))
}

struct Engine<H> {
    host: Arc<H>,
    machine: Machine,
    history: History,
    progress: Progress,
    uncommitted: Vec<Record>,

    /// The base, with the edits of the results that the script has been given.
    head: Option<Snapshot>,
    /// Every tree that the head has had in this pass.
    heads: HashSet<String>,
    seen: Budget,

    /// The calls that the script waits for.
    calls: HashMap<u32, Call>,
    occurrences: HashMap<String, u32>,
    /// Each thread's last call that completed.
    threads: HashMap<String, (Attempt, Id)>,
    /// Recorded results that the script has asked for, by their place in the journal.
    replayable: BTreeMap<usize, (u32, Box<Recorded>)>,
    /// How many of them to offer next.
    row_length: usize,

    /// What starts after the next commit.
    launches: Vec<Launch>,
    queued_commands: VecDeque<u32>,
    running_commands: usize,
    tasks: JoinSet<(u32, Result<Finish>)>,
    finished: VecDeque<(u32, Finish)>,
    /// The paths in which agents are resolving conflicts, and the results that wait for them.
    resolving: HashMap<u32, Vec<String>>,
    parked: Vec<(u32, Finish)>,

    output: Option<Value>,
    fault: Option<String>,
    halted: bool,
}

struct Call {
    request: Request,
    attempt: Attempt,
    files: Option<Snapshot>,
    fork: Option<Id>,
    retries_used: u32,
    conflicts: u32,
    /// The attempt was started by an earlier pass.
    picked_up: bool,
}

impl<H: Host> Engine<H> {
    async fn drive(&mut self) -> Result<()> {
        let host = self.host.clone();
        let mut halt = pin!(host.halted());
        let start = self.machine.turn().await;
        self.take_in(start.events);
        loop {
            while self.fault.is_none() && !self.replayable.is_empty() {
                self.replay_some().await?;
            }
            while let Some(joined) = self.tasks.try_join_next() {
                self.collect(joined)?;
            }
            // A merge takes a while, and work that is ready to start should not wait for a row of them.
            let slow = self.finished.front().is_some_and(|(_, finish)| finish.end.edits.is_some());
            if self.finished.is_empty() || slow || self.uncommitted.len() >= GROUP {
                self.halted = self.halted
                    || poll_fn(|context| Poll::Ready(halt.as_mut().poll(context).is_ready())).await;
                self.commit_and_launch().await?;
            }
            if let Some((id, finish)) = self.finished.pop_front() {
                self.finish(id, finish).await?;
                continue;
            }
            // A command that is cut off is not run again, so those under way are seen to their end.
            if self.calls.is_empty() || (self.is_stopping() && self.running_commands == 0) {
                return Ok(());
            }
            tokio::select! {
                () = &mut halt, if !self.halted => self.halted = true,
                Some(joined) = self.tasks.join_next() => self.collect(joined)?,
            }
        }
    }

    fn is_stopping(&self) -> bool {
        self.halted || self.fault.is_some()
    }

    fn take_in(&mut self, events: Vec<Event>) {
        for event in events {
            match event {
                Event::Call(request) => self.open(*request),
                Event::Phase(title) => self.uncommitted.push(Record::Phase(title)),
                Event::Log(line) => self.uncommitted.push(Record::Logged(line)),
                Event::Warning(text) => self.uncommitted.push(Record::Warned(text.message)),
                Event::Swallowed(error) => self.uncommitted.push(Record::Swallowed(error.message)),
                Event::Returned(output) => self.output = output,
                Event::Threw(error) => {
                    self.fault.get_or_insert(error.message);
                }
            }
        }
    }

    fn open(&mut self, request: Request) {
        let previous = request.thread.as_ref().and_then(|thread| self.threads.get(thread));
        let tree = self.head.as_ref().map(|head| &head.tree);
        let content = short_digest(&(&request.work, request.apart, previous.map(|(call, _)| call), tree));
        let occurrence = self.occurrences.entry(content.clone()).or_default();
        *occurrence += 1;
        let key = format!("{content}-{occurrence}");
        let past = self.history.take(&key);
        let (id, kind) = (request.id, request.kind());
        let call = Call {
            attempt: Attempt(key, past.attempt),
            files: self.head.clone(),
            fork: previous.map(|(_, agent)| *agent),
            retries_used: past.retries_used,
            conflicts: 0,
            picked_up: matches!(past.stage, Stage::Unfinished),
            request,
        };
        match past.stage {
            Stage::Ended(recorded) => {
                self.uncommitted.push(call.record());
                self.replayable.insert(recorded.order, (id, recorded));
            }
            Stage::Unfinished if kind == CallKind::Command => {
                self.uncommitted.push(call.record());
                self.finished.push_back((id, Finish::lost_command(call.attempt.clone())));
            }
            Stage::Unstarted | Stage::Unfinished => self.queue(id, kind),
        }
        self.calls.insert(id, call);
    }

    fn ending(self, allow_failures: bool) -> Ending {
        let failures = self.progress.failures();
        let outcome = match (self.fault, failures.first()) {
            (Some(fault), _) => Some(Outcome::failed(Reason::Script, fault)),
            (None, _) if !self.calls.is_empty() => None,
            (None, Some(first)) if !allow_failures => {
                let count = if let [_] = failures[..] {
                    "1 failure".into()
                } else {
                    format!("{} failures", failures.len())
                };
                let label = first.label.as_ref().map(|label| format!("{label}: ")).unwrap_or_default();
                Some(Outcome::failed(
                    Reason::Calls,
                    format!("{count} without --allow-failures ({label}{})", text::clip(&first.error, 200)),
                ))
            }
            (None, _) => Some(Outcome::COMPLETED),
        };
        Ending { outcome, output: self.output, finished: Vec::new(), progress: self.progress }
    }
}

impl Call {
    fn record(&self) -> Record {
        Record::Called {
            call: self.attempt.clone(),
            kind: self.request.kind(),
            label: self.request.label.clone(),
            phase: self.request.phase.clone(),
        }
    }
}
