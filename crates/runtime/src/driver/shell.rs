//! Commands: the agent's own, and its contract's check.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use subcontract_core::{Authority, Contract, Entry, Error, Id, Intent, Result, ToolResult, text};
use subcontract_store::Answer;
use subcontract_tools::bash::{self, Bash, Ran};
use subcontract_workspace::{Shell, Tier, Workspace};

use super::Driver;
use super::calls::{Allowed, arguments};

/// How long a pause waits for a command before it ends it.
pub(super) const PAUSE_GRACE: Duration = Duration::from_secs(5);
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
        let needs = if self.lacks_sandbox().await? {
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
        let own = Arc::clone(&self.workspace);
        let workspace = throwaway.as_ref().map_or(&*own, |(_, workspace)| workspace);
        let result = match self.ready_shell(workspace).await? {
            Some(Ok(shell)) => self.run_command(call, &shell, &command).await?,
            Some(Err(failure)) => Some(ToolResult::failed(format!(
                "This command was not run, because {failure}\nLater commands run all the same."
            ))),
            None => None,
        };
        if let Some((owner, workspace)) = throwaway {
            self.runtime.drop_scratch(&self.contract.project, owner, workspace).await?;
        }
        // Until this is stored, a crash would make a known outcome unknown.
        if let Some(result) = result {
            self.finish_call(call.number, result);
            self.commit().await?;
        }
        Ok(None)
    }

    /// `None` on a halt. The inner error is a failed set-up command, which is reported only once.
    async fn ready_shell(&mut self, workspace: &Workspace) -> Result<Option<Result<Arc<Shell>>>> {
        if self.contract.workspace.setup.is_none() {
            return Ok(Some(Ok(workspace.shell().await?)));
        }
        // It goes by the last capture, and this very step may have changed a manifest.
        if self.journal.state.work.uncaptured {
            self.capture().await?;
        }
        self.has_processes = true;
        let ready = async {
            match workspace.shell().await {
                Ok(shell) => Ok(Ok(shell)),
                // Any other failure comes again.
                Err(failure) => workspace.shell().await.map(|_| Err(failure)),
            }
        };
        tokio::select! {
            ready = ready => ready.map(Some),
            () = self.control.halted_with_grace(PAUSE_GRACE) => Ok(None),
        }
    }

    async fn run_command(
        &mut self,
        call: &Allowed,
        shell: &Shell,
        command: &Bash,
    ) -> Result<Option<ToolResult>> {
        self.warn_of_gaps(shell);
        let detour = detour(&command.command, &self.contract.project, shell.tree());
        // Nothing else would keep it from the user's files.
        if let Some(detour) = detour.as_ref().filter(|_| shell.tier() == Tier::None) {
            return Ok(Some(ToolResult::denied(format!("This command was not run. {detour}"))));
        }
        if !self.start_call(call.number, Intent::Command).await? {
            return Ok(None);
        }
        self.has_processes = true;
        let limit = self.output_limit(1);
        let mut result =
            bash::run(shell, command, limit, self.control.halted_with_grace(PAUSE_GRACE)).await.result;
        result.text.extend(detour.map(|detour| format!("\n[{detour}]")));
        Ok(Some(result))
    }

    fn warn_of_gaps(&mut self, shell: &Shell) {
        let authority = &self.contract.authority;
        if !authority.in_place || authority.read_only || matches!(shell.tier(), Tier::Mounts | Tier::None) {
            return;
        }
        let mut text =
            "in place and without mounts, commands can change .git/config and .git/hooks".to_owned();
        if !shell.unhidden().is_empty() {
            let paths = Vec::from_iter(shell.unhidden().iter().map(|path| path.display()));
            text += &format!(", and can read {}", text::list(&paths, 10));
        }
        if !self.journal.state.warnings.contains(&text) {
            self.record(Entry::Warned { text });
        }
    }

    pub(super) async fn lacks_sandbox(&self) -> Result<bool> {
        Ok(!self.contract.authority.no_sandbox && self.runtime.workspaces.tier().await? == Tier::None)
    }

    /// Where commands run in a phase that may not write.
    fn throwaway_workspace(&self) -> Option<(Id, Workspace)> {
        (!self.phase_may_write()).then(|| {
            let (owner, files) = (Id::random(), self.journal.state.work.files.clone());
            (owner, self.runtime.workspace_of(owner, self.agent.root, &read_only(&self.contract), files))
        })
    }

    pub(super) async fn time_left(&self) -> Result<Option<Duration>> {
        let agent = self.agent.id;
        let accounts = self.runtime.store.read(move |tx| tx.accounts(agent)).await?;
        Ok(accounts.iter().filter_map(|account| account.time_left()).min())
    }

    /// `None` if a halt cut it short.
    pub(super) async fn run_check(&mut self, check: &str) -> Result<Option<Ran>> {
        if self.lacks_sandbox().await? {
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
        let shell = match self.ready_shell(&Arc::clone(&self.workspace)).await? {
            Some(Ok(shell)) => shell,
            Some(Err(failure)) => return Ok(Some(ToolResult::failed(failure.to_string()).into())),
            None => return Ok(None),
        };
        // What the set-up command changed is part of the work. What the check changes is not.
        self.capture().await?;
        self.has_processes = false;
        self.commit().await?;
        let (command, limit) = (crate::integrate::check_command(check), self.output_limit(1));
        let ran = bash::run(&shell, &command, limit, self.control.halted()).await;
        if ran.passed {
            self.drop_uncaptured().await?;
        }
        Ok(self.control.halt.is_none().then_some(ran))
    }
}

/// What to tell an agent whose command names the checkout, if its workspace is elsewhere.
fn detour(command: &str, checkout: &Path, tree: &Path) -> Option<String> {
    let (checkout, tree) = (checkout.to_str()?, tree.to_str()?);
    let is_of_a_name = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    let names_checkout = |part: &str| {
        part.match_indices(checkout).any(|(start, _)| {
            !part[..start].ends_with(is_of_a_name)
                && !part[start + checkout.len()..].starts_with(is_of_a_name)
        })
    };
    command.split(tree).any(names_checkout).then(|| {
        format!("To commands, {checkout} is the user's own copy, and yours is {tree}. Use paths from there, or relative ones.")
    })
}

/// The contract, with all that is written thrown away.
pub(crate) fn read_only(contract: &Contract) -> Arc<Contract> {
    let authority =
        Authority { read_only: true, in_place: false, allow_write: Vec::new(), ..contract.authority.clone() };
    Arc::new(Contract { authority, ..contract.clone() })
}
