//! What becomes of an agent's changes: looking at them, and landing them.

mod discard;
mod together;

use std::future::pending;
use std::path::Path;

use subcontract_core::{
    Contract, Entry, Error, ErrorKind, Fate, Id, Kind, Result, Scope, Snapshot, Work, text,
};
use subcontract_store::{Agent, Identity, Remains, Tx};
use subcontract_tools::bash::{self, Bash};
use subcontract_workspace::{Merge, Tier};

use crate::caller::Access;
use crate::lineage::busy;
use crate::{Caller, Place, Runtime, Summary};

const CHECK_OUTPUT_BYTES: usize = 8000;

/// How to integrate. By default, into the user's files and with no check.
#[derive(Clone, Debug, Default)]
pub struct Integration {
    /// Must pass, in the sandbox, on the merged files before anything lands.
    pub check: Option<String>,
    /// Commit to this branch, and leave the user's files alone.
    pub branch: Option<String>,
    /// Run the check even where there is no sandbox.
    pub no_sandbox: bool,
}

/// An agent's or a run's changes, for JSON.
#[derive(Clone, Debug, serde::Serialize, schemars::JsonSchema)]
pub struct Diff {
    pub id: Id,
    pub changes: Vec<String>,
    /// The calls of a run whose changes are not among its own.
    pub apart: Vec<Id>,
    /// The patch. Bytes that are not UTF-8 are replaced.
    pub diff: String,
}

impl Diff {
    pub fn new(Summary { id, changes, apart, .. }: Summary, patch: &[u8]) -> Self {
        Self { id, changes, apart, diff: String::from_utf8_lossy(patch).into_owned() }
    }
}

pub(crate) struct Landing<'a> {
    pub agent: &'a Identity,
    pub contract: &'a Contract,
    pub work: &'a Work,
    pub check: Option<&'a str>,
}

pub(crate) fn check_command(command: &str) -> Bash {
    Bash { command: command.to_owned(), timeout_s: Some(bash::MAX_TIMEOUT_S), ..Bash::default() }
}

/// Records the fate of the work that `agent` had when it was read, unless it has gone on since.
pub(crate) fn settle(tx: &Tx, agent: &Agent, fate: Fate) -> Result<()> {
    let mut present = tx.agent(agent.id)?;
    let work = &present.standing.work;
    if !present.status.is_at_rest()
        || work.files != agent.standing.work.files
        || work.fate.as_ref() == Some(&fate)
    {
        return Ok(());
    }
    present.standing.work.settle(fate.clone());
    if present.remains == Remains::Whole {
        tx.append(agent.id, &[Entry::Settled { fate }])?;
    }
    tx.set_standing(agent.id, &present.standing)
}

/// Integrated work lists only what landed, and a warning names the rest.
fn own_up_to_scope(tx: &Tx, id: Id, scope: &Scope) -> Result<()> {
    let Agent { mut standing, remains, .. } = tx.agent(id)?;
    let outside = Vec::from_iter(standing.work.changes.extract_if(.., |path| !scope.allows(Path::new(path))));
    if outside.is_empty() || !standing.work.is_integrated() {
        return Ok(());
    }
    let text =
        format!("not integrated, as they are outside its scope ({scope}): {}", text::list(&outside, 50));
    standing.warnings.push(text.clone());
    if remains == Remains::Whole {
        tx.append(id, &[Entry::Warned { text }])?;
    }
    tx.set_standing(id, &standing)
}

impl Runtime {
    /// The agent's own changes, as a patch that `git apply` takes.
    pub async fn diff(&self, caller: &Caller, id: &str) -> Result<Vec<u8>> {
        let mut agent = self.find(caller, id, Access::Look).await?;
        crate::contexts::refuse(&agent)?;
        // A run's standing gets its files only when it comes to rest.
        if agent.kind == Kind::Run && !agent.status.is_at_rest() {
            let mut log = self.log(agent.id).await?;
            while log.read().await?.is_some() {}
            let work = &mut agent.standing.work;
            work.files = log.progress().head.clone().or(work.files.take());
        }
        self.patch(&agent).await
    }

    pub(crate) async fn patch(&self, agent: &Agent) -> Result<Vec<u8>> {
        match &agent.standing.work {
            Work { base: Some(base), files: Some(files), .. } if base.tree != files.tree => {
                self.check_not_freed(agent).await?;
                self.workspaces.diff(&self.checkout_of(agent).await?, base, files).await
            }
            _ => Ok(Vec::new()),
        }
    }

    async fn check_not_freed(&self, agent: &Agent) -> Result<()> {
        let (id, work) = (agent.id, &agent.standing.work);
        let place = match &work.fate {
            Some(Fate::Landed) => "your files".to_owned(),
            Some(Fate::Branch(branch)) => format!("the branch {branch}"),
            Some(Fate::Merged(parent)) => format!("the work of {parent}"),
            Some(Fate::Discarded) | None => return Ok(()),
        };
        for snapshot in work.base.iter().chain(&work.files) {
            if !self.workspaces.has(&self.checkout_of(agent).await?, snapshot).await? {
                return Err(Error::conflict(format!("`gc` has freed the snapshots of {id}"))
                    .hint(format!("its changes went into {place}")));
            }
        }
        Ok(())
    }

    /// Merges the changes into the user's present files, all or nothing. Harmless twice.
    pub async fn integrate(&self, caller: &Caller, id: &str, integration: &Integration) -> Result<Id> {
        let agent = self.at_rest(caller, id).await?;
        let (work, mut contract) = (&agent.standing.work, self.contract_in(caller, &agent).await?);
        contract.authority.no_sandbox |= integration.no_sandbox;
        if work.fate == Some(Fate::Discarded) {
            return Err(Error::conflict(format!("the work of {} was discarded", agent.id))
                .hint(format!("`subcontract continue {}` can have it done again", agent.id)));
        }
        let fate = integration.branch.clone().map_or(Fate::Landed, Fate::Branch);
        if work.fate.as_ref() == Some(&fate) || work.changes.is_empty() && !work.uncaptured {
            return Ok(agent.id);
        }
        self.check_not_freed(&agent).await?;
        let landing =
            Landing { agent: &agent, contract: &contract, work, check: integration.check.as_deref() };
        match &integration.branch {
            None => self.land(landing, false).await??,
            Some(branch) => {
                let (base, files) = self.offered(agent.id, &contract, work).await?;
                let _turn = self.workspaces.lock_checkout(&contract.project).await?;
                if landing.check.is_some() {
                    let held =
                        self.workspaces.branch_files(&contract.project, agent.id, branch, &base, &files);
                    self.check(&landing, held.await?).await??;
                }
                self.workspaces.branch(&contract.project, branch, &base, &files, &agent.title).await?;
            }
        }
        // Work that has landed stays landed, so that a later `integrate` does not land it again.
        let fate = work.fate.clone().filter(|known| *known == Fate::Landed).unwrap_or(fate);
        let record = move |tx: &Tx| {
            settle(tx, &agent, fate)?;
            own_up_to_scope(tx, agent.id, &contract.authority.scope).map(|()| agent.id)
        };
        self.store.write(record).await
    }

    /// The inner error is a failed check. `was_checked` spares it if the user's files are unchanged.
    pub(crate) async fn land(&self, landing: Landing<'_>, was_checked: bool) -> Result<Result<()>> {
        let (id, project) = (landing.agent.id, &landing.contract.project);
        let (base, files) = self.offered(id, landing.contract, landing.work).await?;
        let _turn = self.workspaces.lock_checkout(project).await?;
        let ours = self.workspaces.snapshot(project, id).await?;
        let merged = match self.workspaces.merge(project, id, &base, &ours, &files).await? {
            Merge::Clean(merged) => merged,
            Merge::Conflict { files, .. } => {
                let remedy = match landing.agent.kind {
                    Kind::Agent | Kind::Context => {
                        format!("`subcontract integrate {id} --resolve` hands the conflict back to the agent")
                    }
                    Kind::Run => {
                        format!("`subcontract integrate {id} --branch NAME` commits it, for you to merge")
                    }
                };
                return Err(Error::conflict(format!(
                    "the changes of {id} conflict with yours in {}",
                    text::list(&files, 50)
                ))
                .hint(format!("nothing was changed, and its work is kept. {remedy}")));
            }
        };
        if !(was_checked && merged.tree == files.tree)
            && let Err(failure) = self.check(&landing, merged.clone()).await?
        {
            return Ok(Err(failure));
        }
        self.workspaces.land(project, &ours, &merged).await.map(Ok)
    }

    /// Runs the check on files that are about to land.
    async fn check(&self, landing: &Landing<'_>, merged: Snapshot) -> Result<Result<()>> {
        let mut checked = self.check_files(landing, Some(merged), "the merged files").await?;
        if let Err(Error { kind: ErrorKind::Check, message, .. }) = &mut checked {
            *message = format!("nothing of {} was integrated, because {message}", landing.agent.id);
        }
        Ok(checked)
    }

    /// The inner error is a failed check, in which `files` are called `named`.
    pub(crate) async fn check_files(
        &self,
        landing: &Landing<'_>,
        files: Option<Snapshot>,
        named: &str,
    ) -> Result<Result<()>> {
        let Landing { agent, contract, check: Some(check), .. } = landing else { return Ok(Ok(())) };
        if !contract.authority.no_sandbox && self.workspaces.tier().await? == Tier::None {
            return Ok(Err(Error::usage(
                "the check would run the agent's code, and this machine has no sandbox",
            )
            .hint("see `subcontract doctor`; `integrate --no-sandbox` runs it all the same")));
        }
        let (_hold, owner) = (self.hold_off_gc().await?, Id::random());
        let workspace = self.workspace_of(owner, agent.root, &crate::driver::read_only(contract), files);
        let run = async {
            Ok(bash::run(&*workspace.shell().await?, &check_command(check), CHECK_OUTPUT_BYTES, pending())
                .await)
        };
        let ran: Result<_> = run.await;
        self.drop_scratch(&contract.project, owner, workspace).await?;
        let ran = ran?;
        let failure = || {
            format!(
                "the check `{check}` failed on {named}:\n{}",
                self.hide_keys(contract, &[], ran.result.text.clone())
            )
        };
        Ok(if ran.passed { Ok(()) } else { Err(Error::new(ErrorKind::Check, failure())) })
    }

    /// The base and the files of the work, with what lies outside its scope undone.
    pub(crate) async fn offered(
        &self,
        id: Id,
        contract: &Contract,
        work: &Work,
    ) -> Result<(Snapshot, Snapshot)> {
        let (project, scope) = (&contract.project, &contract.authority.scope);
        let Some((base, mut files)) = work.base.clone().zip(work.files.clone()).filter(|_| !work.uncaptured)
        else {
            return Err(Error::conflict(format!("the last changes of {id} could not be captured"))
                .hint(format!("see the warnings in `subcontract show {id}`; `continue` tries again")));
        };
        if work.conflicted && self.has_conflict_markers(project, &base, &files).await? {
            return Err(Error::conflict(format!("the files of {id} still hold conflict markers"))
                .hint(format!("`subcontract continue {id}` lets it resolve them")));
        }
        if !scope.is_whole_project() {
            files = self.workspaces.within(project, id, &base, &files, scope).await?;
        }
        Ok((base, files))
    }

    pub(crate) async fn has_conflict_markers(
        &self,
        project: &Path,
        base: &Snapshot,
        files: &Snapshot,
    ) -> Result<bool> {
        let patch = self.workspaces.diff(project, base, files).await?;
        Ok(patch
            .split(|byte| *byte == b'\n')
            .any(|line| line.starts_with(b"+<<<<<<< ") || line.starts_with(b"+>>>>>>> ")))
    }

    /// If the agent's changes conflict with the user's present files, gives it the conflict to
    /// resolve, and returns its id.
    pub async fn hand_back_conflict(&self, caller: &Caller, id: &str, place: Place) -> Result<Option<Id>> {
        let agent = self.at_rest(caller, id).await?;
        let (id, contract, work) = (agent.id, self.contract(&agent).await?, &agent.standing.work);
        if agent.kind == Kind::Run || work.changes.is_empty() || work.fate == Some(Fate::Landed) {
            return Ok(None);
        }
        self.check_not_freed(&agent).await?;
        let (base, files) = self.offered(id, &contract, work).await?;
        let present = self.workspaces.snapshot(&contract.project, id).await?;
        let Merge::Conflict { files, marked } =
            self.workspaces.merge(&contract.project, id, &base, &present, &files).await?
        else {
            return Ok(None);
        };
        let further = self.resolution(&agent, present, marked, &files).await?;
        self.store_further(caller, further, place).await.map(Some)
    }

    async fn at_rest(&self, caller: &Caller, id: &str) -> Result<Agent> {
        let agent = self.find(caller, id, Access::Act).await?;
        crate::contexts::refuse(&agent)?;
        if agent.status.is_at_rest() { Ok(agent) } else { Err(busy(agent.id)) }
    }
}
