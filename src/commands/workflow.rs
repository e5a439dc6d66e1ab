use std::path::Path;

use serde_json::Value;
use subcontract_config::read_json;
use subcontract_core::{Context, Result, Status};
use subcontract_runtime::{MAX_ARGS_BYTES, Plan, SavedWorkflow, WORKFLOW_DECLARATIONS};

use crate::app::App;
use crate::foreground::Detach;
use crate::output::{self, Exit};
use crate::terms::TermFlags;
use crate::{render, screen};

/// Run scripts that call agents
#[derive(clap::Subcommand)]
pub enum Workflow {
    Run(Box<Run>),
    /// List the saved and the built-in workflows
    List,
    /// Print the TypeScript declarations of what a script can use
    Types,
}

/// Run a script in the foreground, and print what it returns
#[derive(clap::Args)]
#[group(id = "workflow-run")]
pub struct Run {
    /// A file, or the name of a saved workflow
    #[arg(value_name = "FILE|NAME")]
    script: String,
    /// The script's `args`
    #[arg(long, value_name = "JSON|@FILE")]
    args: Option<String>,
    /// Call no model and run no command: print the calls that it would make
    #[arg(long)]
    dry_run: bool,
    /// Complete even if calls failed
    #[arg(long)]
    allow_failures: bool,
    #[command(flatten)]
    detach: Detach,
    #[command(flatten)]
    terms: TermFlags,
}

impl Workflow {
    pub async fn run(self, app: &App) -> Result<Exit> {
        match self {
            Self::Run(run) => run.run(app).await,
            Self::List => {
                app.print(&app.runtime.workflows(&app.caller).await?, |saved| render::lines(saved, describe))
            }
            Self::Types => app.print(&WORKFLOW_DECLARATIONS, ToString::to_string),
        }
    }
}

impl Run {
    async fn run(self, app: &App) -> Result<Exit> {
        let (args, brief) =
            (self.args.as_deref().map(args).transpose()?, self.detach.mark(self.terms.brief()?));
        let workflow =
            subcontract_runtime::Workflow { script: self.script, args, allow_failures: self.allow_failures };
        if self.dry_run {
            return print_plan(app, &Plan::from(&app.runtime.dry_run(&app.caller, workflow, brief).await?));
        }
        self.detach
            .attend(app, app.runtime.run_workflow(&app.caller, workflow, brief, self.detach.place()))
            .await
    }
}

fn args(text: &str) -> Result<Value> {
    match text.strip_prefix('@') {
        Some(path) => read_json(Path::new(path), MAX_ARGS_BYTES as u64),
        None => serde_json::from_str(text)
            .or_usage(|| "--args is not JSON")
            .map_err(|error| error.hint(r#"give '{"name": "value"}', '"some text"' or @FILE"#)),
    }
}

fn describe(saved: &SavedWorkflow) -> String {
    let about = saved.error.as_ref().or(saved.description.as_ref()).map_or("", String::as_str);
    let about = format!("    {}", render::brief(about, 300));
    format!(
        "{} ({})\n{}",
        saved.name,
        saved.source,
        screen::wrap(&about, screen::room(std::io::stdout(), 0), 0)
    )
}

fn print_plan(app: &App, plan: &Plan) -> Result<Exit> {
    plan.warnings.iter().for_each(|warning| output::warn(warning));
    plan.error.iter().for_each(|error| output::error(error));
    app.print(plan, |plan| {
        let rows = plan.calls.iter().map(|group| {
            let (phase, model) =
                (group.phase.as_deref().unwrap_or("-"), group.model.as_deref().unwrap_or("default"));
            [render::brief(phase, 40), render::brief(model, 60), group.calls.to_string()]
        });
        let agents = render::count(plan.agents, "agent");
        let commands = String::from_iter(plan.commands.iter().map(|command| format!("\n$ {command}")));
        format!(
            "{}\n{agents}, on placeholder answers{commands}",
            render::table(["PHASE", "MODEL", "CALLS"], rows)
        )
    })?;
    Ok(if plan.status == Status::Completed { Exit::DONE } else { Exit::FAILED })
}
