//! What a caller asks for, as given.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use subcontract_core::{Approvals, Effort, Error, Flow, Limits, Result, text};

/// A longer prompt is refused.
pub const MAX_PROMPT_BYTES: usize = 4 << 20;
const MAX_KEY_BYTES: usize = 512;
/// The store reads JSON of up to 127 levels, and puts some of its own around a value.
const MAX_NESTING: usize = 100;
const MAX_PATHS: usize = 1000;
const TITLE_BYTES: usize = 120;

/// Whatever is left out comes from the role, the parent or the configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Terms {
    pub role: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub tools: Option<Vec<String>>,
    pub deny_tools: Vec<String>,
    pub toolset: Option<String>,
    pub read_only: bool,
    pub scope: Vec<String>,
    /// A second scope, within which `scope` lies: a server's.
    #[doc(hidden)]
    #[serde(skip)]
    pub outer_scope: Vec<String>,
    /// The only MCP and custom tools that it and its descendants may have: a server's.
    #[doc(hidden)]
    #[serde(skip)]
    pub outer_tools: Option<subcontract_core::ToolPatterns>,
    /// It comes from a server's caller.
    #[doc(hidden)]
    #[serde(skip)]
    pub is_served: bool,
    pub in_place: bool,
    pub network: bool,
    /// Relative paths are from the caller's folder.
    pub allow_read: Vec<PathBuf>,
    pub allow_write: Vec<PathBuf>,
    pub no_sandbox: bool,
    pub lock: Option<String>,
    pub check: Option<String>,
    pub integrate: bool,
    pub schema: Option<Value>,
    pub context: BTreeMap<String, Value>,
    /// Text by file name.
    pub context_files: BTreeMap<String, String>,
    pub tags: Vec<String>,
    pub flow: Option<Flow>,
    pub council: Option<String>,
    /// Another coding agent that does the work, or `subcontract` for our own loop.
    pub executor: Option<String>,
    pub approvals: Option<Approvals>,
}

/// A request for work.
#[derive(Clone, Debug, Default)]
pub struct Brief {
    pub prompt: String,
    pub terms: Terms,
    pub limits: Limits,
    /// The same key, prompt and terms give the same agent.
    pub key: Option<String>,
    /// `NAME/RUN/NODE/ATTEMPT`, or the start of that.
    pub owner: Option<String>,
    /// What its siblings and its council call it.
    pub name: Option<String>,
    /// A few words for lists. By default, the start of the prompt.
    pub title: Option<String>,
    /// Nobody can be asked: approvals are denied unless the terms say otherwise.
    pub unattended: bool,
}

/// Which process drives the work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// This one. If it exits first, the work is interrupted.
    Here,
    /// A worker, started on demand, which outlives this process.
    Detached,
}

impl Terms {
    /// The terms that were given, by name.
    pub(crate) fn given(&self) -> serde_json::Map<String, Value> {
        let fields = |terms: &Self| match serde_json::to_value(terms) {
            Ok(Value::Object(fields)) => fields,
            _ => serde_json::Map::new(),
        };
        let (mut given, defaults) = (fields(self), fields(&Self::default()));
        given.retain(|name, value| defaults.get(name) != Some(value));
        given
    }
}

impl Brief {
    /// With the default terms and limits.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into(), ..Self::default() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_prompt(&self.prompt)?;
        check_limits(&self.limits)?;
        self.check_path_count()?;
        if self.terms.model.as_ref().is_some_and(|model| model.len() > MAX_KEY_BYTES) {
            return Err(Error::usage(format!("a model's name has at most {MAX_KEY_BYTES} bytes"))
                .hint("give PROVIDER/ID"));
        }
        if self.key.as_ref().is_some_and(|key| key.trim().is_empty() || key.len() > MAX_KEY_BYTES) {
            return Err(Error::usage(format!("a key must have 1 to {MAX_KEY_BYTES} bytes"))
                .hint("if the key comes from a variable, see that it is set"));
        }
        self.owner.as_deref().map(checked_owner).transpose().map(drop)
    }

    pub(crate) fn check_path_count(&self) -> Result<()> {
        if self.terms.allow_read.len() + self.terms.allow_write.len() > MAX_PATHS {
            return Err(
                Error::usage(format!("at most {MAX_PATHS} paths can be allowed")).hint("name their folders")
            );
        }
        Ok(())
    }

    /// For a further assignment of an agent that exists.
    #[doc(hidden)]
    pub fn check_continuation(&self) -> Result<()> {
        if self.key.is_some() || self.owner.is_some() {
            return Err(Error::usage("an agent keeps its key and its owner").hint("`fork` takes new ones"));
        }
        Ok(())
    }

    pub(crate) fn title(&self) -> String {
        let text = self.title.as_deref().unwrap_or(&self.prompt);
        let words: Vec<_> = text::head(text.trim_start(), 2 * TITLE_BYTES).split_whitespace().collect();
        text::head(&words.join(" "), TITLE_BYTES).to_owned()
    }

    /// A digest of each thing that the key stands for.
    pub(crate) fn key_terms(&self, more: &[(&str, &str)]) -> BTreeMap<String, String> {
        let mut given = self.terms.given();
        given.insert("prompt".into(), self.prompt.as_str().into());
        given.extend(self.owner.as_deref().map(|owner| ("owner".into(), owner.into())));
        given.extend(more.iter().map(|(name, value)| (name.to_string(), Value::from(*value))));
        let digest = |(name, mut value): (String, Value)| {
            value.sort_all_objects();
            (name, text::digest(value.to_string())[..16].to_owned())
        };
        given.into_iter().map(digest).collect()
    }
}

pub(crate) fn check_prompt(prompt: &str) -> Result<()> {
    if prompt.trim().is_empty() {
        return Err(Error::usage("the prompt is empty").hint("say what the agent should do"));
    }
    if prompt.len() > MAX_PROMPT_BYTES {
        return Err(Error::usage(format!("the prompt is longer than {} MiB", MAX_PROMPT_BYTES >> 20))
            .hint("put the material into a file in the project, and name the file in the prompt"));
    }
    Ok(())
}

/// For any JSON from outside that will be stored.
pub(crate) fn check_nesting(what: &str, value: &Value) -> Result<()> {
    fn fits(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
            Value::Object(fields) => levels > 0 && fields.values().all(|field| fits(field, levels - 1)),
            _ => true,
        }
    }
    let too_deep =
        || Error::usage(format!("{what} is nested more than {MAX_NESTING} levels deep")).hint("flatten it");
    fits(value, MAX_NESTING).then_some(()).ok_or_else(too_deep)
}

pub(crate) fn check_limits(limits: &Limits) -> Result<()> {
    if limits.max_steps == Some(0) || limits.concurrency == Some(0) {
        return Err(Error::usage("`max_steps` and `concurrency` must be at least 1"));
    }
    Ok(())
}

pub(crate) fn checked_owner(owner: &str) -> Result<String> {
    let parts: Vec<_> = owner.trim().trim_end_matches('/').split('/').collect();
    if parts.len() > 4 || owner.len() > MAX_KEY_BYTES || parts.iter().any(|part| part.trim().is_empty()) {
        return Err(Error::usage(format!("`{}` is not a valid owner", text::head(owner, 200)))
            .hint("give NAME/RUN/NODE/ATTEMPT, or the start of that"));
    }
    Ok(parts.join("/"))
}
