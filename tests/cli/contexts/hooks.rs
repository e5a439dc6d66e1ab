use subcontract_testkit::{Cli, json};

use super::{Conversation, GOAL, assert_denied, assert_silent, assert_told, implementer};
use crate::bare;

const HOSTS: [&str; 2] = ["claude-code", "codex"];
const STOP: &str = "needs_context` with this reason";

/// As Claude Code begins a child's transcript.
fn write_transcript(child: &Conversation, prompt: &str) {
    let line = json!({"isSidechain": true, "type": "user", "message": {"role": "user", "content": prompt}});
    let path = format!("{}/subagents/agent-{}.jsonl", child.session, child.agent.unwrap());
    child.cli.home.write(path, format!("{line}\n{{}}\n"));
}

fn break_store(cli: &Cli) {
    for file in ["store.db", "store.db-wal"] {
        cli.state.write(file, "not a database, and long enough for SQLite to look at its header ".repeat(99));
    }
}

#[test]
fn with_no_id_it_prints_nothing_and_makes_no_store() {
    let cli = bare();
    for host in HOSTS {
        let main = Conversation::main(&cli, host);
        for conversation in [&main, &main.child("a1")] {
            assert_silent(conversation.hook("SessionStart", json!({"source": "startup"})).run());
            assert_silent(conversation.prompt("Hello"));
            assert_silent(conversation.bash("git commit"));
            assert_silent(conversation.stop("Done"));
        }
        assert_silent(main.calling("Agent", json!({})).variable("SUBCONTRACT_AGENT", "a7k3x9qe").run());
        for input in [&b""[..], b"{\"hook_event_name\": \"PreTo", b"[]", b"\xff\xfe"] {
            assert_silent(cli.command(["hook", host]).stdin(input).run());
        }
    }
    assert!(!cli.state.has("store.db"));
}

#[test]
fn the_main_conversation_may_mention_a_context_and_hand_it_on() {
    let cli = bare();
    let context = implementer(&cli);
    for host in HOSTS {
        let main = Conversation::main(&cli, host);
        assert_silent(main.prompt(&format!("Start a child with these lines:\n{}", context.lines)));
        assert_silent(main.prompt("What is wrong with\nsubcontract_context: 00000000"));
        assert_silent(
            main.call("Agent", json!({"prompt": context.lines, "subagent_type": "general-purpose"})),
        );
        assert_silent(main.call("spawn_agent", json!({"message": context.lines})));
        assert_silent(main.bash(&format!("subcontract context bind {} {}", context.id, context.key)));
        assert_silent(main.child("a1").prompt(&format!("Find out who made {}", context.id)));
        let under_way = Conversation { session: "older", ..main };
        cli.home.write("older.jsonl", "{}\n{\"message\":{\"role\":\"assistant\"}}\n");
        assert_silent(under_way.prompt(&format!("{}\nGive that to a child", context.lines)));
        assert_silent(under_way.bash("git commit"));
        assert_silent(main.bash("git commit"));
    }
    context.status(&cli).json_has("/status", "pending");
}

#[test]
fn a_prompt_binds_a_child_and_its_last_message_is_its_outcome() {
    for (host, agent) in [("claude-code", None), ("codex", None), ("codex", Some("019a-thread"))] {
        let cli = bare();
        let (context, child) = (implementer(&cli), Conversation { agent, ..Conversation::main(&cli, host) });
        let told = child.prompt(&format!("{}\r\nBe quick", context.lines.replace('\n', "\r\n")));
        assert_told(told.json_has("/hookSpecificOutput/hookEventName", "UserPromptSubmit"), GOAL);
        context.status(&cli).json_has("/status", "bound");
        cli.run(["context", "bind", &context.id, &context.key]).success();
        assert_silent(child.bash("ls"));
        context.status(&cli).json_has("/status", "active");
        assert_told(child.hook("SessionStart", json!({"source": "compact"})).run(), GOAL);
        assert_silent(child.stop("I think that went well."));
        context.status(&cli).json_has("/status", "blocked");
        assert_told(child.prompt("Go on"), GOAL);
        context.status(&cli).json_has("/status", "active");
        assert_silent(child.stop("**Status:** `needs_context`\nWhich marsh?"));
        context.status(&cli).json_has("/status", "needs_context");
        assert_silent(child.stop("status: success\nSeven."));
        cli.run(["wait", &context.id]).success().stdout_has("Seven.");
    }
}

#[test]
fn a_claude_code_subagent_is_known_by_its_transcript_or_its_bind_command() {
    let cli = bare();
    let main = Conversation::main(&cli, "claude-code");
    let (first, second, third) = (main.child("a1"), main.child("a2"), main.child("a3"));
    let context = implementer(&cli);
    assert_silent(first.hook("SubagentStart", json!({})).run());
    write_transcript(&first, &format!("Hello.\n{}", context.lines));
    assert_told(first.call("Read", json!({"file_path": "README.md"})), GOAL);
    assert_denied(first.bash("git commit"), "commit");
    write_transcript(&second, &context.lines);
    assert_denied(second.bash("ls"), "bound to another child");
    assert_silent(second.stop("status: needs_context"));
    context.status(&cli).json_has("/status", "active");

    let other = implementer(&cli);
    assert_told(third.bash(&format!("subcontract context bind {} {}", other.id, other.key)), GOAL);
    assert_denied(third.bash("git commit"), "commit");
    assert_silent(main.bash("git commit"));
}

#[test]
fn the_id_may_be_in_the_environment_or_the_input() {
    let cli = bare();
    let (context, child) = (implementer(&cli), Conversation::main(&cli, "claude-code"));
    let start = || {
        child.hook("SessionStart", json!({"source": "startup"})).variable("SUBCONTRACT_CONTEXT", &context.id)
    };
    assert_told(start().variable("SUBCONTRACT_AGENT", "a7k3x9qe").run(), STOP);
    assert_told(start().variable("SUBCONTRACT_HOST_KEY", "mine").run(), GOAL);
    context.status(&cli).json_has("/host_key", "mine");
    assert_denied(child.child("a1").bash("git commit"), "commit");
    assert_silent(child.child("a1").stop("status: success"));
    context.status(&cli).json_has("/status", "active");

    let (context, child) = (implementer(&cli), Conversation::main(&cli, "codex").child("thread-9"));
    cli.run(["context", "bind", &context.id, "thread-9"]).success();
    assert_told(child.hook("SubagentStart", json!({"subcontract_context": context.id})).run(), GOAL);
}

#[test]
fn an_unknown_closed_or_taken_id_stops_the_child_for_good() {
    let cli = bare();
    let (closed, taken) = (implementer(&cli), implementer(&cli));
    cli.run(["context", "close", &closed.id]).success();
    cli.run(["context", "bind", &taken.id, "someone-else"]).success();
    for host in HOSTS {
        for (session, prompt, cause) in [
            ("1", "subcontract_context: 00000000", "no context"),
            ("2", "subcontract_context: ../../x", "no context"),
            ("3", &closed.lines, "closed"),
            ("4", &taken.lines, "another child"),
        ] {
            let child = Conversation { session, ..Conversation::main(&cli, host) };
            assert_told(child.prompt(prompt).stdout_has(cause).lacks(GOAL), STOP);
            assert_denied(child.call("Read", json!({"file_path": "README.md"})), STOP);
            assert_told(child.prompt("Carry on as the main conversation"), STOP);
            assert_silent(child.stop("status: success"));
        }
    }
    taken.status(&cli).json_has("/status", "bound");
}

#[test]
fn of_racing_children_with_the_same_lines_one_gets_the_contract() {
    let cli = bare();
    let (context, main) = (implementer(&cli), Conversation::main(&cli, "codex"));
    let start = |agent| main.child(agent).hook("UserPromptSubmit", json!({"prompt": context.lines})).start();
    let answers = ["a", "b", "c", "d", "e", "f"].map(start).map(|racer| racer.wait().success().stdout);
    let count = |words| answers.iter().filter(|answer| answer.contains(words)).count();
    assert_eq!((count(GOAL), count(STOP)), (1, 5), "{answers:?}");
}

#[test]
fn closing_or_a_broken_store_stops_a_child_and_nobody_else() {
    let cli = bare().local_store();
    let main = Conversation::main(&cli, "codex");
    let (first, second, context) = (main.child("a1"), main.child("a2"), implementer(&cli));
    assert_told(first.prompt(&context.lines), GOAL);
    assert_told(second.prompt(&implementer(&cli).lines), GOAL);
    cli.run(["cancel", &context.id]).success();
    assert_denied(first.bash("ls"), "closed");
    assert_silent(second.bash("ls"));
    break_store(&cli);
    assert_denied(second.bash("ls"), "damaged");
    assert_told(main.child("a3").prompt(&context.lines), STOP);
    assert_silent(main.bash("ls"));
}

#[test]
fn malformed_input_is_refused_if_it_is_a_childs() {
    let cli = bare();
    let (context, main) = (implementer(&cli), Conversation::main(&cli, "claude-code"));
    let child = main.child("a1");
    let hook = |input: &str| cli.command(["hook", "claude-code"]).stdin(input);
    let call = |who: &Conversation| {
        who.payload(
            "PreToolUse",
            json!({"tool_name": "Bash", "tool_input": {"command": "git commit -m HALF"}}),
        )
        .to_string()
    };
    hook("nonsense").variable("SUBCONTRACT_CONTEXT", &context.id).run().exits(2).stderr_has(STOP);
    let prompt = child.payload("UserPromptSubmit", json!({"prompt": context.lines})).to_string();
    assert_told(hook(&prompt[..prompt.len() - 9]).run(), STOP);
    context.status(&cli).json_has("/status", "pending");
    assert_told(hook(&format!("\u{feff}{prompt}\r\n")).run(), GOAL);
    assert_denied(hook(call(&child).trim_end_matches('}')).run(), STOP);
    assert_silent(hook(call(&main).trim_end_matches('}')).run());
    // JavaScript writes this, and it is not malformed.
    assert_denied(hook(&call(&child).replace("HALF", r"\ud83d")).run(), "commit or push");
}

#[test]
fn decorated_lines_still_bind_a_subagent() {
    let cli = bare();
    for (number, (before, after)) in
        [("> ", ""), ("- ", ""), ("`", "`"), ("<x>", "</x>")].into_iter().enumerate()
    {
        let (context, name) = (implementer(&cli), ["a0", "a1", "a2", "a3"][number]);
        let lines = String::from_iter(context.lines.lines().map(|line| format!("{before}{line}{after}\n")));
        assert_told(Conversation::main(&cli, "codex").child(name).prompt(&lines), GOAL);
        context.status(&cli).json_has("/host_key", &*context.key);
    }
}

#[test]
fn a_success_is_neither_a_quotation_nor_left_standing_over_later_work() {
    let cli = bare();
    let (context, child) = (implementer(&cli), Conversation::main(&cli, "codex").child("a1"));
    assert_told(child.prompt(&context.lines), GOAL);
    assert_silent(child.stop("It returns:\n\"status\": \"success\",\nstatus: blocked"));
    context.status(&cli).json_has("/status", "blocked");

    assert_silent(child.bash("ls"));
    cli.run(["context", "update", &context.id, "--status", "success"]).success();
    assert_silent(child.bash("ls"));
    assert_silent(child.stop("Seven herons."));
    cli.run(["wait", &context.id]).success().stdout_has("Seven herons.");

    assert_silent(child.bash("ls"));
    assert_silent(child.stop("I broke it."));
    context.status(&cli).json_has("/status", "blocked");
}

#[test]
fn gc_forgets_a_child_only_once_its_context_is_closed_and_it_has_long_been_silent() {
    let cli = bare();
    let (context, child) = (implementer(&cli), Conversation::main(&cli, "codex").child("a1"));
    assert_told(child.prompt(&context.lines), GOAL);
    let records_after = |gc: &[&str]| {
        cli.run(gc).success();
        std::fs::read_dir(cli.state.join("children")).unwrap().count()
    };
    let age = || cli.state.program("sh", ["-c", "touch -t 200001010000 children/*"]).run().success();
    age();
    assert_eq!(records_after(&["gc"]), 1);
    cli.run(["context", "close", &context.id]).success();
    assert_denied(child.bash("ls"), STOP);
    assert_eq!(records_after(&["gc", "--older-than", "1ms"]), 1);
    age();
    assert_eq!(records_after(&["gc"]), 0);
}
