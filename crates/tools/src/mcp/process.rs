//! A stdio server's processes, which do not outlive ours.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use subcontract_core::Environment;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;

/// Leads the server's process group, and ends it once its own input closes, which the kernel sees
/// to even if we are killed. The server has a moment to exit by itself, since its input closes too.
const WATCHDOG: &str = "trap '' TERM; read -r _; sleep 1; kill -s TERM 0; sleep 1; kill -s KILL 0";
/// Beyond what commands get: servers drive browsers and containers.
const DESKTOP_VARIABLES: [&str; 5] =
    ["TMPDIR", "XDG_RUNTIME_DIR", "DISPLAY", "WAYLAND_DISPLAY", "DOCKER_HOST"];
const STDERR_BYTES: usize = 16 << 10;
/// A dying server's stdout may close just before its stderr is read.
const STDERR_WAIT: Duration = Duration::from_millis(300);

pub(super) struct Process {
    _watchdog: Child,
    stderr: watch::Receiver<Vec<u8>>,
}

impl Process {
    pub fn start(
        program: &str,
        arguments: &[String],
        variables: &BTreeMap<String, String>,
        folder: &Path,
        environment: &Environment,
    ) -> io::Result<(Self, ChildStdout, ChildStdin)> {
        let usual = subcontract_sandbox::allowed_variables(
            &environment.variables,
            &DESKTOP_VARIABLES.map(String::from),
        );
        // In a group of its own, it is also spared the Ctrl-C that only pauses us.
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .env_clear()
            .envs(&usual)
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let group = watchdog.id().expect("it has not been waited for");
        let mut server =
            Command::new(if program.contains('/') { folder.join(program) } else { program.into() })
                .args(arguments)
                .env_clear()
                .envs(usual)
                .envs(variables)
                .current_dir(folder)
                .process_group(group.cast_signed())
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()?;
        let pipes = (server.stdin.take(), server.stdout.take(), server.stderr.take());
        let (Some(input), Some(output), Some(errors)) = pipes else { unreachable!("all three are piped") };
        let (tail, stderr) = watch::channel(Vec::new());
        tokio::spawn(async move {
            keep_tail(errors, tail).await;
            server.wait().await.ok();
        });
        Ok((Self { _watchdog: watchdog, stderr }, output, input))
    }

    /// The end of what it has written to stderr.
    pub async fn last_words(&self) -> String {
        let mut stderr = self.stderr.clone();
        tokio::time::timeout(STDERR_WAIT, async { while stderr.changed().await.is_ok() {} }).await.ok();
        String::from_utf8_lossy(&stderr.borrow()).into_owned()
    }
}

async fn keep_tail(mut errors: ChildStderr, tail: watch::Sender<Vec<u8>>) {
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = errors.read(&mut buffer).await {
        tail.send_modify(|tail| {
            tail.extend_from_slice(&buffer[..length]);
            tail.drain(..tail.len().saturating_sub(STDERR_BYTES));
        });
    }
}
