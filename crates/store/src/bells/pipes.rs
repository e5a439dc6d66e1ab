//! Bells between the processes of one machine. Each that waits reads a named pipe, and each commit writes to all.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Weak;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::OFlags;
use rustix::io::Errno;
use subcontract_core::{Context, Result};

use super::{Band, Bells, Packet};

/// POSIX keeps a write of up to 512 bytes to a pipe in one piece.
const PACKETS_A_WRITE: usize = 512 / size_of::<Packet>();
/// A pipe that held this many may have been full, and so have missed some.
const BACKLOG: usize = 1500;
/// A process can die between its commit and its ring, so everyone looks again this often.
const LOOK_AGAIN: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };

/// It is removed when it is dropped.
pub(super) struct Pipe(PathBuf);

impl Band {
    fn extension(self) -> &'static str {
        match self {
            Self::Journals => "follows",
            Self::Others => "",
        }
    }
}

impl Pipe {
    pub fn open(folder: &Path, name: &str, band: Band, bells: Weak<Bells>) -> Result<Self> {
        let path = folder.join(name).with_extension(band.extension());
        let open = || -> std::io::Result<()> {
            fs::create_dir_all(folder)?;
            // A pipe with no reader is taken for a dead process's, so it gets its name once it has one.
            let unready = path.with_extension(format!("new{}", band as u8));
            nix::unistd::mkfifo(&unready, nix::sys::stat::Mode::S_IRWXU)?;
            let pipe = File::options().read(true).write(true).open(&unready)?;
            fs::rename(&unready, &path)?;
            std::thread::Builder::new().name("bells".into()).spawn(move || receive(pipe, &bells)).map(drop)
        };
        open().or_system(|| format!("cannot make a pipe in {}", folder.display()))?;
        Ok(Self(path))
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        // Any packet makes the reading thread notice that we are gone.
        send(&self.0, &[Packet::default()]);
        fs::remove_file(&self.0).ok();
    }
}

/// Writes to each pipe of another process the packets of its band.
pub(super) fn ring(folder: &Path, own_name: &str, bands: &[(Band, Vec<Packet>)]) {
    for pipe in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let is_its = |(band, _): &&(Band, _)| pipe.extension().unwrap_or_default() == band.extension();
        if let Some((_, packets)) = bands.iter().find(is_its)
            && pipe.file_stem().is_some_and(|stem| stem != own_name)
        {
            send(&pipe, packets);
        }
    }
}

fn send(path: &Path, packets: &[Packet]) {
    match File::options().write(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path) {
        Ok(mut pipe) => {
            packets.chunks(PACKETS_A_WRITE).try_for_each(|chunk| pipe.write_all(chunk.as_flattened())).ok();
        }
        Err(error) if Errno::from_io_error(&error) == Some(Errno::NXIO) => drop(fs::remove_file(path)),
        Err(_) => {}
    }
}

fn receive(mut pipe: File, bells: &Weak<Bells>) {
    let mut packets = vec![Packet::default(); BACKLOG];
    loop {
        let count = match rustix::event::poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(&LOOK_AGAIN)) {
            Ok(1) => pipe.read(packets.as_flattened_mut()).ok().map(|bytes| bytes / size_of::<Packet>()),
            _ => None,
        };
        let Some(bells) = bells.upgrade() else { return };
        match count {
            Some(count) if count < BACKLOG => bells.wake(&packets[..count]),
            _ => bells.wake_all(),
        }
    }
}
