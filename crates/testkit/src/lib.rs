//! A scripted model server and a hermetic CLI runner.
//!
//! [`Server`] returns its errors, and serves the demo too. [`ScriptedModel`], [`Cli`] and
//! [`Gate::wait_for`] are for tests: they panic, and say why.

mod effort;
mod fuzz;
mod model;
mod runner;
mod scripted;

use std::io::{self, Write};
use std::thread;
use std::time::{Duration, Instant};

pub use effort::{given_seeds, is_thorough, seeds, sweep};
pub use fuzz::{mutations, text_mutations};
pub use model::{Answer, Api, Call, Gate, Image, Price, Request, Server, ToolResult, Usage};
pub use runner::{Cli, Folder, Invocation, Output, Running, STORE_VARIABLE, Worker, shared_store};
pub use rustix::process::Signal;
pub use scripted::ScriptedModel;
pub use serde_json::{Value, json};

/// How long any wait may take. Only a test that fails comes near it.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// Waits for something that gives no signal, such as a file or another process's death.
#[track_caller]
pub fn eventually(what: &str, is_true: impl FnMut() -> bool) {
    assert!(poll(is_true), "still not true after {TIMEOUT:?}: {what}");
}

/// Says that the calling test is skipped.
pub fn skipped(reason: &str) {
    let line = format!("\nSKIPPED {}: {reason}\n", effort::test_name());
    // The harness captures `eprintln!`, but not writes to the handle.
    io::stderr().write_all(line.as_bytes()).ok();
}

fn poll(mut is_true: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + TIMEOUT;
    while !is_true() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}

/// For `drop`, where a second panic would abort every test.
#[track_caller]
fn fail_unless_failing(message: &str) {
    assert!(thread::panicking(), "{message}");
    eprintln!("{message}");
}
