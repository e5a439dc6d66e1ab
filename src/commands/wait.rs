use std::time::Duration;

use subcontract_core::Result;
use subcontract_runtime::Summary;

use crate::app::App;
use crate::foreground::print_outcomes;
use crate::output::Exit;
use crate::progress::Live;

/// Wait until each has ended, is paused or needs a person; restart the interrupted
#[derive(clap::Args)]
pub struct Wait {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Return when the first is ready
    #[arg(long)]
    any: bool,
    /// Give up after this long, such as 30s; the work goes on
    #[arg(long, value_name = "TIME", value_parser = crate::terms::duration)]
    timeout: Option<Duration>,
}

impl Wait {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let (wait, live) = (subcontract_runtime::Wait { any: self.any, timeout: self.timeout }, Live::new());
        let show = async {
            let ids =
                futures_util::future::try_join_all(self.ids.iter().map(|id| app.runtime.id(&app.caller, id)));
            live.show(&app.runtime, &ids.await?).await
        };
        let summaries = tokio::select! {
            summaries = app.runtime.wait(&app.caller, &self.ids, wait) => summaries?,
            Err(error) = show => return Err(error),
        };
        drop(live);
        print_outcomes(app, &summaries)?;
        let is_ready = |summary: &Summary| summary.status.is_at_rest();
        let ready = Vec::from_iter(summaries.iter().filter(|summary| is_ready(summary)).cloned());
        Ok(Exit::of(if self.any && !ready.is_empty() { &ready } else { &summaries }))
    }
}
