//! Words a checkpoint for a person, and reads the answer.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Answer, CallResult, Question, placeholder};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    prompt: String,
    kind: Kind,
    choices: Vec<String>,
    /// The script's default, if it gave one: a list, because `null` is a default too.
    fallback: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Confirm,
    Input,
    Select,
}

impl Checkpoint {
    pub fn question(&self, key: String, timeout: Option<Duration>) -> Question {
        let (how, example) = match self.kind {
            Kind::Confirm => (" (yes or no)".into(), "yes"),
            Kind::Input => (String::new(), placeholder::TEXT),
            Kind::Select => (
                format!(" (one of: {})", self.choices.join(", ")),
                self.choices.first().map_or("", String::as_str),
            ),
        };
        Question {
            key,
            text: format!("{}{how}", self.prompt),
            timeout,
            example: Answer::Text(example.into()),
        }
    }

    /// `None` where the answer does not fit the question, which is then asked again.
    pub fn read(&self, answer: Answer) -> Option<CallResult> {
        let fallback = self.fallback.first().cloned();
        let value = match (self.kind, answer) {
            (_, Answer::Nobody) => return Some(fallback.map_or(CallResult::Unanswered, CallResult::Value)),
            (Kind::Confirm, Answer::Approved) => true.into(),
            (Kind::Confirm, Answer::Denied) => false.into(),
            (Kind::Confirm, Answer::Text(text)) => match text.trim().to_lowercase().as_str() {
                "y" | "yes" | "true" | "ok" | "approve" => true.into(),
                "n" | "no" | "false" | "deny" => false.into(),
                _ => return None,
            },
            (_, Answer::Approved) => fallback?,
            (_, Answer::Denied) => Value::Null,
            (Kind::Input, Answer::Text(text)) => text.into(),
            (Kind::Select, Answer::Text(text)) => {
                let choices = || self.choices.iter();
                let alike = |choice: &&String| choice.trim().to_lowercase() == text.trim().to_lowercase();
                choices().find(|choice| **choice == text).or_else(|| choices().find(alike))?.as_str().into()
            }
        };
        Some(CallResult::Value(value))
    }
}
