use std::io;
use std::os::fd::{AsFd, OwnedFd};

use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::net::unix::pipe::{Receiver, Sender};

use crate::channel::{Channel, socket_pair};
use crate::{Command, Exit, Result, wire};

/// A running command. Dropping it before it exits kills it and its descendants;
/// what it leaves running when it exits lives until its shell ends.
#[derive(Debug)]
pub struct Process {
    /// As commands see it. It is also the id of its process group.
    pub id: u32,
    pub stdin: Option<Sender>,
    pub stdout: Option<Receiver>,
    pub stderr: Option<Receiver>,
    /// The master side of its terminal, if it has one.
    pub terminal: Option<OwnedFd>,
    link: Channel,
    exit: Option<Exit>,
}

impl Process {
    /// The outer error is a failure to reach the holder, and the inner one is the holder's answer.
    pub(crate) async fn start(control: &UnixStream, command: &Command) -> io::Result<Result<Self>> {
        let (link, far_link) = socket_pair()?;
        let (stdout, handover, far_stdout) = match command.terminal {
            Some(_) => socket_pair().map(|(near, far)| (None, Some(near), far))?,
            None => output_pipe().map(|(near, far)| (Some(near), None, far))?,
        };
        let (stderr, far_stderr) = match command.merge_output || handover.is_some() {
            true => (None, far_stdout.try_clone()?),
            false => output_pipe().map(|(near, far)| (Some(near), far))?,
        };
        let mut far_ends = vec![far_link, far_stdout, far_stderr];
        let mut stdin = None;
        if command.stdin {
            let (far, near) = io::pipe()?;
            stdin = Some(Sender::from_owned_fd(near.into())?);
            far_ends.push(far.into());
        }
        let handles: Vec<_> = far_ends.iter().map(AsFd::as_fd).collect();
        control.async_io(Interest::WRITABLE, || wire::send_handles(control, &handles)).await?;
        // Closing ours lets us see at once if the holder dies, but macOS may discard a socket that is only in flight.
        if cfg!(target_os = "linux") {
            far_ends.clear();
        }
        let mut link = Channel::new(link);
        let started: Result<u32> = link.ask(command).await?;
        let mut terminal = None;
        if let Some(socket) = handover.filter(|_| started.is_ok()) {
            let handle = socket.async_io(Interest::READABLE, || wire::receive_handles(&socket)).await?.pop();
            terminal = Some(handle.ok_or_else(|| io::Error::other("too many open files"))?);
        }
        Ok(started.map(|id| Self { id, stdin, stdout, stderr, terminal, link, exit: None }))
    }

    /// Waits for the command itself, not for what it left running. Cancel-safe.
    pub async fn wait(&mut self) -> Exit {
        match self.exit {
            Some(exit) => exit,
            None => *self.exit.insert(self.link.receive().await.unwrap_or(Exit::Lost)),
        }
    }

    /// Kills the command and all its descendants, and waits until they are gone.
    pub async fn kill(&mut self) {
        self.exit.get_or_insert(Exit::Signal(libc::SIGKILL));
        self.link.close(b"k").await;
    }
}

fn output_pipe() -> io::Result<(Receiver, OwnedFd)> {
    let (near, far) = io::pipe()?;
    Ok((Receiver::from_owned_fd(near.into())?, far.into()))
}
