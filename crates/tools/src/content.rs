//! What an edit or a write makes of a file's bytes. No I/O.
//!
//! A model sees neither a BOM nor carriage returns, so it is never asked to get them right.

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use memchr::memmem;

/// The most that `edit` and `write` load or make.
pub const FILE_BYTES: usize = 32 << 20;
const LINES_NAMED: usize = 5;

/// A file's text with bare line feeds, and what it takes to give its bytes back.
struct Text<'a> {
    bom: &'a [u8],
    encoding: &'static Encoding,
    /// UTF-8, or the file's own bytes where nothing says what they are.
    body: Vec<u8>,
    /// The line feeds of `body` that had a carriage return before them, ascending.
    returns: Vec<usize>,
}

impl<'a> Text<'a> {
    fn decode(bytes: &'a [u8]) -> Result<Self, String> {
        let (encoding, bom_bytes) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (bom, mut rest) = bytes.split_at(bom_bytes);
        let decoded;
        if encoding != UTF_8 {
            decoded = encoding
                .decode_without_bom_handling_and_without_replacement(rest)
                .ok_or("it starts as UTF-16 and is not")?;
            rest = decoded.as_bytes();
        }
        let (mut body, mut returns, mut copied) = (Vec::with_capacity(rest.len()), Vec::new(), 0);
        for position in memmem::find_iter(rest, b"\r\n") {
            body.extend(&rest[copied..position]);
            returns.push(body.len());
            copied = position + 1;
        }
        body.extend(&rest[copied..]);
        Ok(Self { bom, encoding, body, returns })
    }

    fn encode(&self, text: &[u8]) -> Vec<u8> {
        if self.encoding == UTF_8 {
            return [self.bom, text].concat();
        }
        let unit = if self.encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        self.bom.iter().copied().chain(String::from_utf8_lossy(text).encode_utf16().flat_map(unit)).collect()
    }

    fn is_unicode(&self) -> bool {
        str::from_utf8(&self.body).is_ok()
    }

    /// Appends a part of the body as the file had it.
    fn copy(&self, mut start: usize, end: usize, output: &mut Vec<u8>) {
        let first = self.returns.partition_point(|feed| *feed < start);
        for &feed in self.returns[first..].iter().take_while(|feed| **feed < end) {
            output.extend(&self.body[start..feed]);
            output.push(b'\r');
            start = feed;
        }
        output.extend(&self.body[start..end]);
    }

    /// Whether the line at `position` ends in CRLF; a last line with no end goes by the one before.
    fn has_return(&self, position: usize) -> bool {
        let next = memchr::memchr(b'\n', &self.body[position..]).map(|distance| position + distance);
        let feed = next.or_else(|| memchr::memrchr(b'\n', &self.body));
        feed.is_some_and(|feed| self.returns.binary_search(&feed).is_ok())
    }

    fn line_at(&self, position: usize) -> usize {
        memchr::memchr_iter(b'\n', &self.body[..position]).count() + 1
    }

    fn matches(&self, old: &str, all: bool) -> Result<Vec<usize>, String> {
        let finder = memmem::Finder::new(old);
        let Some(first) = finder.find(&self.body) else { return Err(self.why_missing(old)) };
        if all {
            return Ok(finder.find_iter(&self.body).collect());
        }
        // Matches that overlap are a choice too.
        let next = |last: &usize| finder.find(&self.body[last + 1..]).map(|distance| last + 1 + distance);
        let starts: Vec<_> = std::iter::successors(Some(first), next).take(LINES_NAMED).collect();
        if starts.len() == 1 {
            return Ok(starts);
        }
        let lines: Vec<_> = starts.iter().map(|start| self.line_at(*start).to_string()).collect();
        Err(format!(
            "old_string occurs more than once, as on lines {}. Add nearby text to pick one, or set replace_all",
            lines.join(", ")
        ))
    }

    fn why_missing(&self, old: &str) -> String {
        if !old.is_ascii() && !self.is_unicode() {
            return "it is not UTF-8, so old_string can match only its ASCII parts".into();
        }
        let first_line = old.lines().map(str::trim).find(|line| !line.is_empty());
        let near = first_line.and_then(|line| memmem::find(&self.body, line.as_bytes()));
        let near = near.map(|start| format!(", though its first line is on line {}", self.line_at(start)));
        format!(
            "old_string is not in it{}. Read the file and copy the text exactly, with its white space and \
             without line numbers",
            near.unwrap_or_default()
        )
    }
}

pub struct Edited {
    pub bytes: Vec<u8>,
    pub matches: usize,
    pub first_line: usize,
}

pub fn edit(bytes: &[u8], old: &str, new: &str, all: bool) -> Result<Edited, String> {
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    if old.is_empty() {
        return Err("old_string is empty. Give the text to replace, or use write".into());
    }
    if old == new {
        return Err("old_string and new_string are the same".into());
    }
    let text = Text::decode(bytes)?;
    let starts = text.matches(&old, all)?;

    // Text that both strings share stays the file's own, with whatever line ends it has.
    let head = shared(old.chars(), new.chars());
    let tail = shared(old[head..].chars().rev(), new[head..].chars().rev());
    let added = &new[head..new.len() - tail];
    if !added.is_ascii() && !text.is_unicode() {
        return Err("it is not UTF-8, and new_string would mix encodings. Add only ASCII, or escapes".into());
    }
    let with_returns = added.replace('\n', "\r\n");
    let (mut output, mut copied) = (Vec::with_capacity(bytes.len() + added.len()), 0);
    // The choice of line end holds up to the end of the line that it was made for.
    let (mut replacement, mut chosen_until) = (added, 0);
    for start in &starts {
        let from = start + head;
        if from >= chosen_until {
            replacement = if text.has_return(from) { &with_returns } else { added };
            chosen_until = memchr::memchr(b'\n', &text.body[from..]).map_or(usize::MAX, |end| from + end + 1);
        }
        text.copy(copied, from, &mut output);
        output.extend(replacement.as_bytes());
        copied = start + old.len() - tail;
        check_size(&output)?;
    }
    text.copy(copied, text.body.len(), &mut output);
    let bytes = text.encode(&output);
    check_size(&bytes)?;
    Ok(Edited { bytes, matches: starts.len(), first_line: text.line_at(starts[0]) })
}

/// `content` in the form of the file that it replaces: its BOM, UTF-16, and CRLF if every line had it.
pub fn write(before: Option<&[u8]>, content: String) -> Result<Vec<u8>, String> {
    let bytes = match before.map(Text::decode) {
        Some(Ok(text)) => {
            if content.contains(char::REPLACEMENT_CHARACTER) && !text.is_unicode() {
                return Err("it is not UTF-8, and content would lose the characters that read could not \
                            show. Use edit"
                    .into());
            }
            let feeds = text.line_at(text.body.len()) - 1;
            let content = if text.bom.is_empty() { &content } else { content.trim_start_matches('\u{feff}') };
            if feeds > 0 && feeds == text.returns.len() {
                text.encode(content.replace("\r\n", "\n").replace('\n', "\r\n").as_bytes())
            } else {
                text.encode(content.as_bytes())
            }
        }
        _ => content.into_bytes(),
    };
    check_size(&bytes).map(|()| bytes)
}

/// How many bytes two texts have in common at their start.
fn shared(left: impl Iterator<Item = char>, right: impl Iterator<Item = char>) -> usize {
    left.zip(right).take_while(|(left, right)| left == right).map(|(both, _)| both.len_utf8()).sum()
}

fn check_size(bytes: &[u8]) -> Result<(), String> {
    if bytes.len() > FILE_BYTES {
        return Err(format!("it would be over this tool's limit of {FILE_BYTES} bytes"));
    }
    Ok(())
}
