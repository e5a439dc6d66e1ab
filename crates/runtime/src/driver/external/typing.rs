//! What is typed at a terminal program. It may run as a command, so it is only what the caller wrote, and only once.

use subcontract_core::{Entry, Outcome, Reason, Speaker};

#[derive(Default)]
pub(super) struct Typing {
    texts: Vec<String>,
    /// An earlier turn of this assignment has no answer.
    was_cut_off: bool,
    /// Another agent has written to it.
    pub has_other_mail: bool,
    /// It stands if there is nothing to type.
    pub last_answer: String,
}

impl Typing {
    /// What is due after `entries`.
    pub fn after(entries: &[Entry]) -> Self {
        let mut due = Self::default();
        for entry in entries {
            match entry {
                Entry::Assigned { prompt, .. } => {
                    due = Self { texts: vec![prompt.clone()], ..Self::default() }
                }
                Entry::Told { by: Speaker::User, text } => due.texts.push(text.clone()),
                Entry::Told { by: Speaker::Agent(_) | Speaker::Seat(_), .. } => due.has_other_mail = true,
                Entry::Requested { .. } => due = Self { was_cut_off: true, ..Self::default() },
                Entry::Replied { reply, .. } => {
                    (due.was_cut_off, due.last_answer) = (false, reply.text.clone())
                }
                _ => {}
            }
        }
        due
    }

    /// Why the assignment cannot go on.
    pub fn obstacle(&self) -> Option<Outcome> {
        let problem = if self.was_cut_off {
            "its last turn did not finish, and the text is not typed again, since it may have run already. Its \
             files are kept: see `subcontract diff`, and say what to type with `subcontract continue`"
        } else if self.texts.first().is_some_and(String::is_empty) {
            "its changes conflict, and a terminal program cannot be asked to resolve that. Its files now hold \
             the conflict markers: say what to type with `subcontract continue`"
        } else {
            return None;
        };
        Some(Outcome::failed(Reason::Executor, problem))
    }

    pub fn text(&self) -> Option<String> {
        (!self.texts.is_empty()).then(|| self.texts.join("\n"))
    }
}
