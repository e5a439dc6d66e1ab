//! The `bash` tool.

mod output;

use std::time::Duration;

use serde::Deserialize;
use subcontract_core::ToolResult;
use subcontract_sandbox::{Command, Exit, Process, Shell};

pub use self::output::LOG_LIMIT;
use self::output::{Capture, Log, Stream};

pub const DEFAULT_TIMEOUT_S: u64 = 120;
pub const MAX_TIMEOUT_S: u64 = 3600;
/// In bytes. Linux takes no argument over 128 KiB.
pub const COMMAND_LIMIT: usize = 100_000;
/// How long output may trail a command's exit, as that of `> >(tee log)` does.
const TRAILING_OUTPUT: Duration = Duration::from_millis(50);

/// An unknown argument is refused: to pass over `workdir` would run the command in the wrong folder.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bash {
    pub command: String,
    /// A background job has no timeout unless it is given one.
    #[serde(default)]
    pub timeout_s: Option<u64>,
    #[serde(default)]
    pub background: bool,
    /// The caller has obtained approval for this.
    #[serde(default)]
    pub network: bool,
    /// Models that know other hosts send this. It has no effect.
    #[serde(default)]
    pub description: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Ran {
    pub result: ToolResult,
    /// It exited with code 0. A job that was only started has not passed.
    pub passed: bool,
    pub exit_code: Option<i32>,
    /// How many bytes of the result's text the command printed. Notes follow them.
    printed: usize,
}

impl Ran {
    pub fn output(&self) -> &str {
        &self.result.text[..self.printed]
    }
}

impl From<ToolResult> for Ran {
    fn from(result: ToolResult) -> Self {
        Self { result, passed: false, exit_code: None, printed: 0 }
    }
}

enum Outcome {
    Exited(Exit),
    TimedOut,
    Cancelled,
}

/// Runs a command, and shows about `output_limit` bytes of what it printed.
/// Dropping the future kills the command, as `cancel` does.
pub async fn run(
    shell: &Shell,
    bash: &Bash,
    output_limit: usize,
    cancel: impl Future<Output = ()> + Send,
) -> Ran {
    if let Some(fault) = fault_in(bash) {
        return ToolResult::failed(fault).into();
    }
    let mut cancel = std::pin::pin!(cancel);
    let command = Command { network: bash.network, ..Command::script(&bash.command) };
    let started = tokio::select! {
        biased;
        () = &mut cancel => return ToolResult::failed("[cancelled]").into(),
        started = shell.spawn(command) => started,
    };
    match started {
        Err(error) => ToolResult::failed(format!("The command did not start: {error}.")).into(),
        Ok(process) if bash.background => detach(shell, process, bash.timeout_s).into(),
        Ok(process) => {
            attend(shell, process, bash.timeout_s.unwrap_or(DEFAULT_TIMEOUT_S), output_limit, cancel).await
        }
    }
}

fn fault_in(bash: &Bash) -> Option<String> {
    if bash.command.trim().is_empty() {
        Some("`command` is empty.".into())
    } else if bash.command.len() > COMMAND_LIMIT {
        Some(format!("`command` is over {COMMAND_LIMIT} bytes. Write it to a file, and run that."))
    } else if bash.command.contains('\0') {
        Some(r"`command` holds a NUL character. Use an escape, such as printf '\0'.".into())
    } else if bash.timeout_s.is_some_and(|seconds| !(1..=MAX_TIMEOUT_S).contains(&seconds)) {
        Some(format!(
            "`timeout_s` is in seconds, from 1 to {MAX_TIMEOUT_S}. For longer work, use `background` without it."
        ))
    } else {
        None
    }
}

async fn attend(
    shell: &Shell,
    mut process: Process,
    timeout_s: u64,
    output_limit: usize,
    mut cancel: impl Future<Output = ()> + Unpin,
) -> Ran {
    let mut stream = Stream::new(process.stdout.take());
    let mut capture = Capture::new(shell, output_limit);
    let mut timeout = std::pin::pin!(tokio::time::sleep(Duration::from_secs(timeout_s)));
    let outcome = loop {
        tokio::select! {
            biased;
            exit = process.wait() => break Outcome::Exited(exit),
            () = &mut cancel => break Outcome::Cancelled,
            () = &mut timeout => break Outcome::TimedOut,
            bytes = stream.next(), if stream.is_open() => capture.push(bytes),
        }
    };
    if !matches!(outcome, Outcome::Exited(_)) {
        process.kill().await;
    }
    stream.catch_up(|bytes| capture.push(bytes)).await;
    let _ = tokio::time::timeout(TRAILING_OUTPUT, async {
        while stream.is_open() {
            capture.push(stream.next().await);
        }
    })
    .await;

    let exit_code = match outcome {
        Outcome::Exited(Exit::Code(code)) => Some(code),
        _ => None,
    };
    let passed = exit_code == Some(0);
    let mut text = capture.into_text();
    let (printed, mut notes) = (text.len(), Vec::new());
    if stream.is_open() {
        notes.push(leave_running(shell, process.id, stream));
    }
    match outcome {
        Outcome::Exited(_) if passed && !text.is_empty() => {}
        Outcome::Exited(exit) => notes.push(exit.to_string()),
        Outcome::TimedOut => notes.push(timed_out(timeout_s) + ". Raise `timeout_s`, or use `background`"),
        Outcome::Cancelled => notes.push("cancelled, and killed".into()),
    }
    for note in notes {
        let line_break = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        text += &format!("{line_break}[{note}]");
    }
    Ran {
        result: if passed { ToolResult::ok(text) } else { ToolResult::failed(text) },
        passed,
        exit_code,
        printed,
    }
}

/// Keeps reading for the processes that a command left, which would otherwise block or die of a closed pipe.
fn leave_running(shell: &Shell, id: u32, mut stream: Stream) -> String {
    match Log::create(shell) {
        Ok(mut log) => {
            let note = format!("Some processes still run. {}", directions(&log, id));
            tokio::spawn(async move { log.follow(&mut stream).await });
            note
        }
        Err(error) => {
            format!("Some processes still run, but their output is closed: cannot make a log: {error}")
        }
    }
}

fn detach(shell: &Shell, mut process: Process, timeout_s: Option<u64>) -> ToolResult {
    let mut log = match Log::create(shell) {
        Ok(log) => log,
        Err(error) => {
            return ToolResult::failed(format!("The job was killed: cannot make its log: {error}."));
        }
    };
    let text =
        format!("Started in the background. {} The log ends with its outcome.", directions(&log, process.id));
    tokio::spawn(async move {
        let mut stream = Stream::new(process.stdout.take());
        let finish = async {
            let Some(seconds) = timeout_s else { return process.wait().await.to_string() };
            if let Ok(exit) = tokio::time::timeout(Duration::from_secs(seconds), process.wait()).await {
                return exit.to_string();
            }
            process.kill().await;
            timed_out(seconds)
        };
        let mut finish = std::pin::pin!(finish);
        let outcome = tokio::select! {
            outcome = &mut finish => outcome,
            () = log.follow(&mut stream) => finish.await,
        };
        stream.catch_up(|bytes| log.roll(bytes)).await;
        log.roll(format!("\n[{outcome}]\n").as_bytes());
        log.follow(&mut stream).await;
    });
    ToolResult::ok(text)
}

fn directions(log: &Log, id: u32) -> String {
    format!(
        "Output goes to {} and `kill -- -{id}` stops it; it ends with you at the latest.",
        log.path.display()
    )
}

fn timed_out(seconds: u64) -> String {
    format!("timed out after {seconds} s, and was killed")
}
