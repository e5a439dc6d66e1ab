use subcontract_core::Result;

use crate::app::App;
use crate::output::Exit;

/// Approve an inbox item
#[derive(clap::Args)]
pub struct Approve {
    item: String,
    /// Also approve all of this kind that its tree asks for, now and later
    #[arg(long)]
    tree: bool,
}

impl Approve {
    pub async fn run(self, app: &App) -> Result<Exit> {
        app.print(&app.runtime.approve(&app.caller, &self.item, self.tree).await?, |item| {
            format!("{} approved", item.id)
        })
    }
}
