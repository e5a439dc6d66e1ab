use serde_json::json;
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
        let (id, changes, apart) = (summary.id, summary.changes, summary.apart);
        if !apart.is_empty() {
            output::warn(&format!("the work of these calls stayed apart: {}", text::list(&apart, 50)));
        }
        match app.json {
            true => output::json(&json!({"id": id, "changes": changes, "apart": apart, "diff": String::from_utf8_lossy(&patch)})),
            false => output::bytes(&patch),
        }
        .map(|()| Exit::DONE)
    }
}
