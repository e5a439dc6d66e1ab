//! The line between the program's terminal and tmux's pane, on which we type too.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex};
use tokio::io::Interest;
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::keys::Reading;

const PASTES_ON: &[u8] = b"\x1b[?2004h";
const PASTES_OFF: &[u8] = b"\x1b[?2004l";

/// What has come from the program so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Heard {
    pub bytes: u64,
    takes_pastes: bool,
}

pub(super) struct Line {
    pub heard: watch::Receiver<Heard>,
    /// Ends when all that the program printed has gone to the pane, and nothing has its terminal open.
    pub output: AbortOnDropHandle<io::Result<()>>,
    program: Arc<Device>,
    pane: Arc<Device>,
    _input: AbortOnDropHandle<io::Result<()>>,
}

impl Line {
    pub fn connect(program: OwnedFd, pane: &Path) -> io::Result<Self> {
        let pane = rustix::fs::open(pane, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        let mut modes = termios::tcgetattr(&pane)?;
        modes.make_raw();
        termios::tcsetattr(&pane, OptionalActions::Now, &modes)?;
        let (program, pane) = (Device::new(program)?, Device::new(pane)?);
        let ((hear, heard), mut recent) = (watch::channel(Heard::default()), Vec::new());
        let listen = move |bytes: &[u8]| {
            // A read may end in the middle of the switch.
            recent.drain(..recent.len().saturating_sub(PASTES_ON.len()));
            recent.extend_from_slice(bytes);
            let switch = recent.windows(PASTES_ON.len()).rfind(|it| [PASTES_ON, PASTES_OFF].contains(it));
            hear.send_modify(|heard| {
                heard.bytes += bytes.len() as u64;
                heard.takes_pastes = switch.map_or(heard.takes_pastes, |switch| switch == PASTES_ON);
            });
        };
        let output = AbortOnDropHandle::new(tokio::spawn(carry(program.clone(), pane.clone(), listen)));
        // From the pane come tmux's answers to the program's questions, such as where the cursor is.
        let _input = AbortOnDropHandle::new(tokio::spawn(carry(pane.clone(), program.clone(), |_| {})));
        Ok(Self { heard, output, program, pane, _input })
    }

    pub fn reading(&self) -> Reading {
        let modes = termios::tcgetattr(&self.program.from).ok();
        match modes.filter(|modes| modes.local_modes.contains(LocalModes::ICANON | LocalModes::IEXTEN)) {
            Some(modes) => Reading::Lines { quote: modes.special_codes[SpecialCodeIndex::VLNEXT] },
            None if self.heard.borrow().takes_pastes => Reading::Pastes,
            None => Reading::Keys,
        }
    }

    /// Waits while the program does not read.
    pub async fn press(&self, keys: &[u8]) -> io::Result<()> {
        self.program.write(keys).await
    }

    /// Once the pane has this title, tmux has drawn all that came before. CAN ends a sequence that was left open.
    pub async fn set_title(&self, title: &str) -> io::Result<()> {
        self.pane.write(format!("\x18\x1b\\\x1b]2;{title}\x1b\\").as_bytes()).await
    }
}

struct Device {
    from: Receiver,
    to: Sender,
}

impl Device {
    fn new(handle: OwnedFd) -> io::Result<Arc<Self>> {
        rustix::io::ioctl_fionbio(&handle, true)?;
        let from = Receiver::from_owned_fd_unchecked(handle.try_clone()?)?;
        Ok(Arc::new(Self { from, to: Sender::from_owned_fd_unchecked(handle)? }))
    }

    /// Unlike a pipe, a terminal may have more after a short read, so `AsyncRead` would miss it.
    async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.from.readable().await?;
            match self.from.try_read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => return read,
            }
        }
    }

    async fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            // A terminal that was hung up counts as ready for ever, even while it is full.
            if self.to.ready(Interest::WRITABLE).await?.is_write_closed() {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            match self.to.try_write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                written => bytes = &bytes[written?..],
            }
        }
        Ok(())
    }
}

async fn carry(from: Arc<Device>, to: Arc<Device>, mut listen: impl FnMut(&[u8])) -> io::Result<()> {
    let mut buffer = vec![0; 4096];
    while let length @ 1.. = from.read(&mut buffer).await? {
        to.write(&buffer[..length]).await?;
        listen(&buffer[..length]);
    }
    Ok(())
}
