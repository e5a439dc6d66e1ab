//! Keeps the journal and the workspace in step.

use std::path::Path;
use std::sync::Arc;

use subcontract_core::{Contract, Entry, Id, Intent, Result, Snapshot, Speaker, ToolResult};
use subcontract_store::{Identity, Letter};
use subcontract_tools::Reconciled;
use subcontract_workspace::{Spec, Workspace};
use tokio::task::JoinHandle;

use super::Driver;
use super::journal::Journal;
use super::shell::read_only;
use crate::Runtime;
use crate::runtime::blocking;

/// Of one capture's new changes, this many are compared with other writers'.
const MAX_TOUCHES: usize = 200;

pub(super) struct Captured {
    files: Snapshot,
    changes: Vec<String>,
}

impl Runtime {
    pub(crate) fn workspace_of(
        &self,
        agent: Id,
        root: Id,
        contract: &Arc<Contract>,
        start: Option<Snapshot>,
    ) -> Workspace {
        let contract =
            if has_nowhere_to_write(contract, &start) { read_only(contract) } else { Arc::clone(contract) };
        self.workspaces.workspace(Spec { agent, root, contract, start })
    }

    /// Siblings that have nowhere to write share one read-only contract.
    pub(super) fn own_workspace(
        &self,
        agent: &Identity,
        contract: &Arc<Contract>,
        start: Option<Snapshot>,
    ) -> Workspace {
        let shared = has_nowhere_to_write(contract, &start).then(|| {
            self.contracts.get_or(format!("{}, read-only", agent.contract), || {
                Arc::unwrap_or_clone(read_only(contract))
            })
        });
        self.workspace_of(agent.id, agent.root, shared.as_ref().unwrap_or(contract), start)
    }

    /// Does away with a workspace that belongs to no agent.
    pub(crate) async fn drop_scratch(&self, project: &Path, owner: Id, workspace: Workspace) -> Result<()> {
        workspace.close(true).await?;
        self.workspaces.discard(project, owner).await
    }
}

fn has_nowhere_to_write(contract: &Contract, start: &Option<Snapshot>) -> bool {
    start.is_none() && !contract.authority.in_place && !contract.authority.read_only
}

impl Driver {
    /// Whether there is a place where what it writes is kept.
    pub(super) fn has_own_files(&self) -> bool {
        self.contract.authority.in_place || self.journal.state.work.base.is_some()
    }

    /// Finds out what became of the effects that the last driver left unsettled.
    pub(super) async fn recover(&mut self) -> Result<()> {
        let recovered = self.try_recover().await;
        // An agent that is only to be stopped must be able to stop, whatever state its files are in.
        if self.control.halt.is_some() { self.tolerate(recovered).map(drop) } else { recovered }
    }

    async fn try_recover(&mut self) -> Result<()> {
        self.recover_executor().await?;
        if self.journal.travels() {
            return self.take_up_travelled_files().await;
        }
        if self.contract.authority.in_place {
            self.take_up_checkout().await?;
        } else {
            // A background job may have changed files since the last capture.
            self.has_processes = self.journal.state.has_run_commands;
        }
        let state = &self.journal.state;
        if state.steps == 0 && !state.has_run_commands {
            return Ok(());
        }
        if self.workspace.recover().await? && state.work.uncaptured {
            let text = "The machine restarted. Your changes to files in your last step were undone: look at the \
                        files, and make them again.";
            self.record(Entry::Told { by: Speaker::Runtime, text: text.into() });
        }
        let cut_off = self.journal.state.open_calls().find_map(|(number, open)| match &open.intent {
            Some(Intent::Edit(edit)) => Some((number, edit.clone())),
            _ => None,
        });
        if let Some((number, edit)) = cut_off {
            let (files, path) = (self.files(self.workspace.writing().await?, 1), edit.path.clone());
            match blocking(move || files.reconcile(&edit)).await? {
                Reconciled::NotApplied => {}
                Reconciled::Applied => self.finish_call(number, ToolResult::ok(format!("Changed {path}."))),
                Reconciled::Diverged => {
                    let text = format!(
                        "This call was interrupted, and {path} has changed since. Read it before you go on."
                    );
                    self.finish_call(number, ToolResult::failed(text));
                }
            }
        }
        if let Some((from, to)) = self.journal.state.pending_move() {
            self.move_files(&from, &to).await?;
        }
        Ok(())
    }

    /// What the user has changed while work in place was at rest must not count as the agent's.
    async fn take_up_checkout(&mut self) -> Result<()> {
        let (runtime, contract, id) = (self.runtime.clone(), Arc::clone(&self.contract), self.agent.id);
        let (workspaces, project, work) = (&runtime.workspaces, &contract.project, &self.journal.state.work);
        let Some((mut base, mut files)) = work.base.clone().zip(work.files.clone()) else { return Ok(()) };
        if work.fate.is_some() {
            [base, files] = workspaces.rebase_in_place(project, id, &base, &files).await?;
            let changes = workspaces.changes(project, &base, &files).await?;
            self.record(Entry::Based { base, files: files.clone(), changes, conflicted: false });
        }
        workspaces.begin_in_place(project, id, &files).await?;
        // Its new files were taken from the checkout, so there is nothing to move.
        if self.journal.state.moving_from.is_some() {
            self.record(Entry::Captured { files, changes: self.journal.state.work.changes.clone() });
        }
        Ok(())
    }

    /// Ends the agent's processes, and puts its files back as they were last captured.
    pub(super) async fn drop_uncaptured(&mut self) -> Result<()> {
        let files = self.journal.state.work.files.clone().filter(|_| !self.contract.authority.in_place);
        let Some(files) = files else { return Ok(()) };
        self.workspace.quiesce().await;
        match self.workspace.capture(&[]).await? {
            Some(present) if present.tree != files.tree => self.workspace.advance(&present, &files).await,
            _ => Ok(()),
        }
    }

    /// Turns a failure of the workspace into a warning. The tree stays where it is.
    pub(super) fn tolerate<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        use subcontract_core::ErrorKind::{Fenced, Store};
        match result {
            Err(error) if !matches!(error.kind, Store | Fenced) => {
                self.record(Entry::Warned { text: format!("the workspace was left as it is: {error}") });
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// A root that can write nearly always does, so its tree is made while the model thinks.
    pub(super) fn prepare_workspace(&mut self) {
        let state = &self.journal.state;
        let is_root_agent = self.agent.parent.is_none() && self.agent.kind == subcontract_core::Kind::Agent;
        if is_root_agent
            && state.work.base.is_some()
            && state.assignment.steps == 0
            && self.preparation.is_none()
        {
            let workspace = Arc::clone(&self.workspace);
            self.preparation = Some(tokio::spawn(async move { workspace.prepare().await }));
        }
    }

    pub(super) async fn move_files(&mut self, from: &Snapshot, to: &Snapshot) -> Result<()> {
        self.commit().await?;
        self.workspace.advance(from, to).await?;
        let changes = self.journal.state.work.changes.clone();
        self.record(Entry::Captured { files: to.clone(), changes });
        Ok(())
    }

    fn capture_future(&self) -> Option<impl Future<Output = Result<Captured>> + use<>> {
        let state = &self.journal.state;
        let (base, last) =
            state.work.base.clone().zip(state.work.files.clone()).filter(|_| state.moving_from.is_none())?;
        let (written, changes) = (Vec::from_iter(state.written.iter().cloned()), state.work.changes.clone());
        let (runtime, contract, workspace) =
            (self.runtime.clone(), Arc::clone(&self.contract), Arc::clone(&self.workspace));
        Some(async move {
            Ok(match workspace.capture(&written).await? {
                Some(files) if files.tree != last.tree => Captured {
                    changes: runtime.workspaces.changes(&contract.project, &base, &files).await?,
                    files,
                },
                _ => Captured { files: last, changes },
            })
        })
    }

    /// Captures the last step's changes in the background, if it may have made any.
    pub(super) fn start_capture(&self) -> Option<JoinHandle<Result<Captured>>> {
        self.journal.state.work.uncaptured.then(|| self.capture_future())?.map(tokio::spawn)
    }

    /// Brings `work.files` up to what the workspace holds now, and commits that.
    pub(super) async fn capture(&mut self) -> Result<()> {
        match self.capture_future().filter(|_| self.journal.state.work.uncaptured || self.has_processes) {
            Some(capture) => commit_capture(&mut self.journal, &self.agent, capture.await?).await,
            None => Ok(()),
        }
    }

    /// Ends the agent's processes, and captures what they left.
    pub(super) async fn quiesce(&mut self) -> Result<()> {
        if let Some(preparation) = self.preparation.take() {
            preparation.await.ok();
        }
        self.workspace.quiesce().await;
        if let Some(conversation) = self.conversation.take() {
            conversation.close().await?;
        }
        self.capture().await?;
        self.has_processes = false;
        Ok(())
    }
}

/// Records a capture, and tells the agent and any other writer at work of files that both have changed.
pub(super) async fn commit_capture(
    journal: &mut Journal,
    agent: &Arc<Identity>,
    captured: Captured,
) -> Result<()> {
    let (Captured { files, changes }, agent) = (captured, Arc::clone(agent));
    let known: std::collections::HashSet<_> = journal.state.work.changes.iter().collect();
    let fresh =
        Vec::from_iter(changes.iter().filter(|path| !known.contains(path)).take(MAX_TOUCHES).cloned());
    journal.record(Entry::Captured { files, changes });
    let tell_writers = move |commit: &mut super::journal::Commit| {
        let mut shared = std::collections::BTreeMap::<Id, Vec<&str>>::new();
        for path in &fresh {
            commit
                .touch(&agent, path)?
                .into_iter()
                .for_each(|other| shared.entry(other).or_default().push(path));
        }
        for (other, paths) in shared {
            for (recipient, writer) in [(agent.id, other), (other, agent.id)] {
                let paths = subcontract_core::text::list(&paths, 20);
                let text = format!(
                    "Agent {writer} has also changed {paths}, in its own copy. Your changes may conflict with its."
                );
                commit.post(recipient, &Letter { by: Speaker::Runtime, text })?;
            }
        }
        Ok(())
    };
    journal.commit(tell_writers).await.map(drop)
}
