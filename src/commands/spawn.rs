use subcontract_core::Result;
use subcontract_runtime::Place;

use crate::app::App;
use crate::output::Exit;
use crate::terms::BriefFlags;

/// Start a task, print its id and return; the work goes on
#[derive(clap::Args)]
pub struct Spawn {
    #[command(flatten)]
    brief: BriefFlags,
}

impl Spawn {
    pub async fn run(self, app: &App) -> Result<Exit> {
        app.print_started(app.runtime.spawn(&app.caller, self.brief.brief()?, Place::Detached).await?).await
    }
}
