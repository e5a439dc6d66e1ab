//! Who is let in, and what is refused.

use subcontract_testkit::{Answer, Folder, ScriptedModel, json};

use super::{Call, Served, each};
use crate::{bare, cli};

#[test]
fn every_operation_wants_the_token() {
    let cli = bare();
    let served = Served::start(&cli, &[]);
    let description = served.get("/openapi.json").ok();
    let operations = description["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(|method| (method.to_uppercase(), path.replace(['{', '}'], "")))
    });
    let others = [("GET", "/openapi.json"), ("POST", "/mcp"), ("GET", "/mcp/x"), ("GET", "/nothing")];
    for (method, path) in operations.chain(others.map(|(method, path)| (method.into(), path.into()))) {
        let call = || Call::new(served.address(), &method, &path);
        call().send().fails(401, "token");
        call().header("Authorization", "Bearer wrong").send().fails(401, "token");
    }
    let in_query = format!("/v1/agents?token={}", served.told("token"));
    Call::new(served.address(), "GET", &in_query).send().fails(401, "token");
    assert_eq!(Call::new(served.address(), "GET", "/health").send().ok()["status"], "ok");
}

#[test]
fn a_given_token_is_used_and_neither_echoed_nor_handed_on() {
    let model =
        ScriptedModel::steps([Answer::call("bash", json!({"command": "env"})), Answer::text("Done.")]);
    let cli = cli(&model)
        .variable("SUBCONTRACT_TOKEN", "given-token")
        .config("[workspace]\nenv = ['SUBCONTRACT_TOKEN']");
    let served = Served::start(&cli, &[]);
    assert_eq!(served.told("token"), "given-token");
    served.complete(json!({"prompt": "Print the environment."}));
    assert!(model.last_request().mentions("PATH=") && !model.last_request().mentions("given-token"));
    assert!(cli.state.files_with("given-token").is_empty());
    cli.start(["serve", "--listen", "127.0.0.1:0"]).wait_for_output("page ").lacks("given-token");
}

#[test]
fn other_hosts_and_origins_are_refused() {
    let cli = bare();
    let served = Served::start(&cli, &["--allow-host", "agents.test"]);
    for path in ["/", "/health", "/v1/agents", "/mcp"] {
        for host in ["other.test", "localhost.other.test", "127.0.0.1.other.test:80", ""] {
            served.call("GET", path).header("Host", host).send().fails(403, "Host");
        }
        for origin in ["https://other.test", "null", "http://127.0.0.1:1", "http://localhost"] {
            served.call("GET", path).header("Origin", origin).send().fails(403, "other sites");
        }
    }
    let list = || served.call("GET", "/v1/agents");
    list().header("Origin", served.told("url")).send().ok();
    for host in ["localhost:80", "[::1]:80", "AGENTS.test"] {
        list().header("Host", host).send().ok();
    }
    list().header("Origin", "https://agents.test").send().ok();
}

#[test]
fn bad_input_is_named_and_starts_nothing() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    for (body, words) in [
        (json!({}), "prompt"),
        (json!([]), "object"),
        (json!({"prompt": " "}), "prompt is empty"),
        (json!({"prompt": "Go.", "readonly": true}), "readonly"),
        (json!({"prompt": "Go.", "effort": "huge"}), "`effort`"),
        (json!({"prompt": "Go.", "scope": "src/"}), "`scope`"),
        (json!({"prompt": "Go.", "max_cost": -1}), "`max_cost`"),
        (json!({"prompt": "Go.", "max_time": "soon"}), "such as 30s"),
        (json!({"prompt": "Go.", "role": "nobody"}), "nobody"),
    ] {
        assert_eq!(served.post("/v1/agents", body).fails(400, words)["error_kind"], "usage");
    }
    served.call("POST", "/v1/agents").body("{").send().fails(400, "not JSON");
    for path in ["/v1/agents", "/mcp"] {
        served.call("POST", path).header("Content-Length", "17000000").send().fails(413, "16 MiB");
    }
    served.get("/v1/agents?stauts=failed").fails(400, "stauts");
    served.get("/v1/agents?status=gone").fails(400, "status");
    served.get("/v1/agents?limit=1001").fails(400, "limit");
    served.get("/v1/agents/zzzz").fails(404, "zzzz");
    served.get("/v1/nothing").fails(404, "nothing");
    let refused = served.call("PUT", "/v1/agents").send();
    assert!(refused.header("allow").contains("POST"));
    refused.fails(405, "PUT");
    assert_eq!(served.get("/v1/agents").ok()["agents"], json!([]));
    served.call("POST", "/v1/agents").body("\u{feff}{\"prompt\": \"Go.\"}\r\n").send().ok();
}

#[test]
fn a_client_cannot_exceed_the_servers_terms() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    let served = Served::start(&cli, &["--read-only", "--max-cost", "2"]);
    served.post("/v1/agents", json!({"prompt": "Go.", "max_cost": 3})).fails(409, "max_cost");
    served.post("/v1/agents", json!({"prompt": "Go.", "no_sandbox": true})).fails(409, "sandbox");
    let id = served.complete(json!({"prompt": "Go.", "read_only": false}));
    let shown = served.get(&format!("/v1/agents/{id}")).ok();
    assert_eq!((&shown["contract"]["read_only"], &shown["limits"]["max_cost"]), (&json!(true), &json!(2.0)));
    served.act(&id, "continue", json!({"prompt": "More.", "max_cost": 3})).fails(409, "max_cost");
}

fn repository(folder: Folder) -> Folder {
    folder.git(["init", "--quiet"]);
    folder.write("README.md", "# Another\n").commit("Start");
    folder
}

#[test]
fn only_the_served_projects_can_be_used_or_seen() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    let [second, hidden] = ["second", "hidden"].map(|name| repository(cli.scratch.folder(name)));
    let nested = repository(second.folder("nested"));
    let secret = cli.command(["run", "--json", "Hidden."]).in_folder(&hidden.path).run().success().id();
    let served = Served::start(&cli, &["--project", "../second"]);
    assert_eq!(served.get("/v1/projects").ok()["projects"], json!([cli.project.path, second.path]));

    let id = served.complete(json!({"prompt": "Go.", "project": second.folder("src").path}));
    assert_eq!(served.get(&format!("/v1/agents/{id}")).ok()["project"], json!(second.path));
    let listed = served.get(&format!("/v1/agents?all=true&project={}", second.path.display())).ok();
    assert_eq!(each(&listed["agents"], "id"), json!([id]));
    assert_eq!(served.get("/v1/agents?all=true").ok()["agents"], json!([]));

    std::os::unix::fs::symlink(&hidden.path, second.join("link")).unwrap();
    for folder in
        [hidden.path, nested.path, second.join("../hidden"), second.join("link"), second.join("none")]
    {
        served.post("/v1/agents", json!({"prompt": "Go.", "project": folder})).fails(403, "served project");
    }
    served.get(&format!("/v1/agents/{secret}/log")).fails(404, &secret);
    served.post("/v1/wait", json!({"ids": [id, secret]})).fails(409, "another project");
}

#[test]
fn sessions_own_their_agents_and_a_servers_session_is_fixed() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    let served = Served::start(&cli, &[]);
    let id = served.complete(json!({"prompt": "Go.", "session": "one"}));
    served.get(&format!("/v1/agents/{id}?session=two")).fails(404, &id);
    served.post("/v1/sessions", json!({"parent": "one", "name": "branch"})).ok();
    served.get(&format!("/v1/agents/{id}?session=branch")).ok();
    assert_eq!(served.get("/v1/sessions").ok()["sessions"].as_array().unwrap().len(), 2);

    let fixed = Served::start(&cli, &["--session", "two"]);
    fixed.get(&format!("/v1/agents/{id}")).fails(404, &id);
    fixed.get("/v1/agents?session=one").fails(403, "two");

    served.call("DELETE", "/v1/sessions/one").send().ok();
    served.get(&format!("/v1/agents/{id}")).fails(404, &id);
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let cli = bare();
    let served = Served::start(&cli, &[]);
    cli.run(["serve", "--listen", served.address()]).exits(2).stderr_has("cannot listen");
    cli.run(["serve", "--project", "../none"]).exits(2).stderr_has("../none");
    cli.run(["serve", "--role", "nobody"]).exits(2).stderr_has("nobody");
    cli.command(["serve"]).variable("SUBCONTRACT_TOKEN", "two words").run().exits(2).stderr_has("token");
}
