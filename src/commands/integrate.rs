use subcontract_core::{Id, Result, text};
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
        let one = async |id: Id| {
            let (runtime, caller) = (&app.runtime, &app.caller);
            if self.resolve && runtime.hand_back_conflict(caller, id.as_str(), Place::Here).await?.is_some() {
                Foreground::new(app)?.attend(&[id]).await?.0[0].check_resolved()?;
            }
            runtime.integrate(caller, id.as_str(), &integration).await
        };
        let together = |ids| app.runtime.integrate_together(&app.caller, ids, &integration);
        let summaries = app.runtime.integrate_in_order(&app.caller, &self.ids, one, together).await?;
        summaries.iter().for_each(name_what_stayed);
        let place = integration.branch.map_or("integrated".into(), |branch| format!("committed to {branch}"));
        let line = |summary: &Summary| match summary.changes.is_empty() {
            true => format!("{} changed nothing", summary.id),
            false => format!("{} {place}: {}", summary.id, text::list(&summary.changes, 20)),
        };
        app.print(&summaries, |summaries| render::lines(summaries, line))
    }
}

fn name_what_stayed(Summary { id, apart, kept, warnings, .. }: &Summary) {
    warnings.iter().for_each(|warning| output::warn(warning));
    if !apart.is_empty() {
        output::warn(&format!(
            "the work of these calls stayed apart; integrate each by its id: {}",
            text::list(apart, 50)
        ));
    }
    if !kept.is_empty() {
        output::warn(&format!(
            "ignored and very large files are not integrated; `subcontract show {id}` says where they are kept: {}",
            text::list(kept, 10)
        ));
    }
}
