//! The keys that put a text into a program as text.

use subcontract_core::{Error, Result};

const PASTE_START: &str = "\x1b[200~";
const PASTE_END: &str = "\x1b[201~";
/// Ctrl-C, Ctrl-Q, Ctrl-S, Ctrl-Z and Ctrl-\, on which a terminal acts even within a paste.
const ACTING: [char; 5] = ['\x03', '\x11', '\x13', '\x1a', '\x1c'];
/// The system drops what a line has beyond this.
const MAX_LINE_BYTES: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };

/// How a program takes its input.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    /// It has asked for pastes to be marked, and takes what is in one as text.
    Pastes,
    /// The system collects each line for it. After `quote`, any key is text.
    Lines {
        quote: u8,
    },
    Keys,
}

/// Refuses what would not arrive as it was written.
pub(super) fn keys(text: &str, reading: Reading) -> Result<Vec<u8>> {
    let is_control = |letter: char| letter.is_ascii_control() && !matches!(letter, '\n' | '\t');
    let refuse = |letter: char| {
        let code = u32::from(letter);
        Err(Error::usage(format!(
            "the text holds the control character {code:#04x}, which would act as a key here"
        ))
        .hint(format!("write it as the program's own escape, such as \\x{code:02x}")))
    };
    match reading {
        Reading::Pastes if text.contains(PASTE_END) => refuse('\x1b'),
        Reading::Pastes => (text.chars().find(|letter| ACTING.contains(letter)))
            .map_or_else(|| Ok([PASTE_START, text, PASTE_END].concat().into()), refuse),
        Reading::Keys => {
            text.chars().find(|letter| is_control(*letter)).map_or_else(|| Ok(text.into()), refuse)
        }
        Reading::Lines { .. } if text.lines().any(|line| line.len() > MAX_LINE_BYTES) => {
            Err(Error::usage(format!("this program's terminal takes at most {MAX_LINE_BYTES} bytes a line"))
                .hint("break the line up, or put the text in a file"))
        }
        Reading::Lines { quote } => {
            let quoted = |byte: u8| is_control(byte.into()).then_some(quote).into_iter().chain([byte]);
            Ok(text.bytes().flat_map(quoted).collect())
        }
    }
}
