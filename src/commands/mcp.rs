use subcontract_core::Result;
use subcontract_runtime::Bounded;

use crate::app::App;
use crate::output::Exit;
use crate::terms::TermFlags;

/// Serve MCP on stdin and stdout
///
/// The terms and limits are what each task gets, and the most that a caller can ask for.
#[derive(clap::Args)]
pub struct Mcp {
    #[command(flatten)]
    terms: TermFlags,
}

impl Mcp {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let bounded = Bounded::new(app.runtime.clone(), app.caller.clone(), self.terms.brief()?)?;
        bounded.check().await?;
        subcontract_server::mcp::serve(bounded, tokio::io::stdin(), tokio::io::stdout()).await?;
        Ok(Exit::DONE)
    }
}
