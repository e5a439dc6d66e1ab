use subcontract_core::Result;
use subcontract_runtime::Place;

use crate::app::App;
use crate::foreground::Detach;
use crate::output::Exit;
use crate::terms::BriefFlags;

/// Work on a task in the foreground, and print the report
#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    brief: BriefFlags,
}

impl Run {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let here = Detach { detach: false };
        here.attend(app, app.runtime.spawn(&app.caller, here.mark(self.brief.brief()?), Place::Here)).await
    }
}
