//! The OpenAPI document, and the server held against it.

use std::time::Duration;

use subcontract_testkit::{Answer, ScriptedModel, is_thorough, json, skipped};

use super::{Served, write};
use crate::{bare, cli};

#[test]
fn the_document_has_the_flat_terms_and_the_manual_has_every_path() {
    let cli = bare();
    let document = Served::start(&cli, &[]).get("/openapi.json").ok();
    assert_eq!(document["openapi"], "3.1.0");
    let spawn =
        &document["paths"]["/v1/agents"]["post"]["requestBody"]["content"]["application/json"]["schema"];
    assert_eq!(spawn["required"], json!(["prompt"]));
    for field in ["project", "role", "read_only", "scope", "key", "owner", "max_cost", "concurrency"] {
        assert!(spawn["properties"].get(field).is_some(), "{field}");
    }
    let manual = include_str!("../../../docs/http.md");
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            assert!(manual.contains(&format!("`{} {path}`", method.to_uppercase())), "{method} {path}");
        }
    }
}

#[test]
fn schemathesis_finds_no_server_error_and_no_mismatch() {
    let Some(program) = std::env::var_os("SUBCONTRACT_SCHEMATHESIS") else {
        return skipped("SUBCONTRACT_SCHEMATHESIS does not name schemathesis; see .ci/setup/http.sh");
    };
    let model = ScriptedModel::new(|request| match request.prompt.contains("Ask me.") {
        true => request.by_step([Answer::call("ask", json!({"question": "Which?"})), Answer::text("Done.")]),
        false => request.by_step([write("a.txt", "A\n"), Answer::text("Done.")]),
    });
    let cli = cli(&model);
    cli.project.write("one.js", "phase('One'); log('Begun'); return agent('Go.');");
    // Generated checks are commands, and generated models could name a provider that needs no key.
    let cli = cli.config(&format!("[providers.ollama]\nbase_url = '{}'", model.url()));
    let served = Served::start(&cli, &["--deny-tools", "bash,fetch", "--max-steps", "3"]);
    let agent = served.complete(json!({"prompt": "Go.", "key": "known"}));
    let run = served.post("/v1/runs", json!({"script": "one.js"})).ok()["id"].as_str().unwrap().to_owned();
    served.wait(&run);
    let item = served.wait(&served.spawn(json!({"prompt": "Ask me."})))["waiting_on"].take();

    // Generated ids and projects are refused at the door, so two of the passes are given real ones.
    let known = |id: &str| {
        format!(
            "[parameters]\n'path.id' = '{id}'\n'path.key' = 'known'\n'path.item' = {item}\n'query.project' = '{}'\n",
            cli.project.path.display()
        )
    };
    let passes = [(known(&agent), "/"), (known(&run), "/agents/"), (String::new(), "/")];
    for (settings, paths) in passes.into_iter().take(if is_thorough() { 3 } else { 1 }) {
        cli.scratch.write("schemathesis.toml", settings);
        let checks = "not_a_server_error,status_code_conformance,content_type_conformance,\
                      response_schema_conformance,negative_data_rejection";
        let arguments = [
            ["run", &format!("{}/openapi.json", served.told("url"))],
            ["--header", &format!("Authorization: Bearer {}", served.told("token"))],
            ["--checks", checks],
            ["--phases", "coverage,fuzzing"],
            ["--max-examples", "15"],
            ["--max-time", "20"],
            ["--seed", "1"],
            ["--suppress-health-check", "all"],
            ["--include-path-regex", paths],
            // That stream has no end.
            ["--exclude-path", "/v1/events"],
        ];
        let fuzzer = cli.scratch.program(&program, arguments.as_flattened());
        println!("{}", fuzzer.timeout(Duration::from_secs(1500)).run().success().stdout);
    }
}
