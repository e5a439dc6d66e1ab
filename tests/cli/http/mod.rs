//! `subcontract serve`: the HTTP API and the web page.

mod agents;
mod browser;
mod changes;
mod client;
mod description;
mod events;
mod guards;
mod mcp;
mod others_work;
mod page;
mod picture;

use subcontract_testkit::{Cli, Running, Value, json};

use client::{Call, Response};

use crate::shorthand::write;

/// A server on a free loopback port. It is killed when it is dropped.
struct Served {
    process: Running,
    /// What `serve --json` printed.
    announced: Value,
}

impl Served {
    fn start(cli: &Cli, flags: &[&str]) -> Self {
        let process = cli.start(["serve", "--json", "--listen", "127.0.0.1:0"].iter().chain(flags));
        Self { announced: process.wait_for_output("}\n").json(), process }
    }

    fn told(&self, name: &str) -> &str {
        self.announced[name].as_str().unwrap()
    }

    fn address(&self) -> &str {
        self.told("url").trim_start_matches("http://")
    }

    fn call(&self, method: &str, path: &str) -> Call {
        Call::new(self.address(), method, path)
            .header("Authorization", &format!("Bearer {}", self.told("token")))
    }

    fn get(&self, path: &str) -> Response {
        self.call("GET", path).send()
    }

    fn post(&self, path: &str, body: Value) -> Response {
        self.call("POST", path).body(body.to_string()).send()
    }

    /// A verb on one agent, such as `cancel`.
    fn act(&self, id: &str, verb: &str, body: Value) -> Response {
        self.post(&format!("/v1/agents/{id}/{verb}"), body)
    }

    #[track_caller]
    fn spawn(&self, body: Value) -> String {
        self.post("/v1/agents", body).ok()["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn wait(&self, id: &str) -> Value {
        self.act(id, "wait", json!({"timeout": "50s"})).ok()
    }

    /// Spawns an agent, and waits for it to complete.
    #[track_caller]
    fn complete(&self, body: Value) -> String {
        let id = self.spawn(body);
        let done = self.wait(&id);
        assert_eq!(done["status"], "completed", "{done}");
        id
    }
}

/// One field of each object in an array.
fn each(objects: &Value, field: &str) -> Value {
    objects.as_array().unwrap().iter().map(|object| object[field].clone()).collect()
}
