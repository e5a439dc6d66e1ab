//! What each tool takes. The comments on the fields are what a model reads.

use std::time::Duration;

use rmcp::model::JsonObject;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use subcontract_core::{Context, Effort, Error, Limits, Money, Result, Status};
use subcontract_runtime::{Brief, Terms};

const MOST_IDS: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// The whole brief: the goal, what you know, and what to report. It sees nothing of your conversation.
    pub prompt: String,
    /// A few words, for lists.
    description: Option<String>,
    name: Option<String>,
    role: Option<String>,
    /// PROVIDER/ID, or small, medium or large.
    model: Option<String>,
    effort: Option<Effort>,
    /// Another coding agent from the user's configuration, to do the work.
    executor: Option<String>,
    /// The paths that it may change, in gitignore syntax.
    #[schemars(with = "Option<Vec<String>>")]
    scope: Option<OneOrMany>,
    /// A command that must pass before it is done.
    check: Option<String>,
    /// JSON Schema of its `output`.
    schema: Option<JsonObject>,
    /// One agent at a time holds this resource.
    lock: Option<String>,
    /// Seats it in this council.
    council: Option<String>,
    /// On by default if the server has the network, and refused if it has not.
    pub network: Option<bool>,
    max_steps: Option<u32>,
    /// The same key and arguments give the same agent, so a repeated call is safe.
    key: Option<String>,
    /// Return the id at once. Use it to start several, then `wait`.
    #[serde(default)]
    pub background: bool,
    /// An agent at rest, which gets the prompt as a further assignment.
    pub continue_from: Option<String>,
    /// With continue_from: start a new agent from its history instead.
    #[serde(default)]
    pub fork: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// By default, all your agents that are at work.
    #[schemars(with = "Option<Vec<String>>")]
    #[serde(alias = "id", default)]
    pub ids: OneOrMany,
    /// Return when the first is ready.
    #[serde(default)]
    pub any: bool,
    /// To wait less than the default. 0 only looks.
    pub timeout_s: Option<f64>,
    /// For one id: the field of `more` to read on in. By default, report.
    pub field: Option<String>,
    pub offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    pub status: Option<Status>,
    /// List this agent's or run's children.
    pub parent: Option<String>,
    /// Only those older than this one.
    pub before: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Page {
    pub id: String,
    pub offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Send {
    /// The agent's id.
    #[serde(alias = "id")]
    pub to: String,
    pub text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    pub id: String,
    max_steps: Option<u32>,
    /// US dollars.
    max_cost: Option<f64>,
    max_tokens: Option<u64>,
    max_requests: Option<u64>,
    /// For a run: an edited script's file. Only the calls that it changes are made again.
    pub script: Option<String>,
    #[serde(default)]
    pub background: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ids {
    #[schemars(with = "Vec<String>")]
    #[serde(alias = "id")]
    pub ids: OneOrMany,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Integrate {
    #[schemars(with = "Vec<String>")]
    #[serde(alias = "id")]
    pub ids: OneOrMany,
    /// A command that must pass on the merged files before anything lands.
    pub check: Option<String>,
    /// Hand a conflict back to the agent, then land what it makes of it.
    #[serde(default)]
    pub resolve: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    /// The agent's `waiting_on`.
    #[serde(alias = "id")]
    pub item: String,
    pub text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Council {
    pub action: CouncilAction,
    /// The council's name.
    pub name: String,
    /// Your name in it, for all but notes.
    pub seat: Option<String>,
    /// For note.
    pub text: Option<String>,
    /// For notes: only those after this number.
    pub after: Option<u64>,
    /// For notes: wait up to this long for one.
    pub timeout_s: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CouncilAction {
    Join,
    Note,
    Notes,
    Leave,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workflow {
    /// A saved workflow's name, or a JavaScript file in the project.
    pub script: Option<String>,
    /// The script's `args`.
    #[schemars(with = "Option<JsonObject>")]
    pub args: Option<Value>,
    /// The same key, script and args give the same run.
    pub key: Option<String>,
    /// Call no model: count the calls that it would make.
    #[serde(default)]
    pub dry_run: bool,
    /// Complete even if calls failed.
    #[serde(default)]
    pub allow_failures: bool,
    #[serde(default)]
    pub background: bool,
}

/// Models write a list of one as its only item.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of strings")]
pub enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl Default for OneOrMany {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl OneOrMany {
    fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(one) => vec![one],
            Self::Many(many) => many,
        }
    }

    pub fn ids(self) -> Result<Vec<String>> {
        let ids = self.into_vec();
        if ids.len() > MOST_IDS {
            return Err(Error::usage(format!("one call takes at most {MOST_IDS} ids")));
        }
        Ok(ids)
    }
}

/// Models fill the arguments that they do not need with empty values.
pub fn parse<T: DeserializeOwned>(mut arguments: JsonObject) -> Result<T> {
    arguments.retain(|name, value| match value {
        _ if name == "args" => !value.is_null(),
        Value::Null => false,
        Value::String(text) => !text.trim().is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => true,
    });
    serde_path_to_error::deserialize(Value::Object(arguments)).or_usage(|| "bad arguments")
}

pub fn timeout(seconds: f64, longest: Duration) -> Result<Duration> {
    Duration::try_from_secs_f64(seconds.min(longest.as_secs_f64()))
        .map_err(|_| Error::usage("`timeout_s` cannot be negative"))
}

impl Task {
    pub fn brief(self) -> Brief {
        let terms = Terms {
            role: self.role,
            model: self.model,
            effort: self.effort,
            executor: self.executor,
            scope: self.scope.unwrap_or_default().into_vec(),
            check: self.check,
            schema: self.schema.filter(|schema| !schema.is_empty()).map(Value::Object),
            lock: self.lock,
            council: self.council,
            network: self.network == Some(true),
            ..Terms::default()
        };
        let limits = Limits { max_steps: self.max_steps, ..Limits::default() };
        Brief {
            terms,
            limits,
            key: self.key,
            name: self.name,
            title: self.description,
            ..Brief::new(self.prompt)
        }
    }
}

impl Resume {
    pub fn limits(&self) -> Result<Limits> {
        if self.max_cost.is_some_and(|usd| usd < 0.0) {
            return Err(Error::usage("`max_cost` cannot be negative"));
        }
        let Self { max_steps, max_tokens, max_requests, .. } = *self;
        let max_cost = self.max_cost.map(Money::from_usd);
        Ok(Limits { max_steps, max_cost, max_tokens, max_requests, ..Limits::default() })
    }
}
