use subcontract_core::{Result, text};

use crate::app::App;
use crate::output::{self, Exit};

/// Print the changes of an agent or a run, as a patch
#[derive(clap::Args)]
pub struct Diff {
    id: String,
}

impl Diff {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let patch = app.runtime.diff(&app.caller, &self.id).await?;
        let summary = app.runtime.summary(app.runtime.id(&app.caller, &self.id).await?).await?;
        if !summary.apart.is_empty() {
            output::warn(&format!(
                "the work of these calls stayed apart: {}",
                text::list(&summary.apart, 50)
            ));
        }
        match app.json {
            true => output::json(&subcontract_runtime::Diff::new(summary, &patch)),
            false => output::bytes(&patch),
        }
        .map(|()| Exit::DONE)
    }
}
