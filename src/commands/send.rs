use subcontract_core::Result;

use crate::app::App;
use crate::output::Exit;
use crate::terms::text_or_stdin;

/// Steer an agent: it gets the message before its next step
#[derive(clap::Args)]
pub struct Send {
    id: String,
    /// `-` reads it from stdin
    message: String,
}

impl Send {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let id = app.runtime.send(&app.caller, &self.id, &text_or_stdin(self.message)?).await?;
        app.print(&app.runtime.summary(id).await?, |_| format!("sent to {id}"))
    }
}
