//! Waiting for, and killing, the processes below this one.

use std::io::Read;
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};

use super::{platform, system};
use crate::error::Context;
use crate::{Exit, Result};

pub struct Children {
    wake: UnixStream,
}

impl Children {
    /// From now on, orphaned descendants become this process's children, where the system can do that.
    pub fn adopt() -> Result<Self> {
        platform::adopt_orphans()?;
        Ok(Self { wake: system::wake_on_signals().cannot("watch processes")? })
    }

    /// Sleeps until a child may have ended or a socket stirs, and says which sockets did.
    pub fn sleep(&self, sockets: [Option<&UnixStream>; 2]) -> [bool; 2] {
        let watch = |socket| PollFd::new(socket, PollFlags::IN);
        let mut watched =
            [Some(&self.wake), sockets[0], sockets[1]].map(|socket| watch(socket.unwrap_or(&self.wake)));
        // An interruption is a wake-up like any other.
        let _ = poll(&mut watched, None);
        let stirred = watched.map(|watched| !watched.revents().is_empty());
        if stirred[0] {
            let _ = (&self.wake).read(&mut [0; 256]);
        }
        [0, 1].map(|index| sockets[index].is_some() && stirred[index + 1])
    }

    /// Collects the children that have ended, and says whether any is left.
    pub fn reap(&self, mut ended: impl FnMut(Pid, Exit)) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((id, status))) => {
                    let signal = status.terminating_signal().map(Exit::Signal);
                    ended(id, status.exit_status().map(Exit::Code).or(signal).unwrap_or(Exit::Lost));
                }
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// How `child` ended; `None` if the lifeline ended first.
    pub fn wait_for(&self, child: Pid, lifeline: &UnixStream) -> Option<Exit> {
        let mut exit = None;
        while exit.is_none() {
            if self.sleep([Some(lifeline), None])[0] {
                // Known by id, so that the common case needs no search for children.
                let _ = kill_process(child, Signal::KILL);
                let _ = rustix::process::waitpid(Some(child), WaitOptions::empty());
                break;
            }
            self.reap(|id, how| exit = exit.or((id == child).then_some(how)));
        }
        exit
    }

    /// Each round's orphans become children, so this reaches every descendant.
    /// A child's id cannot be reused before we collect it, so no stranger is hit.
    pub fn kill_all(&self) {
        while self.reap(|_, _| {}) {
            let killed =
                platform::children().into_iter().filter(|child| kill_process(*child, Signal::KILL).is_ok());
            if killed.count() == 0 {
                // What is left belongs to another user, through sudo, or cannot be listed.
                return;
            }
            let _ = wait(WaitOptions::empty());
        }
    }
}
