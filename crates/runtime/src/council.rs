//! Councils: independent roots that share notes.

use serde::Serialize;
use subcontract_core::{Contract, Error, Id, Result, Speaker};
use subcontract_store::{Council, Identity, Letter, Note, Seat, Topic, Tx};

use crate::caller::checked_name;
use crate::mail::{MAX_UNREAD_BYTES, check_text, quoted};
use crate::summary::timestamp;
use crate::{Caller, Runtime};

/// An agent that joins late gets the newest notes that fit into this.
const BACKLOG_BYTES: usize = 128 << 10;
/// About what `quoted` adds to a note.
const WRAPPING_BYTES: usize = 128;

/// Who sits in a council.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct CouncilSummary {
    pub name: String,
    pub chair: Option<String>,
    /// In the order in which they joined.
    pub seats: Vec<String>,
}

/// What a seat wrote to its council.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct NoteSummary {
    pub number: u64,
    pub seat: String,
    pub text: String,
    pub at: String,
}

impl From<Note> for NoteSummary {
    fn from(note: Note) -> Self {
        Self { number: note.number, seat: note.seat, text: note.text, at: timestamp(note.at) }
    }
}

pub(crate) fn seat_of(agent: &Identity) -> String {
    agent.id.to_string()
}

pub(crate) fn seat_agent(tx: &Tx, agent: &Identity, contract: &Contract) -> Result<()> {
    let Some(name) = contract.team.council.clone() else { return Ok(()) };
    let council = Council { project: agent.project.clone(), name };
    tx.take_seat(&council, &seat_of(agent), Some(agent.id))?;
    catch_up_agent(tx, agent.id)
}

/// Mails the agent, if it has a seat, the notes that it has missed.
pub(crate) fn catch_up_agent(tx: &Tx, agent: Id) -> Result<()> {
    let Some(council) = tx.council_of(agent)? else { return Ok(()) };
    let seat = tx.seats(&council)?.into_iter().find(|seat| seat.agent == Some(agent));
    seat.map_or(Ok(()), |seat| catch_up(tx, &council, &seat))
}

pub(crate) fn write_note(tx: &Tx, council: &Council, seat: &str, text: &str) -> Result<Note> {
    let note = tx.insert_note(council, seat, text)?;
    tx.seats(council)?.iter().try_for_each(|seat| catch_up(tx, council, seat)).map(|()| note)
}

/// Mails a seated agent the notes of others that it has not had. They wait while its mailbox is full.
fn catch_up(tx: &Tx, council: &Council, seat: &Seat) -> Result<()> {
    let Some(agent) = seat.agent else { return Ok(()) };
    if tx.unread_bytes(agent)? >= MAX_UNREAD_BYTES {
        return Ok(());
    }
    let notes = tx.notes(council, seat.heard)?;
    let mut bytes = 0;
    let too_old = notes.iter().rposition(|note| {
        bytes += note.text.len() + WRAPPING_BYTES;
        bytes > BACKLOG_BYTES
    });
    if let Some(index) = too_old {
        tx.post(
            agent,
            &Letter {
                by: Speaker::Runtime,
                text: format!("{} older notes of the council are left out.", index + 1),
            },
        )?;
    }
    for note in notes[too_old.map_or(0, |index| index + 1)..].iter().filter(|note| note.seat != seat.name) {
        let text = quoted(&format!("council=\"{}\" seat=\"{}\"", council.name, note.seat), &note.text);
        tx.post(agent, &Letter { by: Speaker::Seat(note.seat.clone()), text })?;
    }
    notes.last().map_or(Ok(()), |last| tx.mark_heard(council, &seat.name, last.number))
}

fn summary(tx: &Tx, council: Council) -> Result<CouncilSummary> {
    let seats = Vec::from_iter(tx.seats(&council)?.into_iter().map(|seat| seat.name));
    Ok(CouncilSummary { name: council.name, chair: seats.first().cloned(), seats })
}

fn named(caller: &Caller, name: &str) -> Result<Council> {
    Ok(Council { project: caller.project.clone(), name: checked_name("council", name)? })
}

/// Whether the seat is present. A caller cannot use one that is an agent's.
fn is_seated(tx: &Tx, council: &Council, name: &str) -> Result<bool> {
    if name.parse::<Id>().ok().map(|id| tx.find_agent(id)).transpose()?.flatten().is_some() {
        return Err(Error::conflict(format!("the seat {name} is an agent's")).hint("choose another name"));
    }
    Ok(tx.seats(council)?.iter().any(|seat| seat.name == name))
}

impl Runtime {
    /// The first seat is the chair. Joining again changes nothing.
    pub async fn join_council(&self, caller: &Caller, name: &str, seat: &str) -> Result<CouncilSummary> {
        let (council, seat) = (named(caller, name)?, checked_name("seat", seat)?);
        let join = move |tx: &Tx| {
            is_seated(tx, &council, &seat)?;
            tx.take_seat(&council, &seat, None)?;
            summary(tx, council)
        };
        self.store.write(join).await
    }

    /// Gives up the seat. The oldest that is left is the chair.
    pub async fn leave_council(&self, caller: &Caller, name: &str, seat: &str) -> Result<CouncilSummary> {
        let (council, seat) = (named(caller, name)?, checked_name("seat", seat)?);
        let leave = move |tx: &Tx| {
            is_seated(tx, &council, &seat)?;
            tx.leave_seat(&council, &seat)?;
            summary(tx, council)
        };
        self.store.write(leave).await
    }

    /// Writes to every other seat.
    pub async fn write_note(
        &self,
        caller: &Caller,
        name: &str,
        seat: &str,
        text: &str,
    ) -> Result<NoteSummary> {
        check_text("note", text)?;
        let (council, seat, text) = (named(caller, name)?, checked_name("seat", seat)?, text.to_owned());
        let write = move |tx: &Tx| {
            if !is_seated(tx, &council, &seat)? {
                return Err(Error::conflict(format!("{seat} has no seat in the council {}", council.name))
                    .hint(format!("run `subcontract council join {} --seat {seat}`", council.name)));
            }
            write_note(tx, &council, &seat, &text).map(NoteSummary::from)
        };
        self.store.write(write).await
    }

    /// The notes after the one numbered `after`, oldest first.
    pub async fn notes(&self, caller: &Caller, name: &str, after: u64) -> Result<Vec<NoteSummary>> {
        let council = named(caller, name)?;
        Ok(self
            .store
            .read(move |tx| tx.notes(&council, after))
            .await?
            .into_iter()
            .map(NoteSummary::from)
            .collect())
    }

    /// Like `notes`, but waits until there is one.
    pub async fn next_notes(&self, caller: &Caller, name: &str, after: u64) -> Result<Vec<NoteSummary>> {
        let council = named(caller, name)?;
        let bell = council.bell();
        let look = move |tx: &Tx| Ok(Some(tx.notes(&council, after)?).filter(|notes| !notes.is_empty()));
        Ok(self.store.first(Topic::Council, bell, look).await?.into_iter().map(NoteSummary::from).collect())
    }
}
