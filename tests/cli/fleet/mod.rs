//! Several machines, each with its own home folder and clone, on real PostgreSQL and Temporal.

#[cfg(feature = "fleet")]
mod dispatch;
#[cfg(feature = "fleet")]
mod faults;
mod files;
mod services;
mod store;
#[cfg(feature = "fleet")]
mod temporal;

use subcontract_testkit::{Answer, Cli, Folder, Request, Server, json};

use self::services::Postgres;
use crate::bare;

/// A store and a git remote, which machines share.
struct Team {
    postgres: Postgres,
    remote: Folder,
    /// Its project is the remote's first commit.
    origin: Cli,
}

impl Team {
    /// `None`, and the test is skipped, without PostgreSQL.
    fn new() -> Option<Self> {
        let (postgres, origin) = (Postgres::start()?, bare());
        let remote = origin.scratch.folder("remote.git");
        remote.git(["init", "--quiet", "--bare"]);
        origin.project.git(["push", "--quiet", remote.path.to_str().unwrap(), "main"]);
        Some(Self { postgres, remote, origin })
    }

    /// With a clone of its own, but without the shared store.
    fn loner(&self, model: &Server) -> Cli {
        let cli = bare().local_store().model(model);
        cli.project.git(["remote", "add", "fleet", self.remote.path.to_str().unwrap()]);
        cli.project.git(["fetch", "--quiet", "fleet"]);
        cli.project.git(["reset", "--quiet", "--hard", "fleet/main"]);
        cli
    }

    fn joined(&self, cli: Cli) -> Cli {
        cli.config(&format!("[store]\nurl = '{}'\nremote = 'fleet'", self.postgres.url()))
    }

    fn machine(&self, model: &Server) -> Cli {
        self.joined(self.loner(model))
    }

    fn refs(&self) -> Vec<String> {
        self.remote
            .git(["for-each-ref", "--format=%(refname)", "refs/subcontract"])
            .lines()
            .map(Into::into)
            .collect()
    }
}

/// Writes the file that the prompt's last word names, adds to it by a command, reads it, and reports what it read.
fn writer(request: &Request) -> Answer {
    let path = format!("{}.txt", request.user_texts[0].split_whitespace().last().unwrap());
    let read = request.results.last().map(|result| result.text.clone()).unwrap_or_default();
    request.by_step([
        Answer::call("write", json!({"path": path, "content": "written\n"})),
        Answer::call("bash", json!({"command": format!("echo appended >> {path}")})),
        Answer::call("read", json!({"path": path})),
        Answer::text(format!("I read: {read}")),
    ])
}

const WRITTEN: &str = "written\nappended\n";

#[cfg(not(feature = "fleet"))]
#[test]
fn without_the_feature_a_fleet_is_refused_with_the_remedy() {
    subcontract_testkit::skipped("the tests of Temporal need `--features fleet`; only the refusal is tested");
    bare()
        .run(["worker", "--temporal", "127.0.0.1:1", "--queue", "agents"])
        .exits(2)
        .stderr_has("--features fleet");
}
