use std::os::unix::fs::symlink;

use subcontract_testkit::{Cli, json};

use super::{Context, Conversation, GOAL, assert_denied, assert_silent, assert_told, implementer, init};
use crate::bare;

fn bound<'a>(cli: &'a Cli, context: &Context) -> Conversation<'a> {
    let child = Conversation::main(cli, "codex").child("a1");
    assert_told(child.prompt(&context.lines), GOAL);
    child
}

#[test]
fn a_child_is_a_leaf() {
    let cli = bare();
    let context = implementer(&cli);
    let child = bound(&cli, &context);
    for tool in
        ["Agent", "Task", "Workflow", "spawn_agent", "collaborationspawn_agent", "mcp__subcontract__task"]
    {
        assert_denied(child.call(tool, json!({})), "start or direct agents");
    }
    for tool in ["SendMessage", "send_message", "collaborationsend_message"] {
        assert_denied(child.call(tool, json!({})), "start or direct agents");
    }
    assert_silent(child.call("mcp__chat__send_message", json!({})));
    assert_denied(child.call("TaskUpdate", json!({"status": "completed"})), "archive tasks");
    for (command, deed) in [
        ("cargo test && git -C . -c a=b commit -m 'x'", "commit"),
        ("A=1 timeout 5 /usr/bin/git push", "commit"),
        ("bash -lc \"git add . ; git commit\"", "commit"),
        ("cat <<EOF\nwords\nEOF\necho $(git merge x)", "commit"),
        ("subcontract --session s spawn Go", "start or direct"),
        ("subcontract context init --title More", "make or close"),
        ("subcontract context update 00000000 --status success", "another's"),
        ("claude --continue", "resume a conversation"),
        ("./.cowork-flow/run resume", "resume the main"),
        ("./.cowork-flow/run task start tasks/a", "archive tasks"),
        ("python3 scripts/task.py archive a", "archive tasks"),
    ] {
        assert_denied(child.bash(command), deed);
    }
    assert_denied(child.call("shell", json!({"command": ["bash", "-lc", "git commit"]})), "commit");
    for command in [
        "git status && git log --grep commit | head",
        "echo 'git commit; claude' # git push",
        "cat > src/notes.md <<'EOF'\ngit commit\nEOF",
        "command -v claude; cargo test 2>&1 >/dev/null",
        &format!("subcontract context update --status success {} --note done", context.id),
    ] {
        assert_silent(child.bash(command));
    }
    assert_silent(child.call("mcp__subcontract__list", json!({})));
}

#[test]
fn edits_stay_within_the_scope() {
    let cli = bare();
    let child = bound(&cli, &implementer(&cli));
    cli.project.write("src/a.rs", "");
    symlink("../README.md", cli.project.join("src/link")).unwrap();
    symlink("../new.md", cli.project.join("src/dangling")).unwrap();
    for file in ["src/a.rs", "src/new/b.rs", "tasks/herons/notes.md"] {
        assert_silent(child.call("Write", json!({"file_path": cli.project.join(file), "content": ""})));
    }
    for file in ["README.md", "src/../README.md", "src/link", "src/dangling", "../x", "src/.git/config"] {
        assert_denied(child.call("Edit", json!({"file_path": cli.project.join(file)})), "change");
    }
    assert_denied(child.call("NotebookEdit", json!({"notebook_path": "a.ipynb"})), "outside your scope");
    assert_denied(child.call("Write", json!({})), "without naming");
    let patch = |more| format!("*** Begin Patch\n*** Update File: src/a.rs\n{more}@@\n+a\n*** End Patch");
    assert_silent(child.call("apply_patch", json!({"command": patch("")})));
    assert_denied(child.call("apply_patch", json!({"command": patch("*** Move to: a.rs\n")})), "a.rs");
    for command in [
        "echo x >>README.md",
        "cd src && rm ../README.md",
        "sed -i s/a/b/ README.md",
        "cp src/a.rs b.rs",
        &format!("apply_patch <<'EOF'\n{}\nEOF", patch("*** Delete File: README.md\n")),
    ] {
        assert_denied(child.bash(command), "outside your scope");
    }
    assert_silent(child.bash("cp README.md src; cd src && sed -i s/a/b/ a.rs && echo x > b.rs"));
}

#[test]
fn a_scope_holds_in_a_worktree_that_the_host_made() {
    let cli = bare();
    let child = bound(&cli, &implementer(&cli));
    cli.project.git(["worktree", "add", "--quiet", ".claude/worktrees/a"]);
    let tree = cli.project.join(".claude/worktrees/a");
    let write = |file| {
        child.hook(
            "PreToolUse",
            json!({"cwd": tree, "tool_name": "Write", "tool_input": {"file_path": tree.join(file)}}),
        )
    };
    assert_silent(write("src/a.rs").run());
    assert_denied(write("README.md").run(), "outside your scope");
}

#[test]
fn research_and_check_write_only_into_the_task_folder_and_explorers_nowhere() {
    let cli = bare();
    for role in ["research", "cowork-check"] {
        let child = bound(&cli, &init(&cli, &["--role", role, "--task-dir", "tasks/[a] b"]));
        assert_silent(child.call("Write", json!({"file_path": "tasks/[a] b/notes.md"})));
        for file in ["src/a.rs", "tasks/a b/notes.md", "x/tasks/[a] b/notes.md"] {
            assert_denied(child.call("Write", json!({"file_path": file})), "outside your scope");
        }
    }
    let child = bound(&cli, &init(&cli, &["--agent-type", "Explore"]));
    assert_denied(child.call("Write", json!({"file_path": "a.md"})), "change files");
}

#[test]
fn git_and_roundabout_commands_cannot_change_what_is_outside_the_scope() {
    let cli = bare();
    let child = bound(&cli, &implementer(&cli));
    for (command, deed) in [
        ("git reset --hard", "discard or move work"),
        ("git stash", "discard or move work"),
        ("git clean -fd", "discard or move work"),
        ("git restore README.md", "outside your scope"),
        ("git checkout -- README.md", "outside your scope"),
        ("git rm README.md", "outside your scope"),
        ("(cd /tmp && ls); echo x > README.md", "outside your scope"),
        ("cd \"$(git rev-parse --show-toplevel)\" && echo x > README.md", "not spelled out"),
        ("sed -Ei s/a/b/ README.md", "outside your scope"),
        ("sed -i s/a/b/ *.md", "outside your scope"),
        ("uv run task.py archive a", "archive tasks"),
    ] {
        assert_denied(child.bash(command), deed);
    }
    for command in
        ["git stash list", "git restore src/a.rs", "(cd src && echo x > a.rs)", "sed -i s/a/b/ src/*.rs"]
    {
        assert_silent(child.bash(command));
    }
}

#[test]
fn a_child_that_may_change_everything_cannot_switch_branches_or_restore_all_files() {
    let cli = bare();
    let child = bound(&cli, &init(&cli, &["--role", "implement", "--task-dir", "tasks/a"]));
    for command in
        ["git checkout main", "git checkout -b new", "git checkout -f", "git checkout -- .", "git restore ."]
    {
        assert_denied(child.bash(command), "discard or move work");
    }
    for command in ["git checkout README.md", "git checkout HEAD -- gone.md", "git restore README.md"] {
        assert_silent(child.bash(command));
    }
}
