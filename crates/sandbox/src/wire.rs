//! What crosses the sockets between a `Shell` and its holder: lines of JSON, and file handles.
//!
//! - The *lifeline* carries a [`Setup`] in and a `Result<Ready>` out. Its end tells the holder to end.
//! - The *control* socket carries handles: the root and listeners out, then each command's link and streams in.
//! - A command's *link* carries a `Command` in, then a `Result` of its process id and its `Exit` out.
//!   One more byte in asks for the command and its descendants to be killed.
//! - A command with a terminal has a socket for streams, on which the terminal's master comes out.

use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::policy::MAX_HOST_PORTS;
use crate::{Policy, Tier};

/// The argument that makes a program the holder.
pub const HOLDER_ARGUMENT: &str = "--sandbox-holder";
/// Room for the root, and for an IPv4 and an IPv6 listener a port.
const HANDLE_SPACE: usize = rustix::cmsg_space!(ScmRights(1 + 2 * MAX_HOST_PORTS));
#[cfg(target_os = "linux")]
const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
#[cfg(not(target_os = "linux"))]
const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub tier: Tier,
    pub policy: Policy,
}

#[derive(Serialize, Deserialize)]
pub struct Ready {
    pub tree: PathBuf,
    pub temp: PathBuf,
    pub unhidden: Vec<PathBuf>,
}

pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

pub fn write(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    socket.write_all(&encode(message)?)
}

/// Reads a message whose sender waits for an answer, so that nothing after it is lost in the buffer.
pub fn read<Message: DeserializeOwned>(socket: &UnixStream) -> io::Result<Message> {
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

pub fn send_handles(socket: impl AsFd, handles: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); HANDLE_SPACE];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(handles));
    rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut ancillary, SendFlags::empty())?;
    Ok(())
}

pub fn receive_handles(socket: impl AsFd) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); HANDLE_SPACE];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    if rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut ancillary, RECEIVE_FLAGS)?.bytes
        == 0
    {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let Some(RecvAncillaryMessage::ScmRights(handles)) = ancillary.drain().next() else {
        return Ok(Vec::new());
    };
    handles.map(|handle| Ok(fcntl_setfd(&handle, FdFlags::CLOEXEC).map(|()| handle)?)).collect()
}
