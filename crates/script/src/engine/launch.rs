//! Hands calls to the host, once the intent is durable, and takes their ends back.

use serde_json::{Value, json};
use subcontract_core::{Context, ErrorKind, Reason, Result, Usage, text};
use tokio::task::JoinError;

use super::{Call, Engine};
use crate::request::Work;
use crate::{
    AgentCall, AgentEnd, Attempt, CallError, CallKind, CallResult, CommandCall, CommandEnd, Conflict, Edits,
    End, Host,
};

/// The others wait unrecorded, so that a crash loses only commands that had really started.
const COMMANDS_AT_ONCE: usize = 8;
const MAX_COMMAND_OUTPUT: usize = 256 * 1024;

pub enum Launch {
    Attempt(u32),
    Resolution(u32, Box<Conflict>),
}

/// A live attempt's end, which is not recorded yet.
pub struct Finish {
    pub end: End,
    /// What the script is to get.
    pub value: Value,
    /// A person's answer did not fit the question.
    pub misunderstood: bool,
}

impl Finish {
    fn new(call: Attempt, result: CallResult) -> Self {
        let value = if let CallResult::Value(value) = &result { value.clone() } else { Value::Null };
        let end = End { call, result, agent: None, usage: Usage::default(), edits: None };
        Self { end, value, misunderstood: false }
    }

    pub fn lost_command(call: Attempt) -> Self {
        let message = "the run was interrupted during this command, so its outcome is unknown; check what \
                       it did, because a plain `resume` of the ended run runs it again"
            .into();
        Self::new(call, CallResult::Failed(CallError { reason: Some(Reason::Crash), message }))
    }

    fn of_agent(call: Attempt, ended: AgentEnd) -> Self {
        let (result, value, edits) = match ended.result.map(|report| report.into_value()) {
            Ok(value) => (CallResult::reported(&value), value, ended.edits),
            Err(error) => (CallResult::Failed(error), Value::Null, None),
        };
        let end = End { call, result, agent: Some(ended.agent), usage: ended.usage, edits };
        Self { end, value, misunderstood: false }
    }

    fn of_command(call: Attempt, started: CommandCall, ended: CommandEnd) -> Self {
        let code = match ended.result {
            Ok(code) => code,
            Err(error) => {
                let message = format!("{}\n{}", error.message, text::tail(&ended.output, 2000));
                return Self::new(
                    call,
                    CallResult::Failed(CallError { message: message.trim().into(), ..error }),
                );
            }
        };
        let output = text::clip(&ended.output, MAX_COMMAND_OUTPUT);
        let value = json!({ "ok": code == 0, "exitCode": code, "output": output });
        let mut finish = Self::new(call, CallResult::Value(value));
        if code == 0 {
            finish.end.edits = started.files.zip(ended.files).map(|(base, files)| Edits { base, files });
        }
        finish
    }
}

impl<H: Host> Engine<H> {
    pub(super) fn queue(&mut self, id: u32, kind: CallKind) {
        match kind {
            CallKind::Command => self.queued_commands.push_back(id),
            CallKind::Agent | CallKind::Checkpoint => self.launches.push(Launch::Attempt(id)),
        }
    }

    pub(super) async fn commit_and_launch(&mut self) -> Result<()> {
        let mut launches = Vec::new();
        if !self.is_stopping() {
            launches.append(&mut self.launches);
            let room = (COMMANDS_AT_ONCE - self.running_commands).min(self.queued_commands.len());
            launches.extend(self.queued_commands.drain(..room).map(Launch::Attempt));
            self.running_commands += room;
        }
        for launch in &launches {
            if let Launch::Attempt(id) = launch {
                self.uncommitted.push(self.calls[id].record());
            }
        }
        if !self.uncommitted.is_empty() {
            self.uncommitted.iter().for_each(|record| self.progress.apply(record));
            self.host.append(std::mem::take(&mut self.uncommitted)).await?;
        }
        for launch in launches {
            match launch {
                Launch::Attempt(id) => self.start(id),
                Launch::Resolution(id, conflict) => {
                    let (host, attempt) = (self.host.clone(), self.calls[&id].attempt.clone());
                    self.spawn(
                        id,
                        async move { Ok(Finish::of_agent(attempt, host.resolve(*conflict).await?)) },
                    );
                }
            }
        }
        Ok(())
    }

    pub(super) fn collect(&mut self, joined: Result<(u32, Result<Finish>), JoinError>) -> Result<()> {
        let (id, finish) = joined.or_system(|| "a call of the run crashed")?;
        let call = &self.calls[&id];
        self.running_commands -= usize::from(call.request.kind() == CallKind::Command);
        match finish {
            Ok(mut finish) => {
                // An end that leaves the files as the call got them needs no snapshots in its record.
                let start = call.files.as_ref().map(|files| &files.tree);
                finish.end.edits.take_if(|edits| edits.is_empty() && Some(&edits.base.tree) == start);
                self.finished.push_back((id, finish));
            }
            Err(error) if error.kind == ErrorKind::Usage => {
                self.fault.get_or_insert(format!("{}: {error}", call.request.place));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn start(&mut self, id: u32) {
        let Call { request, attempt, files, fork, .. } = &self.calls[&id];
        let (host, attempt, files) = (self.host.clone(), attempt.clone(), files.clone());
        let (key, timeout) = (attempt.spawn_key(), request.timeout());
        match &request.work {
            Work::Agent { prompt, terms } => {
                let call = AgentCall {
                    key,
                    label: request.label.clone(),
                    phase: request.phase.clone(),
                    prompt: prompt.clone(),
                    terms: (**terms).clone(),
                    files,
                    fork: *fork,
                    apart: request.apart,
                    timeout,
                    role_folders: request.role_folders.clone(),
                };
                self.spawn(id, async move { Ok(Finish::of_agent(attempt, host.agent(call).await?)) });
            }
            Work::Command(command) => {
                let call = CommandCall { key, command: command.clone(), files, timeout };
                self.spawn(id, async move {
                    let ended = host.command(call.clone()).await?;
                    Ok(Finish::of_command(attempt, call, ended))
                });
            }
            Work::Checkpoint(checkpoint) => {
                let checkpoint = checkpoint.clone();
                self.spawn(id, async move {
                    let answer = host.ask(checkpoint.question(key, timeout)).await?;
                    let result = checkpoint.read(answer);
                    let misunderstood = result.is_none();
                    Ok(Finish {
                        misunderstood,
                        ..Finish::new(attempt, result.unwrap_or(CallResult::Unanswered))
                    })
                });
            }
        }
    }

    fn spawn(&mut self, id: u32, work: impl Future<Output = Result<Finish>> + Send + 'static) {
        // Unboxed, the task would have room for it twice: as captured, and as awaited.
        let work = Box::pin(work);
        self.tasks.spawn(async move { (id, work.await) });
    }
}
