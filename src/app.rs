use subcontract_core::{Environment, Id, Result};
use subcontract_runtime::{Caller, Runtime};

use crate::output::{self, Exit};
use crate::{environment, fleet, render};

/// The flags that every command takes.
#[derive(clap::Args)]
#[command(next_help_heading = "Common")]
pub struct Common {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Act as this session, which owns its agents [default: the user, who may act on all]
    #[arg(long, global = true, env = "SUBCONTRACT_SESSION", value_name = "NAME", hide_env_values = true)]
    pub session: Option<String>,
}

impl Common {
    pub fn caller(&self) -> Result<Caller> {
        Caller::new(&environment::folder()?, self.session())
    }

    fn session(&self) -> Option<&str> {
        self.session.as_deref().filter(|name| !name.is_empty())
    }
}

/// What a command that uses the store is given.
pub struct App {
    pub runtime: Runtime,
    pub caller: Caller,
    pub json: bool,
}

impl App {
    pub fn open(environment: Environment, common: &Common) -> Result<Self> {
        let runtime = subcontract_hosts::open_runtime(environment)?;
        fleet::connect(&runtime)?;
        Ok(Self {
            caller: runtime.caller(&environment::folder()?, common.session())?,
            runtime,
            json: common.json,
        })
    }

    pub fn print<T: serde::Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<Exit> {
        output::value(self.json, value, text)
    }

    /// For a command that leaves the work to a worker.
    pub async fn print_started(&self, id: Id) -> Result<Exit> {
        let summary = self.runtime.summary(id).await?;
        summary.warnings.iter().for_each(|warning| output::warn(warning));
        self.print(&summary, |summary| summary.id.to_string())
    }

    pub async fn print_statuses(&self, ids: Vec<Id>) -> Result<Exit> {
        self.print(&self.runtime.summaries(ids).await?, |summaries| {
            render::lines(summaries, |summary| format!("{} {}", summary.id, render::status(summary)))
        })
    }
}
