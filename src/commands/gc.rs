use std::time::Duration;

use indicatif::HumanBytes;
use subcontract_core::{Result, text};

use crate::app::App;
use crate::output::Exit;
use crate::render;

/// Free workspaces and snapshots that nothing needs; work that was not integrated is never dropped
#[derive(clap::Args)]
pub struct Gc {
    /// Also remove the transcripts of trees that ended this long ago, such as 30d
    #[arg(long, value_name = "TIME", value_parser = crate::terms::duration)]
    older_than: Option<Duration>,
}

impl Gc {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let collected = app.runtime.gc(self.older_than).await?;
        subcontract_hosts::hook::forget_children(&app.runtime, &app.caller).await?;
        app.print(&collected, |collected| {
            let transcripts = render::count(collected.removed_transcripts, "transcript");
            let mut text = format!("Freed {} and removed {transcripts}.", HumanBytes(collected.freed_bytes));
            if !collected.kept.is_empty() {
                text += &format!(
                    "\nKept, until you integrate or discard it, the work of {}.",
                    text::list(&collected.kept, 50)
                );
            }
            if !collected.paused.is_empty() {
                let paused = text::list(&collected.paused, 50);
                text +=
                    &format!("\nKept, until you resume or cancel them, the files of the paused {paused}.");
            }
            text
        })
    }
}
