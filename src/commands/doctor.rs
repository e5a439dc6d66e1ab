use subcontract_core::{Environment, Result};
use subcontract_runtime::Diagnosis;

use crate::app::Common;
use crate::output::{self, Exit};
use crate::screen;

/// Check this machine: the store, git, the sandbox and the model
#[derive(clap::Args)]
pub struct Doctor {}

impl Doctor {
    pub async fn run(self, environment: Environment, common: &Common) -> Result<Exit> {
        let diagnosis = subcontract_runtime::diagnose(environment, &common.caller()?).await;
        output::value(common.json, &diagnosis, describe)
    }
}

fn describe(found: &Diagnosis) -> String {
    let or_none = |value: &Option<String>| value.clone().unwrap_or("none".into());
    let mut lines = vec![
        format!("version    {}", found.version),
        format!("config     {}", found.config_file.display()),
        format!("state      {}", found.state_folder.display()),
        format!("store      {}", or_none(&found.store)),
        format!("project    {}", found.project.display()),
        format!("git        {}", or_none(&found.git)),
        format!("model      {}", or_none(&found.model)),
        format!("keys set   {}", or_none(&Some(found.keys.join(", ")).filter(|keys| !keys.is_empty()))),
        format!("sandbox    {}", found.sandbox.tier),
        format!("\n{}", found.sandbox.enforces),
    ];
    lines.extend(found.sandbox.passed_over.iter().map(|reason| format!("Not used: {reason}.")));
    lines.extend(found.problems.iter().map(|problem| format!("\nproblem: {problem}")));
    screen::wrap(&lines.join("\n"), screen::room(std::io::stdout(), 0), 2)
}
