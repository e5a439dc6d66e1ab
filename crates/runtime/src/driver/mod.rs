//! Performs what the state machine decides. Recovery is this same loop, on a journal that is not empty.

mod ask;
mod calls;
mod child_work;
mod children;
mod compact;
mod conclude;
mod control;
mod delegate;
mod external;
mod files;
mod host;
mod journal;
mod keys;
mod outside;
mod phases;
mod request;
mod run;
mod shell;
mod talk;
mod transcript;
mod travel;
mod waiting;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use subcontract_core::{Action, Contract, Entry, Error, ErrorKind, Id, Kind, Outcome, Reason, Result};
use subcontract_store::{Claim, Identity, Topic};
use subcontract_workspace::Workspace;

use self::control::Control;
use self::journal::Journal;
use self::transcript::Transcript;
use self::waiting::Holdings;
use crate::Runtime;
use crate::fleet::Shift;
use crate::tree::Tree;

pub(crate) use self::shell::read_only;

pub(crate) struct Driver {
    runtime: Runtime,
    agent: Arc<Identity>,
    contract: Arc<Contract>,
    /// From the agent up to its root.
    ancestry: Arc<[Id]>,
    tree: Arc<Tree>,
    journal: Journal,
    /// `None` after anything that rewrites it, until the next request builds it again.
    transcript: Option<Transcript>,
    control: Control,
    holdings: Holdings,
    workspace: Arc<Workspace>,
    /// A workspace being made ready beside the first request.
    preparation: Option<tokio::task::JoinHandle<()>>,
    /// A command was run, so background jobs may be changing files.
    has_processes: bool,
    has_children: bool,
    sends: talk::Rate,
    /// An executor's program, while it runs.
    conversation: Option<Box<dyn crate::executor::Conversation>>,
    tokens: crate::executor::LoginTokens,
    /// Set in a worker of a fleet.
    shift: Option<Arc<Shift>>,
    /// Due before the next request.
    move_note: Option<String>,
    /// How a run's script ended.
    ending: Option<Box<subcontract_script::Ending>>,
}

/// Drives the agent until it is at rest. An error means that not even a failure could be recorded.
pub(crate) async fn drive(runtime: &Runtime, claim: Claim, shift: Option<Arc<Shift>>) -> Result<()> {
    let attempt = |demand| {
        let shift = shift.clone();
        let work = async move {
            // Boxed, or the task would keep room for loading, and for several copies of the driver.
            let Some(mut driver) = Box::pin(Driver::load(runtime, claim, demand, shift)).await? else {
                return Ok(());
            };
            let driven = match driver.agent.kind {
                Kind::Run => Box::pin(driver.drive_run()).await,
                _ => Box::pin(driver.run()).await,
            };
            Box::pin(driver.hand_back(driven)).await
        };
        AssertUnwindSafe(work)
            .catch_unwind()
            .map(|result| result.unwrap_or_else(|_| Err(Error::system("internal error"))))
    };
    match attempt(None).await {
        Err(error) if !matches!(error.kind, ErrorKind::Store | ErrorKind::Fenced) => {
            Box::pin(attempt(Some(Outcome::failed(Reason::Executor, error.to_string())))).await
        }
        result => result,
    }
}

impl Driver {
    async fn run(&mut self) -> Result<()> {
        self.recover().await?;
        loop {
            // A call's result is stored together with its files, or the next machine would lack them.
            if self.journal.travels() && self.journal.state.work.uncaptured {
                Box::pin(self.capture()).await?;
            }
            let outcome = match self.journal.state.next(&self.contract, self.control.halt.as_ref()) {
                Action::Record(entry) => {
                    self.record(entry);
                    None
                }
                Action::Rest(outcome) => Some(outcome),
                Action::Request(_) if self.is_shift_over() => return Err(travel::leave()),
                _ if !self.holdings.has_slot() => self.take_slot().await.map(|()| None)?,
                Action::Move { from, to } => self.move_files(&from, &to).await.map(|()| None)?,
                Action::Phase(phase) => Box::pin(self.enter_phase(phase)).await?,
                Action::Request(_) if self.tell_of_move() => None,
                Action::Request(_) if self.contract.executor.is_some() => {
                    Box::pin(self.external_turn()).await?
                }
                Action::Request(request) => self.request(request).await?,
                Action::Call(calls) => self.call(calls).await.map(|()| None)?,
                Action::Conclude => Box::pin(self.conclude()).await?,
            };
            if let Some(outcome) = outcome
                && Box::pin(self.rest(outcome)).await?
            {
                return Ok(());
            }
        }
    }

    /// `None` if the claim is not, or no longer, this worker's.
    async fn load(
        runtime: &Runtime,
        claim: Claim,
        demand: Option<Outcome>,
        shift: Option<Arc<Shift>>,
    ) -> Result<Option<Box<Self>>> {
        let listener = runtime.store.listen(Topic::Control, claim.agent)?;
        let load = move |tx: &subcontract_store::Tx| {
            let (agent, accounts) = (tx.agent(claim.agent)?, tx.accounts(claim.agent)?);
            Ok((tx.records(agent.id, 0..agent.length)?, agent, accounts))
        };
        let (records, agent, accounts) = runtime.store.read(load).await?;
        let worker = if shift.is_some() { subcontract_store::fleet() } else { runtime.worker()?.id };
        if agent.claim() != claim || agent.worker != Some(worker) {
            return Ok(None);
        }
        let (stored, contract) =
            (runtime.stored_contract(&agent.contract).await?, runtime.contract(&agent).await?);
        let concurrency = accounts.last().and_then(|root| root.limits.concurrency).unwrap_or(1);
        let tree = runtime.trees.get_or(agent.root, || Tree::new(concurrency));
        let ancestry: Arc<[Id]> = accounts.iter().map(|account| account.agent).collect();
        let journal =
            Journal::new(runtime, &contract, &agent, &records, Arc::clone(&tree), Arc::clone(&ancestry));
        let unmoved = journal.state.moving_from.clone().filter(|_| !journal.travels());
        let start = unmoved.or_else(|| journal.state.work.files.clone());
        let workspace = runtime.own_workspace(&agent, &contract, start);
        let has_left_things =
            journal.travels() && journal.state.has_run_commands && !workspace.has_been_here();
        let note_of_move =
            || travel::note_of_move(&records, &stored.project, &contract.project, has_left_things);
        Ok(Some(Box::new(Self {
            runtime: runtime.clone(),
            workspace: Arc::new(workspace),
            transcript: Some(Transcript::new(&contract, &records)),
            control: Control::new(runtime.store.clone(), claim, listener, agent.halt.clone(), demand),
            holdings: Holdings::default(),
            preparation: None,
            has_processes: contract.executor.is_some()
                && journal.state.has_run_commands
                && !journal.travels(),
            conversation: None,
            tokens: Default::default(),
            has_children: accounts[0].descendants > 0,
            sends: talk::Rate::default(),
            move_note: runtime.store.is_shared().then(note_of_move).flatten(),
            shift,
            ending: None,
            agent: Arc::new(agent.identity),
            contract,
            ancestry,
            tree,
            journal,
        })))
    }

    /// The entry takes effect now, and is stored by the next commit.
    fn record(&mut self, entry: Entry) {
        self.observe(&entry);
        self.journal.record(entry);
    }

    fn observe(&mut self, entry: &Entry) {
        if self.transcript.as_mut().is_some_and(|transcript| !transcript.apply(&self.contract, entry)) {
            self.transcript = None;
        }
    }

    async fn commit(&mut self) -> Result<()> {
        self.commit_with(|_| Ok(())).await
    }

    /// Stores what was recorded, and does `also` in the same transaction.
    async fn commit_with<T: Send + 'static>(
        &mut self,
        also: impl FnOnce(&mut journal::Commit) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        let (value, halt, added) = self.journal.commit(also).await?;
        self.control.heard(halt);
        added.iter().for_each(|entry| self.observe(entry));
        Ok(value)
    }

    /// Like `commit_with`, for a transaction that hands agents to this process.
    async fn commit_handing_over<T: Send + 'static>(
        &mut self,
        also: impl FnOnce(&mut journal::Commit, &mut crate::worker::Handover) -> Result<T>
        + Clone
        + Send
        + 'static,
    ) -> Result<T> {
        let mut handover = self.runtime.handover_of_children();
        let (value, handover) =
            self.commit_with(move |commit| Ok((also(commit, &mut handover)?, handover))).await?;
        self.has_children = true;
        handover.complete().map(|()| value)
    }
}
