//! Edits of one table in a TOML file, which keep the rest of it: comments and order too.

use serde_json::Value;
use subcontract_core::{Error, Id, Result};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike};

/// The list to which the user may add names of their own.
const SHARED_LIST: &str = "env_vars";

/// Merges `entry` into the table `section.name`; with no entry, removes the table.
pub fn edit(text: &str, section: &str, name: &str, entry: Option<&Value>) -> Result<String> {
    let mut document = parse(text)?;
    let unchanged = document.to_string();
    let is_there = document.get(section).and_then(|section| section.get(name)).is_some();
    let edited = match entry {
        None if !is_there => return Ok(text.to_owned()),
        None => remove(document, section, name)?,
        Some(entry) => {
            // As text, a new table goes below the comments that end the file.
            if !is_there && let Some(appended) = append(text, section, name, entry)? {
                return Ok(appended);
            }
            merge(table(table(document.as_table_mut(), section)?, name)?, entry)?;
            document.to_string()
        }
    };
    Ok(if edited == unchanged { text.to_owned() } else { edited })
}

/// Leaves out the library's excerpt of the line, which could hold a key.
fn parse(text: &str) -> Result<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        Error::usage(format!("this is not TOML: {} at line {line}", error.message().trim()))
    })
}

/// `None` where the section is written in a way that no header can add to.
fn append(text: &str, section: &str, name: &str, entry: &Value) -> Result<Option<String>> {
    let mut fields = DocumentMut::new();
    merge(fields.as_table_mut(), entry)?;
    let gap = if text.is_empty() { "" } else { "\n" };
    let appended = format!("{text}{gap}[{section}.{name}]\n{fields}");
    Ok(parse(&appended).is_ok_and(|document| document[section].is_table()).then_some(appended))
}

fn table<'a>(parent: &'a mut dyn TableLike, name: &str) -> Result<&'a mut dyn TableLike> {
    if parent.get(name).is_none() {
        parent.insert(name, toml_edit::value(InlineTable::new()));
    }
    let table = parent.get_mut(name).and_then(Item::as_table_like_mut);
    table.ok_or_else(|| Error::usage(format!("`{name}` is not a table")))
}

fn merge(into: &mut dyn TableLike, entry: &Value) -> Result<()> {
    for (name, value) in entry.as_object().into_iter().flatten() {
        let old = into.get_mut(name).and_then(Item::as_value_mut);
        let mut new: toml_edit::Value = match (value, old.as_deref()) {
            (Value::Object(_), _) => {
                merge(table(into, name)?, value)?;
                continue;
            }
            (Value::Array(items), old) => {
                let old = old.and_then(toml_edit::Value::as_array);
                let (ours, theirs) = (items.iter().filter_map(Value::as_str), || old.into_iter().flatten());
                if name == SHARED_LIST {
                    let mut list = old.cloned().unwrap_or_default();
                    list.extend(ours.filter(|item| theirs().all(|known| known.as_str() != Some(item))));
                    list.into()
                } else if theirs().map(toml_edit::Value::as_str).eq(ours.clone().map(Some)) {
                    continue;
                } else {
                    Array::from_iter(ours).into()
                }
            }
            (text, Some(old)) if text.as_str() == old.as_str() => continue,
            (text, _) => text.as_str().unwrap_or_default().into(),
        };
        match old {
            Some(old) => {
                *new.decor_mut() = old.decor().clone();
                *old = new;
            }
            None => drop(into.insert(name, Item::Value(new))),
        }
    }
    Ok(())
}

/// The library counts the comments above a table as the table's. They are the user's, so they stay.
fn remove(mut document: DocumentMut, section: &str, name: &str) -> Result<String> {
    let mut comments = None;
    if let Some(decor) = document[section][name].as_table_mut().map(Table::decor_mut) {
        let above = decor.prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default();
        let above = above.strip_suffix("\n\n").map_or(above.to_owned(), |above| format!("{above}\n"));
        let mark = format!("# {}\n", Id::random());
        decor.set_prefix(&mark);
        comments = document.to_string().find(&mark).filter(|_| above.contains('#')).map(|at| (at, above));
    }
    table(document.as_table_mut(), section)?.remove(name);
    let mut text = document.to_string();
    if let Some((at, above)) = comments {
        // A table of ours that stood further up has moved this place.
        let line_start = text[..text.floor_char_boundary(at)].rfind('\n').map_or(0, |end| end + 1);
        text.insert_str(line_start, &above);
    }
    parse(&text).map(|_| text)
}
