//! What an agent does next: a pure function of its contract and its state.

use crate::{
    Contract, Entry, Failure, FailureClass, OpenCall, Outcome, Phase, PhaseTask, Purpose, Reason, Snapshot,
    Speaker, State, Stop, Tool, Turn,
};

const MAX_RETRIES: usize = 8;
/// A server that has never answered this agent is more likely mistyped than down.
const MAX_FIRST_CONNECTIONS: usize = 2;
const MAX_THROTTLED_RETRIES: usize = 20;
const MAX_CUT_OFFS: u32 = 3;
/// How often a result goes back to the agent for one reason.
const MAX_REJECTIONS: u32 = 3;

#[derive(Debug)]
pub enum Action {
    /// A decision that needs no I/O.
    Record(Entry),
    /// Bring the workspace from one snapshot to another.
    Move {
        from: Snapshot,
        to: Snapshot,
    },
    /// Begin this phase of the flow, or do it, if it is the runtime's.
    Phase(&'static Phase),
    Request(Request),
    /// Run these calls of the last reply, together.
    Call(Vec<(usize, OpenCall)>),
    /// The model is done: hear its children, and hold the result against the contract.
    Conclude,
    Rest(Outcome),
}

#[derive(Debug)]
pub struct Request {
    pub purpose: Purpose,
    pub max_output: u64,
    /// The failure to back off from, and how many came in a row.
    pub after: Option<(Failure, u32)>,
    /// The most transcript, in bytes, that a request for a summary may hold.
    pub summary_bytes: usize,
}

/// Calls of one kind may run together; the rest run alone, in the model's order.
#[derive(Clone, Copy, PartialEq)]
enum Company {
    Reading,
    Delegating,
}

fn company(open: &OpenCall) -> Option<Company> {
    match open.call.name.parse().ok()? {
        Tool::Read | Tool::Grep | Tool::Glob | Tool::Fetch => Some(Company::Reading),
        Tool::Task => Some(Company::Delegating),
        _ => None,
    }
}

impl State {
    /// `halt` is a demand from outside that the agent come to rest.
    pub fn next(&self, contract: &Contract, halt: Option<&Outcome>) -> Action {
        // A driver ends each request that it starts, so one still in flight was lost in a crash.
        if let Turn::InFlight { reserved } = self.turn {
            return Action::Record(Entry::RequestLost { usage: reserved });
        }
        if let Some(halt) = halt {
            return Action::Rest(halt.clone());
        }
        if let Some((from, to)) = self.pending_move() {
            return Action::Move { from, to };
        }
        let assignment = &self.assignment;
        let is_wrapping_up = assignment.told_to_wrap_up == Some(assignment.max_steps);
        match &self.turn {
            Turn::Calls(_) => Action::Call(self.next_calls()),
            Turn::Answered { stop: Stop::Refusal, .. } => {
                Action::Rest(Outcome::failed(Reason::Refusal, "the model refused to go on"))
            }
            _ if self.assignments == 0 => Action::Rest(Outcome::failed(
                Reason::Executor,
                "its assignment cannot be read; give it again with `subcontract continue`",
            )),
            _ if assignment.cut_offs > MAX_CUT_OFFS => Action::Rest(Outcome::failed(
                Reason::Provider,
                "the output limit cut the reply off again and again; ask for less at a time, or raise \
                 `max_output` for this model and start a new agent",
            )),
            _ if assignment.steps >= assignment.max_steps => Action::Rest(Outcome::paused(Reason::Steps)),
            _ if self.is_last_step() && !is_wrapping_up && matches!(self.turn, Turn::Model) => {
                tell(Speaker::StepLimit, WRAP_UP)
            }
            _ if assignment.told_to_wrap_up.is_some() && !is_wrapping_up => {
                tell(Speaker::StepLimit, if self.is_last_step() { WRAP_UP } else { MORE_STEPS })
            }
            Turn::Answered { stop, is_empty } => self.judge_answer(contract, *stop, *is_empty),
            Turn::Reported => Action::Conclude,
            Turn::Model | Turn::InFlight { .. } => {
                self.phase_due(contract).map_or_else(|| self.next_request(contract), Action::Phase)
            }
        }
    }

    /// The phase of the contract's flow that is open.
    pub fn phase(&self, contract: &Contract) -> Option<&'static Phase> {
        contract.team.flow?.current(&self.assignment.phases)
    }

    fn phase_due(&self, contract: &Contract) -> Option<&'static Phase> {
        let has_begun = self.assignment.phases.last().is_some_and(|record| !record.has_ended());
        self.phase(contract).filter(|phase| !(has_begun && matches!(phase.task, PhaseTask::Agent(..))))
    }

    /// Sends a result back to the agent, or fails it if that has been tried often enough.
    pub fn reject(&self, reason: Reason, problem: &str, advice: &str) -> Result<Entry, Outcome> {
        if self.rejections(reason) >= MAX_REJECTIONS {
            return Err(Outcome::failed(reason, problem));
        }
        Ok(Entry::Rejected { reason, text: format!("You are not done: {problem}\n\n{advice}") })
    }

    fn rejections(&self, reason: Reason) -> u32 {
        self.assignment.rejections.get(&reason).copied().unwrap_or(0)
    }

    fn next_calls(&self) -> Vec<(usize, OpenCall)> {
        let mut open = self.open_calls().map(|(number, open)| (number, open.clone()));
        let mut batch = Vec::from_iter(open.next());
        if let Some(kind) = batch.first().and_then(|(_, first)| company(first)) {
            batch.extend(open.take_while(|(_, other)| company(other) == Some(kind)));
        }
        batch
    }

    fn judge_answer(&self, contract: &Contract, stop: Stop, is_empty: bool) -> Action {
        let reject = |reason, problem, advice| {
            self.reject(reason, problem, advice).map_or_else(Action::Rest, Action::Record)
        };
        match stop {
            Stop::Length => tell(Speaker::Runtime, "Your reply was cut off. Go on exactly where it stopped."),
            Stop::Pause => tell(Speaker::Runtime, "Go on."),
            _ if contract.schema.is_some() => reject(
                Reason::Schema,
                "the `report` tool was not called with a valid result.",
                "Call `report` with your result.",
            ),
            _ if is_empty => {
                reject(Reason::Empty, "the reply was empty.", "Go on, or give your final report.")
            }
            _ => Action::Conclude,
        }
    }

    fn next_request(&self, contract: &Contract) -> Action {
        if let Some(refusal) = self.refusal_of_images() {
            return Action::Record(Entry::ImagesWithdrawn { cause: refusal.message.clone() });
        }
        if let Some(outcome) = self.hopeless() {
            return Action::Rest(outcome);
        }
        let (window, failures) = (&self.window, &self.assignment.failures);
        let temporary = |failure: &&Failure| {
            matches!(failure.class, FailureClass::Retry | FailureClass::Unreachable | FailureClass::Throttled)
        };
        Action::Request(Request {
            purpose: window.purpose(contract),
            max_output: window.output_cap(contract),
            after: failures.last().filter(temporary).map(|failure| (failure.clone(), failures.len() as u32)),
            summary_bytes: window.summary_bytes(contract),
        })
    }

    /// Left in the history, a refused image would fail every later request.
    fn refusal_of_images(&self) -> Option<&Failure> {
        let last = self.assignment.failures.last().filter(|_| self.window.has_new_image)?;
        // llama.cpp refuses images with a 500.
        let names_them = last.class == FailureClass::Retry && last.message.to_lowercase().contains("image");
        (last.class == FailureClass::Fatal || names_them).then_some(last)
    }

    /// How to stop, if another request would not help.
    fn hopeless(&self) -> Option<Outcome> {
        if self.rejections(Reason::Schema) > MAX_REJECTIONS {
            return Some(Outcome::failed(Reason::Schema, self.assignment.last_result.clone()));
        }
        let failures = &self.assignment.failures;
        let last = failures.last()?;
        let count = failures.iter().filter(|failure| failure.class == last.class).count();
        let pause = || Outcome { error: Some(last.message.clone()), ..Outcome::paused(Reason::Quota) };
        let goes_on = match last.class {
            FailureClass::Quota => return Some(pause()),
            FailureClass::Throttled => return (count > MAX_THROTTLED_RETRIES).then(pause),
            FailureClass::Unreachable if self.steps == 0 => count <= MAX_FIRST_CONNECTIONS,
            FailureClass::Retry | FailureClass::Unreachable => count <= MAX_RETRIES,
            FailureClass::Overflow => self.window.can_shrink(),
            FailureClass::Reasoning => count == 1,
            FailureClass::Auth | FailureClass::Fatal => false,
        };
        (!goes_on).then(|| Outcome::failed(Reason::Provider, last.message.clone()))
    }
}

const WRAP_UP: &str = "This is your last step before a limit pauses you. Call no tool: report what you \
                       have done, what you found and what remains.";
const MORE_STEPS: &str = "You have been given more steps. Go on with the assignment.";

fn tell(by: Speaker, text: &str) -> Action {
    Action::Record(Entry::Told { by, text: text.to_owned() })
}
