//! What another program is told at the start of a turn.

use subcontract_core::{Contract, Entry, text};

use crate::driver::transcript::opening;

const RECAP_BYTES: usize = 60_000;
const INTERRUPTED: &str = "Your last turn was interrupted, and your files are as you left them. Look at what is \
                           done before you repeat anything, then go on with this:";

/// The last of `entries` asks for the turn. With `is_blank`, the program knows nothing of the earlier ones.
pub(super) fn briefing(contract: &Contract, entries: &[Entry], is_blank: bool) -> String {
    let (mut earlier, mut unanswered, mut turns) = (Vec::new(), Vec::new(), 0);
    for entry in entries {
        match entry {
            Entry::Assigned { preamble, prompt, .. } => {
                earlier.extend(unanswered.drain(..).map(|text| format!("[to you] {text}")));
                unanswered.push(opening(preamble, prompt));
                turns = 0;
            }
            Entry::Told { text, .. } | Entry::Rejected { text, .. } => unanswered.push(text.clone()),
            Entry::Requested { .. } => turns += 1,
            Entry::Replied { reply, .. } => {
                earlier.extend(unanswered.drain(..).map(|text| format!("[to you] {text}")));
                earlier.push(format!("[you] {}", reply.text));
                turns = 0;
            }
            _ => {}
        }
    }
    let mut parts = Vec::new();
    let is_first = earlier.is_empty() && turns == 1;
    if is_blank || is_first {
        parts.push(contract.system.clone());
        let recap = format!(
            "<earlier_conversation>\n{}\n</earlier_conversation>",
            text::clip(&earlier.join("\n\n"), RECAP_BYTES)
        );
        parts.extend((!earlier.is_empty()).then_some(recap));
    }
    parts.extend((turns > 1).then(|| INTERRUPTED.to_owned()));
    parts.append(&mut unanswered);
    if let Some(schema) = &contract.schema {
        parts.push(format!("Your last message must be only JSON that meets this JSON Schema:\n{schema}"));
    }
    parts.join("\n\n")
}
