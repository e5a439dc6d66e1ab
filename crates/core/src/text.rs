//! Bounding and hashing text.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// The longest start of `text` within `bytes`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The longest end of `text` within `bytes`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// About `bytes` of `text`, from both ends, with a mark where the middle was.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let (head, tail) = (head(text, bytes - bytes / 3), tail(text, bytes / 3));
    let left_out = text.len() - head.len() - tail.len();
    // Unlike `format!`, this leaves no spare capacity in a text that may be kept for long.
    [head, &format!("\n[{left_out} bytes left out]\n"), tail].concat().into()
}

/// Up to `bytes` of `text` from `offset` on, and then how to get the rest with `tool`.
pub fn page(text: &str, offset: usize, bytes: usize, tool: &str) -> String {
    let start = text.ceil_char_boundary(offset);
    let page = head(&text[start..], bytes);
    match start + page.len() {
        end if end == text.len() => page.to_owned(),
        end => format!("{page}\n[{} more bytes: {tool} with offset {end} gives them]", text.len() - end),
    }
}

/// The first `most` items, with commas, and how many more there are.
pub fn list(items: &[impl std::fmt::Display], most: usize) -> String {
    let shown = Vec::from_iter(items.iter().take(most).map(ToString::to_string)).join(", ");
    match items.len().saturating_sub(most) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// SHA-256, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
