//! Commands: the agent's own, and its contract's check.

use std::sync::Arc;
use std::time::Duration;

use subcontract_core::{Authority, Contract, Error, Id, Intent, Result, ToolResult};
use subcontract_store::Answer;
use subcontract_tools::bash::{self, Bash, Ran};
use subcontract_workspace::{Tier, Workspace};

use super::Driver;
use super::calls::{Allowed, arguments};

/// How long a pause waits for a command before it ends it.
const PAUSE_GRACE: Duration = Duration::from_secs(5);
pub(super) const UNSANDBOXED: &str = "without a sandbox, which this machine lacks (--no-sandbox allows that)";

impl Driver {
    pub(super) async fn bash(&mut self, call: &Allowed) -> Result<Option<ToolResult>> {
        if call.intent.is_some() {
            return Ok(Some(ToolResult::failed(
                "This command was interrupted by a crash, and its outcome is unknown. It was not run again: check \
                 what it did before you repeat it.",
            )));
        }
        let mut command: Bash = arguments!(call);
        let needs = if self.lacks_sandbox().await {
            Some(("unsandboxed", UNSANDBOXED))
        } else {
            (command.network && !self.contract.authority.network)
                .then_some(("network", "with the network (--network allows that)"))
        };
        if let Some((subject, how)) = needs {
            match self
                .approval(&call.id, subject, format!("Run this command {how}: {}", command.command))
                .await?
            {
                None => return Ok(None),
                Some(Answer::Approved) => {}
                Some(_) => {
                    return Ok(Some(ToolResult::denied(format!("Approval to run this {how} was denied."))));
                }
            }
        }
        if let Some(left) = self.time_left().await? {
            command.timeout_s =
                Some(command.timeout_s.unwrap_or(bash::DEFAULT_TIMEOUT_S).min(left.as_secs() + 1));
        }
        let throwaway = self.throwaway_workspace();
        let _hold = if throwaway.is_some() { Some(self.runtime.hold_off_gc().await?) } else { None };
        let workspace = throwaway.as_ref().map_or(&*self.workspace, |(_, workspace)| workspace);
        let shell = workspace.shell().await?;
        let mut result = None;
        if !shell.unhidden().is_empty() {
            let paths = Vec::from_iter(shell.unhidden().iter().map(|path| path.display()));
            let text = format!(
                "in place and without mounts, commands can read {}",
                subcontract_core::text::list(&paths, 10)
            );
            self.record(subcontract_core::Entry::Warned { text });
        }
        if self.start_call(call, Intent::Command).await? {
            self.has_processes = true;
            let limit = self.output_limit(1);
            let ran = bash::run(&shell, &command, limit, self.control.halted_with_grace(PAUSE_GRACE)).await;
            result = Some(ran.result);
        }
        if let Some((owner, workspace)) = throwaway {
            drop(shell);
            self.runtime.drop_scratch(&self.contract.project, owner, workspace).await?;
        }
        // Until this is stored, a crash would make a known outcome unknown.
        if let Some(result) = result {
            self.finish_call(call.number, result);
            self.commit().await?;
        }
        Ok(None)
    }

    pub(super) async fn lacks_sandbox(&self) -> bool {
        !self.contract.authority.no_sandbox && self.runtime.workspaces.tier().await == Tier::None
    }

    /// Where commands run in a phase that may not write.
    fn throwaway_workspace(&self) -> Option<(Id, Workspace)> {
        (!self.phase_may_write()).then(|| {
            let (owner, files) = (Id::random(), self.journal.state.work.files.clone());
            (owner, self.runtime.workspace_of(owner, self.agent.root, &read_only(&self.contract), files))
        })
    }

    async fn time_left(&self) -> Result<Option<Duration>> {
        let agent = self.agent.id;
        let accounts = self.runtime.store.read(move |tx| tx.accounts(agent)).await?;
        Ok(accounts.iter().filter_map(|account| account.time_left()).min())
    }

    /// `None` if a halt cut it short.
    pub(super) async fn run_check(&mut self, check: &str) -> Result<Option<Ran>> {
        if self.lacks_sandbox().await {
            let origin = format!("the check after step {}", self.journal.state.steps);
            match self
                .approval(&origin, "unsandboxed", format!("Run the check {UNSANDBOXED}: {check}"))
                .await?
            {
                None => return Ok(None),
                Some(Answer::Approved) => {}
                Some(_) => {
                    return Err(Error::usage(format!("approval to run the check {UNSANDBOXED} was denied")));
                }
            }
        }
        let (shell, limit) = (self.workspace.shell().await?, self.output_limit(1));
        self.commit().await?;
        let ran =
            bash::run(&shell, &crate::integrate::check_command(check), limit, self.control.halted()).await;
        Ok(self.control.halt.is_none().then_some(ran))
    }
}

/// The contract, with all that is written thrown away.
pub(crate) fn read_only(contract: &Contract) -> Arc<Contract> {
    let authority =
        Authority { read_only: true, in_place: false, allow_write: Vec::new(), ..contract.authority.clone() };
    Arc::new(Contract { authority, ..contract.clone() })
}
