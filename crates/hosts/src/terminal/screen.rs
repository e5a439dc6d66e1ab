//! What a screen shows, and whether that means that the program is done.

use std::ops::Range;

use regex::Regex;

/// What the prompts of shells and interpreters end in.
const PROMPT_SIGNS: [char; 5] = ['$', '#', '%', '>', '❯'];
/// By how many bytes a part of the text must exceed a match in it, to be an echo and no coincidence.
const ECHO_MARGIN: usize = 4;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Screen {
    /// The scrollback and the screen, with wrapped lines joined and no blanks at the ends of lines.
    pub text: String,
    pub cursor_row: String,
    /// Nothing is shown below the cursor.
    pub is_cursor_last: bool,
    /// The program draws anywhere, as an editor does.
    pub is_full_screen: bool,
    /// The scrollback is full.
    pub may_be_cut: bool,
    pub title: String,
}

impl Screen {
    /// A pattern for the prompt that this seems to show. Only its end counts, since a shell's names its folder.
    pub fn guess_prompt(&self) -> Option<Regex> {
        let sign = self.cursor_row.chars().last().filter(|sign| PROMPT_SIGNS.contains(sign))?;
        let signs = &self.cursor_row[self.cursor_row.trim_end_matches(sign).len()..];
        // So that `50%` and a bar of `#` are not taken for it.
        let before = if sign == '%' { r"[^\d]" } else { &format!("[^{}]", regex::escape(&sign.to_string())) };
        let pattern = Regex::new(&format!("(^|{before}){}$", regex::escape(signs))).ok();
        pattern.filter(|pattern| self.shows_prompt(pattern) && self.is_cursor_last && !self.is_full_screen)
    }

    pub fn shows_prompt(&self, prompt: &Regex) -> bool {
        // A capture does not tell whether a blank follows.
        [self.cursor_row.clone(), format!("{} ", self.cursor_row)]
            .iter()
            .any(|row| prompt.find_iter(row).any(|found| found.end() >= self.cursor_row.len()))
    }

    /// The prompts of shells, Python, R, Ruby and SQL clients within a block. Progress such as `Building...` is none.
    pub fn shows_continuation(&self) -> bool {
        let row = self.cursor_row.trim();
        matches!(row, "..." | "...:" | "+")
            || row.ends_with(['>', '*'])
            || row.ends_with("-#")
            || row.ends_with("(#")
    }

    /// The lines that `earlier` did not have.
    pub fn since(&self, earlier: &Self) -> String {
        let mut old = Vec::from_iter(earlier.text.lines());
        let lines = self.text.lines();
        let new = match self.is_full_screen {
            true => {
                let is_new =
                    |line: &&str| old.iter().position(|old| old == line).map(|at| old.remove(at)).is_none();
                Vec::from_iter(lines.filter(is_new))
            }
            false => {
                let shared = lines.clone().zip(old).take_while(|(line, old)| line == old).count();
                Vec::from_iter(lines.skip(shared))
            }
        };
        new.join("\n")
    }
}

/// Whether `pattern` is found in `shown`, other than in an echo of `typed`.
pub(super) fn has_printed(pattern: &Regex, shown: &str, typed: &str) -> bool {
    let echoes = echoes(shown, typed);
    pattern.find_iter(shown).any(|found| {
        let length = found.as_str().trim_end_matches(is_layout).len();
        let begun = echoes.partition_point(|echo| echo.place.start < found.start() + length);
        !echoes[..begun].iter().rev().any(|Echo { place, is_whole }| {
            found.start() + length <= place.end && (*is_whole || place.len() >= length + ECHO_MARGIN)
        })
    })
}

/// Programs wrap what they echo, and draw boxes around it.
fn is_layout(letter: char) -> bool {
    letter.is_whitespace() || letter.is_control() || ('\u{2500}'..='\u{259f}').contains(&letter)
}

struct Echo {
    place: Range<usize>,
    /// Otherwise it is the start of the text: the program has cut it short, or is still printing it.
    is_whole: bool,
}

/// In order: wherever the text begins, and where each of its lines first stands, since prompts may part them.
fn echoes(shown: &str, typed: &str) -> Vec<Echo> {
    let bare = |text: &str| text.replace(is_layout, "");
    let letters = shown.char_indices().filter(|(_, letter)| !is_layout(*letter));
    let places = Vec::from_iter(letters.flat_map(|(at, letter)| at..at + letter.len_utf8()));
    let echo = |start: usize, length: usize, is_whole| Echo {
        place: places[start]..places[start + length - 1] + 1,
        is_whole,
    };
    let (shown, whole, mut echoes) = (bare(shown), bare(typed), Vec::new());
    let mut at = 0;
    while at < shown.len() {
        let length = shown.as_bytes()[at..].iter().zip(whole.as_bytes()).take_while(|(a, b)| a == b).count();
        let is_whole = length == whole.len();
        if length > 0 && (is_whole || length > ECHO_MARGIN) {
            echoes.push(echo(at, length, is_whole));
            at += length;
        } else {
            at += 1;
        }
    }
    let mut from = 0;
    for line in typed.lines().map(bare).filter(|line| !line.is_empty()) {
        if let Some(start) = shown[from..].find(&line).map(|at| from + at) {
            echoes.push(echo(start, line.len(), true));
            from = start + line.len();
        }
    }
    echoes.sort_by_key(|echo| echo.place.start);
    echoes
}
