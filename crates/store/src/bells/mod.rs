//! Wake-ups: a commit rings for what it changed, and whoever waits for that looks again.

mod pipes;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use subcontract_core::{Id, Result};
use tokio::sync::watch;

use self::pipes::Pipe;
use crate::postgres::Line;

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
pub(crate) type Packet = [u8; 1 + Id::LENGTH];

/// Stands for every packet, among the listeners. It is never sent.
const ANY: Packet = [u8::MAX; size_of::<Packet>()];

/// Journals change at every step, so only the processes that follow one hear of them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Band {
    Journals,
    Others,
}

/// How the rings of other processes get here.
pub(crate) enum Carrier {
    /// The folder of the pipes.
    Pipes(PathBuf),
    Postgres(Line),
}

pub(crate) struct Bells {
    pub name: Id,
    carrier: Carrier,
    listeners: Mutex<HashMap<Packet, watch::Sender<()>>>,
    heard: [OnceLock<Result<Option<Pipe>>>; 2],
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
    // A letter, so that it can be sent as text.
    let mut packet = [b'A' + topic as u8; size_of::<Packet>()];
    packet[1..].copy_from_slice(id.as_str().as_bytes());
    packet
}

fn band(topic: Topic) -> Band {
    if topic == Topic::Journal { Band::Journals } else { Band::Others }
}

/// Without the bands that have none.
pub(crate) fn by_band(rings: &[Ring]) -> Vec<(Band, Vec<Packet>)> {
    let bands = rings.chunk_by(|(one, _), (other, _)| band(*one) == band(*other));
    bands.map(|rings| (band(rings[0].0), rings.iter().copied().map(packet).collect())).collect()
}

impl Bells {
    pub fn new(carrier: Carrier) -> Arc<Self> {
        Arc::new(Self { name: Id::random(), carrier, listeners: Mutex::default(), heard: Default::default() })
    }

    pub fn listen(self: &Arc<Self>, topic: Topic, id: Id) -> Result<Listener> {
        // First, since a line rings for those who listen once it is connected.
        let listener = self.listener(packet((topic, id)));
        self.hear(band(topic)).map(|()| listener)
    }

    pub fn listen_to_all(self: &Arc<Self>) -> Result<Listener> {
        let listener = self.listener(ANY);
        self.hear(Band::Others).and(self.hear(Band::Journals)).map(|()| listener)
    }

    pub fn announce(self: &Arc<Self>, worker: Id) -> Result<()> {
        match &self.carrier {
            Carrier::Pipes(_) => Ok(()),
            Carrier::Postgres(line) => line.announce(worker, Arc::downgrade(self)),
        }
    }

    fn hear(self: &Arc<Self>, band: Band) -> Result<()> {
        let heard = self.heard[band as usize].get_or_init(|| match &self.carrier {
            Carrier::Pipes(folder) => {
                Pipe::open(folder, self.name.as_str(), band, Arc::downgrade(self)).map(Some)
            }
            Carrier::Postgres(line) => line.listen(band, Arc::downgrade(self)).map(|()| None),
        });
        heard.as_ref().map(drop).map_err(Clone::clone)
    }

    fn listener(self: &Arc<Self>, packet: Packet) -> Listener {
        let receiver = self.listeners().entry(packet).or_default().subscribe();
        Listener { bells: Arc::clone(self), packet, receiver }
    }

    /// The rings are sorted. PostgreSQL has told the other processes with the commit.
    pub fn ring(&self, rings: &[Ring]) {
        let bands = by_band(rings);
        bands.iter().for_each(|(_, packets)| self.wake(packets));
        if let (Carrier::Pipes(folder), false) = (&self.carrier, bands.is_empty()) {
            pipes::ring(folder, self.name.as_str(), &bands);
        }
    }

    fn listeners(&self) -> MutexGuard<'_, HashMap<Packet, watch::Sender<()>>> {
        self.listeners.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wake(&self, packets: &[Packet]) {
        let listeners = self.listeners();
        packets
            .iter()
            .chain([&ANY])
            .filter_map(|packet| listeners.get(packet))
            .for_each(|bell| bell.send_replace(()));
    }

    /// For when rings may have been missed.
    pub fn wake_all(&self) {
        self.listeners().values().for_each(|bell| bell.send_replace(()));
    }
}
