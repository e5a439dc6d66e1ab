//! Starting, finding, steering and stopping agents and runs.

use subcontract_testkit::{Answer, Gate, ScriptedModel, Signal, json};

use super::{Served, each};
use crate::{bare, cli};

fn read() -> Answer {
    Answer::call("read", json!({"path": "README.md"}))
}

#[test]
fn an_agent_is_shown_as_the_command_line_shows_it() {
    let model = ScriptedModel::steps([read(), Answer::text("Done.")]);
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let id = served.complete(json!({
        "prompt": "Look.", "role": "explore", "tags": ["a"], "max_cost": 1.5, "max_time": "10m", "max_steps": 7,
    }));
    let shown = served.get(&format!("/v1/agents/{}", &id[..6])).ok();
    assert_eq!(shown, cli.run(["show", "--json", &id]).success().json());
    assert_eq!((&shown["report"], &shown["role"]), (&json!("Done."), &json!("explore")));
    assert_eq!(
        ["max_cost", "max_seconds", "max_steps"].map(|name| shown["limits"][name].as_f64()),
        [1.5, 600.0, 7.0].map(Some)
    );
    let timeline = served.get(&format!("/v1/agents/{id}/timeline")).ok();
    assert_eq!(each(&timeline["spans"], "activity"), json!(["model", "tools", "model"]));
    assert_eq!(served.get("/v1/usage?since=7d").ok(), cli.run(["usage", "--json"]).success().json());
    assert_eq!(served.get("/v1/roles").ok()["roles"], cli.run(["roles", "--json"]).success().json());
}

#[test]
fn work_outlives_the_server() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([Answer::text("Done.").held(&gate)]);
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let id = served.spawn(json!({"prompt": "Go."}));
    gate.wait_for(1);
    assert_eq!(served.act(&id, "wait", json!({"timeout": 0.01})).ok()["status"], "running");
    let _stream = served.get("/v1/events");
    served.process.signal(Signal::TERM);
    served.process.wait().success();
    gate.open();
    assert_eq!(Served::start(&cli, &[]).wait(&id)["report"], "Done.");
    assert_eq!(model.request_count(), 1);
}

#[test]
fn a_key_gives_one_agent_and_an_owner_stops_only_its_own() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([Answer::text("Done.").held(&gate)]);
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let brief = json!({"prompt": "Go.", "key": "build/7 a", "owner": "ci/7/build/1"});
    served.get("/v1/keys/build%2F7%20a").fails(404, "build/7 a");
    let ids = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| served.spawn(brief.clone()))).map(|racer| racer.join().unwrap())
    });
    let id = &ids[0];
    assert!(ids.iter().all(|other| other == id), "{ids:?}");
    assert_eq!(served.get("/v1/keys/build%2F7%20a").ok()["id"], *id);
    served.post("/v1/agents", json!({"prompt": "Other.", "key": "build/7 a"})).fails(409, "prompt");

    let other = served.spawn(json!({"prompt": "Go.", "owner": "ci/70"}));
    gate.wait_for(2);
    served.post("/v1/quiesce", json!({"owner": "ci/7", "ids": [other]})).fails(409, "does not belong");
    assert_eq!(
        served.post("/v1/quiesce", json!({"owner": "ci/7"})).ok(),
        json!({"settled": [id], "pending": []})
    );
    let first = served.post("/v1/wait", json!({"ids": [id, other], "any": true})).ok();
    assert_eq!(each(&first["agents"], "status"), json!(["cancelled", "running"]));
    assert_eq!(served.act(&other, "cancel", json!({})).ok()["status"], "cancelled");
}

#[test]
fn lists_and_transcripts_come_in_pages() {
    let model = ScriptedModel::steps([read(), Answer::text("Done.")]);
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let [first, second, third] = ["a", "b", "a"]
        .map(|tag| served.complete(json!({"prompt": "Go.", "role": "explore", "tags": [tag, "all"]})));
    let page = served.get("/v1/agents?limit=2").ok();
    assert_eq!((each(&page["agents"], "id"), &page["next"]), (json!([third, second]), &json!(second)));
    let page = served.get(&format!("/v1/agents?limit=1&before={second}")).ok();
    assert_eq!((each(&page["agents"], "id"), &page["next"]), (json!([first]), &json!(null)));
    assert_eq!(each(&served.get("/v1/agents?tags=a,all").ok()["agents"], "id"), json!([third, first]));

    let start = served.get(&format!("/v1/agents/{first}/log?limit=2")).ok();
    let rest = served.get(&format!("/v1/agents/{first}/log?after={}", start["next"])).ok();
    let events = [&start, &rest].map(|page| page["events"].as_array().unwrap().clone()).concat();
    assert_eq!(
        (events, &rest["next"]),
        (cli.run(["log", "--json", &first]).success().json_lines(), &json!(null))
    );
}

#[test]
fn an_agent_is_steered_resumed_continued_and_forked() {
    let gate = Gate::new();
    let model = ScriptedModel::steps([read().held(&gate), Answer::text("Done.")]);
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let id = served.spawn(json!({"prompt": "Go.", "max_requests": 1}));
    gate.wait_for(1);
    served.act(&id, "send", json!({"message": "Be brief."})).ok();
    served.act(&id, "continue", json!({"prompt": "Too soon."})).fails(409, &id);
    gate.open();
    assert_eq!(served.wait(&id)["reason"], "requests");
    assert_eq!(served.act(&id, "pause", json!({})).ok()["status"], "paused");
    served.act(&id, "resume", json!({"max_requests": 9})).ok();
    assert_eq!(served.wait(&id)["status"], "completed");
    assert!(model.last_request().mentions("Be brief."));

    served.act(&id, "continue", json!({"prompt": "More.", "key": "new"})).fails(400, "keeps its key");
    served.act(&id, "continue", json!({"prompt": "Go further."})).ok();
    served.wait(&id);
    assert!(model.last_request().mentions("Go further."));
    let fork = served.act(&id, "fork", json!({"prompt": "Go another way.", "at": 1})).ok();
    assert_eq!(served.wait(fork["id"].as_str().unwrap())["forked_from"], id);
    assert!(
        model.last_request().mentions("Go another way.") && !model.last_request().mentions("Go further.")
    );
}

#[test]
fn the_inbox_is_answered() {
    let model = ScriptedModel::steps([
        Answer::call("ask", json!({"question": "Which colour?"})),
        Answer::call("bash", json!({"command": "echo first-$((1+1))", "network": true})),
        Answer::call("bash", json!({"command": "echo second-$((1+1))", "network": true})),
        Answer::text("Done."),
    ]);
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let id = served.spawn(json!({"prompt": "Go."}));
    let decide = |verb, body| {
        served.post(&format!("/v1/inbox/{}/{verb}", served.wait(&id)["waiting_on"].as_str().unwrap()), body)
    };
    served.wait(&id);
    assert_eq!(each(&served.get("/v1/inbox").ok()["items"], "text"), json!(["Which colour?"]));
    decide("answer", json!({"text": "Teal."})).ok();
    decide("answer", json!({"text": "Yes."})).fails(400, "approval");
    decide("deny", json!({})).ok();
    decide("approve", json!({})).ok();
    assert_eq!(served.wait(&id)["status"], "completed");
    let last = model.last_request();
    assert!(last.mentions("Teal.") && !last.mentions("first-2") && last.mentions("second-2"));
}

#[test]
fn a_workflow_is_planned_and_run() {
    let model = ScriptedModel::steps([Answer::text("Fine.")]);
    let cli = cli(&model);
    cli.project.write("each.js", "return parallel(args.map((name) => () => agent(`Look at ${name}.`)));");
    let served = Served::start(&cli, &[]);
    let run = json!({"script": "each.js", "args": ["a", "b"], "read_only": true});
    let plan = cli
        .run(["workflow", "run", "each.js", "--json", "--dry-run", "--args", r#"["a", "b"]"#])
        .success()
        .json();
    assert_eq!((served.post("/v1/dry-runs", run.clone()).ok(), model.request_count()), (plan, 0));
    let id = served.post("/v1/runs", run).ok()["id"].as_str().unwrap().to_owned();
    assert_eq!(served.wait(&id)["output"], json!(["Fine.", "Fine."]));
    let tree = served.get(&format!("/v1/agents/{id}/tree")).ok();
    assert_eq!(each(&tree["agents"], "kind"), json!(["run", "agent", "agent"]));
}

#[test]
fn a_council_is_joined_and_written_to() {
    let cli = bare();
    let served = Served::start(&cli, &[]);
    assert_eq!(served.post("/v1/councils/design/join", json!({"seat": "ci"})).ok()["chair"], "ci");
    for text in ["One.", "Two."] {
        served.post("/v1/councils/design/notes", json!({"seat": "ci", "text": text})).ok();
    }
    assert_eq!(each(&served.get("/v1/councils/design/notes?after=1").ok()["notes"], "text"), json!(["Two."]));
    assert_eq!(served.post("/v1/councils/design/leave", json!({"seat": "ci"})).ok()["seats"], json!([]));
}
