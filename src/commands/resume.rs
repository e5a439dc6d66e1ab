use subcontract_core::{Error, Id, Result};

use crate::app::App;
use crate::foreground::{Detach, Foreground, print_outcomes};
use crate::output::{self, Exit};
use crate::terms::LimitFlags;

/// Go on with paused, interrupted, failed or cancelled work
///
/// A limit is a new total: what was spent carries over.
#[derive(clap::Args)]
pub struct Resume {
    /// [default: this project's interrupted work]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Go on with this edited script; only the calls that it changes are made again
    #[arg(long, value_name = "FILE")]
    script: Option<String>,
    #[command(flatten)]
    detach: Detach,
    #[command(flatten)]
    limits: LimitFlags,
}

impl Resume {
    pub async fn run(self, app: &App) -> Result<Exit> {
        if let [id] = &self.ids[..] {
            return self.detach.attend(app, self.resume(app, id)).await;
        }
        if self.script.is_some() {
            return Err(Error::usage("--script needs the id of one run"));
        }
        let mut ids =
            if self.ids.is_empty() { app.runtime.interrupted(&app.caller).await? } else { Vec::new() };
        for id in &self.ids {
            let id = app.runtime.id(&app.caller, id).await?;
            ids.extend((!ids.contains(&id)).then_some(id));
        }
        if ids.is_empty() {
            output::note("Nothing in this project is interrupted. To go on with paused work, give its id.");
            return app.print_statuses(ids).await;
        }
        let foreground = (!self.detach.detach).then(|| Foreground::for_list(app)).transpose()?;
        // One that cannot go on, for want of its key, must not hold up the others.
        let mut exit = None;
        for id in ids.clone() {
            if let Err(error) = self.resume(app, id.as_str()).await {
                exit = Some(output::fail(
                    &Error { message: format!("{id}: {}", error.message), ..error },
                    false,
                ));
                ids.retain(|other| *other != id);
            }
        }
        let Some(mut foreground) = foreground else {
            return app.print_statuses(ids).await.map(|done| exit.unwrap_or(done));
        };
        let (summaries, waited) = foreground.attend(&ids).await?;
        print_outcomes(app, &summaries).map(|()| exit.filter(|_| waited == Exit::DONE).unwrap_or(waited))
    }

    async fn resume(&self, app: &App, id: &str) -> Result<Id> {
        let (limits, place) = (self.limits.into(), self.detach.place());
        match &self.script {
            Some(script) => app.runtime.resume_with_script(&app.caller, id, script, limits, place).await,
            None => app.runtime.resume(&app.caller, id, limits, place).await,
        }
    }
}
