//! The `diff` and `integrate` tools: a child's changes go into its parent's files.

use subcontract_core::{Entry, Error, Fate, Id, Result, ToolResult, text};
use subcontract_workspace::Merge;

use super::Driver;
use super::calls::{Allowed, arguments};
use super::children::Ids;
use super::delegate::refusal;
use crate::integrate::settle;

impl Driver {
    pub(super) async fn diff(&mut self, call: &Allowed) -> Result<Option<ToolResult>> {
        let arguments: Ids = arguments!(call);
        let patch = async {
            let child = self.some_descendants(&arguments).await?[0];
            self.runtime.patch(&self.runtime.store.read(move |tx| tx.agent(child)).await?).await
        };
        Ok(Some(match patch.await {
            Ok(patch) if patch.is_empty() => ToolResult::ok("It has changed nothing."),
            Ok(patch) => {
                let patch = String::from_utf8_lossy(&patch);
                ToolResult::ok(text::page(
                    &patch,
                    arguments.offset.unwrap_or(0),
                    self.output_limit(1),
                    "`diff`",
                ))
            }
            Err(error) => refusal(error)?,
        }))
    }

    pub(super) async fn integrate(&mut self, call: &Allowed) -> Result<Option<ToolResult>> {
        let mut lines = Vec::new();
        let ids = arguments!(call);
        let all = async {
            for child in self.some_descendants(&ids).await? {
                lines.push(self.integrate_child(child).await?);
            }
            Ok(())
        };
        let failure = all.await.err().map(refusal).transpose()?;
        let failed = failure.is_some();
        lines.extend(failure.map(|failure| failure.text));
        Ok(Some(ToolResult { failed, ..ToolResult::ok(lines.join("\n")) }))
    }

    async fn integrate_child(&mut self, id: Id) -> Result<String> {
        let child = self.runtime.store.read(move |tx| tx.agent(id)).await?;
        if !child.status.is_at_rest() {
            return Err(Error::conflict(format!("agent {id} is still at work")).hint("`wait` for it first"));
        }
        let work = &child.standing.work;
        // A crash may have come between the merge and this call's result.
        if work.fate == Some(Fate::Merged(self.agent.id)) {
            return Ok(format!("Agent {id} is integrated already: {}.", text::list(&work.changes, 30)));
        }
        if !work.is_pending() {
            return Ok(format!("Agent {id} has no changes to integrate."));
        }
        self.capture().await?;
        let (runtime, contract, own) =
            (self.runtime.clone(), self.contract.clone(), self.journal.state.work.clone());
        let (project, workspaces) = (&contract.project, &runtime.workspaces);
        let (base, theirs) = runtime.offered(id, &*runtime.contract(&child).await?, work).await?;
        let (own_base, mut ours) =
            own.base.zip(own.files).ok_or_else(|| Error::usage("you have no files of your own"))?;
        let mut checkout = None;
        if contract.authority.in_place {
            checkout = Some(workspaces.lock_checkout(project).await?);
            ours = workspaces.snapshot(project, self.agent.id).await?;
        }
        let files = match workspaces.merge(project, self.agent.id, &base, &ours, &theirs).await? {
            Merge::Clean(files) => files,
            Merge::Conflict { files, .. } => {
                return Err(Error::conflict(format!(
                    "agent {id} conflicts with your files in {}, and nothing of it was integrated",
                    text::list(&files, 30)
                ))
                .hint("`task` with `continue_from` gives it your present files, with the conflicts marked for it to resolve"));
            }
        };
        let changes = workspaces.changes(project, &own_base, &files).await?;
        let taken = workspaces.changes(project, &ours, &files).await?;
        if checkout.is_some() {
            workspaces.land(project, &ours, &files).await?;
            self.record(Entry::Captured { files, changes });
        } else {
            self.record(Entry::Based { base: own_base, files, changes, conflicted: own.conflicted });
        }
        self.commit_with(move |commit| settle(commit, &child, Fate::Merged(commit.agent))).await?;
        if let Some((from, to)) = self.journal.state.pending_move() {
            self.move_files(&from, &to).await?;
        }
        Ok(format!("Integrated agent {id}: {}.", text::list(&taken, 30)))
    }
}
