use subcontract_core::Result;

use crate::app::App;
use crate::output::Exit;

/// Pause each with its subtree, once the requests in flight are in
#[derive(clap::Args)]
pub struct Pause {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

impl Pause {
    pub async fn run(self, app: &App) -> Result<Exit> {
        app.print_statuses(app.runtime.pause(&app.caller, &self.ids).await?).await
    }
}
