use subcontract_core::{Error, Id, Result, Status, text};
use subcontract_runtime::{Integration, Place, Summary};

use crate::app::App;
use crate::foreground::Foreground;
use crate::output::{self, Exit};
use crate::render;

/// Merge changes into your present files: each all or nothing, in the order given
#[derive(clap::Args)]
pub struct Integrate {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Must pass, in the sandbox, on the merged files before anything lands
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Hand a conflict back to the agent, then land what it makes of it
    #[arg(long, conflicts_with = "branch")]
    resolve: bool,
    /// Commit to this branch, and leave your files alone
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Run the check unconfined
    #[arg(long, requires = "check")]
    no_sandbox: bool,
}

impl Integrate {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let integration = Integration { check: self.check, branch: self.branch, no_sandbox: self.no_sandbox };
        let mut ids = Vec::new();
        for id in &self.ids {
            ids.push(app.runtime.id(&app.caller, id).await?);
        }
        for (landed, id) in ids.iter().enumerate() {
            let one = async {
                if self.resolve {
                    resolve(app, *id).await?;
                }
                app.runtime.integrate(&app.caller, id.as_str(), &integration).await
            };
            one.await.map_err(|error| match landed {
                0 => error,
                _ => Error {
                    message: format!("{} landed, but {}", text::list(&ids[..landed], 20), error.message),
                    ..error
                },
            })?;
        }
        let summaries = app.runtime.summaries(ids).await?;
        summaries.iter().for_each(name_what_stayed);
        let place = integration.branch.map_or("integrated".into(), |branch| format!("committed to {branch}"));
        let line = |summary: &Summary| match summary.changes.is_empty() {
            true => format!("{} changed nothing", summary.id),
            false => format!("{} {place}: {}", summary.id, text::list(&summary.changes, 20)),
        };
        app.print(&summaries, |summaries| render::lines(summaries, line))
    }
}

async fn resolve(app: &App, id: Id) -> Result<()> {
    if app.runtime.hand_back_conflict(&app.caller, id.as_str(), Place::Here).await?.is_none() {
        return Ok(());
    }
    let summary = Foreground::new(app)?.attend(&[id]).await?.0.remove(0);
    if summary.status == Status::Completed {
        return Ok(());
    }
    let cause = summary.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    Err(Error::conflict(format!(
        "{id} did not resolve the conflict, and is {}{cause}",
        render::status(&summary)
    ))
    .hint(format!("`subcontract resume {id}` lets it go on; then integrate it again")))
}

fn name_what_stayed(Summary { id, apart, kept, .. }: &Summary) {
    if !apart.is_empty() {
        output::warn(&format!(
            "the work of these calls stayed apart; integrate each by its id: {}",
            text::list(apart, 50)
        ));
    }
    if !kept.is_empty() {
        output::warn(&format!(
            "ignored files are not integrated; `subcontract show {id}` says where they are kept: {}",
            text::list(kept, 10)
        ));
    }
}
