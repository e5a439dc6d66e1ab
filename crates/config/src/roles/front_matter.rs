//! Markdown with a YAML header. Real headers are often not strict YAML, so each field is read on
//! its own: prose may break the rules, and a restriction may not.

use serde_json::Value;

use super::fields::{Field, Fields, is_guard};
use crate::text::{Flaw, line_at};

const HEADER_LIMIT: usize = 64 << 10;
const PROSE_FIELDS: [&str; 2] = ["description", "argument-hint"];

pub(super) struct Document<'a> {
    pub fields: Fields,
    pub body: &'a str,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Flaw> {
        let is_fence = |line: &str| line.trim_end() == "---";
        let mut lines = lines_with_offsets(text).skip_while(|(_, line)| line.trim().is_empty());
        let Some((opening, fence)) = lines.next().filter(|(_, line)| is_fence(line.trim_start())) else {
            return Err(Flaw::new(1, "a role file starts with a header between two `---` lines"));
        };
        let Some((end, closing)) = lines.find(|(_, line)| is_fence(line) || line.trim_end() == "...") else {
            return Err(Flaw::at(text, opening, "this header has no closing `---` line"));
        };
        let start = opening + fence.len();
        let header = &text[start..end];
        if header.len() > HEADER_LIMIT {
            return Err(Flaw::at(
                text,
                opening,
                format!("this header is past the limit of {HEADER_LIMIT} bytes"),
            ));
        }
        let fields = match one_by_one(header, line_at(text, start)) {
            Ok(fields) => Fields::new(fields)?,
            // Anchors, braces and an indented header make sense only as a whole.
            Err(flaw) => match yaml(header) {
                Ok(Value::Object(map)) if !header.lines().any(hides_guard) => {
                    Fields::from_map(map, text, start)?
                }
                _ => return Err(flaw),
            },
        };
        let body = text[end + closing.len()..].trim_start();
        // After a stray `---`, the rest of the header would become prose.
        let is_stray = |line: &str| {
            let is_field = line.starts_with(char::is_lowercase) || header.trim().is_empty();
            is_field && field_start(line).is_some_and(|(name, _)| is_guard(name))
        };
        if body.lines().take_while(|line| line.contains(':') || line.starts_with(' ')).any(is_stray) {
            return Err(Flaw::at(text, end, "this line ends the header before its restrictions; remove it"));
        }
        Ok(Self { fields, body: body.trim_end() })
    }

    /// For hosts whose folders also hold notes: `None` for a file with no sign of being meant as a role.
    pub fn parse_unless_documentation(text: &'a str) -> Result<Option<Self>, Flaw> {
        let is_sign = |line: &str| {
            field_start(line.trim())
                .is_some_and(|(name, _)| name.eq_ignore_ascii_case("name") || is_guard(name))
        };
        let has_fence = text.trim_start().starts_with("---");
        match Self::parse(text) {
            Ok(document) if document.fields.get(&["name"]).is_some() || document.fields.has_guard() => {
                Ok(Some(document))
            }
            Err(flaw) if has_fence || text.trim().is_empty() || text.lines().take(12).any(is_sign) => {
                Err(flaw)
            }
            _ => Ok(None),
        }
    }
}

/// The `name` of a file that cannot be read as a whole.
pub(super) fn claimed_name(text: &str) -> Option<&str> {
    text.lines().take(Fields::LIMIT).find_map(|line| {
        let (field, value) = line.split_once([':', '='])?;
        let name = without_comment(value).trim_matches(['"', '\'']);
        (field.trim_end().eq_ignore_ascii_case("name") && !name.is_empty()).then_some(name)
    })
}

fn lines_with_offsets(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |offset, line| {
        *offset += line.len();
        Some((*offset - line.len(), line))
    })
}

/// The name and the rest of a line that starts a field.
fn field_start(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.split_once(':')?;
    let name = name.trim_end().trim_matches(['"', '\'']);
    let is_name = name.starts_with(char::is_alphabetic)
        && name.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '-' | '.' | ' '));
    is_name.then_some((name, rest))
}

/// `tools:Read` or `tools = Read`, which YAML would fold into the field above.
fn hides_guard(line: &str) -> bool {
    let line = line.trim();
    line.find([':', '='])
        .is_some_and(|at| is_guard(&line[..at]) && !(line[at..] == *":" || line[at..].starts_with(": ")))
}

/// A field's name, its line, and all the text after its colon.
struct RawField<'a> {
    name: &'a str,
    line: usize,
    text: String,
}

fn one_by_one(header: &str, first_line: usize) -> Result<Vec<Field>, Flaw> {
    let mut fields: Vec<RawField> = Vec::new();
    // Claude Code writes examples into descriptions with no indentation and with `user:` lines.
    let mut in_example = false;
    for (line, text) in (first_line..).zip(header.lines()) {
        let is_example =
            fields.last().is_some_and(RawField::is_prose) && (in_example || text.starts_with('<'));
        let is_blank = text.trim().is_empty() || text.trim_start().starts_with('#');
        let continues = is_blank || is_example || text.starts_with([' ', '\t', '-', ']', '}']);
        match (fields.last_mut(), field_start(text)) {
            (_, Some((name, rest))) if !is_example || is_guard(name) => {
                fields.push(RawField { name, line, text: rest.to_owned() });
                in_example = false;
            }
            (Some(field), _) if continues => field.text.extend(["\n", text]),
            (None, _) if is_blank => {}
            _ => return Err(Flaw::new(line, "expected `field: value`, or the `---` that ends the header")),
        }
        if text.contains("example>") {
            in_example = text.rfind("<example>") > text.rfind("</example>");
        }
    }
    fields.iter().map(|field| Ok(Field::new(field.name, field.line, field.value()?))).collect()
}

impl RawField<'_> {
    fn is_prose(&self) -> bool {
        PROSE_FIELDS.iter().any(|prose| prose.eq_ignore_ascii_case(self.name))
    }

    fn value(&self) -> Result<Value, Flaw> {
        let text = self.text.trim();
        if let Some(value) = simple(text).or_else(|| simple_list(text).filter(|_| !self.is_prose())) {
            return Ok(value);
        }
        let parsed = yaml(&format!("value: {}\n", self.text)).map(|mut field| field["value"].take());
        let is_text = parsed.as_ref().is_ok_and(Value::is_string);
        let is_enclosed = parsed.as_ref().is_ok_and(|value| !value.is_string() || is_marked(text));
        if !is_enclosed || self.is_prose() && !is_text {
            let is_swallowed = |line: &str| {
                hides_guard(line) || field_start(line.trim()).is_some_and(|(name, _)| is_guard(name))
            };
            if let Some(below) = self.text.lines().skip(1).position(is_swallowed) {
                let problem = format!("this restriction is part of `{}`; start it at the margin", self.name);
                return Err(Flaw::new(self.line + below + 1, problem));
            }
        }
        if self.is_prose() && !is_text && !is_unclosed(text) && !text.starts_with('#') {
            return Ok(text.into());
        }
        parsed.map_err(|error| {
            let below = error.location().map_or(0, |location| location.line().saturating_sub(1) as usize);
            let line = self.line + below.min(self.text.trim_end().lines().count().saturating_sub(1));
            Flaw::new(
                line,
                format!("`{}` is not valid YAML; check its quotes, brackets and indentation", self.name),
            )
        })
    }
}

/// Most fields are one line of plain or quoted text, which is much cheaper to read without a YAML parser.
fn simple(text: &str) -> Option<Value> {
    if text.contains('\n') {
        return None;
    }
    if is_marked(text) {
        let quote = text.chars().next().filter(|first| matches!(first, '"' | '\''))?;
        let inside = text[1..].strip_suffix(quote)?;
        return (!inside.contains(quote) && !inside.contains('\\')).then(|| inside.into());
    }
    match without_comment(text) {
        "" | "~" | "null" => Some(Value::Null),
        plain => (!plain.contains(": ")).then(|| plain.into()),
    }
}

fn simple_list(text: &str) -> Option<Value> {
    let inside =
        text.strip_prefix('[')?.strip_suffix(']').filter(|inside| !inside.contains(['[', ']', '{', '#']))?;
    inside.split(',').map(|item| simple(item.trim()).filter(Value::is_string)).collect()
}

/// Whether a value starts with a character that means something in YAML.
fn is_marked(text: &str) -> bool {
    text.starts_with(['"', '\'', '[', '{', '|', '>', '&', '*', '!', '#', '-']) && text != "*"
}

fn without_comment(text: &str) -> &str {
    text.split_once(" #").map_or(text, |(before, _)| before).trim()
}

fn is_unclosed(text: &str) -> bool {
    let pairs = [('"', '"'), ('\'', '\''), ('[', ']'), ('{', '}')];
    pairs.iter().any(|(open, close)| text.strip_prefix(*open).is_some_and(|rest| !rest.contains(*close)))
}

fn yaml(text: &str) -> Result<Value, Box<serde_saphyr::Error>> {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(Box::new)
}
