use clap::parser::ValueSource;
use clap::{Args, CommandFactory};
use serde_json::{Value, json};
use subcontract_core::{Context, Result};
use subcontract_hosts::setup::{Change, Host, Registration, plan};
use subcontract_runtime::Bounded;

use super::CommandLine;
use super::mcp::WaitFlag;
use crate::app::App;
use crate::output::Exit;
use crate::render;
use crate::terms::TermFlags;

/// Register the MCP server and the hooks with a coding agent, for all your projects
///
/// The terms and limits are the most that the host can ask for. Run it again to change them.
#[derive(clap::Args)]
pub struct Setup {
    /// claude-code, codex, opencode or gemini
    host: Host,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take it out again
    #[arg(long)]
    remove: bool,
    #[command(flatten)]
    wait: WaitFlag,
    #[command(flatten)]
    terms: TermFlags,
}

impl Setup {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let (environment, mut registration) = (app.runtime.environment(), None);
        if !self.remove {
            // A host would hide the error of a server that cannot start.
            Bounded::new(app.runtime.clone(), app.caller.clone(), self.terms.clone().brief()?)?
                .check()
                .await?;
            registration = Some(Registration::new(environment, app.caller.project(), terms_as_typed()?)?);
        }
        let changes = plan(self.host, environment, registration.as_ref())?;
        if !self.dry_run {
            changes.iter().try_for_each(Change::apply)?;
        }
        let file = |change: &Change| json!({"path": change.path.display().to_string(), "changed": change.is_needed(), "entry": change.entry});
        let files = Value::from_iter(changes.iter().map(file));
        let result = json!({"host": self.host.name(), "dry_run": self.dry_run, "files": files});
        app.print(&result, |_| render::lines(&changes, |change| self.describe(change)))
    }

    fn describe(&self, change: &Change) -> String {
        let (path, host) = (change.path.display(), self.host.name());
        match (change.is_needed(), self.dry_run, self.remove) {
            (false, _, false) => format!("{path} is up to date."),
            (false, _, true) => format!("{path} has nothing to remove."),
            (true, true, false) => format!("Would register in {path}:\n{:#}", change.entry),
            (true, true, true) => format!("Would remove from {path}."),
            (true, false, false) if change.path.ends_with("hooks.json") => {
                format!("Registered in {path}. {host} runs them once you have trusted them with /hooks.")
            }
            (true, false, false) => format!("Registered in {path}. Restart {host} to use it."),
            (true, false, true) => format!("Removed from {path}."),
        }
    }
}

/// The terms, the session and the wait of this command line, with paths that hold in any folder.
fn terms_as_typed() -> Result<Vec<String>> {
    let line = CommandLine::command().get_matches();
    let (_, given) = line.subcommand().expect("this is a subcommand");
    let flags = TermFlags::augment_args(clap::Command::new("terms").arg(clap::arg!(--session <NAME>)));
    let (flags, mut words) = (WaitFlag::augment_args(flags), Vec::new());
    for flag in flags.get_arguments() {
        let (id, long) = (flag.get_id().as_str(), flag.get_long().expect("every term is a flag"));
        if given.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        if !flag.get_action().takes_values() {
            words.push(format!("--{long}"));
            continue;
        }
        let is_path = flag.get_value_names().is_some_and(|names| names == ["PATH"] || names == ["FILE"]);
        for value in given.get_raw(id).into_iter().flatten() {
            let value = match is_path {
                true => std::path::absolute(value).or_usage(|| format!("bad --{long}"))?.into(),
                false => value.to_owned(),
            };
            let value = value.to_str().ok_or("it is not UTF-8").or_usage(|| format!("bad --{long}"))?;
            match value.starts_with('-') {
                true => words.push(format!("--{long}={value}")),
                false => words.extend([format!("--{long}"), value.to_owned()]),
            }
        }
    }
    Ok(words)
}
