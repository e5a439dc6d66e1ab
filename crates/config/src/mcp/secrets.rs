//! Which of the values that a server is given are secrets. To hide them all would garble its
//! answers, since most are paths and plain words.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use url::Url;

const NAME_PARTS: [&str; 7] = ["key", "token", "secret", "pass", "auth", "credential", "cookie"];
/// A shorter value, such as `true` or `none`, turns up everywhere.
const SHORTEST: usize = 6;
const SHORTEST_RANDOM_RUN: usize = 16;

#[derive(Default)]
pub(super) struct Secrets(BTreeSet<String>);

impl Secrets {
    pub fn consider(&mut self, name: &str, value: &str) {
        let (name, value) = (name.to_ascii_lowercase(), value.trim());
        if let Some(url) = Url::parse(value).ok().filter(Url::has_host) {
            return self.consider_url(&url);
        }
        let is_random = |run: &str| {
            run.len() >= SHORTEST_RANDOM_RUN
                && run.contains(char::is_numeric)
                && run.contains(char::is_alphabetic)
        };
        let looks_random =
            !value.starts_with('/') && value.split(|letter: char| !letter.is_alphanumeric()).any(is_random);
        if looks_random || NAME_PARTS.iter().any(|part| name.contains(part)) {
            // The last word is what counts in `Bearer TOKEN`.
            let forms = [value, value.rsplit(' ').next().unwrap_or(value)];
            self.0.extend(forms.into_iter().filter(|form| form.len() >= SHORTEST).map(String::from));
        }
    }

    pub fn consider_url(&mut self, url: &Url) {
        self.consider("password", url.password().unwrap_or_default());
        self.consider("", url.username());
        url.path().split('/').for_each(|segment| self.consider("", segment));
        url.query_pairs().for_each(|(name, value)| self.consider(&name, &value));
        let as_sent = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
        as_sent.for_each(|(name, value)| self.consider(name, value));
    }

    /// Knows `--token VALUE`, `--token=VALUE`, `TOKEN=VALUE` and `Authorization: VALUE`.
    pub fn consider_arguments(&mut self, arguments: &[String]) {
        let mut flag = "";
        for argument in arguments {
            if !argument.starts_with('-') {
                self.consider(flag, argument);
            }
            let pair = argument.split_once('=').or(argument.split_once(": "));
            pair.inspect(|(name, value)| self.consider(name, value));
            flag = if argument.starts_with('-') && pair.is_none() { argument } else { "" };
        }
    }

    /// So that no part of a secret is left around a shorter one inside it.
    pub fn longest_first(self) -> Vec<String> {
        let mut secrets = Vec::from_iter(self.0);
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        secrets
    }
}
