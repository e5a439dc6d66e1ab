mod answer;
mod approve;
mod cancel;
mod completions;
mod context;
mod r#continue;
mod council;
mod demo;
mod deny;
mod diff;
mod discard;
mod doctor;
mod fork;
mod gc;
mod hook;
mod inbox;
mod integrate;
mod list;
mod log;
mod mcp;
mod pause;
mod resume;
mod roles;
mod run;
mod send;
mod serve;
mod session;
mod setup;
mod show;
mod spawn;
mod store;
mod trust;
mod usage;
mod wait;
mod worker;
mod workflow;

use subcontract_core::{Error, Result};

use crate::app::{App, Common};
use crate::environment;
use crate::output::Exit;

/// A durable runtime for LLM sub-agents
#[derive(clap::Parser)]
#[command(name = "subcontract", version, max_term_width = 110)]
pub struct CommandLine {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    OnStore(Box<StoreCommand>),
    Serve(Box<serve::Serve>),
    Hook(hook::Hook),
    Roles(roles::Roles),
    Demo(demo::Demo),
    Doctor(doctor::Doctor),
    Trust(trust::Trust),
    Completions(completions::Completions),
    Worker(worker::Worker),
}

#[derive(clap::Subcommand)]
enum StoreCommand {
    Run(run::Run),
    Spawn(spawn::Spawn),
    Wait(wait::Wait),
    List(list::List),
    Show(show::Show),
    Log(log::Log),
    Continue(r#continue::Continue),
    Fork(fork::Fork),
    Send(send::Send),
    Pause(pause::Pause),
    Cancel(cancel::Cancel),
    Resume(resume::Resume),
    Diff(diff::Diff),
    Integrate(integrate::Integrate),
    Discard(discard::Discard),
    Inbox(inbox::Inbox),
    Approve(approve::Approve),
    Deny(deny::Deny),
    Answer(answer::Answer),
    #[command(subcommand)]
    Workflow(workflow::Workflow),
    #[command(subcommand)]
    Session(session::Session),
    #[command(subcommand)]
    Council(council::Council),
    #[command(subcommand)]
    Context(context::Context),
    Mcp(mcp::Mcp),
    Setup(setup::Setup),
    Usage(usage::Usage),
    Gc(gc::Gc),
    #[command(subcommand)]
    Store(store::Store),
}

impl CommandLine {
    /// A hook runs before each of a host's tool calls, so it is spared the building of the whole parser.
    pub fn of_hook() -> Option<Self> {
        let [_, verb, host] = Vec::from_iter(std::env::args_os()).try_into().ok()?;
        let host = host.to_str().filter(|_| verb == "hook")?.parse().ok()?;
        Some(Self {
            command: Command::Hook(hook::Hook { host }),
            common: Common { json: false, session: None },
        })
    }

    pub async fn run(self) -> Result<Exit> {
        let (environment, common) = (environment::read()?, &self.common);
        // An executor runs the user's hooks, and takes one that fails for a refusal.
        if environment.variable("SUBCONTRACT_AGENT").is_some() && !matches!(self.command, Command::Hook(_)) {
            return Err(Error::usage("this command cannot be run from an agent's shell")
                .hint("use the `task` tool: it keeps a child within your budget and authority"));
        }
        match self.command {
            Command::OnStore(command) => {
                let app = App::open(environment, common)?;
                let exit = command.run(&app).await?;
                app.runtime.finish().await?;
                app.runtime.retire();
                Ok(exit)
            }
            Command::Serve(command) => command.run(environment, common).await,
            Command::Hook(command) => command.run(&environment).await,
            Command::Roles(command) => command.run(&environment, common),
            Command::Demo(command) => command.run(&environment, common.json).await,
            Command::Doctor(command) => command.run(environment, common).await,
            Command::Trust(command) => command.run(&environment, common),
            Command::Completions(command) => command.run(),
            Command::Worker(command) => command.run(environment).await,
        }
    }
}

impl StoreCommand {
    async fn run(self, app: &App) -> Result<Exit> {
        match self {
            Self::Run(command) => command.run(app).await,
            Self::Spawn(command) => command.run(app).await,
            Self::Wait(command) => command.run(app).await,
            Self::List(command) => command.run(app).await,
            Self::Show(command) => command.run(app).await,
            Self::Log(command) => command.run(app).await,
            Self::Continue(command) => command.run(app).await,
            Self::Fork(command) => command.run(app).await,
            Self::Send(command) => command.run(app).await,
            Self::Pause(command) => command.run(app).await,
            Self::Cancel(command) => command.run(app).await,
            Self::Resume(command) => command.run(app).await,
            Self::Diff(command) => command.run(app).await,
            Self::Integrate(command) => command.run(app).await,
            Self::Discard(command) => command.run(app).await,
            Self::Inbox(command) => command.run(app).await,
            Self::Approve(command) => command.run(app).await,
            Self::Deny(command) => command.run(app).await,
            Self::Answer(command) => command.run(app).await,
            Self::Workflow(command) => command.run(app).await,
            Self::Session(command) => command.run(app).await,
            Self::Council(command) => command.run(app).await,
            Self::Context(command) => command.run(app).await,
            Self::Mcp(command) => command.run(app).await,
            Self::Setup(command) => command.run(app).await,
            Self::Usage(command) => command.run(app).await,
            Self::Gc(command) => command.run(app).await,
            Self::Store(command) => command.run(app).await,
        }
    }
}
