use subcontract_core::{Result, text};

use crate::app::App;
use crate::output::{self, Exit};
use crate::render;

/// Drop changes for good; the transcript stays
#[derive(clap::Args)]
pub struct Discard {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Also take the changes out of your files, if they were integrated or made in place
    #[arg(long)]
    undo: bool,
}

impl Discard {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let mut ids = Vec::new();
        for id in &self.ids {
            ids.push(app.runtime.id(&app.caller, id).await?);
        }
        for id in &ids {
            let spared =
                if self.undo { app.runtime.undo(&app.caller, id.as_str()).await? } else { Vec::new() };
            if !spared.is_empty() {
                let files = text::list(&spared, 50);
                output::warn(&format!(
                    "these were ignored before {id} began, so they stay as they are now: {files}"
                ));
            }
            app.runtime.discard(&app.caller, id.as_str()).await?;
        }
        app.print(&app.runtime.summaries(ids).await?, |summaries| {
            render::lines(summaries, |summary| match summary.integrated {
                true => format!("{} is integrated, and its changes stay where they landed; --undo takes them out of your files", summary.id),
                false => format!("{} discarded", summary.id),
            })
        })
    }
}
