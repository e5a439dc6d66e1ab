//! An agent's state: the fold of its journal. `next.rs` decides what to do with it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use crate::window::Window;
use crate::{
    Call, Entry, Failure, FailureClass, Id, Intent, Limits, Money, Observation, Outcome, PhaseRecord,
    PhaseStatus, Reason, Reply, Snapshot, Speaker, Standing, Status, Stop, ToolResult, Usage, Work, text,
};

const MAX_WARNINGS: usize = 50;
const TASK_BYTES: usize = 1500;
const PARTIAL_RESULT_BYTES: usize = 2000;

#[derive(Clone, Debug, Default)]
pub struct State {
    /// Replies in the whole conversation.
    pub steps: u32,
    /// Counts from 1.
    pub assignments: u32,
    pub assignment: Assignment,
    pub turn: Turn,
    /// Set while the agent is at rest.
    pub outcome: Option<Outcome>,
    pub warnings: Vec<String>,
    pub work: Work,
    /// Project paths that the file tools wrote: snapshots take these even where git ignores them.
    pub written: BTreeSet<String>,
    /// What the workspace still holds, while it has yet to be moved to `work.files`.
    pub moving_from: Option<Snapshot>,
    pub has_run_commands: bool,
    /// An executor's name for the conversation.
    pub session: Option<String>,
    /// What the executor has reported that it cost.
    pub session_cost: Money,
    /// Children whose results the agent has not been given.
    pub uncollected: BTreeSet<Id>,
    pub(crate) window: Window,
}

#[derive(Clone, Debug, Default)]
pub struct Assignment {
    /// The prompt, clipped, as its children are told of it.
    pub task: String,
    pub steps: u32,
    pub tool_calls: u32,
    /// How many steps it may take in all, and how many more a resume grants.
    pub(crate) max_steps: u32,
    pub(crate) grant: u32,
    /// The `max_steps` at which it was told to wrap up, until it is told otherwise.
    pub(crate) told_to_wrap_up: Option<u32>,
    pub(crate) rejections: BTreeMap<Reason, u32>,
    /// Since the last reply.
    pub(crate) failures: Vec<Failure>,
    /// Replies in a row that the output cap cut off before any whole call.
    pub(crate) cut_offs: u32,
    /// The latest text, joined with what a cut-off parted from it.
    pub(crate) text: String,
    is_text_open: bool,
    pub(crate) last_result: String,
    pub output: Option<Value>,
    /// Those that have begun, in order.
    pub phases: Vec<PhaseRecord>,
    /// The most that `phases` has held. Getting further forgives the reminders to close a phase.
    furthest_phase: usize,
}

/// Whose move it is.
#[derive(Clone, Debug, Default)]
pub enum Turn {
    #[default]
    Model,
    InFlight {
        reserved: Usage,
    },
    Calls(Vec<OpenCall>),
    /// The model spoke and called nothing.
    Answered {
        stop: Stop,
        is_empty: bool,
    },
    /// The model handed in a value that meets the schema.
    Reported,
}

#[derive(Clone, Debug)]
pub struct OpenCall {
    pub call: Call,
    pub intent: Option<Intent>,
    pub finished: bool,
}

impl State {
    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Forked { .. } => {
                let (window, written) = (std::mem::take(&mut self.window), std::mem::take(&mut self.written));
                *self = Self { steps: self.steps, window, written, ..Self::default() };
            }
            Entry::Assigned { preamble, prompt, limits } => {
                let max_steps = limits.or(Limits::DEFAULT).max_steps.unwrap_or(u32::MAX);
                self.assignments += 1;
                let task = text::clip(prompt, TASK_BYTES).into_owned();
                self.assignment = Assignment { task, max_steps, grant: max_steps, ..Assignment::default() };
                self.go_on();
                self.hear(preamble);
                self.hear(prompt);
            }
            Entry::Resumed { limits } => {
                let assignment = &mut self.assignment;
                if let Some(total) = limits.max_steps {
                    (assignment.max_steps, assignment.grant) = (total, total);
                } else if assignment.steps >= assignment.max_steps {
                    assignment.max_steps = assignment.steps.saturating_add(assignment.grant);
                }
                self.go_on();
            }
            Entry::Told { by, text } => {
                if *by == Speaker::StepLimit {
                    self.assignment.told_to_wrap_up =
                        self.is_last_step().then_some(self.assignment.max_steps);
                }
                self.hear(text);
            }
            Entry::Rejected { reason, text } => {
                *self.assignment.rejections.entry(*reason).or_default() += 1;
                self.hear(text);
            }
            Entry::Warned { text } => self.warn(text),
            Entry::Requested { reserved, .. } => self.turn = Turn::InFlight { reserved: *reserved },
            Entry::Replied { reply, usage } => self.take_reply(reply, usage),
            Entry::Compacted { text, .. } => {
                self.window.compact();
                self.assignment.failures.clear();
                self.hear(text);
            }
            Entry::RequestFailed { failure, .. } => {
                if failure.class == FailureClass::Overflow {
                    self.window.overflow();
                }
                self.assignment.failures.push(failure.clone());
                self.turn = Turn::Model;
            }
            Entry::ImagesWithdrawn { cause } => {
                self.window.has_new_image = false;
                self.assignment.failures.clear();
                self.warn(&format!(
                    "an image was left out, since the provider refused it ({cause}); if this model takes none, \
                     set `images = false` for it"
                ));
            }
            Entry::RequestLost { .. } => self.turn = Turn::Model,
            Entry::CallStarted { call, intent } => self.start_call(*call, intent),
            Entry::CallFinished { call, result } => self.finish_call(*call, result),
            Entry::Collected { child } => drop(self.uncollected.remove(child)),
            Entry::Reported { output } => {
                self.assignment.output = Some(output.clone());
                if matches!(self.turn, Turn::Answered { .. }) {
                    self.turn = Turn::Reported;
                }
            }
            Entry::Connected { session } => {
                if std::mem::replace(&mut self.session, session.clone()) != *session {
                    self.session_cost = Money(0);
                }
                self.start_command();
            }
            Entry::Observed(Observation::Said { text }) => self.assignment.text.clone_from(text),
            Entry::Observed(Observation::Called { .. }) => {
                self.assignment.tool_calls += 1;
                self.start_command();
            }
            Entry::Observed(Observation::Finished { text, .. }) => {
                self.assignment.last_result = text::clip(text, PARTIAL_RESULT_BYTES).into_owned();
            }
            Entry::Based { base, files, changes, conflicted } => {
                let held = self.moving_from.take().or(self.work.files.take());
                self.moving_from = held.filter(|held| held.tree != files.tree);
                self.work = Work {
                    base: Some(base.clone()),
                    files: Some(files.clone()),
                    changes: changes.clone(),
                    conflicted: *conflicted,
                    kept: std::mem::take(&mut self.work.kept),
                    ..Work::default()
                };
            }
            Entry::Captured { files, changes } => {
                self.moving_from = None;
                self.work.uncaptured = false;
                self.work.files = Some(files.clone());
                self.work.changes.clone_from(changes);
            }
            Entry::Kept { paths } => self.work.kept.clone_from(paths),
            Entry::Settled { fate } => {
                self.work.settle(fate.clone());
                if !self.work.is_integrated() {
                    self.moving_from = None;
                    self.written.clear();
                }
            }
            Entry::Phase(record) => {
                let Assignment { phases, furthest_phase, rejections, .. } = &mut self.assignment;
                // A phase that is opened again takes those after it back to pending.
                phases.truncate(phases.iter().take_while(|known| known.name != record.name).count());
                phases.push(record.clone());
                if phases.len() > *furthest_phase {
                    *furthest_phase = phases.len();
                    rejections.remove(&Reason::Check);
                }
            }
            Entry::Stopped(outcome) => self.outcome = Some(outcome.clone()),
            Entry::Program(_) | Entry::Script(_) | Entry::Observed(Observation::Shown { .. }) => {}
            Entry::Charged { usage } => {
                self.session_cost = self.session_cost + usage.cost.unwrap_or_default()
            }
        }
    }

    pub fn standing(&self) -> Standing {
        let completed = self.outcome.as_ref().is_some_and(|outcome| outcome.status == Status::Completed);
        Standing {
            error: self.outcome.as_ref().and_then(|outcome| outcome.error.clone()),
            report: self.report(),
            output: self.assignment.output.clone().filter(|_| completed),
            warnings: self.warnings.clone(),
            work: self.work.clone(),
            phases: self.assignment.phases.clone(),
            ..Standing::default()
        }
    }

    /// The final text; for an agent that stopped early, the best that there is.
    fn report(&self) -> Option<String> {
        let Assignment { text, last_result, .. } = &self.assignment;
        let spoke_last = matches!(self.turn, Turn::Answered { is_empty: false, .. } | Turn::Reported);
        let completed = self.outcome.as_ref()?.status == Status::Completed;
        let report = if completed || spoke_last || last_result.is_empty() {
            text.clone()
        } else {
            format!("{text}\n\n[Partial. The last tool result was:]\n{last_result}").trim_start().to_owned()
        };
        Some(report).filter(|report| !report.is_empty())
    }

    /// The calls of the last reply that have no result yet, with their numbers.
    pub fn open_calls(&self) -> impl Iterator<Item = (usize, &OpenCall)> {
        let calls = if let Turn::Calls(calls) = &self.turn { calls.as_slice() } else { &[] };
        calls.iter().enumerate().filter(|(_, open)| !open.finished)
    }

    /// Answers every open call, since no provider accepts a history with one left open.
    pub fn abandoned_calls(&self) -> Vec<Entry> {
        let answer = |(call, open): (usize, &OpenCall)| {
            let text = match &open.intent {
                None => "This call was not run: the work was stopped first.".to_owned(),
                Some(Intent::Child(child)) => format!("The work was stopped before agent {child} reported."),
                Some(_) => {
                    "This call was cut off, and its outcome is unknown. Check before you repeat it.".into()
                }
            };
            Entry::CallFinished { call, result: ToolResult::failed(text) }
        };
        self.open_calls().map(answer).collect()
    }

    /// What the workspace holds and what it should, while the two differ.
    pub fn pending_move(&self) -> Option<(Snapshot, Snapshot)> {
        self.moving_from.clone().zip(self.work.files.clone())
    }

    pub(crate) fn is_last_step(&self) -> bool {
        self.assignment.steps + 1 == self.assignment.max_steps
    }

    fn go_on(&mut self) {
        if self.outcome.take().is_some_and(|outcome| outcome.status == Status::Failed) {
            // Whatever failed is tried again, so no count or verdict of the failure may stand.
            self.assignment.rejections.clear();
            self.assignment.cut_offs = 0;
            if let Turn::Answered { stop: stop @ Stop::Refusal, .. } = &mut self.turn {
                *stop = Stop::Pause;
            }
        }
        // A flow that was cut short goes on from the phase that it was in.
        self.assignment.phases.retain(|phase| phase.status != PhaseStatus::Skipped);
        if self.assignment.phases.last().is_some_and(|phase| phase.status == PhaseStatus::Failed) {
            self.assignment.phases.pop();
        }
        self.assignment.failures.clear();
        self.window.overflows = 0;
    }

    fn hear(&mut self, text: &str) {
        self.window.add_text(text);
        // Words that arrive while calls are open follow their results.
        if !matches!(self.turn, Turn::Calls(_)) {
            self.turn = Turn::Model;
        }
        self.assignment.output = None;
    }

    fn warn(&mut self, text: &str) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.iter().any(|known| known == text) {
            self.warnings.push(text.to_owned());
        }
    }

    fn take_reply(&mut self, reply: &Reply, usage: &Usage) {
        if let Some(warning) = self.window.measure(usage) {
            self.warn(&warning);
        }
        self.steps += 1;
        let assignment = &mut self.assignment;
        assignment.steps += 1;
        assignment.tool_calls += reply.calls.len() as u32;
        assignment.failures.clear();
        let is_empty = reply.text.trim().is_empty();
        if !is_empty {
            if !assignment.is_text_open {
                assignment.text.clear();
            }
            assignment.text.push_str(&reply.text);
        }
        let was_cut_off = reply.stop == Stop::Length;
        self.window.cap_raises += u32::from(was_cut_off);
        let ran_nothing = was_cut_off && reply.calls.iter().all(|call| call.arguments.is_none());
        assignment.cut_offs = if ran_nothing { assignment.cut_offs + 1 } else { 0 };
        assignment.is_text_open =
            was_cut_off && reply.calls.is_empty() && (assignment.is_text_open || !is_empty);
        let open = |call: &Call| OpenCall { call: call.clone(), intent: None, finished: false };
        self.turn = if reply.calls.is_empty() {
            Turn::Answered { stop: reply.stop, is_empty }
        } else {
            assignment.rejections.remove(&Reason::Empty);
            Turn::Calls(reply.calls.iter().map(open).collect())
        };
    }

    fn start_call(&mut self, call: usize, intent: &Intent) {
        if let Turn::Calls(calls) = &mut self.turn
            && let Some(open) = calls.get_mut(call)
        {
            open.intent = Some(intent.clone());
        }
        match intent {
            Intent::Child(child) => drop(self.uncollected.insert(*child)),
            Intent::Edit(edit) if Path::new(&edit.path).is_absolute() => {}
            Intent::Edit(edit) => {
                self.written.insert(edit.path.clone());
                self.work.uncaptured = self.work.base.is_some();
            }
            Intent::Command => self.start_command(),
            Intent::Outside => {}
        }
    }

    fn start_command(&mut self) {
        self.has_run_commands = true;
        self.work.uncaptured = self.work.base.is_some();
    }

    fn finish_call(&mut self, call: usize, result: &ToolResult) {
        let Turn::Calls(calls) = &mut self.turn else { return };
        let Some(open) = calls.get_mut(call) else { return };
        open.finished = true;
        let denial =
            result.denied.then(|| format!("denied {}: {}", open.call.name, text::head(&result.text, 300)));
        if result.failed && !result.denied && open.call.name == crate::Tool::Report.name() {
            *self.assignment.rejections.entry(Reason::Schema).or_default() += 1;
        }
        if calls.iter().all(|open| open.finished) {
            self.turn = if self.assignment.output.is_some() { Turn::Reported } else { Turn::Model };
        }
        self.window.add_result(result);
        self.assignment.last_result = text::clip(&result.text, PARTIAL_RESULT_BYTES).into_owned();
        if let Some(denial) = denial {
            self.warn(&denial);
        }
    }
}
