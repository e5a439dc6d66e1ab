use std::path::PathBuf;

use subcontract_core::Result;
use subcontract_runtime::{ContextBrief, ContextStatus, ContextSummary};

use crate::app::App;
use crate::output::Exit;
use crate::terms::text_or_stdin;

/// Hold the contract of a child that a coding agent starts itself
#[derive(clap::Subcommand)]
pub enum Context {
    /// Record an assignment, and print the lines for the child's prompt
    Init(Box<Init>),
    /// Give it to one child, and print the contract
    Bind {
        /// The whole id
        id: String,
        /// Names the child; `init` suggests one
        host_key: String,
    },
    /// Print its status and its contract
    Status { id: String },
    /// Record how the child is getting on
    Update {
        id: String,
        /// active, success, needs_context or blocked
        #[arg(long)]
        status: ContextStatus,
        /// Its report, or what it lacks; `-` reads it from stdin
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// End it for good; hooks then refuse all the child's tools
    Close { id: String },
}

#[derive(clap::Args)]
pub struct Init {
    /// A few words for lists
    #[arg(long)]
    title: String,
    /// research, implement and check are formal; any other is advisory [default: the agent type, or general]
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// The kind of child that the host will start, such as cowork-check or worker
    #[arg(long, value_name = "NAME")]
    agent_type: Option<String>,
    /// The task's folder, inside the project; a formal role needs one
    #[arg(long, value_name = "PATH")]
    task_dir: Option<PathBuf>,
    /// What the child is to do; `-` reads it from stdin [default: the title]
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// What it is to hand back
    #[arg(long, value_name = "TEXT")]
    expected_output: Option<String>,
    /// A file that it is to read (repeatable)
    #[arg(long, value_name = "FILE")]
    allow: Vec<PathBuf>,
    /// Paths that it may change, from the project's root, in gitignore syntax (repeatable)
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// Where the assignment came from; only recorded
    #[arg(long, value_name = "TEXT")]
    source: Option<String>,
    /// The coding agent that starts the child, such as claude-code
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// How the host starts it; only recorded
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    /// The conversation that asks; only recorded [default: the session]
    #[arg(long, value_name = "NAME")]
    parent: Option<String>,
}

impl Context {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let (contexts, caller) = (app.runtime.contexts(), &app.caller);
        match self {
            Self::Init(init) => app.print(&contexts.init(caller, init.brief()?).await?, instructions),
            Self::Bind { id, host_key } => app.print(&contexts.bind(caller, &id, &host_key).await?, in_full),
            Self::Status { id } => app.print(&contexts.status(caller, &id).await?, in_full),
            Self::Update { id, status, note } => {
                let note = note.map(text_or_stdin).transpose()?;
                app.print(&contexts.update(caller, &id, status, note).await?, status_line)
            }
            Self::Close { id } => app.print(&contexts.close(caller, &id).await?, status_line),
        }
    }
}

impl Init {
    fn brief(self) -> Result<ContextBrief> {
        Ok(ContextBrief {
            title: self.title,
            role: self.role,
            agent_type: self.agent_type,
            task_dir: self.task_dir,
            goal: self.goal.map(text_or_stdin).transpose()?,
            expected_output: self.expected_output,
            allow: self.allow,
            scope: self.scope,
            source: self.source,
            host: self.host,
            adapter: self.adapter,
            parent: self.parent,
        })
    }
}

fn status_line(context: &ContextSummary) -> String {
    format!("{} {}", context.id, context.status)
}

fn instructions(context: &ContextSummary) -> String {
    format!(
        "{} ({})\nHost key: {}\nBind command: {}\n\nBegin the child's prompt with these lines:\n\n{}",
        status_line(context),
        context.terms.dispatch,
        context.host_key,
        context.bind_command,
        context.prompt_lines.join("\n")
    )
}

fn in_full(context: &ContextSummary) -> String {
    let note = context.note.as_ref().map(|note| format!("\n{note}")).unwrap_or_default();
    format!("{}{note}\n\n{}", status_line(context), context.contract)
}
