use subcontract_core::Result;

use crate::app::App;
use crate::output::Exit;
use crate::terms::text_or_stdin;

/// Answer a question in the inbox
#[derive(clap::Args)]
pub struct Answer {
    item: String,
    /// `-` reads it from stdin
    text: String,
}

impl Answer {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let item = app.runtime.answer(&app.caller, &self.item, &text_or_stdin(self.text)?).await?;
        app.print(&item, |item| format!("{} answered", item.id))
    }
}
