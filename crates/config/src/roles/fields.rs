//! The fields of a role file, whatever its syntax, with forgiving names and values.

use serde_json::Value;

use crate::text::Flaw;
use crate::tool_names::{fold, split};

/// Fields that restrict a role, folded. Losing one to a slip of the pen would widen the role.
const GUARDS: [&str; 10] = [
    "tools",
    "allowedtools",
    "disallowedtools",
    "denytools",
    "excludetools",
    "readonly",
    "permission",
    "permissions",
    "permissionmode",
    "sandboxmode",
];

pub(super) fn is_guard(name: &str) -> bool {
    GUARDS.contains(&fold(name).as_str())
}

pub(super) struct Field {
    name: String,
    folded: String,
    line: usize,
    pub value: Value,
}

impl Field {
    pub fn new(name: &str, line: usize, value: Value) -> Self {
        Self { name: name.to_owned(), folded: fold(name), line, value }
    }

    pub fn flaw(&self, problem: impl std::fmt::Display) -> Flaw {
        Flaw::new(self.line, format!("`{}` {problem}", self.name))
    }

    pub fn text(&self) -> Result<String, Flaw> {
        scalar(&self.value).ok_or_else(|| self.flaw("must be text"))
    }

    /// A list, or text with commas or spaces between the names.
    pub fn names(&self) -> Result<Vec<String>, Flaw> {
        let items = self.value.as_array().map_or(std::slice::from_ref(&self.value), Vec::as_slice);
        let texts = items.iter().map(|item| scalar(item).filter(|_| !item.is_boolean()));
        let texts: Vec<_> =
            texts.collect::<Option<_>>().ok_or_else(|| self.flaw("must be a list of names"))?;
        Ok(texts.iter().flat_map(|text| split(text)).map(str::to_owned).collect())
    }
}

/// Null is empty text.
pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Array(_) | Value::Object(_) => None,
    }
}

pub(super) fn flag(value: &Value) -> Option<bool> {
    match scalar(value)?.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// Getters take folded names; of several, the first that the file has counts.
pub(super) struct Fields(Vec<Field>);

impl Fields {
    pub const LIMIT: usize = 200;

    pub fn new(fields: Vec<Field>) -> Result<Self, Flaw> {
        if let Some(field) = fields.get(Self::LIMIT) {
            return Err(field.flaw(format_args!("is past the limit of {} fields", Self::LIMIT)));
        }
        for (position, field) in fields.iter().enumerate() {
            if fields[..position].iter().any(|earlier| earlier.folded == field.folded) {
                return Err(field.flaw("is given twice; keep one"));
            }
            if !is_guard(&field.folded) && GUARDS.iter().any(|guard| is_slip(&field.folded, guard)) {
                return Err(field.flaw("looks like a misspelt restriction; correct it, or remove it"));
            }
        }
        Ok(Self(fields))
    }

    /// For syntaxes whose reader gives no lines: a field's line is where its name first stands after `start`.
    pub fn from_map(map: serde_json::Map<String, Value>, text: &str, start: usize) -> Result<Self, Flaw> {
        let line = |name: &str| crate::text::line_at(text, start + text[start..].find(name).unwrap_or(0));
        let fields = map.into_iter().take(Self::LIMIT + 1);
        Self::new(fields.map(|(name, value)| Field::new(&name, line(&name), value)).collect())
    }

    pub fn get(&self, names: &[&str]) -> Option<&Field> {
        names.iter().find_map(|name| self.0.iter().find(|field| field.folded == *name))
    }

    pub fn has_guard(&self) -> bool {
        self.get(&GUARDS).is_some()
    }

    /// `None` also where the field is empty.
    pub fn text(&self, names: &[&str]) -> Result<Option<String>, Flaw> {
        Ok(self.get(names).map(Field::text).transpose()?.filter(|text| !text.is_empty()))
    }

    pub fn flag(&self, names: &[&str]) -> Result<Option<bool>, Flaw> {
        let read = |field: &Field| flag(&field.value).ok_or_else(|| field.flaw("must be true or false"));
        self.get(names).map(read).transpose()
    }

    /// The field's text as `read` takes it; where that fails, the error says what was `expected`.
    pub fn parsed<T>(
        &self,
        names: &[&str],
        expected: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Flaw> {
        let (Some(field), Some(text)) = (self.get(names), self.text(names)?) else { return Ok(None) };
        read(&text).map(Some).ok_or_else(|| field.flaw(format_args!("must be {expected}")))
    }
}

/// One letter added, dropped, changed or swapped.
pub(super) fn is_slip(written: &str, meant: &str) -> bool {
    // One slip leaves one end as it was, which spares most names the full comparison.
    let shares_an_end =
        written.bytes().next() == meant.bytes().next() || written.bytes().last() == meant.bytes().last();
    shares_an_end && written.len().abs_diff(meant.len()) <= 1 && strsim::osa_distance(written, meant) == 1
}
