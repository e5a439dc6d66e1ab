//! Keys are refused in a configuration file, which gets committed, shared and shown in errors.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::text::Flaw;
use crate::tool_names::fold;

const NAME_ENDINGS: [&str; 5] = ["key", "token", "secret", "password", "authorization"];
const KEY_PREFIXES: [&str; 8] = ["sk-", "sk_", "AIza", "gsk_", "xai-", "hf_", "ghp_", "github_pat_"];

pub(super) fn refuse_keys(text: &str, table: &DeTable) -> Result<(), Flaw> {
    match key_in_table(table) {
        None => Ok(()),
        Some(offset) => Err(Flaw::at(
            text,
            offset,
            "a key does not belong in this file; put it in an environment variable, and name that \
             variable in the provider's `key_env`, or as `${NAME}` for an MCP server",
        )),
    }
}

fn key_in_table(table: &DeTable) -> Option<usize> {
    table.iter().find_map(|(name, value)| {
        let folded = fold(name.get_ref());
        let is_named_key = value.get_ref().as_str().is_some_and(|text| !text.contains("${"))
            && NAME_ENDINGS.iter().any(|ending| folded.ends_with(ending));
        if is_named_key || holds_key(name.get_ref()) { Some(name.span().start) } else { key_in_value(value) }
    })
}

fn key_in_value(value: &Spanned<DeValue>) -> Option<usize> {
    match value.get_ref() {
        DeValue::String(text) => holds_key(text).then(|| value.span().start),
        DeValue::Array(items) => items.iter().find_map(key_in_value),
        DeValue::Table(table) => key_in_table(table),
        _ => None,
    }
}

/// A known prefix and a long unbroken run, which a name such as `sk-tuned-model-v2` lacks.
fn holds_key(text: &str) -> bool {
    text.split(|character: char| !character.is_ascii_alphanumeric() && !matches!(character, '-' | '_'))
        .filter(|word| KEY_PREFIXES.iter().any(|prefix| word.starts_with(prefix)))
        .any(|word| word.split(['-', '_']).any(|run| run.len() >= 16))
}
