//! The helper's side. Its processes have one thread each, so that they can fork.
//!
//! ```text
//! holder            outside the sandbox: waits for the lifeline to end, then kills everything below
//! └ server          confines itself once, then forks for each command; with mounts it is process 1
//!   └ supervisor    one a command: settles its network, reports its exit, adopts its orphans
//!     └ command
//! ```
//!
//! Commands inherit the server's confinement, which makes them cheap and lets them signal each other.

mod children;
mod supervisor;
mod system;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "macos.rs")]
pub mod platform;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use self::children::Children;
use self::platform::Confinement;
use crate::error::Context;
use crate::wire::{self, HOLDER_ARGUMENT, Ready, Setup};
use crate::{Error, Exit, Result, Tier};

/// Call this first in `main`. If the program was started as the sandbox's helper, it does not return.
pub fn helper_main_if_asked() {
    if std::env::args_os().nth(1).is_none_or(|argument| argument != HOLDER_ARGUMENT) {
        return;
    }
    let (control, lifeline) = system::take_sockets();
    if let Err(error) = hold(&control, &lifeline) {
        report(&lifeline, error);
    }
    system::exit()
}

/// What the server's confinement leaves for the `Shell`.
#[derive(Default)]
pub struct Entered {
    /// On the sandbox's own loopback, for the host's ports.
    listeners: Vec<OwnedFd>,
    unhidden: Vec<PathBuf>,
}

fn report(socket: &UnixStream, error: Error) {
    // If that fails, nobody is left to tell.
    let _ = wire::write(socket, &Result::<()>::Err(error));
}

fn hold(control: &UnixStream, lifeline: &UnixStream) -> Result<()> {
    // Out of the caller's session, so that a signal to its group leaves us to clean up, and its terminal is out of reach.
    rustix::process::setsid().cannot("leave the session")?;
    let Setup { tier, policy } = wire::read(lifeline).cannot("read the policy")?;
    if tier != Tier::None && !platform::TIERS.contains(&tier) {
        return Err(Error(format!("this system has no {tier} sandbox")));
    }
    let setup = Setup { tier, policy: policy.resolved(tier)? };
    let _locks = platform::prepare(&setup)?;
    let children = Children::adopt()?;
    let mut is_first = true;
    loop {
        let server = system::fork(|| {
            if let Err(error) = serve(&setup, control, lifeline, is_first) {
                report(lifeline, error);
            }
        })?;
        let exit = children.wait_for(server, lifeline);
        children.kill_all();
        // Without mounts a command can kill the server, with `kill -9 -1` say. That must not cost the agent its shell.
        if tier == Tier::Mounts || !matches!(exit, Some(Exit::Signal(_))) {
            return Ok(());
        }
        is_first = false;
    }
}

fn serve(setup: &Setup, control: &UnixStream, lifeline: &UnixStream, is_first: bool) -> Result<()> {
    let (confinement, Entered { listeners, unhidden }) = Confinement::enter(setup)?;
    let children = Children::adopt()?;
    if is_first {
        let root = std::fs::File::open("/").cannot("open /")?;
        let handles: Vec<_> = [root.as_fd()].into_iter().chain(listeners.iter().map(AsFd::as_fd)).collect();
        wire::send_handles(control, &handles).cannot("hand over the root")?;
        let (tree, temp) = (setup.policy.visible_tree(setup.tier), setup.policy.visible_temp(setup.tier));
        let ready = Ready { tree: tree.to_owned(), temp: temp.to_owned(), unhidden };
        wire::write(lifeline, &Result::Ok(ready)).cannot("report")?;
    }
    drop(listeners);
    loop {
        let [has_ended, has_request] = children.sleep([Some(lifeline), Some(control)]);
        children.reap(|_, _| {});
        if has_ended {
            return Ok(());
        }
        if has_request {
            let mut handles = match wire::receive_handles(control) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
                handles => handles.cannot("receive a command")?.into_iter(),
            };
            let Some(link) = handles.next().map(UnixStream::from) else { continue };
            let supervise = || supervisor::run(setup, &confinement, &link, handles, lifeline);
            if let Err(error) = system::fork(supervise) {
                report(&link, error);
            }
        }
    }
}
