//! Edits of a JSON file, which may have comments and trailing commas, that leave every other byte as it is.

use std::ops::Range;

use serde::Serialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::ser::PrettyFormatter;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use subcontract_core::{Context, Error, Result};

struct Member {
    name: String,
    start: usize,
    value: Range<usize>,
}

/// Comments and trailing commas become spaces, so an offset into this is one into the text.
fn plain(text: &str) -> Result<String> {
    let mut plain = text.to_owned();
    json_strip_comments::strip(&mut plain).or_usage(|| "this is not JSON")?;
    // A block comment has lost its line ends, by which errors are located.
    text.match_indices('\n').for_each(|(at, end)| plain.replace_range(at..=at, end));
    Ok(plain)
}

/// An error unless it is JSON or empty. Strings are not decoded: JavaScript writes some that Rust refuses.
fn is_empty(text: &str) -> Result<bool> {
    match plain(text)? {
        plain if plain.trim().is_empty() => Ok(true),
        plain => serde_json::from_str::<IgnoredAny>(&plain).map(|_| false).or_usage(|| "this is not JSON"),
    }
}

/// Null if nothing is at `path`.
pub fn read(text: &str, path: &[&str]) -> Result<Value> {
    if is_empty(text)? {
        return Ok(Value::Null);
    }
    let plain = plain(text)?;
    let (_, members, depth) = descend(&plain, path)?;
    match members.into_iter().rfind(|member| member.name == path[depth]) {
        Some(member) => {
            serde_json::from_str(&plain[member.value]).or_usage(|| format!("bad `{}`", member.name))
        }
        None => Ok(Value::Null),
    }
}

/// Puts `value` at `path`. An object is merged into the one that is there; anything else replaces.
pub fn merge(text: &str, path: &[&str], value: &Value) -> Result<String> {
    let present = read(text, path)?;
    match value {
        _ if present == *value => Ok(text.to_owned()),
        Value::Object(fields) if present.is_object() => fields
            .iter()
            .try_fold(text.to_owned(), |text, (name, value)| merge(&text, &[path, &[name]].concat(), value)),
        _ if is_empty(text)? => set(format!("{text}\n{{}}\n").trim_start(), path, value),
        _ => set(text, path, value),
    }
}

fn set(text: &str, path: &[&str], value: &Value) -> Result<String> {
    let (plain, mut text) = (plain(text)?, text.to_owned());
    let (object, members, depth) = descend(&plain, path)?;
    let value = path[depth + 1..].iter().rfold(value.clone(), |inner, name| json!({*name: inner}));
    let (unit, outer) = (indent_unit(&plain), indent_at(&plain, object.start));
    let indent =
        members.last().map_or(format!("{outer}{unit}"), |last| indent_at(&plain, last.start).to_owned());
    let is_one_line = !members.is_empty() && !plain[object.clone()].contains('\n');
    let written = if is_one_line { value.to_string() } else { pretty(&value, unit, &indent) };
    if let Some(member) = members.iter().rfind(|member| member.name == path[depth]) {
        text.replace_range(member.value.clone(), &written);
        return checked(text);
    }
    let (close, line) = (object.end - 1, if is_one_line { " ".to_owned() } else { format!("\n{indent}") });
    let end = text[..close].trim_end().len();
    let mut addition = format!("{line}{}: {written}", json!(path[depth]));
    let mut needs_comma = None;
    match members.last() {
        Some(last) if comma(&text, last.value.end..close)?.is_some() => addition.push(','),
        Some(last) => needs_comma = Some(last.value.end),
        None if text[end..close].contains('\n') => {}
        None => addition += &format!("\n{outer}"),
    }
    text.insert_str(end, &addition);
    needs_comma.into_iter().for_each(|at| text.insert(at, ','));
    checked(text)
}

/// Removes what is at `path`, and then each object above it that has nothing left.
pub fn remove(text: &str, path: &[&str]) -> Result<String> {
    if path.is_empty() || is_empty(text)? {
        return Ok(text.to_owned());
    }
    let (object, members, depth) = descend(&plain(text)?, path)?;
    let found =
        members.iter().rposition(|member| member.name == path[depth]).filter(|_| depth + 1 == path.len());
    let Some(index) = found else { return Ok(text.to_owned()) };
    let (member, close) = (&members[index], object.end - 1);
    let next = members.get(index + 1).map_or(close, |next| next.start);
    let mut separator = comma(text, member.value.end..next)?;
    if separator.is_none() && index > 0 {
        separator = comma(text, members[index - 1].value.end..member.start)?;
    }
    // The line end before it may be what ends a comment.
    let ends_line = text[member.value.end..next].contains('\n')
        || !text[..member.start].trim_end_matches([' ', '\t']).ends_with('\n');
    let start = if ends_line { text[..member.start].trim_end().len() } else { member.start };
    let mut cuts =
        Vec::from_iter(separator.map(|at| at..at + 1).into_iter().chain(Some(start..member.value.end)));
    cuts.sort_by_key(|cut| std::cmp::Reverse(cut.start));
    let mut edited = text.to_owned();
    cuts.into_iter().for_each(|cut| edited.replace_range(cut, ""));
    let inside = object.start + 1..close - (text.len() - edited.len());
    if edited[inside.clone()].trim().is_empty() {
        edited.replace_range(inside, "");
        return remove(&edited, &path[..depth]);
    }
    // A name may be there twice.
    remove(&checked(edited)?, path)
}

/// Adds `value` to the end of the list at `path`.
pub fn push(text: &str, path: &[&str], value: &Value) -> Result<String> {
    let (plain, mut text) = (plain(text)?, text.to_owned());
    let Some(last) = items(&plain, path)?.pop() else { return merge(&text, path, &json!([value])) };
    let indent = indent_at(&plain, last.start);
    let addition = match plain[..last.start].ends_with(&format!("\n{indent}")) {
        true => format!(",\n{indent}{}", pretty(value, indent_unit(&plain), indent)),
        false => format!(", {value}"),
    };
    text.insert_str(last.end, &addition);
    checked(text)
}

/// Removes the unwanted items of the list at `path`, and the list if they were its last.
pub fn remove_items(text: &str, path: &[&str], is_unwanted: impl Fn(&Value) -> bool) -> Result<String> {
    let plain = plain(text)?;
    let items = items(&plain, path)?;
    let unwanted =
        |item: &Range<usize>| serde_json::from_str(&plain[item.clone()]).is_ok_and(|item| is_unwanted(&item));
    let cut = match items.iter().rposition(unwanted) {
        None => return Ok(text.to_owned()),
        Some(_) if items.len() == 1 => return remove(text, path),
        Some(0) => items[0].start..items[1].start,
        Some(index) => items[index - 1].end..items[index].end,
    };
    remove_items(&checked([&text[..cut.start], &text[cut.end..]].concat())?, path, is_unwanted)
}

/// Where each item of the list at `path` is.
fn items(plain: &str, path: &[&str]) -> Result<Vec<Range<usize>>> {
    if read(plain, path)?.is_null() {
        return Ok(Vec::new());
    }
    let (_, members, depth) = descend(plain, path)?;
    let list =
        members.into_iter().rfind(|member| member.name == path[depth]).expect("it was just read").value;
    let items: Vec<&RawValue> = serde_json::from_str(&plain[list])
        .map_err(|_| Error::usage(format!("`{}` is not a list", path.join("."))))?;
    Ok(items.into_iter().map(|item| span(plain, item)).collect())
}

fn span(whole: &str, part: &RawValue) -> Range<usize> {
    let start = part.get().as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.get().len()
}

fn checked(text: String) -> Result<String> {
    is_empty(&text).map(|_| text).map_err(|_| Error::usage("its layout is one that cannot be edited safely"))
}

/// The innermost object on the way to `path`, its members, and how many names lead to it.
fn descend(plain: &str, path: &[&str]) -> Result<(Range<usize>, Vec<Member>, usize)> {
    let start = plain.len() - plain.trim_start().len();
    let (mut object, mut depth) = (start..start + plain.trim().len(), 0);
    loop {
        let members =
            serde_json::Deserializer::from_str(&plain[object.clone()]).deserialize_map(Members(plain));
        let members = members.map_err(|_| match depth {
            0 => Error::usage("it does not hold an object"),
            _ => Error::usage(format!("`{}` is not an object", path[..depth].join("."))),
        })?;
        match members.iter().rfind(|member| member.name == path[depth]) {
            Some(member) if depth + 1 < path.len() => (object, depth) = (member.value.clone(), depth + 1),
            _ => return Ok((object, members, depth)),
        }
    }
}

/// Holds the whole text, from which the parser borrows.
struct Members<'a>(&'a str);

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Vec<Member>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            members.push(Member {
                name: serde_json::from_str(name.get()).map_err(serde::de::Error::custom)?,
                start: span(self.0, name).start,
                value: span(self.0, value),
            });
        }
        Ok(members)
    }
}

/// Where the comma is among the spaces and comments of `gap`.
fn comma(text: &str, gap: Range<usize>) -> Result<Option<usize>> {
    // With a value after it, it is not taken for a trailing one.
    Ok(plain(&format!("{}0", &text[gap.clone()]))?.find(',').map(|at| gap.start + at))
}

fn indent_at(text: &str, offset: usize) -> &str {
    let line = &text[text[..offset].rfind('\n').map_or(0, |end| end + 1)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn indent_unit(plain: &str) -> &str {
    plain.find('"').map(|first| indent_at(plain, first)).filter(|unit| !unit.is_empty()).unwrap_or("  ")
}

fn pretty(value: &Value, unit: &str, indent: &str) -> String {
    let formatter = PrettyFormatter::with_indent(unit.as_bytes());
    let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), formatter);
    value.serialize(&mut serializer).expect("a value has a JSON form");
    String::from_utf8_lossy(&serializer.into_inner()).replace('\n', &format!("\n{indent}"))
}
