use subcontract_core::Result;

use crate::app::App;
use crate::foreground::Detach;
use crate::output::Exit;
use crate::terms::BriefFlags;

/// Give an agent a further assignment in the same conversation
///
/// Its contract is frozen: terms that differ from it are a conflict. A limit is a new total.
#[derive(clap::Args)]
pub struct Continue {
    id: String,
    #[command(flatten)]
    detach: Detach,
    #[command(flatten)]
    brief: BriefFlags,
}

impl Continue {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let brief = self.detach.mark(self.brief.brief()?);
        brief.check_continuation()?;
        self.detach
            .attend(app, app.runtime.continue_agent(&app.caller, &self.id, brief, self.detach.place()))
            .await
    }
}
