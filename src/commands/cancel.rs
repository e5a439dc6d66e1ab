use std::time::Duration;

use subcontract_core::Result;

use crate::app::App;
use crate::output::{self, Exit};

/// Cancel each with its subtree, and return once all of it is quiet; partial work is kept
#[derive(clap::Args)]
pub struct Cancel {
    #[arg(required_unless_present = "owner", value_name = "ID")]
    ids: Vec<String>,
    /// Cancel what this owner owns (with ids, only those), and print {settled, pending}
    #[arg(long)]
    owner: Option<String>,
    /// How long --owner waits for quiet [default: 30s]
    #[arg(long, value_name = "TIME", requires = "owner", value_parser = crate::terms::duration)]
    timeout: Option<Duration>,
}

impl Cancel {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let Some(owner) = self.owner else {
            return app.print_statuses(app.runtime.cancel(&app.caller, &self.ids).await?).await;
        };
        let timeout = self.timeout.unwrap_or(Duration::from_secs(30));
        let quiesced = app.runtime.quiesce(&app.caller, &owner, &self.ids, timeout).await?;
        output::json(&quiesced)?;
        Ok(if quiesced.pending.is_empty() { Exit::DONE } else { Exit::UNFINISHED })
    }
}
