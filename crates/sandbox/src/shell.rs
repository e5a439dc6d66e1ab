use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use crate::channel::{Channel, socket_pair};
use crate::error::Context;
use crate::forward::forwarder;
use crate::wire::{self, HOLDER_ARGUMENT, Ready, Setup};
use crate::{Command, Output, Policy, Process, Result, Tier};

/// One agent's sandbox. Every process in it ends when this is dropped, or when our process dies.
#[derive(Debug)]
pub struct Shell {
    tier: Tier,
    tree: PathBuf,
    temp: PathBuf,
    real_temp: PathBuf,
    unhidden: Vec<PathBuf>,
    root: OwnedFd,
    control: UnixStream,
    holder: Mutex<Option<Holder>>,
}

#[derive(Debug)]
struct Holder {
    process: tokio::process::Child,
    lifeline: Channel,
    _forwarders: JoinSet<()>,
}

impl Shell {
    /// Starts the sandbox in exactly this tier, or fails. `helper` must call `helper_main_if_asked`.
    pub async fn start(helper: &Path, tier: Tier, policy: Policy) -> Result<Self> {
        let real_temp = policy.temp.clone();
        let (control, far_control) = socket_pair().cannot("make a socket")?;
        let (lifeline, far_lifeline) = socket_pair().cannot("make a socket")?;
        let process = tokio::process::Command::new(helper)
            .arg(HOLDER_ARGUMENT)
            .env_clear()
            .current_dir("/")
            .stdin(far_control)
            .stdout(far_lifeline)
            .stderr(Stdio::null())
            .spawn()
            .cannot(format_args!("start the sandbox's helper, {}", helper.display()))?;
        let mut lifeline = Channel::new(lifeline);
        let answer: Result<Ready> = (lifeline.ask(&Setup { tier, policy }).await)
            .cannot(format_args!("set up the sandbox with {} as its helper", helper.display()))?;
        let Ready { tree, temp, unhidden } = answer?;

        let handles = control.async_io(Interest::READABLE, || wire::receive_handles(&control)).await;
        let mut handles = handles.cannot("open the sandbox")?.into_iter();
        let root = handles.next().ok_or("too many open files").cannot("open the sandbox")?;
        let _forwarders = handles.map(forwarder).collect::<io::Result<_>>().cannot("forward host_ports")?;
        let holder = Mutex::new(Some(Holder { process, lifeline, _forwarders }));
        Ok(Self { tier, tree, temp, real_temp, unhidden, root, control, holder })
    }

    pub fn tier(&self) -> Tier {
        self.tier
    }

    /// The tree, as commands see it.
    pub fn tree(&self) -> &Path {
        &self.tree
    }

    /// The temp folder, as commands see it.
    pub fn temp(&self) -> &Path {
        &self.temp
    }

    pub fn real_temp(&self) -> &Path {
        &self.real_temp
    }

    /// Hidden files that commands can read all the same: Landlock cannot hide part of a writable tree.
    pub fn unhidden(&self) -> &[PathBuf] {
        &self.unhidden
    }

    /// `/` as commands see it, until the shell ends. Without mounts it is the host's.
    pub fn root(&self) -> BorrowedFd<'_> {
        self.root.as_fd()
    }

    /// Where this process finds what commands see at `path`, until the shell ends.
    /// An absolute symlink on the way leads out to the host's files.
    pub fn location(&self, path: &Path) -> PathBuf {
        match (self.tier, path.strip_prefix("/")) {
            (Tier::Mounts, Ok(relative)) => {
                Path::new(&format!("/proc/self/fd/{}", self.root.as_raw_fd())).join(relative)
            }
            _ => path.to_owned(),
        }
    }

    pub async fn spawn(&self, command: Command) -> Result<Process> {
        Process::start(&self.control, &command).await.cannot("reach the sandbox")?
    }

    /// Feeds a command `input`, and collects all that it prints, without a bound.
    pub async fn output(&self, command: Command, input: &[u8]) -> Result<Output> {
        let mut process = self.spawn(Command { stdin: !input.is_empty(), ..command }).await?;
        let stdin = process.stdin.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A command may exit without reading; its outcome says whether that is a failure.
                let _ = stdin.write_all(input).await;
            }
        };
        let (stdout, stderr) = (read_all(process.stdout.take()), read_all(process.stderr.take()));
        let finish = async {
            let exit = process.wait().await;
            // What it left running would hold the pipes open.
            process.kill().await;
            exit
        };
        let ((), stdout, stderr, exit) = tokio::join!(feed, stdout, stderr, finish);
        Ok(Output { exit, stdout: stdout?, stderr: stderr? })
    }

    /// Ends every process, and waits until they and the mounts are gone.
    pub async fn end(&self) {
        let mut holder = self.holder.lock().await;
        if let Some(Holder { process, lifeline, .. }) = holder.as_mut() {
            lifeline.close(b"").await;
            // It is exiting already, unless it was stopped; either way this waits for it.
            let _ = process.kill().await;
        }
        *holder = None;
    }
}

async fn read_all(stream: Option<Receiver>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut stream) = stream {
        stream.read_to_end(&mut bytes).await.cannot("read a command's output")?;
    }
    Ok(bytes)
}
