use subcontract_core::Result;

use crate::app::App;
use crate::output::Exit;

/// Deny an inbox item
#[derive(clap::Args)]
pub struct Deny {
    item: String,
}

impl Deny {
    pub async fn run(self, app: &App) -> Result<Exit> {
        app.print(&app.runtime.deny(&app.caller, &self.item).await?, |item| format!("{} denied", item.id))
    }
}
