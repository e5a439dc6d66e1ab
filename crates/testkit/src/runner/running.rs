//! A command that has started.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use super::Output;
use crate::model::lock;

/// It is killed if it is dropped.
pub struct Running {
    child: Child,
    command: String,
    timeout: Duration,
    watch: Arc<Watch>,
}

#[derive(Default)]
struct Watch {
    progress: Mutex<Progress>,
    changed: Condvar,
}

#[derive(Default)]
struct Progress {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    closed_pipes: usize,
    has_exited: bool,
}

impl Progress {
    fn is_over(&self) -> bool {
        self.has_exited && self.closed_pipes == 2
    }
}

impl Watch {
    fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut lock(&self.progress));
        self.changed.notify_all();
    }

    fn collect(
        self: Arc<Self>,
        mut pipe: impl Read + Send + 'static,
        into: fn(&mut Progress) -> &mut Vec<u8>,
    ) {
        thread::spawn(move || {
            let mut buffer = [0; 16_384];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                self.update(|progress| into(progress).extend_from_slice(&buffer[..length]));
            }
            self.update(|progress| progress.closed_pipes += 1);
        });
    }
}

impl Running {
    #[track_caller]
    pub(super) fn start(mut command: Command, stdin: Option<Vec<u8>>, timeout: Duration) -> Self {
        let words = Vec::from_iter([command.get_program()].into_iter().chain(command.get_args()));
        let description = format!("{words:?}");
        command.stdin(if stdin.is_some() { Stdio::piped() } else { Stdio::null() });
        let mut child = match command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
            Ok(child) => child,
            Err(error) => panic!("could not start {description}: {error}"),
        };
        if let Some((mut pipe, bytes)) = child.stdin.take().zip(stdin) {
            thread::spawn(move || pipe.write_all(&bytes));
        }
        let watch = Arc::new(Watch::default());
        watch.clone().collect(child.stdout.take().expect("a pipe"), |progress| &mut progress.stdout);
        watch.clone().collect(child.stderr.take().expect("a pipe"), |progress| &mut progress.stderr);
        let (pid, exit_watch) = (Pid::from_child(&child), watch.clone());
        thread::spawn(move || {
            // Not reaped here, so that the pid stays ours for as long as it can be signalled.
            retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)).ok();
            exit_watch.update(|progress| progress.has_exited = true);
        });
        Self { child, command: description, timeout, watch }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn has_exited(&self) -> bool {
        lock(&self.watch.progress).has_exited
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the command could not be signalled");
    }

    /// Sends SIGKILL, and returns once it is dead.
    #[track_caller]
    pub fn kill(self) -> Output {
        self.signal(Signal::KILL);
        self.wait()
    }

    /// Waits as a shell's `$(…)` does: for its exit, and for all that it started to let go of its output.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        self.wait_until("its exit", |progress| progress.has_exited);
        self.wait_until(
            "the end of its output, which something that it started holds open",
            Progress::is_over,
        );
        let status = self.child.wait().expect("the command could not be reaped");
        self.output(status.code().or(status.signal().map(|signal| 128 + signal)))
    }

    /// Waits until it has printed these words, on stdout or stderr, and gives what it has printed so far.
    #[track_caller]
    pub fn wait_for_output(&self, words: &str) -> Output {
        let holds = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(words);
        self.wait_until(&format!("{words:?}"), |progress| holds(&progress.stdout) || holds(&progress.stderr));
        self.output(None)
    }

    #[track_caller]
    fn wait_until(&self, what: &str, is_met: impl Fn(&Progress) -> bool) {
        let goes_on = |progress: &mut Progress| !is_met(progress) && !progress.is_over();
        let waited = self.watch.changed.wait_timeout_while(lock(&self.watch.progress), self.timeout, goes_on);
        let was_met = waited.is_ok_and(|(progress, _)| is_met(&progress));
        assert!(was_met, "waited in vain (up to {:?}) for {what}\n{}", self.timeout, self.output(None));
    }

    fn output(&self, code: Option<i32>) -> Output {
        let progress = lock(&self.watch.progress);
        Output {
            command: self.command.clone(),
            code,
            stdout: String::from_utf8_lossy(&progress.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&progress.stderr).into_owned(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("when the test failed, this command had printed:\n{}", self.output(None));
        }
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
