//! A team with Temporal and workers.

use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use subcontract_testkit::{Cli, Running, Server, eventually};

use super::Team;
use super::services::{free_port, program_in};
use crate::bare;

/// Each takes both cores of a small machine, and a starved worker would miss its heartbeats.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
pub const PATIENCE: Duration = Duration::from_secs(600);

pub struct Fleet {
    temporal: Mutex<Option<Running>>,
    pub team: Team,
    program: PathBuf,
    port: u16,
    _turn: MutexGuard<'static, ()>,
}

pub struct Worker {
    pub process: Running,
    pub cli: Cli,
}

impl Fleet {
    pub fn new() -> Option<Self> {
        let program = program_in("SUBCONTRACT_TEMPORAL")?;
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let fleet =
            Self { temporal: Mutex::default(), team: Team::new()?, program, port: free_port(), _turn };
        fleet.start_temporal();
        Some(fleet)
    }

    pub fn start_temporal(&self) {
        let options = format!(
            "server start-dev --headless --ip 127.0.0.1 --port {} --db-filename temporal.db",
            self.port
        );
        let server = self
            .team
            .origin
            .scratch
            .program(&self.program, options.split(' ').chain(["--sqlite-pragma", "synchronous=off"]));
        let server = server.variable("TEMPORAL_VERSION_CHECK_DISABLED", "true").start();
        server.wait_for_output("Server:");
        eventually("Temporal listens", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
        *self.temporal.lock().unwrap() = Some(server);
    }

    pub fn stop_temporal(&self) {
        self.temporal.lock().unwrap().take().map(Running::kill);
    }

    pub fn restart_temporal_empty(&self) {
        self.stop_temporal();
        std::fs::remove_file(self.team.origin.scratch.join("temporal.db")).unwrap();
        self.start_temporal();
    }

    /// What Temporal's own command prints.
    pub fn ask_temporal(&self, question: &str) -> String {
        let address = format!("127.0.0.1:{}", self.port);
        let arguments = question.split(' ').chain(["--address", &address]);
        self.team.origin.scratch.program(&self.program, arguments).run().success().stdout
    }

    fn member(&self, cli: Cli) -> Cli {
        let fleet =
            format!("[fleet]\ntemporal = '127.0.0.1:{}'\nqueue = 'agents'\nheartbeat = '8s'", self.port);
        self.team.joined(cli).config(&fleet)
    }

    /// It has a clone, and no key.
    pub fn submitter(&self, model: &Server) -> Cli {
        self.member(self.team.loner(model)).variable(Cli::KEY_VARIABLE, "")
    }

    /// It has no clone. Its key ends with its name.
    pub fn worker(&self, model: &Server, name: &str, slots: usize) -> Worker {
        let cli = self.member(bare().local_store().model(model));
        let cli = cli.variable(Cli::KEY_VARIABLE, format!("{}-{name}", Cli::KEY));
        let line = format!("worker --temporal http://127.0.0.1:{} --queue agents --slots {slots}", self.port);
        let process = cli.command(line.split(' ')).in_folder(&cli.home.path).start();
        process.wait_for_output("Working on the queue agents");
        Worker { process, cli }
    }
}

/// The name of the worker that sent each request.
pub fn senders(model: &Server) -> Vec<String> {
    model
        .requests()
        .iter()
        .map(|request| request.key().unwrap().rsplit('-').next().unwrap().to_owned())
        .collect()
}
