mod commands;
mod fuzz;
mod guards;
mod hooks;
mod plugin;
mod real;
mod roles;
mod setup;

use subcontract_testkit::{Cli, Invocation, Output, Value, json};

const GOAL: &str = "Count the herons";

/// What `context init` printed.
struct Context {
    id: String,
    key: String,
    lines: String,
}

fn init(cli: &Cli, flags: &[&str]) -> Context {
    let words = [&["context", "init", "--json", "--title", "Herons", "--goal", GOAL], flags].concat();
    let made = cli.run(words).success().json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let lines = Vec::from_iter(made["prompt_lines"].as_array().unwrap().iter().map(text)).join("\n");
    Context { id: text(&made["id"]), key: text(&made["host_key"]), lines }
}

fn implementer(cli: &Cli) -> Context {
    init(cli, &["--role", "implement", "--task-dir", "tasks/herons", "--scope", "src/"])
}

impl Context {
    fn status(&self, cli: &Cli) -> Output {
        cli.run(["context", "status", "--json", &self.id]).success()
    }
}

/// A conversation of a host, which calls the hook with the fields that its host sends.
struct Conversation<'a> {
    cli: &'a Cli,
    host: &'static str,
    session: &'static str,
    agent: Option<&'static str>,
}

impl<'a> Conversation<'a> {
    fn main(cli: &'a Cli, host: &'static str) -> Self {
        Self { cli, host, session: "2d3c72b4-fd79", agent: None }
    }

    fn child(&self, agent: &'static str) -> Self {
        Self { agent: Some(agent), ..*self }
    }

    fn payload(&self, event: &str, fields: Value) -> Value {
        let mut payload = json!({
            "session_id": self.session, "transcript_path": self.cli.home.join(format!("{}.jsonl", self.session)),
            "cwd": self.cli.project.join(""), "hook_event_name": event, "model": "m", "permission_mode": "default",
        });
        payload[if self.host == "codex" { "turn_id" } else { "prompt_id" }] = "4fb2e413".into();
        if let Some(agent) = self.agent {
            (payload["agent_id"], payload["agent_type"]) = (agent.into(), "default".into());
        }
        payload.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        payload
    }

    fn hook(&self, event: &str, fields: Value) -> Invocation {
        self.cli.command(["hook", self.host]).stdin(self.payload(event, fields).to_string())
    }

    fn prompt(&self, prompt: &str) -> Output {
        self.hook("UserPromptSubmit", json!({"prompt": prompt})).run().success()
    }

    fn calling(&self, tool: &str, input: Value) -> Invocation {
        self.hook("PreToolUse", json!({"tool_name": tool, "tool_input": input, "tool_use_id": "toolu_1"}))
    }

    fn call(&self, tool: &str, input: Value) -> Output {
        self.calling(tool, input).run().success()
    }

    fn bash(&self, command: &str) -> Output {
        self.call("Bash", json!({"command": command}))
    }

    fn stop(&self, message: &str) -> Output {
        let event = if self.agent.is_some() { "SubagentStop" } else { "Stop" };
        self.hook(event, json!({"stop_hook_active": false, "last_assistant_message": message}))
            .run()
            .success()
    }
}

#[track_caller]
fn assert_silent(output: Output) {
    assert!(output.code == Some(0) && output.stdout.is_empty() && output.stderr.is_empty(), "{output}");
}

#[track_caller]
fn assert_denied(output: Output, words: &str) {
    (output.success().json_has("/hookSpecificOutput/hookEventName", "PreToolUse"))
        .json_has("/hookSpecificOutput/permissionDecision", "deny")
        .stdout_has(words);
}

#[track_caller]
fn assert_told(output: Output, words: &str) {
    let reply = output.json()["hookSpecificOutput"].take();
    let is_told = reply["additionalContext"].as_str().is_some_and(|text| text.contains(words));
    assert!(is_told && reply.get("permissionDecision").is_none(), "expected {words:?}\n{output}");
}
