//! Staying with work until it is at rest.

use std::io::IsTerminal;
use std::time::Duration;

use futures_util::future::try_join_all;
use subcontract_core::{Context, Id, Result, Status};
use subcontract_runtime::{Brief, Place, Summary};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::app::App;
use crate::output::{self, Exit};
use crate::progress::Live;
use crate::{prompting, render};

/// How long a busy store may hold up the exit after a second Ctrl-C.
const LAST_LOOK: Duration = Duration::from_secs(5);

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Detach {
    /// Print the id and return; the work goes on
    #[arg(long)]
    pub detach: bool,
}

impl Detach {
    pub fn place(self) -> Place {
        if self.detach { Place::Detached } else { Place::Here }
    }

    pub fn mark(self, brief: Brief) -> Brief {
        Brief { unattended: !self.detach && !has_person(), ..brief }
    }

    /// Starts the work, and unless it is detached, prints its outcome.
    pub async fn attend(self, app: &App, start: impl Future<Output = Result<Id>>) -> Result<Exit> {
        if self.detach {
            return app.print_started(start.await?).await;
        }
        let mut foreground = Foreground::new(app)?;
        let (mut summaries, exit) = foreground.attend(&[start.await?]).await?;
        let summary = summaries.remove(0);
        if app.json { output::json(&summary) } else { render::print_outcome(&summary) }.map(|()| exit)
    }
}

pub fn has_person() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

pub struct Foreground<'a> {
    app: &'a App,
    signals: Signals,
    /// Whether the command's JSON is an array.
    is_list: bool,
}

impl<'a> Foreground<'a> {
    /// From here on, Ctrl-C and SIGTERM pause the work and do not kill it.
    pub fn new(app: &'a App) -> Result<Self> {
        Ok(Self { app, signals: Signals::listen()?, is_list: false })
    }

    pub fn for_list(app: &'a App) -> Result<Self> {
        Ok(Self { is_list: true, ..Self::new(app)? })
    }

    pub async fn attend(&mut self, ids: &[Id]) -> Result<(Vec<Summary>, Exit)> {
        let (app, live) = (self.app, Live::new());
        tokio::select! {
            summaries = try_join_all(ids.iter().map(|id| app.runtime.join(*id))) => {
                return summaries.map(|summaries| (Exit::of(&summaries), summaries)).map(|(exit, summaries)| (summaries, exit));
            }
            Err(error) = live.show(&app.runtime, ids) => return Err(error),
            Err(error) = prompting::serve_inbox(app, ids, &live) => return Err(error),
            () = self.signals.next() => drop(live),
        }
        self.pause(ids).await.map(|summaries| (summaries, Exit::STOPPED))
    }

    async fn pause(&mut self, ids: &[Id]) -> Result<Vec<Summary>> {
        let (app, names) = (self.app, Vec::from_iter(ids.iter().map(Id::to_string)));
        let resume = format!("go on with `subcontract resume {}`", names.join(" "));
        output::note("Pausing once the requests in flight are in. Press Ctrl-C again to stop at once.");
        tokio::select! {
            paused = app.runtime.pause(&app.caller, &names) => paused?,
            () = self.signals.next() => {
                output::hint(&resume);
                if app.json {
                    tokio::time::timeout(LAST_LOOK, self.print_interrupted(ids)).await.ok();
                }
                std::process::exit(Exit::STOPPED.0.into())
            }
        };
        let summaries = app.runtime.summaries(ids.to_vec()).await?;
        if app.json {
            summaries.iter().filter_map(render::next_step).for_each(|step| output::hint(&step));
        }
        Ok(summaries)
    }

    /// The work as it will stand once this process is gone.
    async fn print_interrupted(&self, ids: &[Id]) -> Result<()> {
        let mut summaries = self.app.runtime.summaries(ids.to_vec()).await?;
        for summary in summaries.iter_mut().filter(|summary| !summary.status.is_at_rest()) {
            (summary.status, summary.reason) = (Status::Interrupted, None);
        }
        if self.is_list { output::json(&summaries) } else { output::json(&summaries[0]) }
    }
}

/// Ctrl-C and SIGTERM, which no longer end the process.
pub struct Signals([Signal; 2]);

impl Signals {
    pub fn listen() -> Result<Self> {
        let listen = |kind| signal(kind).or_system(|| "cannot listen for signals");
        Ok(Self([listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

/// For `wait`, and for `resume` with any number of ids but one.
pub fn print_outcomes(app: &App, summaries: &[Summary]) -> Result<()> {
    if app.json {
        return output::json(&summaries);
    }
    summaries.iter().try_for_each(|summary| {
        if summaries.len() > 1 {
            output::text(&format!("== {} {}", summary.id, render::status(summary)))?;
        }
        render::print_outcome(summary)
    })
}
