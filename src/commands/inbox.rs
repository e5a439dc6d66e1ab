use subcontract_core::Result;

use crate::app::App;
use crate::output::{self, Exit};
use crate::render;

/// List the approvals and questions that wait for you
#[derive(clap::Args)]
pub struct Inbox {}

impl Inbox {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let items = app.runtime.inbox(&app.caller).await?;
        if items.is_empty() && !app.json {
            output::note("Nothing waits for you.");
        }
        app.print(&items, |items| {
            render::lines(items, |item| {
                let text = item.text.replace('\n', "\n    ");
                format!("{} {} from {} ({}):\n    {text}", item.id, item.kind, item.agent, item.role)
            })
        })
    }
}
