//! Servers that a test starts for itself, on loopback.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Mutex;

use subcontract_testkit::{Cli, Invocation, Running, Signal, eventually, skipped};

use crate::bare;

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn program_in(variable: &str) -> Option<PathBuf> {
    let program = std::env::var_os(variable).map(PathBuf::from);
    if program.is_none() {
        skipped(&format!("{variable} is not set; .ci/setup/fleet.sh says what it names"));
    }
    program
}

pub struct Postgres {
    programs: PathBuf,
    pub port: u16,
    server: Mutex<Option<Running>>,
    /// It refuses to run as root.
    pub account: Cli,
}

impl Postgres {
    pub fn start() -> Option<Self> {
        let programs = program_in("SUBCONTRACT_POSTGRES")?;
        let postgres =
            Self { programs, port: free_port(), server: Mutex::default(), account: bare().unprivileged() };
        let options = ["-D", "data", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8"];
        postgres.program("initdb", &options).run().success();
        postgres.restart(&[]);
        Some(postgres)
    }

    fn program(&self, name: &str, arguments: &[&str]) -> Invocation {
        self.account.scratch.program(self.programs.join(name), arguments)
    }

    pub fn url(&self) -> String {
        format!("postgres://test@127.0.0.1:{}/postgres", self.port)
    }

    /// Without a checkpoint, as in a crash.
    pub fn stop(&self) {
        if let Some(server) = self.server.lock().unwrap().take() {
            server.signal(Signal::QUIT);
            server.wait();
        }
    }

    pub fn restart(&self, settings: &[&str]) {
        self.stop();
        let port = self.port.to_string();
        let mut options = vec!["-D", "data", "-p", &port, "-h", "127.0.0.1", "-k", ""];
        options.extend(["fsync=off"].iter().chain(settings).flat_map(|setting| ["-c", *setting]));
        let server = self.program("postgres", &options).start();
        server.wait_for_output("ready to accept connections");
        *self.server.lock().unwrap() = Some(server);
        eventually("PostgreSQL listens", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    /// A line for each row, with `|` between its columns.
    pub fn ask(&self, sql: &str) -> String {
        let psql = self.program("psql", &["-XAtq", "-v", "ON_ERROR_STOP=1", "-d", &self.url(), "-c", sql]);
        psql.variable("PGOPTIONS", "-c search_path=subcontract").run().success().stdout.trim().to_owned()
    }

    pub fn count(&self, sql: &str) -> usize {
        self.ask(sql).parse().unwrap()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Some(server) = self.server.get_mut().ok().and_then(Option::take) {
            // Its other processes, and its shared memory, would outlive a SIGKILL.
            server.signal(Signal::QUIT);
            std::thread::spawn(|| server.wait()).join().ok();
        }
    }
}
