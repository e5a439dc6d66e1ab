//! What the runtime does for a script.

mod calls;

use std::collections::HashMap;
use std::future::pending;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use subcontract_core::{Approvals, Error, Id, Limits, Outcome, Reason, Result, Snapshot, Status, Tool};
use subcontract_script::{
    AgentCall, AgentEnd, Answer, CallError, CommandCall, CommandEnd, Conflict, Edits, Host, Merge, Question,
    Record, Report,
};
use subcontract_store::{Agent, Claim, Item, ItemKind, Topic, Tx};
use subcontract_tools::bash::{self, Bash};
use subcontract_workspace::Tier;

use self::calls::first_report;
use crate::catalog::Catalog;
use crate::fleet::Shift;
use crate::spawn::Parent;
use crate::tree::Tree;
use crate::worker::{Handover, Revival};
use crate::{Place, Runtime};

const COMMAND_OUTPUT_BYTES: usize = 1 << 20;

pub(super) struct RunHost {
    runtime: Runtime,
    claim: Claim,
    tree: Arc<Tree>,
    run: Parent,
    default_role: Option<String>,
    shift: Option<Arc<Shift>>,
    catalogs: tokio::sync::Mutex<HashMap<Vec<PathBuf>, Arc<Catalog>>>,
}

impl RunHost {
    pub fn new(
        runtime: Runtime,
        claim: Claim,
        tree: Arc<Tree>,
        run: Parent,
        default_role: Option<String>,
        shift: Option<Arc<Shift>>,
    ) -> Self {
        // A script's name tells its calls nothing.
        let run = Parent { task: String::new(), ..run };
        Self { runtime, claim, tree, run, default_role, shift, catalogs: Default::default() }
    }

    /// Stores work for an agent. If the run is halting, it stores nothing and never returns.
    async fn hand_over(
        &self,
        store: impl FnOnce(&Tx, &mut Handover) -> Result<Result<Id>> + Clone + Send + 'static,
    ) -> Result<Id> {
        let claim = self.claim;
        let unless_halted = move |tx: &Tx, handover: &mut Handover| match tx.fence(claim)? {
            None => store(tx, handover)?.map(Some),
            Some(_) => Ok(None),
        };
        match self.runtime.dispatch(self.runtime.handover_of_children(), unless_halted).await {
            Ok(Some(agent)) => Ok(agent),
            Ok(None) => pending().await,
            Err(error) => Err(scripts_fault(error)),
        }
    }

    /// The script's next record will name it.
    async fn published(&self, snapshot: Snapshot, near: &Snapshot) -> Result<Snapshot> {
        let (project, owner) = (&self.run.contract.project, (self.claim.agent, self.claim.epoch));
        if snapshot.commit != near.commit {
            let publish = || self.runtime.workspaces.publish(project, owner, &snapshot, Some(near));
            self.runtime.patiently(self.claim, publish).await?;
        }
        Ok(snapshot)
    }

    /// Without this a script that only runs commands would never meet its limit on time.
    async fn book_time(&self) -> Result<()> {
        let run = self.claim.agent;
        let times = self.tree.take_time(&[run], Duration::ZERO);
        let book = move |tx: &Tx| {
            times.into_iter().try_for_each(|(agent, time)| tx.add_time(agent, time))?;
            if tx.account(run)?.time_left() == Some(Duration::ZERO) {
                tx.halt(run, true, &Outcome::paused(Reason::Time))?;
            }
            Ok(())
        };
        self.runtime.store.write(book).await
    }
}

/// What the runtime refuses a call fails the run, at the call's line.
fn scripts_fault(error: Error) -> Error {
    use subcontract_core::ErrorKind::{Conflict, Usage};
    if error.kind == Conflict { Error { kind: Usage, hint: None, ..error } } else { error }
}

impl Host for RunHost {
    async fn append(&self, records: Vec<Record>) -> Result<()> {
        let (claim, has_progress) =
            (self.claim, records.iter().any(|record| matches!(record, Record::Ended(_))));
        let entries = Vec::from_iter(records.iter().map(Record::to_entry));
        let append = move |tx: &Tx| {
            tx.fence(claim)?;
            has_progress.then(|| tx.set_crashes(claim.agent, 0)).transpose()?;
            tx.append(claim.agent, &entries)
        };
        self.runtime.store.write(append).await
    }

    async fn agent(&self, call: AgentCall) -> Result<AgentEnd> {
        let (run, key, timeout) = (self.claim.agent, call.key.clone(), call.timeout);
        let find = move |tx: &Tx| {
            let was_stopped_with_run = |known: &Agent| {
                known.status == Status::Cancelled
                    || known.status == Status::Paused && known.halted_by == Some(run)
            };
            Ok(tx.child_with_origin(run, &key)?.map(|known| (known.id, was_stopped_with_run(&known))))
        };
        let id = match self.runtime.store.read(find).await? {
            None => Box::pin(self.start(call)).await?,
            Some((id, false)) => id,
            Some((id, true)) => {
                let revival = Revival::Resume { limits: Limits::default(), first: Vec::new() };
                Box::pin(self.runtime.revive(id, revival, Place::Here)).await.map(|()| id)?
            }
        };
        self.end_of(id, timeout).await
    }

    async fn resolve(&self, Conflict { agent: id, head, marked, paths }: Conflict) -> Result<AgentEnd> {
        let agent = self.runtime.store.read(move |tx| tx.agent(id)).await?;
        let further = self.runtime.resolution(&agent, head, marked, &paths).await?;
        self.hand_over(move |tx, handover| further.store(tx, handover)).await?;
        self.end_of(id, None).await
    }

    async fn reports(&self, agents: &[Id]) -> Result<Vec<Option<Report>>> {
        let agents = agents.to_vec();
        let report =
            |tx: &Tx, id| Ok(tx.find_agent(id)?.map(|agent| first_report(tx, &agent)).transpose()?.flatten());
        self.runtime.store.read(move |tx| agents.into_iter().map(|id| report(tx, id)).collect()).await
    }

    async fn merge(&self, head: &Snapshot, edits: &Edits) -> Result<Merge> {
        let merge = self.runtime.workspaces.merge(
            &self.run.contract.project,
            self.claim.agent,
            &edits.base,
            head,
            &edits.files,
        );
        Ok(match merge.await? {
            subcontract_workspace::Merge::Clean(merged) => Merge::Clean(self.published(merged, head).await?),
            subcontract_workspace::Merge::Conflict { files, marked } => {
                Merge::Conflict { paths: files, marked }
            }
        })
    }

    async fn command(&self, call: CommandCall) -> Result<CommandEnd> {
        let (runtime, contract, run) = (&self.runtime, &self.run.contract, self.claim.agent);
        let (authority, project) = (&contract.authority, &contract.project);
        if !authority.tools.contains(&Tool::Bash) {
            return Err(Error::usage("`exec` needs the tool `bash`, which this run denies"));
        }
        if !authority.no_sandbox && runtime.workspaces.tier().await? == Tier::None {
            return Err(Error::usage("`exec` needs a sandbox, which this machine lacks")
                .hint("see `subcontract doctor`, or give --no-sandbox"));
        }
        let (_hold, owner) = (runtime.hold_off_gc().await?, Id::random());
        let workspace = runtime.workspace_of(owner, run, contract, call.files.clone());
        let command = Bash {
            command: call.command,
            timeout_s: call
                .timeout
                .map(|time| (time.as_secs_f64().ceil() as u64).clamp(1, bash::MAX_TIMEOUT_S)),
            ..Bash::default()
        };
        let is_ended = move |tx: &Tx| Ok(tx.agent(run)?.halt.filter(|halt| halt.status.has_ended()));
        let cancelled = async { drop(runtime.store.first(Topic::Control, run, is_ended).await) };
        let at_work = Arc::clone(&self.tree).at_work([run].into(), None);
        let ran = bash::run(&*workspace.shell().await?, &command, COMMAND_OUTPUT_BYTES, cancelled).await;
        workspace.quiesce().await;
        drop(at_work);
        let mut files = None;
        if let Some(base) = &call.files
            && let Some(captured) = workspace.capture(&[]).await?
        {
            let allowed = runtime.workspaces.within(project, run, base, &captured, &authority.scope).await?;
            runtime.workspaces.keep(project, run, &allowed).await?;
            files = Some(self.published(allowed, base).await?);
        }
        runtime.drop_scratch(project, owner, workspace).await?;
        self.book_time().await?;
        let hide = |text: &str| runtime.hide_keys(contract, &[], text.to_owned());
        let unfinished = || CallError {
            reason: None,
            message: subcontract_core::text::tail(&hide(&ran.result.text), 300).to_owned(),
        };
        Ok(CommandEnd { result: ran.exit_code.ok_or_else(unfinished), output: hide(ran.output()), files })
    }

    async fn ask(&self, question: Question) -> Result<Answer> {
        if self.run.contract.authority.approvals == Approvals::Deny {
            return Ok(Answer::Nobody);
        }
        let (store, claim, key) = (&self.runtime.store, self.claim, question.key.clone());
        let item = Item::new(&self.run.agent, &question.key, ItemKind::Question, question.text);
        let open = move |tx: &Tx| match tx
            .fence(claim)
            .and_then(|_| tx.item_with_origin(claim.agent, &item.origin))?
        {
            Some(known) => Ok(known.id),
            None => tx.insert_item(&item).map(|()| item.id),
        };
        let item = store.write(open).await?;
        let answer = super::ask::answer_of(store.clone(), claim.agent, key);
        let Ok(answer) = tokio::time::timeout(question.timeout.unwrap_or(Duration::MAX), answer).await else {
            return store.write(move |tx| tx.withdraw_item(item)).await.map(|()| Answer::Nobody);
        };
        Ok(match answer? {
            subcontract_store::Answer::Approved => Answer::Approved,
            subcontract_store::Answer::Denied => Answer::Denied,
            subcontract_store::Answer::Text(text) => Answer::Text(text),
        })
    }

    async fn halted(&self) {
        let claim = self.claim;
        // A lost claim or a failed store halts it too; the next commit reports that.
        tokio::select! {
            _ = self.runtime.store.first(Topic::Control, claim.agent, move |tx| tx.fence(claim)) => {}
            () = Shift::over(self.shift.as_deref()) => {}
        }
    }
}
