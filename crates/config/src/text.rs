//! Reading the text files that people write.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::UTF_8;
use serde::de::DeserializeOwned;
use subcontract_core::{Context, Error, Result};

/// A file's text with LF line ends: UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let name = || printable(path.display());
    let cannot_read = || format!("cannot read {}", name());
    let too_large = || {
        Error::usage(format!("{} is larger than the limit of {limit} bytes", name())).hint("make it smaller")
    };
    let file = File::open(path)
        .or_usage(cannot_read)
        .map_err(|error| error.hint("check the path, and that you may read it"))?;
    let size = file.metadata().or_usage(cannot_read)?.len();
    if size > limit {
        return Err(too_large());
    }
    // A pipe has no size, so the read is bounded too.
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(limit.saturating_add(1)).read_to_end(&mut bytes).or_usage(cannot_read)?;
    if bytes.len() as u64 > limit {
        return Err(too_large());
    }
    let (text, _, malformed) = UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        let line = line_at(&text, text.find(['\0', char::REPLACEMENT_CHARACTER]).unwrap_or(0));
        return Err(Flaw::new(line, "this is not UTF-8 text; save the file as UTF-8").in_file(path));
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() })
}

/// A JSON file, which may hold comments and trailing commas.
pub fn read_json(path: &Path, limit: u64) -> Result<serde_json::Value> {
    parse_json(path, read_text(path, limit)?).map(|(value, _)| value)
}

/// JSON that may hold comments, and its text with those blanked. An error repeats no value, which could be a key.
pub(crate) fn parse_json<T: DeserializeOwned>(path: &Path, mut text: String) -> Result<(T, String)> {
    json_strip_comments::strip(&mut text).map_err(|error| Flaw::new(1, error.to_string()).in_file(path))?;
    match serde_json::from_str(&text) {
        Ok(value) => Ok((value, text)),
        Err(error) if error.is_data() => {
            Err(Flaw::new(error.line(), "this value has the wrong type").in_file(path))
        }
        Err(error) => {
            Err(Flaw::in_syntax(&text, error.line(), format!("this is not valid JSON: {error}"))
                .in_file(path))
        }
    }
}

/// What is wrong on one line of a file.
pub(crate) struct Flaw {
    line: usize,
    message: String,
}

impl Flaw {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }

    pub fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        Self::new(line_at(text, offset), message)
    }

    /// Leaves out the library's excerpt of the line, which could hold a key.
    pub fn from_toml(text: &str, error: &toml::de::Error) -> Self {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        Self::in_syntax(
            text,
            line,
            error.message().replace("expected f64", "expected a number, without quotes"),
        )
    }

    /// Names what came along when the text was copied from a page or a chat.
    fn in_syntax(text: &str, line: usize, message: String) -> Self {
        let cause = match text.lines().nth(line.saturating_sub(1)).unwrap_or_default() {
            words if words.starts_with("```") => "; this line is a Markdown fence, so remove it",
            words if words.contains('\u{a0}') => "; this line holds a no-break space, so retype its spaces",
            _ => "",
        };
        Self::new(line, message + cause)
    }

    pub fn in_file(self, path: &Path) -> Error {
        let message = subcontract_core::text::head(&self.message, 600);
        Error::usage(printable(format!("{}:{}: {message}", path.display(), self.line)))
    }
}

pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// Escapes what a terminal would act on, so that a file's words cannot rewrite a message.
pub(crate) fn printable(text: impl ToString) -> String {
    let is_active = |character: char| {
        character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let text = text.to_string();
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

pub(crate) fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
