//! Keeping keys out of journals and requests. One may lie in any file, and any program may print it.

use std::cmp::Reverse;

use subcontract_core::Contract;

use super::Driver;
use crate::Runtime;

/// A shorter value of a variable that only looks like a key's is a placeholder, and may well be ordinary text.
const SHORTEST_KEY: usize = 20;
const SHORTEST_SECRET: usize = 8;
const KEY_ENDINGS: [&str; 2] = ["_KEY", "_TOKEN"];
/// In the names of the variables that an executor is given.
const SECRET_WORDS: [&str; 4] = ["KEY", "TOKEN", "SECRET", "PASSWORD"];
const STORE_URL: &str = "SUBCONTRACT_STORE_URL";
const STORE_PASSWORD: &str = "PGPASSWORD";

impl Runtime {
    /// `tokens` are those of an executor's login.
    pub(crate) fn hide_keys(&self, contract: &Contract, tokens: &[String], mut text: String) -> String {
        let names = self.environment.variables.keys().map(String::as_str);
        let values = names.filter_map(|name| Some((name, self.environment.variable(name)?)));
        let mut keys = Vec::from_iter(values.filter(|(name, value)| is_secret(contract, name, value)));
        let password = self.environment.variable(STORE_URL).and_then(password_in);
        keys.extend(password.filter(|password| is_distinct(password)).map(|password| (STORE_URL, password)));
        keys.extend(tokens.iter().map(|token| ("a login token", token.as_str())));
        // One may be part of another.
        keys.sort_by_key(|(_, key)| Reverse(key.len()));
        for (name, key) in keys {
            if text.contains(key) {
                text = text.replace(key, &format!("[hidden: the value of {name}]"));
            }
        }
        text
    }
}

impl Driver {
    pub(super) fn hide_keys(&self, text: impl Into<String>) -> String {
        self.runtime.hide_keys(&self.contract, &self.tokens.all(), text.into())
    }
}

fn is_secret(contract: &Contract, name: &str, value: &str) -> bool {
    let is_given = contract.executor.iter().flat_map(|executor| &executor.env).any(|given| given == name);
    if is_given && SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word)) {
        value.len() >= SHORTEST_SECRET
    } else if [STORE_URL, STORE_PASSWORD].contains(&name) {
        is_distinct(value)
    } else {
        let is_own = contract.model.endpoint.key_env.as_deref() == Some(name);
        value.len() >= SHORTEST_KEY && (is_own || KEY_ENDINGS.iter().any(|end| name.ends_with(end)))
    }
}

/// Hiding a password such as `postgres` would garble every file that has the word.
fn is_distinct(password: &str) -> bool {
    let is_a_word = password.len() < SHORTEST_KEY && password.bytes().all(|byte| byte.is_ascii_lowercase());
    password.len() >= SHORTEST_SECRET && !is_a_word
}

fn password_in(url: &str) -> Option<&str> {
    Some(url.split_once("://")?.1.rsplit_once('@')?.0.split_once(':')?.1)
}
