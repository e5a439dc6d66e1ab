//! Seats and notes.

use subcontract_core::{Id, Result, text};

use crate::Topic;
use crate::sql::{FromRow, Row, Timestamp, Tx};

#[derive(Clone, Debug)]
pub struct Council {
    pub project: String,
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct Seat {
    pub name: String,
    /// Set where one of our agents holds the seat.
    pub agent: Option<Id>,
    /// The last note that was mailed to that agent.
    pub heard: u64,
}

#[derive(Clone, Debug)]
pub struct Note {
    /// Counts from 1.
    pub number: u64,
    pub seat: String,
    pub text: String,
    pub at: Timestamp,
}

impl FromRow for Seat {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self { name: row.take()?, agent: row.take()?, heard: row.take()? })
    }
}

impl FromRow for Note {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self { number: row.take()?, seat: row.take()?, text: row.take()?, at: row.take()? })
    }
}

impl Council {
    /// What to listen to, under `Topic::Council`.
    pub fn bell(&self) -> Id {
        let bits = u64::from_str_radix(&text::digest(&self.name)[..16], 16).expect("a digest is hexadecimal");
        Id::from_random(bits)
    }
}

impl Tx<'_> {
    /// Those present, the chair first.
    pub fn seats(&self, council: &Council) -> Result<Vec<Seat>> {
        self.all(
            "SELECT seat, agent, heard FROM seats WHERE project = ?1 AND council = ?2 AND joined IS NOT NULL
             ORDER BY joined",
            &[&council.project, &council.name],
        )
    }

    /// The council in which the agent is present.
    pub fn council_of(&self, agent: Id) -> Result<Option<Council>> {
        let sql = "SELECT project, council FROM seats WHERE agent = ?1 AND joined IS NOT NULL";
        Ok(self.optional(sql, &[&agent])?.map(|(project, name)| Council { project, name }))
    }

    /// One who is present keeps their place; one who had left goes to the end.
    pub fn take_seat(&self, council: &Council, seat: &str, agent: Option<Id>) -> Result<()> {
        self.execute(
            "INSERT INTO seats SELECT ?1, ?2, ?3, ?4, coalesce(max(joined), 0) + 1, 0 FROM seats
             WHERE project = ?1 AND council = ?2
             ON CONFLICT (project, council, seat) DO UPDATE SET joined = coalesce(seats.joined, excluded.joined)",
            &[&council.project, &council.name, &seat, &agent],
        )
    }

    pub fn leave_seat(&self, council: &Council, seat: &str) -> Result<()> {
        let sql = "UPDATE seats SET joined = NULL WHERE project = ?1 AND council = ?2 AND seat = ?3";
        self.execute(sql, &[&council.project, &council.name, &seat])?;
        let first = self.seats(council)?.into_iter().find_map(|seat| seat.agent);
        first.map_or(Ok(()), |agent| self.break_deadlock(agent))
    }

    pub fn mark_heard(&self, council: &Council, seat: &str, note: u64) -> Result<()> {
        let sql = "UPDATE seats SET heard = ?4 WHERE project = ?1 AND council = ?2 AND seat = ?3";
        self.execute(sql, &[&council.project, &council.name, &seat, &note])
    }

    pub fn insert_note(&self, council: &Council, seat: &str, text: &str) -> Result<Note> {
        self.ring(Topic::Council, council.bell());
        self.one(
            "INSERT INTO notes SELECT ?1, ?2, coalesce(max(number), 0) + 1, ?3, ?4, ?5 FROM notes
             WHERE project = ?1 AND council = ?2 RETURNING number, seat, text, at",
            &[&council.project, &council.name, &seat, &text, &self.now],
        )
    }

    pub fn notes(&self, council: &Council, after: u64) -> Result<Vec<Note>> {
        self.all(
            "SELECT number, seat, text, at FROM notes WHERE project = ?1 AND council = ?2 AND number > ?3
             ORDER BY number",
            &[&council.project, &council.name, &after],
        )
    }
}
