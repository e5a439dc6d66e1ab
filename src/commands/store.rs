use subcontract_core::Result;

use crate::app::App;
use crate::output::{self, Exit};

/// Move to a store that machines share
#[derive(clap::Subcommand)]
pub enum Store {
    /// Copy this machine's own store, whole, into the one that [store] names
    Copy,
}

impl Store {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let copied = app.runtime.copy_local_store().await?;
        for project in &copied.local_projects {
            output::warn(&format!(
                "{project} lacks the remote that [store] names, so its files stay on this machine"
            ));
        }
        app.print(&copied, |copied| format!("Copied {} agents and runs to {}", copied.agents, copied.store))
    }
}
