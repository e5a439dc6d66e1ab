use serde_json::json;
use subcontract_core::{Environment, Result};

use crate::app::Common;
use crate::output::{self, Exit};

/// Trust this project's configuration, for as long as its content stays as it is now
#[derive(clap::Args)]
pub struct Trust {}

impl Trust {
    pub fn run(self, environment: &Environment, common: &Common) -> Result<Exit> {
        let trusted = subcontract_config::trust(environment, common.caller()?.project())?;
        output::value(common.json, &json!({"trusted": trusted}), |_| match trusted.is_empty() {
            true => "This project's configuration holds nothing that needs trust.".into(),
            false => format!("Trusted:\n  {}", trusted.join("\n  ")),
        })
    }
}
