//! Checks each call against the contract, and runs the tools that work on files.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::iter;
use subcontract_core::{Call, Entry, Intent, OpenCall, Result, Tool, ToolResult, text};
use subcontract_tools::Files;
use subcontract_workspace::View;
use tokio::sync::Semaphore;

use super::Driver;
use crate::runtime::blocking;
use crate::schema;

const MAX_OUTPUT_BYTES: usize = 40_000;
const MIN_OUTPUT_BYTES: usize = 1000;
const READS_AT_ONCE: usize = 8;

/// Each agent that reads holds open folders, a thread and its results. Thousands whose replies come
/// together would run the process out of files.
static READERS: Semaphore = Semaphore::const_new(128);

/// A call that the contract allows.
pub(super) struct Allowed {
    /// Its place in the reply.
    pub number: usize,
    /// Unique in the journal, which the model's id alone is not once a context has been compacted.
    pub id: String,
    pub tool: Tool,
    pub arguments: String,
    /// Set if it was started before a crash or a pause.
    pub intent: Option<Intent>,
}

/// The call's arguments, or a return with the result that says what is wrong with them.
macro_rules! arguments {
    ($call:expr) => {
        match subcontract_tools::arguments(&$call.arguments) {
            Ok(arguments) => arguments,
            Err(result) => return Ok(Some(result)),
        }
    };
}
pub(super) use arguments;

impl Driver {
    pub(super) async fn call(&mut self, batch: Vec<(usize, OpenCall)>) -> Result<()> {
        let mut calls = Vec::new();
        for (number, open) in batch {
            // Such a call comes alone.
            if let Some(tool) = self.contract.outside.iter().find(|tool| tool.name == open.call.name).cloned()
            {
                return Box::pin(self.call_outside(number, &tool, open)).await;
            }
            match self.allow(number, open) {
                Ok(call) => calls.push(call),
                Err(result) => self.finish_call(number, result),
            }
        }
        let Some(call) = calls.first() else { return Ok(()) };
        // `None` leaves the call open, or says that its result has been recorded.
        let result = match call.tool {
            Tool::Read | Tool::Grep | Tool::Glob | Tool::Fetch => return self.read(calls).await,
            Tool::Task => return Box::pin(self.delegate(calls)).await,
            Tool::Edit | Tool::Write => Box::pin(self.edit(call)).await?,
            Tool::Bash => Box::pin(self.bash(call)).await?,
            Tool::Wait => Box::pin(self.wait(call)).await?,
            Tool::Cancel => Box::pin(self.cancel(call)).await?,
            Tool::Diff => Box::pin(self.diff(call)).await?,
            Tool::Integrate => Box::pin(self.integrate(call)).await?,
            Tool::Peers => Box::pin(self.peers()).await?,
            Tool::Send => Box::pin(self.send(call)).await?,
            Tool::Ask => Box::pin(self.ask(call)).await?,
            Tool::Phase => Box::pin(self.close_phase(call)).await?,
            Tool::Report => self.report(call)?,
        };
        if let Some(result) = result {
            self.finish_call(call.number, result);
        }
        Ok(())
    }

    pub(super) fn finish_call(&mut self, call: usize, mut result: ToolResult) {
        // The copy has no spare room, and is in this thread's heap, where the transcript can reuse its place.
        result.text = self.hide_keys(result.text.as_str());
        self.record(Entry::CallFinished { call, result });
    }

    fn allow(&self, number: usize, open: OpenCall) -> Result<Allowed, ToolResult> {
        let (contract, name) = (&self.contract, text::head(&open.call.name, 100));
        let yours = || contract.tool_names().join(", ");
        let not_yours = || format!("`{name}` is not allowed by your contract. Your tools are: {}.", yours());
        let Ok(tool) = name.parse::<Tool>() else {
            if contract.definitions.iter().any(|shown| shown.name == name) {
                return Err(ToolResult::denied(not_yours()));
            }
            return Err(ToolResult::failed(format!("There is no tool `{name}`. Yours are: {}.", yours())));
        };
        let writes = matches!(tool, Tool::Edit | Tool::Write | Tool::Integrate);
        let refusal = if writes && contract.authority.read_only {
            Some(format!("You are read-only, so `{tool}` is not allowed."))
        } else if tool == Tool::Fetch && !contract.authority.network {
            Some("`fetch` is not allowed: it needs --network.".into())
        } else if !contract.tools.contains(&tool) {
            Some(not_yours())
        } else if writes && !self.has_own_files() {
            Some(format!(
                "The project is not a git repository, so `{tool}` needs --in-place. Report what you would change."
            ))
        } else if writes && !self.phase_may_write() {
            Some(format!("`{tool}` is not allowed in this phase. Close it with `phase` first."))
        } else {
            contract.team.council.as_ref().filter(|_| tool == Tool::Task).map(|council| {
                format!(
                    "You have a seat in the council {council}: work with your peers instead of delegating."
                )
            })
        };
        if let Some(refusal) = refusal {
            return Err(ToolResult::denied(refusal));
        }
        let id = self.call_id(&open.call);
        let arguments = open.call.arguments.ok_or_else(broken_arguments)?;
        Ok(Allowed { number, id, tool, arguments, intent: open.intent })
    }

    pub(super) fn call_id(&self, call: &Call) -> String {
        format!("{} of step {}", call.id, self.journal.state.steps)
    }

    /// The bytes that each of `calls` results may have, so that one step cannot fill the context.
    pub(super) fn output_limit(&self, calls: usize) -> usize {
        let a_step = self
            .contract
            .model
            .context
            .map_or(usize::MAX, |tokens| tokens as usize / 2)
            .min(3 * MAX_OUTPUT_BYTES);
        (a_step / calls.max(1)).clamp(MIN_OUTPUT_BYTES, MAX_OUTPUT_BYTES)
    }

    pub(super) fn files(&self, view: Arc<View>, calls: usize) -> Files {
        Files::new(
            view,
            Arc::clone(&self.contract),
            Arc::clone(&self.runtime.environment),
            self.output_limit(calls),
        )
    }

    async fn read(&mut self, calls: Vec<Allowed>) -> Result<()> {
        let turn = tokio::select! {
            biased;
            turn = READERS.acquire() => turn,
            () = self.control.halted() => return Ok(()),
        };
        let (files, limit) =
            (self.files(self.workspace.reading().await?, calls.len()), self.output_limit(calls.len()));
        // A fetch may take long, and others should not wait for that.
        let _turn = calls.iter().all(|call| call.tool != Tool::Fetch).then_some(turn);
        let run = |Allowed { number, tool, arguments, .. }| {
            let files = files.clone();
            async move {
                let result = match tool {
                    Tool::Read => blocking(move || files.read(&arguments)).await,
                    Tool::Grep => blocking(move || files.grep(&arguments)).await,
                    Tool::Glob => blocking(move || files.glob(&arguments)).await,
                    _ => Ok(Box::pin(subcontract_tools::fetch(&arguments, limit)).await),
                };
                (number, result)
            }
        };
        let results: Vec<_> = tokio::select! {
            results = iter(calls).map(run).buffered(READS_AT_ONCE).collect() => results,
            () = self.control.halted() => return Ok(()),
        };
        results
            .into_iter()
            .try_for_each(|(number, result)| result.map(|result| self.finish_call(number, result)))
    }

    async fn edit(&mut self, call: &Allowed) -> Result<Option<ToolResult>> {
        let (files, tool, arguments) =
            (self.files(self.workspace.writing().await?, 1), call.tool, call.arguments.clone());
        let change = match blocking(move || files.plan(tool, &arguments)).await? {
            Ok(change) => change,
            Err(refusal) => return Ok(Some(refusal)),
        };
        if !self.start_call(call.number, Intent::Edit(change.intent())).await? {
            return Ok(None);
        }
        blocking(move || change.apply()).await.map(Some)
    }

    /// Commits the intent, unless a halt has been demanded.
    pub(super) async fn start_call(&mut self, call: usize, intent: Intent) -> Result<bool> {
        let started = Entry::CallStarted { call, intent };
        self.commit_with(move |commit| {
            commit.entries.extend(commit.halt.is_none().then_some(started));
            Ok(commit.halt.is_none())
        })
        .await
    }

    fn report(&mut self, call: &Allowed) -> Result<Option<ToolResult>> {
        let schema = self.contract.schema.as_ref().expect("only a contract with a schema allows `report`");
        Ok(Some(match schema::output(schema, arguments!(call)) {
            Ok(output) => {
                self.record(Entry::Reported { output });
                ToolResult::ok("Accepted.")
            }
            Err(problems) => ToolResult::failed(problems),
        }))
    }
}

pub(super) fn broken_arguments() -> ToolResult {
    ToolResult::failed(
        "The arguments were cut off or are not a JSON object, so the call was not run. If they were long, do \
         the work in smaller parts.",
    )
}
