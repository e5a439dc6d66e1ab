//! What a release stored opens, whole, in every later one. A released fixture is never written again.

use std::collections::BTreeMap;

use rusqlite::Connection;
use subcontract_testkit::{Answer, Cli, Gate, Request, ScriptedModel, json};

use super::in_repository;
use crate::cli;

const FIXTURES: [&str; 2] = ["tests/cli/project/format-1.sql", "tests/cli/project/format-2.sql"];
const SCRIPT: &str = "export const meta = { name: 'run', description: 'Two calls' }\n\
                      return [await agent('first call'), await agent('second call')]";

fn look() -> Answer {
    Answer::call("read", json!({"path": "README.md"})).without_reasoning()
}

fn prompt_of(request: &Request) -> &str {
    request.user_texts.last().map_or("", |text| text.lines().last().unwrap_or_default())
}

/// The fixture has these in place of what differs from machine to machine.
fn placeholders(cli: &Cli, model: &ScriptedModel) -> [(&'static str, String); 2] {
    [("$SCRATCH", cli.scratch.path.display().to_string()), ("$MODEL", model.url())]
}

#[test]
fn a_store_of_each_format_opens_and_its_work_goes_on() {
    FIXTURES.into_iter().for_each(open_and_go_on);
}

fn open_and_go_on(fixture: &str) {
    let model = ScriptedModel::new(|request| Answer::text(format!("After {}.", prompt_of(request))));
    let (cli, dump) = (cli(&model).local_store(), std::fs::read_to_string(in_repository(fixture)).unwrap());
    let dump = placeholders(&cli, &model).iter().fold(dump, |dump, (name, value)| dump.replace(name, value));
    Connection::open(cli.state.join("store.db")).unwrap().execute_batch(&dump).unwrap();

    let listed = cli.run(["list", "--json"]).success().json();
    let by_title = BTreeMap::from_iter(
        listed.as_array().unwrap().iter().map(|one| (one["title"].as_str().unwrap(), one)),
    );
    let statuses = Vec::from_iter(
        by_title.iter().map(|(title, one)| format!("{title}: {}", one["status"].as_str().unwrap())),
    );
    let expected = "asking: interrupted, cancelled: cancelled, completed: completed, failed: failed, forked: completed, \
                    paused: paused, queued: interrupted, run: paused, running: interrupted";
    assert_eq!(statuses.join(", "), expected);
    let id = |title: &str| by_title[title]["id"].as_str().unwrap();
    by_title.keys().for_each(|title| drop(cli.run(["log", id(title)]).success().lacks("cannot be read")));
    assert_eq!(model.request_count(), 0);

    cli.run(["resume", id("paused")]).success().stdout_has("After a letter.");
    assert!(model.last_request().results[0].text.contains("# Project"));
    cli.run(["continue", id("forked"), "more"]).success().stdout_has("After more.");
    assert_eq!(model.last_request().user_texts[0], "completed");
    let run = cli.run(["resume", "--json", id("run")]).success();
    run.json_has("/output", json!(["Stored.", "After second call."]));
    assert_eq!(model.request_count(), 3);

    let item = cli.run(["inbox", "--json"]).json()[0]["id"].as_str().unwrap().to_owned();
    cli.run(["answer", &item, "Blue"]).success();
    cli.run(["resume"]).success();
    assert_eq!(model.requests_for("asking")[0].results[0].text, "Blue");
    cli.run(["resume", id("failed"), id("cancelled")]).success();
}

#[test]
#[ignore = "writes the fixture of a format that is about to be released"]
fn write_the_fixture() {
    let gate = Gate::new();
    let held = gate.clone();
    let model = ScriptedModel::new(move |request| match prompt_of(request) {
        "failed" => Answer::error(400, "No."),
        "paused" => request.by_step([look(), Answer::quota()]),
        "second call" => Answer::quota(),
        "asking" => Answer::call("ask", json!({"question": "Which colour?"})).without_reasoning(),
        "running" | "cancelled" => Answer::text("Never heard.").held(&held),
        _ => Answer::text("Stored.").without_reasoning(),
    });
    let cli = cli(&model).config("[limits]\nroots = 1");
    let start = |verb: &str, prompt: &str| cli.run([verb, "--read-only", "--json", prompt]).id();
    cli.run(["fork", &start("run", "completed"), "forked"]).success();
    start("run", "failed");
    cli.run(["send", &start("run", "paused"), "a letter"]).success();
    cli.scratch.write("run.js", SCRIPT);
    cli.run(["workflow", "run", "--read-only", "../run.js"]).exits(3);
    cli.run(["wait", &start("spawn", "asking")]).exits(3);
    let cancelled = start("spawn", "cancelled");
    gate.wait_for(1);
    cli.run(["cancel", &cancelled]).success();
    start("spawn", "running");
    gate.wait_for(2);
    start("spawn", "queued");
    cli.kill_workers();

    let dump = dump(&Connection::open(cli.state.join("store.db")).unwrap());
    let dump = placeholders(&cli, &model).iter().fold(dump, |dump, (name, value)| dump.replace(value, name));
    std::fs::write(in_repository(FIXTURES[FIXTURES.len() - 1]), dump).unwrap();
}

fn dump(store: &Connection) -> String {
    let texts = |sql: &str| -> Vec<String> {
        store.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let mut statements = vec!["PRAGMA journal_mode = WAL".to_owned(), "BEGIN".to_owned()];
    statements.extend(texts("SELECT 'PRAGMA user_version = ' || user_version FROM pragma_user_version"));
    statements.extend(texts("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY rowid"));
    for table in texts("SELECT name FROM sqlite_schema WHERE type = 'table'") {
        let values = texts(&format!("SELECT 'quote(\"' || name || '\")' FROM pragma_table_info('{table}')"));
        let values = values.join(" || ', ' || ");
        statements
            .extend(texts(&format!("SELECT 'INSERT INTO {table} VALUES (' || {values} || ')' FROM {table}")));
    }
    statements.join(";\n") + ";\nCOMMIT;\n"
}
