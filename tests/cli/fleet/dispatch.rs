//! Agents on workers that Temporal chooses.

use std::io::{Read, Write};
use std::net::TcpStream;

use subcontract_testkit::{Answer, Cli, Gate, ScriptedModel, eventually, json};

use super::temporal::{Fleet, senders};
use super::{WRITTEN, writer};

#[test]
fn a_worker_has_the_files_the_history_and_the_roles_and_the_submitter_needs_no_key() {
    let Some(fleet) = Fleet::new() else { return };
    let look = "cat draft.txt deps/built; git log --format=%s -1; git status --short";
    let model = ScriptedModel::new(move |request| match request.system.contains("You are the scribe") {
        true => writer(request),
        false => request.by_step([
            Answer::call("bash", json!({"command": look})),
            Answer::call("task", json!({"role": "scribe", "name": "one", "prompt": "Write a"})),
            Answer::call("integrate", json!({"id": "one"})),
            Answer::text(request.results.first().map(|result| result.text.clone()).unwrap_or_default()),
        ]),
    });
    let cli = fleet.submitter(&model).config("workspace.setup = 'mkdir -p deps && echo Built. > deps/built'");
    cli.project.write(".gitignore", "deps/\n").write("AGENTS.md", "Write with care.").commit("Never pushed");
    cli.project.write(
        ".claude/agents/scribe.md",
        "---\nname: scribe\ndescription: Writes\n---\nYou are the scribe.",
    );
    cli.project.write("draft.txt", "Uncommitted.\n");
    // With one slot, the child runs only if its parent has let go of it.
    let worker = fleet.worker(&model, "one", 1);
    let run = cli.run(["run", "--json", "A prompt that is nobody's business."]).success();
    let (id, report) = (run.id(), run.json()["report"].as_str().unwrap().to_owned());
    assert!(report.contains("Uncommitted.\nBuilt.\nNever pushed\n?? .claude/\n?? draft.txt"), "{report}");
    assert!(model.requests_for("Write a")[0].system.contains("Write with care."));
    cli.run(["diff", &id]).stdout_has("+written\n+appended\n");
    cli.run(["integrate", &id]).success();
    assert_eq!(cli.project.read("a.txt"), WRITTEN);
    assert_eq!(senders(&model), ["one"; 8]);

    cli.run(["continue", &id, "Once more."]).success();
    cli.run(["fork", &id, "--at", "3", "Differently."]).success();
    let history = fleet.ask_temporal(&format!("workflow show --detailed --workflow-id subcontract-{id}-1"));
    assert!(history.contains(&id) && !history.contains("business"), "{history}");
    assert_eq!(
        fleet.team.postgres.count(&format!("SELECT count(*) FROM entries WHERE body LIKE '%{}%'", Cli::KEY)),
        0
    );
    assert!(cli.workers().is_empty() && !worker.cli.state.has("store.db"));
}

#[test]
fn a_run_spreads_over_the_workers_within_its_concurrency() {
    let Some(fleet) = Fleet::new() else { return };
    let gate = Gate::new();
    let held = gate.clone();
    let model = ScriptedModel::new(move |request| writer(request).held(&held));
    let cli = fleet.submitter(&model);
    let inner =
        "export const meta = {name: 'inner', description: 'One'}; return await agent(`Write ${args}`)";
    let outer = "export const meta = {name: 'outer', description: 'All'};
                 await parallel([...'abcdef'].map(name => () => workflow({scriptPath: './inner.js'}, name)));
                 return (await exec('cat a.txt f.txt')).output";
    cli.project.write("inner.js", inner).write("outer.js", outer);
    let _workers = ["one", "two"].map(|name| fleet.worker(&model, name, 2));
    let run = cli.start(["workflow", "run", "--json", "--concurrency", "3", "outer.js"]);
    gate.wait_for(3);
    assert!(["one", "two"].iter().all(|name| senders(&model).contains(&name.to_string())));
    gate.open();
    let id = run.wait().success().json_has("/output", WRITTEN.repeat(2)).id();
    assert_eq!((model.request_count(), model.peak_in_flight()), (24, 3));
    cli.run(["integrate", &id]).success();
    assert_eq!(cli.project.read("c.txt"), WRITTEN);
}

#[test]
fn waiting_agents_hold_no_slot_and_can_be_steered_from_anywhere() {
    let Some(fleet) = Fleet::new() else { return };
    let model =
        ScriptedModel::steps([Answer::call("ask", json!({"question": "May I?"})), Answer::text("Done.")]);
    let cli = fleet.submitter(&model);
    let spawn =
        || cli.run(["spawn", "--json", "--tools", "ask", "Decide."]).json_has("/status", "queued").id();
    let (unclaimed, ids) = (spawn(), [(); 3].map(|()| spawn()));
    cli.run(["cancel", &unclaimed]).success().stdout_has("cancelled");

    let serve = cli.start(["serve", "--json", "--listen", "127.0.0.1:0"]);
    let announced = serve.wait_for_output("}\n").json();
    let metrics = || {
        let mut stream =
            TcpStream::connect(announced["url"].as_str().unwrap().trim_start_matches("http://")).unwrap();
        let (token, mut text) = (announced["token"].as_str().unwrap(), String::new());
        write!(stream, "GET /metrics HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n")
            .unwrap();
        stream.read_to_string(&mut text).unwrap();
        text
    };
    assert!(
        metrics()
            .lines()
            .any(|line| line.starts_with("subcontract_unclaimed_agents{") && line.ends_with("} 3"))
    );

    let _worker = fleet.worker(&model, "one", 1);
    cli.run(["wait", &ids[0], &ids[1], &ids[2]]).exits(3);
    assert!(metrics().contains("kind=\"agent\",status=\"waiting\"} 3\n"));
    cli.run(["cancel", &ids[0]]).success();
    cli.run(["pause", &ids[1]]).success();
    cli.run(["resume", "--detach", &ids[1]]).success();
    for item in cli.run(["inbox", "--json"]).json().as_array().unwrap() {
        cli.run(["answer", item["id"].as_str().unwrap(), "Yes."]).success();
    }
    eventually("both are done", || cli.run(["wait", &ids[1], &ids[2]]).code == Some(0));
    assert_eq!(model.request_count(), 5);
    assert_eq!(fleet.team.postgres.count("SELECT count(*) FROM placements"), 0);
}

#[test]
fn what_cannot_go_to_the_fleet_says_why() {
    let Some(fleet) = Fleet::new() else { return };
    let (model, elsewhere) = (ScriptedModel::new(writer), ScriptedModel::new(writer));
    let (cli, worker) = (fleet.submitter(&model), fleet.worker(&model, "one", 1));
    cli.run(["run", "--integrate", "Write a"]).exits(2).stderr_has("--integrate changes this checkout");
    let with_key = cli.command(["run", "--integrate", "Write a"]).variable(Cli::KEY_VARIABLE, "own").run();
    with_key.success().stderr_has("works on this machine");
    assert_eq!((senders(&model), cli.project.read("a.txt")), (vec!["own".to_owned(); 4], WRITTEN.into()));

    fleet
        .submitter(&elsewhere)
        .run(["run", "Write b"])
        .exits(1)
        .stderr_has("the worker does not send SCRIPTED_KEY");
    assert_eq!(elsewhere.request_count(), 0);
    worker.cli.run(["worker"]).exits(4).stderr_has("another worker of a fleet uses this state folder");

    fleet.stop_temporal();
    let refs = fleet.team.refs();
    cli.run(["spawn", "Write c"]).exits(1).stderr_has("cannot reach Temporal at http://127.0.0.1");
    assert_eq!((cli.run(["list", "--json"]).json().as_array().unwrap().len(), fleet.team.refs()), (2, refs));
}

#[test]
fn concurrency_holds_after_a_wait_and_a_tied_run_stays_here() {
    let Some(fleet) = Fleet::new() else { return };
    let gate = Gate::new();
    let model = ScriptedModel::steps([
        Answer::call("ask", json!({"question": "May I?"})),
        Answer::text("Done.").held(&gate),
    ]);
    let cli = fleet.submitter(&model).variable(Cli::KEY_VARIABLE, "own");
    cli.project.write(
        ".subcontract/agents/asker.md",
        "---\nname: asker\ndescription: Asks\ntools: ask, write\n---\nAsk.",
    );
    let script = "export const meta = {name: 'three', description: 'Three'};
                  await parallel([...'abc'].map(name => () => agent(name, {agentType: 'asker'})))";
    cli.project.write("three.js", script);
    let _workers = ["one", "two", "three"].map(|name| fleet.worker(&model, name, 1));
    let items = || cli.run(["inbox", "--json"]).json().as_array().unwrap().clone();
    let start = |more: &str| {
        let id =
            cli.run(format!("workflow run --detach --json --concurrency 1 three.js{more}").split(' ')).id();
        eventually("all three ask", || items().len() == 3);
        id
    };
    let answer_all =
        || items().iter().for_each(|item| drop(cli.run(["answer", item["id"].as_str().unwrap(), "Yes."])));

    let id = start("");
    answer_all();
    gate.wait_for(1);
    let queued = "SELECT count(*) FROM agents WHERE status = 'queued'";
    eventually("the others queue", || fleet.team.postgres.count(queued) == 2);
    gate.open();
    cli.run(["wait", &id]).success();
    assert_eq!((model.request_count(), model.peak_in_flight()), (6, 1));

    let tied = start(" --integrate");
    cli.run(["pause", &tied]).success();
    answer_all();
    cli.run(["resume", &tied]).success();
    assert_eq!(senders(&model)[6..], ["own"; 6]);
}
