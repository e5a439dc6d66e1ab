//! The process that looks after one command and all that it starts.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use super::children::Children;
use super::platform::{ADOPTS_ORPHANS, Confinement};
use super::system;
use crate::command::BASH;
use crate::error::Context;
use crate::wire::{self, Setup};
use crate::{Command, Error, Result};

pub fn run(
    setup: &Setup,
    confinement: &Confinement,
    link: &UnixStream,
    streams: impl Iterator<Item = OwnedFd>,
    lifeline: &UnixStream,
) {
    let started = Children::adopt().and_then(|children| {
        let command = wire::read(link).cannot("read a command")?;
        Ok((children, start(setup, confinement, &command, &streams.collect::<Vec<_>>())?))
    });
    match started {
        Ok((children, command)) => {
            // If the link is closed, `watch` finds out.
            let _ = wire::write(link, &Result::Ok(command.as_raw_pid()));
            watch(&children, command, link, lifeline);
        }
        Err(error) => super::report(link, error),
    }
}

fn start(setup: &Setup, confinement: &Confinement, command: &Command, streams: &[OwnedFd]) -> Result<Pid> {
    let Setup { tier, policy } = setup;
    let [stdout, stderr, stdin @ ..] = streams else { return Err(Error("too many open files".into())) };
    let launcher = confinement.narrow(setup, policy.network || command.network)?;
    let folder = policy.visible_tree(*tier).join(command.folder.as_ref().unwrap_or(&policy.folder));
    std::env::set_current_dir(&folder).cannot(format_args!("enter {}", folder.display()))?;
    // Made in here, it is one of the sandbox's own devices, which commands can name and open again.
    let terminal = command.terminal.map(|size| {
        let (master, slave) = system::open_terminal(size)?;
        wire::send_handles(stdout, &[master.as_fd()]).map(|()| slave)
    });
    let terminal = terminal.transpose().cannot("make a terminal")?;
    let (stdin, stdout, stderr) =
        terminal.as_ref().map_or((stdin.first(), stdout, stderr), |it| (Some(it), it, it));

    let spawn = |program: &OsStr| {
        let mut process = launcher(program);
        match terminal {
            Some(_) => system::start_session_on_stdin(&mut process),
            None => process.process_group(0),
        }
        .args(&command.arguments);
        process.env_clear().envs(&policy.variables);
        process.env("TMPDIR", policy.visible_temp(*tier)).env("PWD", folder.components().as_path());
        process.envs(&command.variables).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        process.stdin(stdin.map(OwnedFd::try_clone).transpose()?.map_or(Stdio::null(), Stdio::from));
        process.spawn()
    };
    let child = match spawn(&command.program) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && command.program == BASH => {
            spawn("/bin/sh".as_ref())
        }
        child => child,
    };
    Ok(Pid::from_child(&child.cannot(format_args!("run {}", command.program.display()))?))
}

/// Returns when the command and its descendants are gone.
fn watch(children: &Children, command: Pid, link: &UnixStream, lifeline: &UnixStream) {
    let mut is_running = true;
    let mut open_link = Some(link);
    loop {
        let has_children = children.reap(|id, exit| {
            if is_running && id == command {
                is_running = false;
                let _ = wire::write(link, &exit);
            }
        });
        if !has_children && (ADOPTS_ORPHANS || test_kill_process_group(command).is_err()) {
            return;
        }
        let [has_ended, link_stirred] = children.sleep([Some(lifeline), open_link]);
        let is_asked_to_kill =
            link_stirred && open_link.take().is_some_and(|mut link| matches!(link.read(&mut [0]), Ok(1)));
        if has_ended || is_asked_to_kill || (link_stirred && is_running) {
            // Once the command is collected its id may be reused, so the group is then a last resort.
            if is_running || !ADOPTS_ORPHANS {
                let _ = kill_process_group(command, Signal::KILL);
            }
            return children.kill_all();
        }
    }
}
