use std::time::Duration;

use subcontract_core::Result;
use subcontract_runtime::{Share, Spending};

use crate::app::App;
use crate::output::Exit;
use crate::render::{self, number};

/// Show what this project has spent, by day, model and role
#[derive(clap::Args)]
pub struct Usage {
    /// Of every project
    #[arg(long)]
    all: bool,
    /// From the day (UTC) on which this span began, such as 7d
    #[arg(long, value_name = "TIME", value_parser = crate::terms::duration)]
    since: Option<Duration>,
}

impl Usage {
    pub async fn run(self, app: &App) -> Result<Exit> {
        app.print(&app.runtime.spending(&app.caller, self.all, self.since).await?, describe)
    }
}

fn describe(spending: &Spending) -> String {
    let row = |Share { name, usage }: &Share| {
        let [requests, input, cached, output] =
            [Some(usage.requests), usage.input_tokens, usage.cached_tokens, usage.output_tokens].map(number);
        [name.clone(), requests, input, cached, output, render::cost(usage)]
    };
    let tables = [("DAY", &spending.by_day), ("MODEL", &spending.by_model), ("ROLE", &spending.by_role)];
    let tables = render::lines(tables, |(name, shares)| {
        render::table([name, "REQUESTS", "INPUT", "CACHED", "OUTPUT", "COST"], shares.iter().map(row)) + "\n"
    });
    format!(
        "{tables}\nIn all: {}, {}",
        render::count(spending.total.requests, "request"),
        render::spend(&spending.total)
    )
}
