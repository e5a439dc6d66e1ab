//! From a response's bytes to a bounded piece of text.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8};
use html2text::RcDom;
use subcontract_core::text;

/// So wide that a paragraph stays on one line.
const WIDTH: usize = 10_000;
const DEPTH: usize = 512;
/// Summed over a page's nodes.
const TOTAL_DEPTH: usize = 5_000_000;
const PARSE_TIME: Duration = Duration::from_secs(5);

pub fn to_text(content_type: &str, body: &[u8]) -> Result<String, String> {
    let content_type = content_type.to_ascii_lowercase();
    let label = content_type.split(';').find_map(|part| part.trim().strip_prefix("charset="));
    let encoding = label.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
    let (text, ..) = encoding.unwrap_or(UTF_8).decode(body);
    if text.contains('\0') || content_type.starts_with("application/pdf") {
        return Err("it is not text".into());
    }
    if !content_type.contains("html") {
        return Ok(text.into());
    }
    let html = Timed { bytes: text.as_bytes(), deadline: Instant::now() + PARSE_TIME };
    let config = html2text::config::plain().raw_mode(true).allow_width_overflow().no_link_wrapping();
    let dom = config.parse_html(html).ok().filter(is_shallow).ok_or("its HTML is nested too deeply")?;
    let text = config.dom_to_render_tree(&dom).and_then(|tree| config.render_to_string(tree, WIDTH));
    text.map_err(|error| format!("its HTML cannot be read: {error}"))
}

/// Rendering copies each line once for every element around it, so a small page can fill memory.
fn is_shallow(dom: &RcDom) -> bool {
    let (mut pending, mut total) = (vec![(dom.document.clone(), 0)], 0);
    while let Some((node, depth)) = pending.pop() {
        total += depth;
        if depth > DEPTH || total > TOTAL_DEPTH {
            return false;
        }
        pending.extend(node.children.borrow().iter().map(|child| (child.clone(), depth + 1)));
    }
    true
}

/// Parsing takes time by the square of a page's nesting, and can be stopped only by its input.
struct Timed<'a> {
    bytes: &'a [u8],
    deadline: Instant,
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() > self.deadline {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.bytes.read(buffer)
    }
}

pub fn part(page: &str, offset: usize, room: usize) -> Result<String, String> {
    if page.trim().is_empty() {
        return Ok("[The page has no text.]".into());
    }
    if offset >= page.len() {
        return Err(format!("offset {offset} is past its end, {}", page.len()));
    }
    Ok(text::page(page, offset, room, "fetch"))
}
