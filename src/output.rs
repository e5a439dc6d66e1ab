//! Results go to stdout, and all else to stderr. No text that we were given can steer a terminal.

use std::borrow::Cow;
use std::io::{ErrorKind as IoErrorKind, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use subcontract_core::{Context, Error, Result, Status};
use subcontract_runtime::{Problem, ProblemKind, Summary};

use crate::screen;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exit(pub u8);

impl Exit {
    pub const DONE: Self = Self(0);
    pub const FAILED: Self = Self(1);
    pub const USAGE: Self = Self(2);
    pub const UNFINISHED: Self = Self(3);
    pub const CONFLICT: Self = Self(4);
    pub const STOPPED: Self = Self(130);

    /// For a command that waited for this work.
    pub fn of(work: &[Summary]) -> Self {
        let one = |summary: &Summary| match summary.status {
            // Only an integration that conflicted leaves completed work with an error.
            Status::Completed if summary.error.is_some() && !summary.integrated => Self::CONFLICT,
            Status::Completed => Self::DONE,
            Status::Failed => Self::FAILED,
            Status::Cancelled => Self::STOPPED,
            _ => Self::UNFINISHED,
        };
        let applies = |exit: &Self| work.iter().any(|summary| one(summary) == *exit);
        [Self::FAILED, Self::STOPPED, Self::CONFLICT, Self::UNFINISHED]
            .into_iter()
            .find(applies)
            .unwrap_or(Self::DONE)
    }
}

/// Escapes what a terminal would act on, but for line ends and tabs.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_active = |letter: char| {
        letter.is_control() && !matches!(letter, '\n' | '\t')
            || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_active) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        if is_active(letter) { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown.into()
}

/// Exactly these bytes, unless stdout is a terminal.
pub fn bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    let written = match stdout.is_terminal() {
        true => stdout.write_all(printable(&String::from_utf8_lossy(bytes)).as_bytes()),
        false => stdout.write_all(bytes),
    };
    match written.and_then(|()| stdout.flush()) {
        // The reader, such as `head`, has had enough.
        Err(error) if error.kind() == IoErrorKind::BrokenPipe => std::process::exit(141),
        written => written.or_system(|| "cannot write the output"),
    }
}

/// Ends the text with a line end. Empty text prints nothing.
pub fn text(text: &str) -> Result<()> {
    let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    bytes([text, line_end].concat().as_bytes())
}

pub fn json(value: &impl Serialize) -> Result<()> {
    text(&serde_json::to_string(value).or_system(|| "cannot write JSON")?)
}

pub fn value<T: Serialize>(as_json: bool, value: &T, as_text: impl FnOnce(&T) -> String) -> Result<Exit> {
    if as_json { json(value) } else { text(&printable(&as_text(value))) }.map(|()| Exit::DONE)
}

pub fn note(text: &str) {
    labelled("", Style::new(), text);
}

pub fn warn(text: &str) {
    labelled("warning: ", AnsiColor::Yellow.on_default().bold(), text);
}

pub fn error(text: &str) {
    labelled("error: ", AnsiColor::Red.on_default().bold(), text);
}

pub fn hint(text: &str) {
    labelled("hint: ", AnsiColor::Cyan.on_default().bold(), text);
}

fn labelled(label: &str, style: Style, text: &str) {
    let line = screen::wrap(&format!("{label}{}", printable(text)), screen::room(std::io::stderr(), 0), 2);
    let (label, text) = line.split_at(label.trim_end().len());
    // With stderr gone there is nowhere to say so, and the work must go on.
    anstream::stderr().write_all(format!("{style}{label}{style:#}{text}\n").as_bytes()).ok();
}

pub fn fail(failure: &Error, as_json: bool) -> Exit {
    let problem = Problem::from(failure);
    let exit = match problem.error_kind {
        ProblemKind::Usage => Exit::USAGE,
        ProblemKind::Conflict => Exit::CONFLICT,
        ProblemKind::Check | ProblemKind::System => Exit::FAILED,
    };
    error(&problem.error);
    failure.hint.iter().for_each(|text| hint(text));
    if as_json {
        json(&problem).ok();
    }
    exit
}
