//! What a host sends to the hook, and what `setup` finds in a host's files. The library is called
//! directly, since a process for each input would leave time for few. No command here is run.

use subcontract_core::Environment;
use subcontract_hosts::hook::{self, Answer};
use subcontract_hosts::setup::{self, Host, Registration};
use subcontract_testkit::{Cli, Value, json, mutations, text_mutations};

use super::{Conversation, GOAL, assert_denied, assert_told, implementer};
use crate::bare;

fn environment(cli: &Cli) -> Environment {
    Environment::new(cli.variables(), cli.binary.clone()).unwrap()
}

fn bound_child(cli: &Cli) -> Conversation<'_> {
    let child = Conversation::main(cli, "codex").child("a1");
    assert_told(child.prompt(&implementer(cli).lines), GOAL);
    child
}

fn decision(answer: Answer) -> Value {
    match answer {
        Answer::Json(reply) => reply["hookSpecificOutput"]["permissionDecision"].clone(),
        Answer::Nothing | Answer::Block(_) => Value::Null,
    }
}

#[tokio::test]
async fn no_command_after_a_commit_keeps_the_hook_from_refusing_it() {
    let cli = bare();
    let (child, environment) = (bound_child(&cli), environment(&cli));
    let examples = [
        "A=1 timeout 5 bash -lc \"eval 'echo a\\ b'\" 2>&1 >src/out; (cd src && rm -r 'a b' `ls`) | tee -a $X # c",
        "cat > src/a <<-'EOF'\nwords\n\tEOF\nsed -i s/a/b/ src/*.rs; git -C . checkout -- src/a; cp a src/../src/b",
        "apply_patch <<E\n*** Update File: src/a\n*** Move to: src/b\nE\nsubcontract --session s context status x",
    ];
    let mut allowed = 0;
    for script in text_mutations(&examples, 150) {
        let decide = async |script: &str| {
            let call = json!({"tool_name": "Bash", "tool_input": {"command": script}});
            let payload = child.payload("PreToolUse", call).to_string();
            decision(hook::answer(Host::Codex, &environment, payload.as_bytes()).await)
        };
        allowed += usize::from(decide(&script).await.is_null());
        assert_eq!(decide(&format!("git commit\n{script}")).await, "deny");
    }
    assert!(allowed > 0);
}

#[test]
fn a_command_cannot_outlast_the_hook() {
    let cli = bare();
    let script = format!("{} git commit", "cd a; apply_patch; ".repeat(50_000));
    assert_denied(bound_child(&cli).bash(&script), "does not let you");
}

#[tokio::test]
async fn no_payload_gets_the_hook_to_skip_the_hosts_own_questions() {
    let cli = bare();
    let (child, environment) = (bound_child(&cli), environment(&cli));
    let payloads = [
        (
            "PreToolUse",
            json!({"tool_name": "shell", "tool_input": {"command": ["sh", "-c", "rm a"], "workdir": "src"}}),
        ),
        ("PreToolUse", json!({"tool_name": "Edit", "tool_input": {"file_path": "src/a.rs"}})),
        ("UserPromptSubmit", json!({"prompt": implementer(&cli).lines})),
        ("SubagentStop", json!({"last_assistant_message": "```\n**Status:** needs\n```"})),
    ];
    for input in mutations(&payloads.map(|(event, fields)| child.payload(event, fields).to_string()), 300) {
        let decision = decision(hook::answer(Host::Codex, &environment, &input).await);
        assert!(decision.is_null() || decision == "deny");
    }
}

/// Sets up, sets up again, and removes. Returns the file's text after the first and the last.
fn set_up_and_remove(cli: &Cli, host: Host, file: &str, content: &[u8]) -> Option<[String; 2]> {
    let environment = environment(cli);
    let registration = Registration::new(&environment, &cli.project.path, Vec::new()).unwrap();
    let apply = |registration| {
        let changes = setup::plan(host, &environment, registration).ok()?;
        changes.iter().for_each(|change| change.apply().unwrap());
        Some(cli.home.read(file))
    };
    cli.home.write(file, content);
    let with_ours = apply(Some(&registration))?;
    assert_eq!(apply(Some(&registration)).as_ref(), Some(&with_ours), "a second set-up changed it");
    Some([with_ours, apply(None)?])
}

#[test]
fn setup_refuses_a_hosts_json_or_keeps_what_is_the_users() {
    let examples = [
        r#"{"mine": [1, {"a": "é"}], "mcpServers": {"db": {"command": "db"}, "subcontract": {"env": {"A": "b"}}}}"#,
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say"}]}], "PreToolUse": []}, "mine": 1}"#,
        "// é\r\n{\r\n\t\"mcpServers\": { /* none, */ },\r\n\t\"hooks\": {\"Stop\": [{}, /* ] */],}, // }\r\n\t\"mine\": 2,\r\n}",
        "/*",
    ];
    let (cli, mut kept) = (bare(), 0);
    let mine = |text: &[u8]| serde_json::from_slice::<Value>(text).ok().map(|whole| whole["mine"].clone());
    for input in mutations(&examples, 100) {
        for file in [".claude.json", ".claude/settings.json"] {
            let texts = set_up_and_remove(&cli, Host::ClaudeCode, file, &input);
            for (text, before) in texts.iter().flatten().filter_map(|text| Some((text, mine(&input)?))) {
                assert_eq!(mine(text.as_bytes()), Some(before), "{text}");
                kept += 1;
            }
            cli.home.write(file, "");
        }
    }
    assert!(kept > 0);
}

#[test]
fn setup_refuses_a_hosts_toml_or_keeps_what_is_the_users() {
    let examples = [
        "# é\nmine = 1\n[mcp_servers.db]\ncommand = 'db' # x\n\n[mcp_servers.subcontract]\nenv = { A = 'b' }\n",
        "mine = 'x'\r\nmcp_servers = { db = { args = ['a'] } }\r\n[[other]]\r\na.b = 1",
    ];
    let (cli, mut kept) = (bare(), 0);
    let mine = |text: &str| text.parse::<toml::Table>().ok().map(|whole| format!("{:?}", whole.get("mine")));
    for input in text_mutations(&examples, 100) {
        let texts = set_up_and_remove(&cli, Host::Codex, ".codex/config.toml", input.as_bytes());
        for (text, before) in texts.iter().flatten().filter_map(|text| Some((text, mine(&input)?))) {
            assert_eq!(mine(text), Some(before), "{text}");
            kept += 1;
        }
    }
    assert!(kept > 0);
}
