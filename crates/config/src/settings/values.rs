//! Values that check themselves as they are read, so that an error has its line.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};
use subcontract_core::{Money, ToolPatterns, ToolSet, named_enum};

use crate::{outside_patterns, parse_tools};

/// A string that is read with `FromStr`, which forgives letter case and stray spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.trim().parse().map(Self).map_err(de::Error::custom)
    }
}

named_enum! {
    pub enum Tier: "tier" {
        Small = "small",
        Medium = "medium",
        Large = "large",
    }
}

/// `PROVIDER/ID`. The id may hold further slashes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ModelName {
    pub provider: String,
    pub id: String,
}

impl FromStr for ModelName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/').map(|(provider, id)| (provider.trim(), id.trim())) {
            Some((provider, id))
                if !provider.is_empty() && !id.is_empty() && !text.trim().contains(char::is_control) =>
            {
                Ok(Self { provider: provider.to_lowercase(), id: id.to_owned() })
            }
            _ => Err("a model is written PROVIDER/ID, such as ollama/qwen3"),
        }
    }
}

impl Display for ModelName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.provider, self.id)
    }
}

#[derive(Clone, Debug)]
pub(super) enum ModelChoice {
    Tier(Tier),
    Exact(ModelName),
}

impl FromStr for ModelChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let exact = || text.parse().map(Self::Exact);
        let choice = text.parse().map(Self::Tier).or_else(|_| exact());
        choice.map_err(|_| "a model is small, medium, large or PROVIDER/ID, such as ollama/qwen3")
    }
}

/// Errors never repeat the URL, which may hold a key.
#[derive(Clone, Debug)]
pub(super) struct BaseUrl(pub String);

impl FromStr for BaseUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("a base URL is written like http://127.0.0.1:8080/v1")?;
        if !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some() {
            return Err("a base URL holds no user, password or query; name the key's variable in `key_env`");
        }
        let url = url.as_str().trim_end_matches('/');
        let routes = ["/chat/completions", "/responses", "/messages"];
        Ok(Self(routes.iter().find_map(|route| url.strip_suffix(route)).unwrap_or(url).to_owned()))
    }
}

#[derive(Clone, Debug)]
pub(super) struct VariableName(pub String);

impl FromStr for VariableName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_name = text.starts_with(|first: char| !first.is_ascii_digit())
            && text.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
        // Many keys are valid names, but no name has a long word of mixed letters and digits.
        let is_key = text.split('_').any(|word| word.len() >= 20 && word.contains(char::is_numeric));
        if !is_name || is_key {
            return Err("give the name of an environment variable here, such as MY_KEY, never its value");
        }
        Ok(Self(text.to_owned()))
    }
}

/// A provider's, profile's, role's or toolset's name, which matches in any letter case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "String")]
pub(super) struct Name(pub String);

impl From<String> for Name {
    fn from(name: String) -> Self {
        Self::new(&name)
    }
}

impl Name {
    pub fn new(name: &str) -> Self {
        Self(name.trim().to_lowercase())
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Span(pub Duration);

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        let span =
            String::deserialize(deserializer).ok().and_then(|text| humantime::parse_duration(&text).ok());
        span.filter(|span| !span.is_zero() && *span <= YEAR).map(Self).ok_or_else(|| {
            de::Error::custom("expected a time with its unit, such as \"90s\" or \"30m\", of up to a year")
        })
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct UpTo<const MOST: u32>(pub f64);

impl<const MOST: u32> TryFrom<f64> for UpTo<MOST> {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        let fits = (0.0..=f64::from(MOST)).contains(&number);
        fits.then_some(Self(number)).ok_or_else(|| format!("expected a number from 0 to {MOST}"))
    }
}

pub(super) type Dollars = UpTo<1_000_000_000>;

impl From<Dollars> for Money {
    fn from(dollars: Dollars) -> Self {
        Self::from_usd(dollars.0)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(super) struct Tools(pub ToolSet, pub ToolPatterns);

impl TryFrom<Vec<String>> for Tools {
    type Error = subcontract_core::Error;

    fn try_from(names: Vec<String>) -> Result<Self, Self::Error> {
        Ok(Self(parse_tools(&names)?, outside_patterns(&names)))
    }
}
