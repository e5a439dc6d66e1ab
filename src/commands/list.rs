use subcontract_core::{Result, Status};
use subcontract_runtime::{Listing, Summary};

use crate::app::App;
use crate::output::{self, Exit};
use crate::{render, screen};

/// List this project's recent roots, newest first
#[derive(clap::Args)]
pub struct List {
    /// Everything: old ones, descendants and other projects too
    #[arg(long)]
    all: bool,
    /// Only the children of this agent or run
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Only those with this tag (repeatable)
    #[arg(long)]
    tag: Vec<String>,
    /// Only those with this status
    #[arg(long)]
    status: Option<Status>,
    /// Only those of this owner, or of one below it
    #[arg(long)]
    owner: Option<String>,
    /// Only those older than this one
    #[arg(long, value_name = "ID")]
    before: Option<String>,
    /// At most this many [default: 50 without a filter]
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
}

impl List {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let Self { all, parent, tag: tags, status, owner, before, limit } = self;
        let found = app
            .runtime
            .list(&app.caller, Listing { all, parent, tags, status, owner, before, limit })
            .await?;
        if found.is_empty() && !app.json {
            output::note("There is nothing to list.");
            return Ok(Exit::DONE);
        }
        app.print(&found, |found| table(found, 0))
    }
}

/// On a terminal, the tasks are cut to what fits after `indent`.
pub fn table(agents: &[Summary], indent: usize) -> String {
    let row = |agent: &Summary| {
        let has_work = agent.status.is_at_rest() && !agent.changes.is_empty() && !agent.integrated;
        let status = render::status(agent) + if has_work { ", not integrated" } else { "" };
        [
            agent.id.to_string(),
            status,
            render::brief(&agent.role, 14),
            render::cost(&agent.usage),
            render::brief(&agent.title, 32),
        ]
    };
    let table = render::table(["ID", "STATUS", "ROLE", "COST", "TASK"], agents.iter().map(row));
    let room = screen::room(std::io::stdout(), indent);
    render::lines(table.lines(), |line| screen::cut(line, room))
}
