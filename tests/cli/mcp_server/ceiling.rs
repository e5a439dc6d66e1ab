//! A caller never gets more than the server was started with.

use subcontract_testkit::{Answer, ScriptedModel, json};

use super::client::Client;
use super::write;
use crate::cli;
use crate::mcp_client::server::McpServer;

#[test]
fn a_callers_scope_lies_within_the_servers() {
    let model = ScriptedModel::steps([
        write("src/a.rs", "in both"),
        write("src/a.md", "outside the caller's"),
        write("b.rs", "outside the server's"),
        Answer::text("Done."),
    ]);
    let cli = cli(&model);
    let done =
        Client::start(&cli, &["--scope", "src/"]).call("task", json!({"prompt": "Write", "scope": "*.rs"}));
    assert_eq!(done["changes"], json!(["src/a.rs"]));
}

#[test]
fn no_role_gets_a_tool_that_the_server_lacks() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    for terms in
        [&["--read-only"][..], &["--role", "explore"], &["--tools", "read"], &["--deny-tools", "write"]]
    {
        Client::start(&cli, terms).call("task", json!({"prompt": "Write", "role": "general"}));
        assert!(model.last_request().offers("read") && !model.last_request().offers("write"), "{terms:?}");
    }
}

#[test]
fn the_network_is_the_servers_to_give() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    Client::start(&cli, &[]).refused("task", json!({"prompt": "Look", "network": true}), "--network");
    let mut online = Client::start(&cli, &["--network"]);
    for (network, fetches) in [(json!(null), true), (json!(true), true), (json!(false), false)] {
        online.call("task", json!({"prompt": "Look", "network": network}));
        assert_eq!(model.last_request().offers("fetch"), fetches);
    }
}

#[test]
fn limits_only_go_down() {
    let model = ScriptedModel::steps([Answer::call("read", json!({"path": "README.md"}))]);
    let cli = cli(&model);
    let mut client = Client::start(&cli, &["--max-steps", "50", "--max-requests", "2"]);
    client.refused("task", json!({"prompt": "Read", "max_steps": 51}), "max_steps");
    let paused = client.call("task", json!({"prompt": "Read"}));
    assert_eq!((&paused["status"], &paused["reason"]), (&json!("paused"), &json!("requests")));
    client.refused("resume", json!({"id": paused["id"], "max_requests": 3}), "max_requests");
    client.refused("resume", json!({"id": paused["id"], "max_cost": 21}), "max_cost");
    client.call("resume", json!({"id": paused["id"]}));
    client.call("task", json!({"prompt": "More", "continue_from": paused["id"]}));
    assert_eq!(model.request_count(), 2);
}

#[test]
fn the_servers_check_passes_whatever_the_caller_adds() {
    let model = ScriptedModel::steps([write("a.txt", "one"), Answer::text("Done.")]);
    let cli = cli(&model);
    let mut client = Client::start(&cli, &["--check", "test -f b.txt"]);
    client.refused("task", json!({"prompt": "Write", "check": "true') || ('true"}), r#""reason":"check""#);
    let mut client = Client::start(&cli, &["--check", "test -f a.txt"]);
    assert_eq!(
        client.call("task", json!({"prompt": "Write", "check": "grep 'one' a.txt"}))["status"],
        "completed"
    );
    Client::start(&cli, &["--deny-tools", "bash"]).refused(
        "task",
        json!({"prompt": "Go", "check": "true"}),
        "a command",
    );
}

#[test]
fn an_agent_with_wider_terms_is_no_way_round() {
    let model = ScriptedModel::steps([write("a.txt", "one"), Answer::text("Done.")]);
    let cli = cli(&model);
    let id = cli.run(["run", "--json", "--key", "wide", "Write"]).success().id();
    for terms in [&["--read-only"][..], &["--scope", "docs/"], &["--deny-tools", "bash"]] {
        let mut client = Client::start(&cli, terms);
        for (tool, arguments) in [
            ("task", json!({"prompt": "More", "continue_from": id})),
            ("task", json!({"prompt": "More", "continue_from": id, "fork": true})),
            ("task", json!({"prompt": "Write", "key": "wide"})),
            ("resume", json!({"id": id})),
            ("send", json!({"to": id, "text": "More"})),
            ("integrate", json!({"id": id, "resolve": true})),
        ] {
            client.refused(tool, arguments, "wider terms");
        }
    }
    for terms in [&["--read-only"][..], &["--scope", "docs/"], &["--tools", "read"]] {
        let mut client = Client::start(&cli, terms);
        for tool in ["integrate", "discard"] {
            client.refused(tool, json!({"id": id}), "wider terms");
        }
    }
    Client::start(&cli, &["--owner", "ci"]).refused("discard", json!({"id": id}), "the owner ci");
    let mut thrifty = Client::start(&cli, &["--max-cost", "1"]);
    thrifty.refused("task", json!({"prompt": "More", "continue_from": id}), "higher max_cost");
    assert_eq!((model.request_count(), cli.project.has("a.txt")), (2, false));
    assert_eq!(thrifty.call("integrate", json!({"id": id}))["integrated"], true);
}

#[test]
fn a_wider_agents_changes_can_be_landed_or_dropped_but_no_command_runs_as_it() {
    let model = ScriptedModel::steps([write("a.txt", "one"), Answer::text("Done.")]);
    let cli = cli(&model);
    let [kept, dropped] = [(); 2].map(|()| cli.run(["run", "--json", "--network", "Write"]).success().id());
    let mut client = Client::start(&cli, &["--scope", "*.txt"]);
    client.refused("task", json!({"prompt": "More", "continue_from": kept}), "server's: --network");
    client.refused("integrate", json!({"id": kept, "check": "true"}), "server's: --network");
    assert_eq!(client.call("discard", json!({"id": dropped}))["changes"], json!([]));
    client.call("integrate", json!({"id": kept}));
    assert_eq!(cli.project.read("a.txt"), "one");
}

#[test]
fn nothing_lands_that_fails_the_servers_check() {
    let model = ScriptedModel::steps([write("a.txt", "one"), Answer::text("Done.")]);
    let cli = cli(&model);
    let unchecked = json!(cli.run(["run", "--json", "Write"]).success().id());
    let mut client = Client::start(&cli, &["--check", "test -f b.txt"]);
    let failed = client.result("task", json!({"prompt": "Write"}))["structuredContent"].take();
    assert_eq!(failed["reason"], "check");
    for id in [&unchecked, &failed["id"]] {
        for check in [None, Some("true")] {
            client.refused("integrate", json!({"id": id, "check": check}), "failed on the merged files");
        }
    }
    assert!(!cli.project.has("a.txt"));
    cli.project.write("b.txt", "now it passes");
    assert_eq!(client.call("integrate", json!({"id": unchecked}))["integrated"], true);

    let lands_itself = cli.run(["run", "--json", "--integrate", "Write"]).success().id();
    client.refused("task", json!({"prompt": "More", "continue_from": lands_itself}), "server's check");
    let mut landing = Client::start(&cli, &["--check", "test -f b.txt", "--integrate"]);
    let id = landing.call("task", json!({"prompt": "Write", "check": "true"}))["id"].take();
    landing.call("task", json!({"prompt": "More", "continue_from": id}));
}

#[test]
fn no_role_or_child_gets_an_mcp_tool_that_the_servers_list_lacks() {
    let model =
        ScriptedModel::new(|request| match request.step == 0 && request.prompt.ends_with("Delegate") {
            true => Answer::call("task", json!({"prompt": "Part", "role": "keeper"})),
            false => Answer::text("Done."),
        });
    let server = McpServer::start();
    let cli = cli(&model).config(&server.on_stdio("box"));
    cli.project.write(".subcontract/agents/keeper.md", "---\ntools: read, task, mcp__box\n---\nWork.");
    for (tools, searches) in [("read,task,mcp__box__search", true), ("read,task", false)] {
        let before = model.request_count();
        Client::start(&cli, &["--tools", tools])
            .call("task", json!({"prompt": "Delegate", "role": "keeper"}));
        assert_eq!(model.request_count() - before, 3);
        for request in &model.requests()[before..] {
            let offered = ["mcp__box__search", "mcp__box__change"].map(|tool| request.offers(tool));
            assert_eq!(offered, [searches, false], "{tools}");
        }
    }
}

#[test]
fn a_script_is_no_way_round() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    let mut client = Client::start(&cli, &["--deny-tools", "bash"]);
    for (options, words) in
        [("check: 'true'", "needs the tool `bash`"), ("executor: 'codex'", "has not set up")]
    {
        cli.project.write("round.js", format!("return agent('Go', {{{options}}});"));
        client.refused("workflow", json!({"script": "round.js"}), words);
    }
    assert_eq!(model.request_count(), 0);
    cli.project.write("plain.js", "return 1;");
    let run = cli.run(["workflow", "run", "--json", "plain.js"]).success().id();
    Client::start(&cli, &[]).refused("resume", json!({"id": run, "script": "round.js"}), "no server started");
}

#[test]
fn other_sessions_projects_and_files_are_out_of_sight() {
    let model = ScriptedModel::steps([Answer::text("Private.")]);
    let cli = cli(&model);
    let theirs = cli.run(["run", "--json", "--session", "theirs", "Look"]).success().id();
    let mut mine = Client::start(&cli, &["--session", "mine"]);
    assert_eq!(mine.call("list", json!({})), json!({"agents": []}));
    mine.refused("log", json!({"id": theirs}), "does not belong");

    let other = cli.scratch.folder("other");
    let elsewhere =
        cli.command(["run", "--json", "--read-only", "Look"]).in_folder(&other.path).run().success().id();
    let mut user = Client::start(&cli, &[]);
    user.refused("log", json!({"id": elsewhere}), "another project");
    other.write("private.js", "private words");
    user.refused("workflow", json!({"script": "../other/private.js"}), "outside the project");
}
