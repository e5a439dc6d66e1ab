//! Programs other than our own loop that do an agent's work.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Api, Endpoint, Model};

named_enum! {
    pub enum ExecutorKind: "kind of executor" {
        Acp = "acp",
        Terminal = "terminal",
    }
}

/// The part of a contract that names the program. It names variables and files, and never holds a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Executor {
    pub name: String,
    pub kind: ExecutorKind,
    pub command: Vec<String>,
    /// Further variables that it gets, keys among them.
    pub env: Vec<String>,
    /// Folders below the home folder, which it gets empty and for itself.
    pub state: Vec<String>,
    /// Files below the home folder, of which it gets copies.
    pub login: Vec<String>,
    /// One of the program's own models.
    pub model: Option<String>,
    /// The user named that model, so no other will do.
    pub needs_model: bool,
    pub terminal: Terminal,
}

/// How a program that has no protocol is driven. Patterns are regular expressions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terminal {
    /// Goes before the command, as `docker exec -it NAME` does.
    pub prefix: Vec<String>,
    pub enter_delay: Duration,
    /// At the end of the cursor's line while it waits for input.
    pub prompt: Option<String>,
    /// In what it prints once it is done.
    pub finish: Option<String>,
    /// A screen that has not changed for this long counts as done.
    pub stillness: Option<Duration>,
    pub timeout: Duration,
}

impl Default for Terminal {
    fn default() -> Self {
        Self {
            prefix: Vec::new(),
            enter_delay: Duration::from_millis(200),
            prompt: None,
            finish: None,
            stillness: None,
            timeout: Duration::from_secs(30 * 60),
        }
    }
}

impl Executor {
    /// The name of our own loop.
    pub const OWN: &str = "subcontract";

    pub fn new(name: &str, kind: ExecutorKind) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            command: Vec::new(),
            env: Vec::new(),
            state: Vec::new(),
            login: Vec::new(),
            model: None,
            needs_model: false,
            terminal: Terminal::default(),
        }
    }

    pub fn is_terminal(&self) -> bool {
        self.kind == ExecutorKind::Terminal
    }

    /// What lists and `usage` show in a model's place. No request is sent to it.
    pub fn as_model(&self) -> Model {
        Model {
            endpoint: Endpoint {
                provider: self.name.clone(),
                api: Api::Chat,
                base_url: String::new(),
                key_env: None,
                idle_timeout: Duration::ZERO,
                max_completion_tokens: false,
            },
            id: self.model.clone().unwrap_or("default".into()),
            context: None,
            max_output: None,
            price: None,
            images: None,
            effort: None,
            temperature: None,
            top_p: None,
        }
    }
}

/// Something that an executor did in the course of a turn. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Observation {
    Said {
        text: String,
    },
    Called {
        id: String,
        tool: String,
        arguments: serde_json::Value,
    },
    Finished {
        id: String,
        tool: String,
        text: String,
        failed: bool,
    },
    /// Its screen can be watched, with this shell command.
    Shown {
        attach: String,
    },
}
