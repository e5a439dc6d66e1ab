//! The parts of a JSON login file that a refresh changes.

use std::collections::BTreeMap;

use serde_json::Value;

/// Without case or `_`. No program runs, opens or connects to the value of one of these.
const NAMES: [&str; 11] = [
    "access",
    "accesstoken",
    "refresh",
    "refreshtoken",
    "idtoken",
    "expires",
    "expiresat",
    "expiresin",
    "expirydate",
    "refreshtokenexpiresat",
    "lastrefresh",
];

/// Values by JSON pointer.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Tokens(BTreeMap<String, Value>);

impl Tokens {
    /// A file that is not JSON, or is half written, has none.
    pub fn of(file: &[u8]) -> Self {
        let mut tokens = Self::default();
        tokens.collect("", &serde_json::from_slice(file).unwrap_or_default());
        tokens
    }

    fn collect(&mut self, pointer: &str, value: &Value) {
        for (name, value) in value.as_object().into_iter().flatten() {
            let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
            let is_word = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
            if NAMES.contains(&&*name.replace('_', "").to_lowercase())
                && (value.is_number() || value.as_str().is_some_and(is_word))
            {
                self.0.insert(pointer, value.clone());
            } else {
                self.collect(&pointer, value);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn secrets(&self) -> impl Iterator<Item = String> {
        self.0.values().filter_map(|value| value.as_str().filter(|text| text.len() >= 16).map(str::to_owned))
    }

    /// Those that differ from `agreed`, where `other` still has the agreed one.
    pub fn changed_alone(&self, agreed: &Self, other: &Self) -> Self {
        let mut changed = self.0.clone();
        changed.retain(|pointer, value| {
            agreed.0.get(pointer).is_some_and(|old| old != value && other.0.get(pointer) == Some(old))
        });
        Self(changed)
    }

    /// The file with these in place of the tokens that it has, if that changes it.
    pub fn put_into(&self, file: &[u8]) -> Option<Vec<u8>> {
        let (mut json, known): (Value, _) = (serde_json::from_slice(file).ok()?, Self::of(file));
        let mut changed = self
            .0
            .iter()
            .filter(|(pointer, new)| known.0.get(*pointer).is_some_and(|old| old != *new))
            .peekable();
        changed.peek()?;
        for (pointer, value) in changed {
            json.pointer_mut(pointer)?.clone_from(value);
        }
        serde_json::to_vec_pretty(&json).ok()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(&self.0).expect("JSON values have a JSON form")
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(serde_json::from_slice(bytes).unwrap_or_default())
    }
}
