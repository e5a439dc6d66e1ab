//! What the tests of several areas need.

use subcontract_testkit::{Answer, Cli, Value, json};

pub fn bash(command: impl AsRef<str>) -> Answer {
    Answer::call("bash", json!({"command": command.as_ref()}))
}

pub fn write(path: &str, content: &str) -> Answer {
    Answer::call("write", json!({"path": path, "content": content}))
}

pub fn done() -> Answer {
    Answer::text("Done.")
}

#[track_caller]
pub fn show(cli: &Cli, id: &str) -> Value {
    cli.run(["show", "--json", id]).success().json()
}

#[track_caller]
pub fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "expected {words:?} in:\n{text}");
}
