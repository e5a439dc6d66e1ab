use serde_json::json;
use subcontract_core::{Result, text};
use subcontract_runtime::SessionSummary;

use crate::app::App;
use crate::output::{self, Exit};
use crate::render;

/// Manage the conversations that own agents
#[derive(clap::Subcommand)]
pub enum Session {
    /// List this project's sessions
    List,
    /// Start a session that sees its parent's agents as they stand now
    Branch { parent: String, name: String },
    /// Cancel a session's agents and remove their transcripts; work that was not integrated is kept
    Delete { name: String },
}

impl Session {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let (runtime, caller) = (&app.runtime, &app.caller);
        match self {
            Self::List => app.print(&runtime.sessions(caller).await?, |sessions| {
                let row = |session: &SessionSummary| {
                    [
                        session.name.clone(),
                        session.parent.clone().unwrap_or("-".into()),
                        session.created_at.clone(),
                    ]
                };
                render::table(["SESSION", "PARENT", "STARTED"], sessions.iter().map(row))
            }),
            Self::Branch { parent, name } => app
                .print(&runtime.branch_session(caller, &parent, &name).await?, |branch| branch.name.clone()),
            Self::Delete { name } => {
                let kept = runtime.delete_session(caller, &name).await?;
                if !kept.is_empty() {
                    output::warn(&format!(
                        "the work of these is kept until you integrate or discard it: {}",
                        text::list(&kept, 50)
                    ));
                }
                app.print(&json!({"name": name, "kept": kept}), |_| format!("{name} deleted"))
            }
        }
    }
}
