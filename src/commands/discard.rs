use subcontract_core::Result;

use crate::app::App;
use crate::output::Exit;
use crate::render;

/// Drop changes for good; the transcript stays
#[derive(clap::Args)]
pub struct Discard {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

impl Discard {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let mut ids = Vec::new();
        for id in &self.ids {
            ids.push(app.runtime.id(&app.caller, id).await?);
        }
        for id in &ids {
            app.runtime.discard(&app.caller, id.as_str()).await?;
        }
        app.print(&app.runtime.summaries(ids).await?, |summaries| {
            render::lines(summaries, |summary| match summary.integrated {
                true => format!("{} is integrated, and its changes stay where they landed", summary.id),
                false => format!("{} discarded", summary.id),
            })
        })
    }
}
