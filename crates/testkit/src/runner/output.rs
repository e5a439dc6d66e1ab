//! What a command left, and assertions that show all of it when they fail.

use std::fmt;

use serde_json::Value;

#[derive(Clone)]
pub struct Output {
    pub(super) command: String,
    /// As a shell gives it: 128 plus the number of a fatal signal. `None` while it runs.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit status {code}\n{self}");
        self
    }

    #[track_caller]
    pub fn stdout_has(self, words: &str) -> Self {
        assert!(self.stdout.contains(words), "expected {words:?} on stdout\n{self}");
        self
    }

    #[track_caller]
    pub fn stderr_has(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "expected {words:?} on stderr\n{self}");
        self
    }

    /// Neither stdout nor stderr holds these words.
    #[track_caller]
    pub fn lacks(self, words: &str) -> Self {
        assert!(
            !self.stdout.contains(words) && !self.stderr.contains(words),
            "expected no {words:?}\n{self}"
        );
        self
    }

    /// The JSON on stdout has this value at this pointer, such as `/usage/requests`.
    #[track_caller]
    pub fn json_has(self, pointer: &str, expected: impl Into<Value>) -> Self {
        let expected = expected.into();
        assert!(self.json().pointer(pointer) == Some(&expected), "expected {expected} at {pointer}\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        self.parse(&self.stdout)
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| self.parse(line)).collect()
    }

    /// The `id` of the JSON on stdout, or the single word that is there.
    #[track_caller]
    pub fn id(&self) -> String {
        let json: Value = serde_json::from_str(&self.stdout).unwrap_or_default();
        let id = json["id"].as_str().unwrap_or(self.stdout.trim());
        assert!(!id.is_empty() && id.chars().all(char::is_alphanumeric), "expected an id on stdout\n{self}");
        id.to_owned()
    }

    /// It ended at a crash point, or by SIGKILL.
    pub fn crashed(&self) -> bool {
        self.code == Some(137)
    }

    #[track_caller]
    fn parse(&self, text: &str) -> Value {
        match serde_json::from_str(text) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON on stdout: {error}\n{self}"),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stdout, stderr } = self;
        let status = code.map_or("unknown".to_owned(), |code| code.to_string());
        write!(
            formatter,
            "command: {command}\nexit status: {status}\n--- stdout\n{stdout}\n--- stderr\n{stderr}"
        )
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
