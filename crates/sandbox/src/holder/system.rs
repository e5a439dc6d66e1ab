//! The unsafe calls that every system needs.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::Pid;
use rustix::termios::{Winsize, tcsetwinsize};

use crate::error::Context;
use crate::{Result, TerminalSize};

/// The control socket and the lifeline. Other inherited handles are closed, since commands would get them.
pub fn take_sockets() -> (UnixStream, UnixStream) {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let handles: Vec<RawFd> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: nothing else has run in this process, so nothing else owns a handle or will use stdin or stdout.
    unsafe {
        for handle in handles.into_iter().filter(|handle| *handle > libc::STDERR_FILENO) {
            libc::close(handle);
        }
        (UnixStream::from_raw_fd(libc::STDIN_FILENO), UnixStream::from_raw_fd(libc::STDOUT_FILENO))
    }
}

/// Runs `child` in a new process. What it owns is dropped in this one.
pub fn fork(child: impl FnOnce()) -> Result<Pid> {
    // SAFETY: the helper's processes have one thread whenever they fork.
    match unsafe { libc::fork() } {
        0 => {
            // Unwinding would carry on as a second copy of the parent.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(child));
            exit()
        }
        id => Pid::from_raw(id.max(0)).ok_or_else(io::Error::last_os_error).cannot("start a process"),
    }
}

/// A new terminal's master and slave.
pub fn open_terminal(size: TerminalSize) -> io::Result<(OwnedFd, OwnedFd)> {
    use std::ptr::null_mut;
    let (mut master, mut slave) = (-1, -1);
    // SAFETY: the call fills in the two numbers, with new handles that nothing else owns.
    let (master, slave) = unsafe {
        if libc::openpty(&raw mut master, &raw mut slave, null_mut(), null_mut(), null_mut()) < 0 {
            return Err(io::Error::last_os_error());
        }
        (OwnedFd::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
    };
    [&master, &slave].into_iter().try_for_each(|handle| fcntl_setfd(handle, FdFlags::CLOEXEC))?;
    tcsetwinsize(&slave, Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 })?;
    Ok((master, slave))
}

/// Makes the command lead a session, which the terminal on its stdin controls.
pub fn start_session_on_stdin(command: &mut Command) -> &mut Command {
    let start = || {
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    // SAFETY: both calls may be made between fork and exec.
    unsafe { command.pre_exec(start) }
}

pub fn exit() -> ! {
    // SAFETY: always sound. It skips exit handlers, which belong to the program that we are not being.
    unsafe { libc::_exit(0) }
}

/// A socket that becomes readable when a child ends. The usual signals to stop do no more than that from now on:
/// a helper must outlast `pkill`, to clean up. Handlers, unlike ignored or blocked signals, do not reach commands.
pub fn wake_on_signals() -> io::Result<UnixStream> {
    static WAKER: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn wake(_: libc::c_int) {
        // SAFETY: `write` may be called in a handler, and the handle is never closed.
        unsafe { libc::write(WAKER.load(Ordering::Relaxed), [0u8].as_ptr().cast(), 1) };
    }
    let (reader, writer) = UnixStream::pair()?;
    writer.set_nonblocking(true)?;
    WAKER.store(writer.into_raw_fd(), Ordering::Relaxed);
    for signal in [libc::SIGCHLD, libc::SIGHUP, libc::SIGINT, libc::SIGPIPE, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the handler is sound at any moment.
        unsafe { libc::signal(signal, wake as *const () as libc::sighandler_t) };
    }
    Ok(reader)
}
