use subcontract_core::Result;

use crate::app::App;
use crate::foreground::Detach;
use crate::output::Exit;
use crate::terms::BriefFlags;

/// Start a new agent from another's history and files
#[derive(clap::Args)]
pub struct Fork {
    id: String,
    /// Share the history up to this step; 0 is the first prompt [default: the last whole step]
    #[arg(long, value_name = "STEP")]
    at: Option<u32>,
    #[command(flatten)]
    detach: Detach,
    #[command(flatten)]
    brief: BriefFlags,
}

impl Fork {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let brief = self.detach.mark(self.brief.brief()?);
        self.detach
            .attend(app, app.runtime.fork(&app.caller, &self.id, self.at, brief, self.detach.place()))
            .await
    }
}
