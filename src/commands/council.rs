use subcontract_core::Result;
use subcontract_runtime::{CouncilSummary, NoteSummary};

use crate::app::App;
use crate::output::Exit;
use crate::render;
use crate::terms::text_or_stdin;

/// Share notes with independent agents and people
#[derive(clap::Subcommand)]
pub enum Council {
    /// Take a seat; the first is the chair
    Join(Seat),
    /// Write a note to every seat
    Note {
        #[command(flatten)]
        seat: Seat,
        /// `-` reads it from stdin
        text: String,
    },
    /// Print the notes, oldest first
    Notes {
        name: String,
        /// Only those after the note with this number
        #[arg(long, value_name = "N", default_value_t = 0)]
        after: u64,
        /// Keep printing notes as they are written
        #[arg(long, short)]
        follow: bool,
    },
    /// Give up a seat; the chair passes to the next
    Leave(Seat),
}

#[derive(clap::Args)]
pub struct Seat {
    /// The council
    name: String,
    /// Your name in it
    #[arg(long)]
    seat: String,
}

impl Council {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let (runtime, caller) = (&app.runtime, &app.caller);
        match self {
            Self::Join(Seat { name, seat }) => {
                app.print(&runtime.join_council(caller, &name, &seat).await?, seats)
            }
            Self::Leave(Seat { name, seat }) => {
                app.print(&runtime.leave_council(caller, &name, &seat).await?, seats)
            }
            Self::Note { seat: Seat { name, seat }, text } => {
                let note = runtime.write_note(caller, &name, &seat, &text_or_stdin(text)?).await?;
                app.print(&note, |note| format!("note {} written", note.number))
            }
            Self::Notes { name, after, follow: false } => {
                app.print(&runtime.notes(caller, &name, after).await?, |notes| render::lines(notes, describe))
            }
            Self::Notes { name, mut after, follow: true } => loop {
                for note in runtime.next_notes(caller, &name, after).await? {
                    app.print(&note, describe)?;
                    after = note.number;
                }
            },
        }
    }
}

fn seats(council: &CouncilSummary) -> String {
    match &council.chair {
        Some(chair) => format!("{}: {chair} is the chair; seats: {}", council.name, council.seats.join(", ")),
        None => format!("{} has no seats", council.name),
    }
}

fn describe(note: &NoteSummary) -> String {
    format!("{} {} {}:\n    {}", note.number, note.at, note.seat, note.text.replace('\n', "\n    "))
}
