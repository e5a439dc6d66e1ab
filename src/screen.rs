//! Fitting text to a terminal's width. What goes to a pipe or a file is left as it is.

use std::os::fd::AsFd;

/// Narrower than this, text is left to the terminal.
const LEAST_ROOM: usize = 20;

/// The columns and rows, if the stream is a terminal that knows them.
pub fn size(stream: impl AsFd) -> Option<(usize, usize)> {
    let size = rustix::termios::tcgetwinsize(stream).ok().filter(|size| size.ws_col > 1 && size.ws_row > 2);
    size.map(|size| (size.ws_col.into(), size.ws_row.into()))
}

/// The columns that a line has after `indent`.
pub fn room(stream: impl AsFd, indent: usize) -> usize {
    let room = size(stream).map(|(columns, _)| columns.saturating_sub(indent));
    room.filter(|room| *room >= LEAST_ROOM).unwrap_or(usize::MAX)
}

pub fn cut(line: &str, columns: usize) -> String {
    match line.chars().nth(columns) {
        Some(_) => String::from_iter(line.chars().take(columns - 1)) + "…",
        None => line.to_owned(),
    }
}

/// Breaks long lines at spaces, and indents what follows by `hang` more than its line. It never breaks
/// within backticks, so that a command can be copied.
pub fn wrap(text: &str, columns: usize, hang: usize) -> String {
    let wrap_line = |line: &str| {
        let body = line.trim_start_matches(' ');
        let indent = line.len() - body.len();
        let (mut wrapped, mut used, mut is_quoted) = (line[..indent].to_owned(), indent, false);
        let words = body.split(|letter| {
            is_quoted ^= letter == '`';
            letter == ' ' && !is_quoted
        });
        for (number, word) in words.enumerate() {
            let width = word.chars().count();
            if number > 0 && used + 1 + width > columns {
                used = (indent + hang).min(LEAST_ROOM / 2);
                wrapped += &format!("\n{:used$}", "");
            } else if number > 0 {
                used += 1;
                wrapped.push(' ');
            }
            used += width;
            wrapped += word;
        }
        wrapped
    };
    Vec::from_iter(text.split('\n').map(wrap_line)).join("\n")
}
