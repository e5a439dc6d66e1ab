//! The demo's project, and what its model says.

use std::time::Duration;

use serde_json::json;
use subcontract_testkit::{Answer, Gate, Request};

pub const SCRIPT: &str = "fix.js";
pub const CHECK: &str = "sh test.sh";
pub const HELD_REQUESTS: usize = 2;
const LATENCY: Duration = Duration::from_millis(80);

const WORKFLOW: &str = r#"export const meta = {
  name: "fix",
  description: "Fixes three files at once, and then writes the changelog",
  phases: [{ title: "Fix" }, { title: "Describe" }],
};

await pipeline(["add.sh", "greet.sh", "shout.sh"], (file) => agent(`Fix the bug in ${file}`, { scope: file }));
phase("Describe");
return agent("Describe the fixes in CHANGELOG.md");
"#;

const TEST: &str = r#"set -e
test "$(sh add.sh 2 3)" = 5
test "$(sh greet.sh you)" = "Hello, you"
test "$(sh shout.sh hey)" = HEY
"#;

/// It reads its file, changes it, and reports.
pub struct Agent {
    pub file: &'static str,
    content: &'static str,
    fix: [&'static str; 2],
    /// The step whose answer is held back until after the kill.
    pub held: Option<usize>,
}

pub const AGENTS: [Agent; 4] = [
    Agent { file: "add.sh", content: "echo $(($1 - $2))\n", fix: [" - ", " + "], held: None },
    Agent { file: "greet.sh", content: "echo \"Helo, $1\"\n", fix: ["Helo", "Hello"], held: Some(2) },
    Agent {
        file: "shout.sh",
        content: "echo \"$1\" | tr A-Z a-z\n",
        fix: ["A-Z a-z", "a-z A-Z"],
        held: Some(1),
    },
    Agent {
        file: "CHANGELOG.md",
        content: "# Changes\n",
        fix: ["# Changes", "# Changes\n\n- Adding, greeting and shouting work."],
        held: None,
    },
];

impl Agent {
    pub fn sent(&self, request: &Request) -> bool {
        request.prompt.trim_end().ends_with(self.file)
    }
}

pub fn files() -> impl Iterator<Item = (&'static str, &'static str)> {
    AGENTS.iter().map(|agent| (agent.file, agent.content)).chain([(SCRIPT, WORKFLOW), ("test.sh", TEST)])
}

pub fn answer(request: &Request, gate: &Gate) -> Answer {
    let Some(Agent { file, fix: [old, new], held, .. }) = AGENTS.iter().find(|agent| agent.sent(request))
    else {
        return Answer::error(400, "The demo has no script for this prompt.");
    };
    let answer = request.by_step([
        Answer::call("read", json!({"path": file})),
        Answer::call("edit", json!({"path": file, "old_string": old, "new_string": new})),
        Answer::text(format!("I changed {file}.")),
    ]);
    if *held == Some(request.step) { answer.held(gate) } else { answer }.after(LATENCY)
}
