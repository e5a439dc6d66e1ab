//! The store in PostgreSQL, without Temporal.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use subcontract_testkit::{Answer, Gate, ScriptedModel, eventually, json};

use super::services::free_port;
use super::{Team, WRITTEN, writer};
use crate::{bare, cli};

#[test]
fn an_unreachable_store_is_a_clear_error_and_starts_nothing() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let url = format!("postgres://test:hunter2@127.0.0.1:{}/agents", free_port());
    let cli = cli(&model).variable("SUBCONTRACT_STORE_URL", url);
    let refused =
        cli.run(["run", "Look."]).exits(1).stderr_has("cannot reach the store postgres://test@127.0.0.1");
    refused.stderr_has("check that PostgreSQL is running").lacks("hunter2");
    cli.run(["doctor"]).stdout_has("cannot reach the store").lacks("hunter2");
    assert_eq!(model.request_count(), 0);
    assert!(!cli.state.has("store.db"));
}

#[test]
fn mistakes_in_the_sharing_settings_name_their_cause() {
    let refused = |config: &str, cause: &str| {
        bare().local_store().config(config).run(["list"]).exits(2).stderr_has(cause).lacks("hunter2");
    };
    refused("store.url = 'postgres://me:hunter2@127.0.0.1/agents'", "PGPASSWORD");
    refused("store.url = 'mysql://127.0.0.1/agents'", "postgres://");
    refused("store.url = 'postgres://127.0.0.1/agents?schema=a\"b'", "schema");
    refused("store.url = 'postgres://127.0.0.1/agents?sslmode=maybe'", "sslmode");
    refused("store.uri = 'postgres://127.0.0.1/agents'", "unknown field `uri`");
    refused("fleet = { temporal = '127.0.0.1:1', queue = 'agents' }", "[fleet] needs `url` and `remote`");
}

#[test]
fn a_project_cannot_choose_the_store() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model).local_store();
    cli.project.write(".subcontract/config.toml", "[store]\nurl = 'postgres://127.0.0.1:1/theirs'");
    cli.run(["trust"]).success();
    cli.run(["run", "Look."]).success().stderr_has("[store] and [fleet] are left out");
    assert!(cli.state.has("store.db"));
}

#[test]
fn machines_share_keys_mail_the_inbox_and_cancellation() {
    let Some(team) = Team::new() else { return };
    let gate = Gate::new();
    let question = Answer::call("ask", json!({"question": "Which \u{0} one\u{1}?"}));
    let model = ScriptedModel::steps([question, Answer::text("Never sent.").held(&gate)]);
    let (here, there) = (team.machine(&model), team.machine(&model));
    let spawn = ["spawn", "--json", "--key", "once", "--tools", "ask", "Decide."];
    let id = here.run(spawn).success().id();
    there.run(["wait", "--json", &id]).exits(3).json_has("/0/reason", "question");
    assert_eq!(there.run(spawn).success().id(), id);
    let inbox = there.run(["inbox", "--json"]).json_has("/0/text", "Which \u{0} one\u{1}?").json();
    there.run(["send", &id, "Be quick."]).success();
    there.run(["answer", inbox[0]["id"].as_str().unwrap(), "The left."]).success();
    gate.wait_for(1);
    assert!(model.last_request().mentions("The left.") && model.last_request().mentions("Be quick."));
    there.run(["show", "--json", &id]).json_has("/status", "running");
    there.run(["cancel", &id]).success();
    here.run(["show", "--json", &id]).json_has("/status", "cancelled");
    assert_eq!((model.request_count(), there.workers().len()), (2, 0));
}

#[test]
fn a_lock_holds_across_machines() {
    let Some(team) = Team::new() else { return };
    let gate = Gate::new();
    let model = ScriptedModel::steps([Answer::text("Done.").held(&gate)]);
    let (here, there) = (team.machine(&model), team.machine(&model));
    here.run(["spawn", "--lock", "staging", "First."]).success();
    gate.wait_for(1);
    let second = there.run(["spawn", "--json", "--lock", "staging", "Second."]).id();
    eventually("it waits for the lock", || there.run(["show", "--json", &second]).json()["reason"] == "lock");
    gate.open();
    there.run(["wait", &second]).success();
    assert_eq!((model.request_count(), model.peak_in_flight()), (2, 1));
}

#[test]
fn an_outage_is_a_stall_that_loses_no_reply() {
    let Some(team) = Team::new() else { return };
    let gate = Gate::new();
    let held = gate.clone();
    let model = ScriptedModel::new(move |request| match request.step {
        1 => writer(request).held(&held),
        _ => writer(request),
    });
    let cli = team.machine(&model);
    let run = cli.start(["run", "--json", "--integrate", "Write a"]);
    gate.wait_for(1);
    team.postgres.stop();
    gate.open();
    eventually("the reply is sent", || model.in_flight() == 0);
    team.postgres.restart(&[]);
    run.wait().success().json_has("/usage/requests", 4).json_has("/usage/estimated", false);
    assert_eq!((model.request_count(), cli.project.read("a.txt")), (4, WRITTEN.into()));
}

/// Stands before the store, and cuts the connection at every third commit: in turn before the server gets it,
/// and before its answer gets back. Returns its port, and the count of cuts.
fn unreliable_line(server_port: u16) -> (u16, Arc<AtomicUsize>) {
    let (listener, commits) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (port, cuts) = (listener.local_addr().unwrap().port(), Arc::new(AtomicUsize::new(0)));
    let counted = Arc::clone(&cuts);
    let carry = move |mut client: TcpStream| {
        let mut server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
        let (mut to_client, mut from_server) = (client.try_clone().unwrap(), server.try_clone().unwrap());
        std::thread::spawn(move || {
            std::io::copy(&mut from_server, &mut to_client).ok();
            std::io::copy(&mut from_server, &mut std::io::sink()).ok();
            to_client.shutdown(Shutdown::Both).ok();
        });
        let (mut buffer, mut is_due) = (vec![0; 1 << 16], false);
        while let Ok(length @ 1..) = client.read(&mut buffer) {
            // Only a commit sends the packets of a bell: the channel's name, then four bytes of length.
            let bytes = &buffer[..length];
            is_due |= bytes.windows(14).any(|window| window == b"subcontract_0\0")
                && commits.fetch_add(1, Ordering::SeqCst) % 3 == 2;
            if is_due {
                client.shutdown(Shutdown::Both).ok();
                if counted.fetch_add(1, Ordering::SeqCst) % 2 == 1 {
                    server.write_all(bytes).ok();
                }
                break;
            }
            server.write_all(bytes).ok();
        }
        server.shutdown(Shutdown::Write).ok();
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let carry = carry.clone();
            std::thread::spawn(move || carry(client));
        }
    });
    (port, cuts)
}

#[test]
fn a_commit_that_is_cut_off_happens_once() {
    let Some(team) = Team::new() else { return };
    let (model, (port, cuts)) = (ScriptedModel::new(writer), unreliable_line(team.postgres.port));
    let url = format!("postgres://test@127.0.0.1:{port}/postgres");
    let cli = team.machine(&model).variable("SUBCONTRACT_STORE_URL", url);
    cli.run(["run", "--json", "--integrate", "Write a"]).success().json_has("/usage/requests", 4);
    assert!(cuts.load(Ordering::SeqCst) >= 4);
    assert_eq!((model.request_count(), cli.project.read("a.txt")), (4, WRITTEN.into()));
    assert_eq!(team.postgres.ask("SELECT steps, tool_calls, assignments FROM agents"), "4|3|1");
    assert_eq!(
        team.postgres
            .count("SELECT count(*) - count(DISTINCT body) FROM entries WHERE body LIKE '%\"result\"%'"),
        0
    );
}

#[test]
fn tls_checks_the_certificate_and_its_name() {
    let Some(team) = Team::new() else { return };
    let folder = &team.postgres.account.scratch;
    let key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let authority = format!("{key} -subj /CN=Authority -keyout authority.key -out authority.crt");
    let server = format!(
        "{key} -subj /CN=store -keyout data/server.key -out data/server.crt -CA authority.crt -CAkey authority.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    );
    for command in [authority, server] {
        folder.program("openssl", command.split_whitespace()).run().success();
    }
    team.postgres.ask("ALTER USER test PASSWORD 'open sesame'");
    folder.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n");
    team.postgres.restart(&["ssl=on"]);
    let trusting = format!("?sslmode=verify-full&sslrootcert={}", folder.join("authority.crt").display());
    let list = |host: &str, options: &str, password: &str| {
        let url = team.postgres.url().replace("127.0.0.1", host) + options;
        team.origin
            .command(["list"])
            .variable("SUBCONTRACT_STORE_URL", url)
            .variable("PGPASSWORD", password)
            .run()
    };
    list("127.0.0.1", &trusting, "open sesame").success();
    list("127.0.0.1", &trusting, "wrong").exits(1).stderr_has("PGPASSWORD");
    list("localhost", &trusting, "open sesame").exits(1).stderr_has("not valid for name");
    list("127.0.0.1", "?sslmode=require", "open sesame").exits(1).stderr_has("sslrootcert");
}

#[test]
fn a_store_of_a_newer_version_is_left_alone() {
    let Some(team) = Team::new() else { return };
    let cli = team.machine(&ScriptedModel::new(writer));
    cli.run(["list"]).success();
    team.postgres.ask("UPDATE format SET number = 99");
    cli.run(["list"]).exits(2).stderr_has("format 99");
}

#[test]
fn store_copy_moves_a_local_store_whole() {
    let Some(team) = Team::new() else { return };
    let model = ScriptedModel::new(writer);
    let old = team.loner(&model);
    old.project.write("uncommitted.txt", "Mine.\n");
    let done =
        old.run(["run", "--json", "--session", "chat", "--key", "k", "--tag", "t", "Write a"]).success().id();
    let paused = old.run(["run", "--json", "--max-steps", "2", "Write b"]).exits(3).id();
    old.run(["send", &paused, "Carry on."]).success();
    old.run(["fork", &done, "--at", "2", "Go on."]).success();
    old.run(["council", "join", "board", "--seat", "me"]).success();
    old.run(["council", "note", "board", "--seat", "me", "A note."]).success();
    let looks: [&[&str]; 7] = [
        &["list", "--all"],
        &["list", "--tag", "t"],
        &["log", &done],
        &["diff", &done],
        &["usage"],
        &["session", "list"],
        &["council", "notes", "board"],
    ];
    let look = |cli: &subcontract_testkit::Cli| {
        looks.map(|look| cli.run(look.iter().chain(&["--json"])).success().stdout)
    };
    let before = look(&old);
    old.run(["store", "copy"]).exits(2).stderr_has("no shared store");

    let old = team.joined(old);
    // The shared store does not know these agents yet, and their files must stay.
    old.run(["gc"]).success();
    old.run(["store", "copy", "--json"]).success().json_has("/agents", 3);
    old.run(["store", "copy"]).exits(4).stderr_has("copied already");
    let new = team.machine(&model);
    assert_eq!(look(&new), before);
    new.run(["show", "--json", "--session", "chat", "--key", "k"]).json_has("/id", &*done);
    new.run(["resume", "--max-steps", "5", &paused]).success().stdout_has("appended");
    assert!(model.last_request().mentions("Carry on."));
    new.run(["integrate", &done, &paused]).success();
    assert_eq!([new.project.read("a.txt"), new.project.read("b.txt")], [WRITTEN; 2]);
}
