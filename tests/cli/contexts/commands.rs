use subcontract_testkit::{Value, json};

use super::{GOAL, implementer, init};
use crate::bare;

#[test]
fn init_records_the_assignment_and_needs_no_model() {
    let cli = bare();
    let flags = "context init --json --title Herons --agent-type Cowork-Research --task-dir ../tasks/a --allow a.md \
                 --expected-output table --source cli --host codex --adapter spawn_agent --parent main";
    cli.project.folder("docs");
    let made = cli.command(flags.split_whitespace()).in_folder("docs").run().success();
    let id = made.id();
    let expected = json!({
        "status": "pending", "dispatch": "formal", "role": "research", "goal": "Herons", "task_dir": "tasks/a",
        "allow": ["docs/a.md"], "expected_output": "table", "source": "cli", "adapter": "spawn_agent",
        "parent": "main", "host_key": format!("codex-{id}"),
        "bind_command": format!("subcontract context bind {id} codex-{id}"),
    });
    for (name, value) in expected.as_object().unwrap() {
        made.clone().json_has(&format!("/{name}"), value.clone());
    }
    assert_eq!(cli.run(["context", "status", "--json", &id]).json(), made.json());
    assert_eq!(cli.project.git(["status", "--porcelain"]), "");
}

#[test]
fn a_bad_assignment_is_refused_and_any_other_role_is_advisory() {
    let cli = bare();
    let long = "x".repeat(9000);
    for (flags, cause) in [
        (&["--role", "check"][..], "needs a task folder"),
        (&["--role", "cowork-implement"], "needs a task folder"),
        (&["--agent-type", "wizard"], "unknown agent type"),
        (&["--agent-type", "cowork-check", "--role", "research", "--task-dir", "t"], "contradicts"),
        (&["--agent-type", "worker", "--role", "check", "--task-dir", "t"], "contradicts"),
        (&["--role", "research", "--task-dir", "../t"], "inside the project"),
        (&["--role", "research", "--task-dir", "."], "inside the project"),
        (&["--role", "research", "--task-dir", "README.md"], "not a folder"),
        (&["--scope", "../x"], "can match no file"),
        (&["--goal", &long], "--allow"),
    ] {
        cli.run([&["context", "init", "--title", "T"], flags].concat()).exits(2).stderr_has(cause);
    }
    assert_eq!(cli.run(["list", "--json"]).json(), json!([]));
    init(&cli, &["--role", "critic", "--agent-type", "worker"])
        .status(&cli)
        .json_has("/dispatch", "advisory");
}

#[test]
fn a_context_has_one_key_and_closed_stays_closed() {
    let cli = bare();
    let context = implementer(&cli);
    let id = &*context.id;
    cli.run(["context", "update", id, "--status", "success"]).exits(4).stderr_has("no child is bound");
    cli.run(["context", "bind", &id[..7], "mine"]).exits(2).stderr_has("whole id");
    cli.run(["context", "bind", id, "a key"]).exits(2).stderr_has("host key");
    cli.run(["context", "bind", id, "mine"]).success().stdout_has(GOAL).stdout_has("bound");
    cli.run(["context", "update", id, "--status", "active"]).success();
    let log = cli.run(["log", "--json", id]).success().stdout;
    cli.run(["context", "bind", "--json", id, "mine"]).success().json_has("/status", "active");
    cli.run(["context", "bind", id, &context.key]).exits(4).stderr_has("another child");
    assert_eq!(cli.run(["log", "--json", id]).stdout, log);
    cli.run(["context", "update", id, "--status", "pending"]).exits(2);
    for _ in 0..2 {
        cli.run(["context", "close", id]).success();
    }
    cli.run(["context", "bind", id, "mine"]).exits(4).stderr_has("closed");
    cli.run(["context", "update", id, "--status", "active"]).exits(4).stderr_has("closed");
    context.status(&cli).json_has("/status", "closed").json_has("/host_key", "mine");
}

#[test]
fn one_of_many_racing_binds_wins() {
    let cli = bare().local_store();
    let context = implementer(&cli);
    let store = rusqlite::Connection::open(cli.state.join("store.db")).unwrap();
    // Under this lock, none can commit before all have been started.
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    let bind = |racer| cli.start(["context", "bind", "--json", &context.id, &format!("racer-{racer}")]);
    let racers = Vec::from_iter((0..12).map(bind));
    store.execute_batch("COMMIT").unwrap();
    let (won, lost): (Vec<_>, Vec<_>) =
        racers.into_iter().map(|racer| racer.wait()).partition(|output| output.code == Some(0));
    assert!(won.len() == 1 && lost.iter().all(|output| output.code == Some(4)), "{won:?} {lost:?}");
    context.status(&cli).json_has("/host_key", won[0].json()["host_key"].clone());
}

#[test]
fn list_show_and_wait_give_it_an_agents_status() {
    let cli = bare();
    let listed = |status: &str| {
        cli.run(["list", "--json", "--status", status])
            .json_has("/0/status", status)
            .json_has("/0/kind", "context")
    };
    for (outcome, status, exit, closed) in [
        ("success", "completed", 0, "completed"),
        ("needs_context", "waiting", 3, "cancelled"),
        ("blocked", "failed", 1, "failed"),
    ] {
        let id = implementer(&cli).id;
        listed("queued").json_has("/0/id", &*id).json_has("/0/usage/cost_usd", Value::Null);
        let waiter = cli.start(["wait", "--json", &id]);
        cli.run(["context", "bind", &id, "mine"]).success();
        listed("running");
        cli.run(["wait", "--json", &id, "--timeout", "50ms"]).exits(3).json_has("/0/status", "running");
        assert!(!waiter.has_exited());
        cli.run(["context", "update", &id, "--status", outcome, "--note", "Seven."]).success();
        waiter.wait().exits(exit).json_has("/0/status", status).json_has("/0/report", "Seven.");
        listed(status);
        cli.run(["show", &id]).success().stdout_has(outcome).stdout_has("Seven.").lacks("limits");
        cli.run(["context", "close", &id]).success();
        cli.run(["show", "--json", &id]).json_has("/status", closed).json_has("/context/status", "closed");
        cli.run(["wait", &id]).lacks("resume");
    }
}

#[test]
fn nothing_of_ours_drives_it_or_is_held_up_by_it() {
    let cli = bare();
    let context = implementer(&cli);
    let id = &*context.id;
    cli.run(["context", "bind", id, "mine"]).success();
    cli.run(["resume", "--json"]).success().json_has("", json!([]));
    for words in [
        &["resume", id][..],
        &["continue", id, "More"],
        &["fork", id, "More"],
        &["send", id, "Hello"],
        &["pause", id],
        &["diff", id],
        &["integrate", id],
        &["discard", id],
    ] {
        cli.run(words).exits(2).stderr_has("host's own child");
    }
    cli.run(["gc", "--older-than", "0s"]).success();
    context.status(&cli).json_has("/status", "bound");
    let waiter = cli.start(["wait", id]);
    cli.run(["cancel", id]).success().stdout_has("cancelled");
    waiter.wait().exits(130);
    context.status(&cli).json_has("/status", "closed");
    cli.run(["gc", "--json", "--older-than", "0s"]).success().json_has("/removed_transcripts", 1);
    cli.run(["context", "bind", id, "mine"]).exits(2);
    assert!(cli.workers().is_empty());
}

#[test]
fn a_session_owns_its_contexts_and_takes_them_with_it() {
    let cli = bare();
    let id = init(&cli, &["--session", "mine"]).id;
    cli.run(["context", "bind", &id, "key", "--session", "other"]).exits(4);
    cli.run(["context", "bind", &id, "key", "--session", "mine"]).success();
    cli.run(["session", "delete", "mine"]).success();
    cli.run(["context", "status", &id]).exits(2);
    assert!(cli.state.files_with(GOAL).is_empty());
}
