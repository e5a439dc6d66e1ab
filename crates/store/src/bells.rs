//! Wake-ups. Each process that waits reads a named pipe, and each commit writes to all of them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::OFlags;
use rustix::io::Errno;
use subcontract_core::{Context, Id, Result};
use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Topic {
    /// An agent's journal grew.
    Journal,
    /// An agent's status or worker changed, or someone below it needs an answer.
    Status,
    /// An agent has a halt, mail or an answer.
    Control,
    /// A worker has been handed work.
    Queue,
    /// A council has a new note.
    Council,
}

pub(crate) type Ring = (Topic, Id);
type Packet = [u8; 1 + Id::LENGTH];

/// POSIX keeps a write of up to 512 bytes to a pipe in one piece.
const PACKETS_A_WRITE: usize = 512 / size_of::<Packet>();
/// A pipe that held this many may have been full, and so have missed some.
const BACKLOG: usize = 1500;
/// A process can die between its commit and its ring, so everyone looks again this often.
const LOOK_AGAIN: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };
/// Journals change at every step, so only pipes with this extension hear of them.
const FOLLOWS: &str = "follows";
/// Stands for every packet, among the listeners. It is never sent.
const ANY: Packet = [u8::MAX; size_of::<Packet>()];

pub(crate) struct Bells {
    folder: PathBuf,
    name: String,
    listeners: Mutex<HashMap<Packet, watch::Sender<()>>>,
    pipes: [OnceLock<Result<PathBuf>>; 2],
}

pub struct Listener {
    bells: Arc<Bells>,
    packet: Packet,
    receiver: watch::Receiver<()>,
}

impl Listener {
    /// Returns if the bell has rung since the last return. It may ring without cause.
    pub async fn rung(&mut self) {
        self.receiver.changed().await.expect("the sender stays while it has a listener");
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Entry::Occupied(bell) = self.bells.listeners().entry(self.packet)
            && bell.get().receiver_count() == 1
        {
            bell.remove();
        }
    }
}

fn packet((topic, id): Ring) -> Packet {
    let mut packet = [topic as u8; size_of::<Packet>()];
    packet[1..].copy_from_slice(id.as_str().as_bytes());
    packet
}

impl Bells {
    pub fn new(folder: PathBuf) -> Arc<Self> {
        let name = Id::random().to_string();
        Arc::new(Self { folder, name, listeners: Mutex::default(), pipes: Default::default() })
    }

    pub fn listen(self: &Arc<Self>, topic: Topic, id: Id) -> Result<Listener> {
        self.hear(topic == Topic::Journal).map(|()| self.listener(packet((topic, id))))
    }

    pub fn listen_to_all(self: &Arc<Self>) -> Result<Listener> {
        self.hear(false).and(self.hear(true)).map(|()| self.listener(ANY))
    }

    fn hear(self: &Arc<Self>, follows: bool) -> Result<()> {
        let pipe = self.pipes[usize::from(follows)].get_or_init(|| {
            self.open_pipe(follows).or_system(|| format!("cannot make a pipe in {}", self.folder.display()))
        });
        pipe.as_ref().map(drop).map_err(Clone::clone)
    }

    fn listener(self: &Arc<Self>, packet: Packet) -> Listener {
        let receiver = self.listeners().entry(packet).or_default().subscribe();
        Listener { bells: Arc::clone(self), packet, receiver }
    }

    pub fn ring(&self, mut rings: Vec<Ring>) {
        if rings.is_empty() {
            return;
        }
        rings.sort_unstable();
        rings.dedup();
        let journals = rings.partition_point(|(topic, _)| *topic == Topic::Journal);
        let packets: Vec<Packet> = rings.into_iter().map(packet).collect();
        self.wake(&packets);
        for pipe in fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let follows = pipe.extension().is_some_and(|extension| extension == FOLLOWS);
            let packets = if follows { &packets[..journals] } else { &packets[journals..] };
            let is_ready = follows || pipe.extension().is_none();
            if is_ready && !packets.is_empty() && pipe.file_stem().is_some_and(|stem| *stem != *self.name) {
                send(&pipe, packets);
            }
        }
    }

    fn listeners(&self) -> MutexGuard<'_, HashMap<Packet, watch::Sender<()>>> {
        self.listeners.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wake(&self, packets: &[Packet]) {
        let listeners = self.listeners();
        packets
            .iter()
            .chain([&ANY])
            .filter_map(|packet| listeners.get(packet))
            .for_each(|bell| bell.send_replace(()));
    }

    fn open_pipe(self: &Arc<Self>, follows: bool) -> std::io::Result<PathBuf> {
        fs::create_dir_all(&self.folder)?;
        let path = self.folder.join(&self.name).with_extension(if follows { FOLLOWS } else { "" });
        // A pipe with no reader is taken for a dead process's, so it gets its name once it has one.
        let unready = path.with_extension(format!("new{}", u8::from(follows)));
        nix::unistd::mkfifo(&unready, nix::sys::stat::Mode::S_IRWXU)?;
        let pipe = File::options().read(true).write(true).open(&unready)?;
        fs::rename(&unready, &path)?;
        let bells = Arc::downgrade(self);
        std::thread::Builder::new().name("bells".into()).spawn(move || receive(pipe, &bells))?;
        Ok(path)
    }
}

impl Drop for Bells {
    fn drop(&mut self) {
        for pipe in self.pipes.iter().filter_map(OnceLock::get).flatten() {
            // Any packet makes the reading thread notice that we are gone.
            send(pipe, &[Packet::default()]);
            fs::remove_file(pipe).ok();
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
            _ => bells.listeners().values().for_each(|bell| bell.send_replace(())),
        }
    }
}
