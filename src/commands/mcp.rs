use std::time::Duration;

use subcontract_core::Result;
use subcontract_runtime::Bounded;
use subcontract_server::mcp::{LONGEST_WAIT, Server, serve};

use crate::app::App;
use crate::output::Exit;
use crate::terms::TermFlags;

/// Serve MCP on stdin and stdout
///
/// The terms and limits are what each task gets, and the most that a caller can ask for.
#[derive(clap::Args)]
pub struct Mcp {
    #[command(flatten)]
    wait: WaitFlag,
    #[command(flatten)]
    terms: TermFlags,
}

#[derive(clap::Args)]
pub struct WaitFlag {
    /// The longest that an MCP call waits, for a host that gives up early [default: 45s]
    #[arg(long, value_name = "TIME", value_parser = wait_time)]
    max_wait: Option<Duration>,
}

impl WaitFlag {
    pub fn longest(&self) -> Duration {
        self.max_wait.unwrap_or(LONGEST_WAIT)
    }
}

fn wait_time(text: &str) -> Result<Duration, String> {
    let time = subcontract_runtime::parse_duration(text).map_err(|error| error.message)?;
    let is_allowed = (Duration::from_secs(1)..=LONGEST_WAIT).contains(&time);
    is_allowed
        .then_some(time)
        .ok_or_else(|| format!("it must be from 1 to {} seconds", LONGEST_WAIT.as_secs()))
}

impl Mcp {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let bounded = Bounded::new(app.runtime.clone(), app.caller.clone(), self.terms.brief()?)?;
        bounded.check().await?;
        serve(Server::new(bounded, self.wait.longest()), tokio::io::stdin(), tokio::io::stdout()).await?;
        Ok(Exit::DONE)
    }
}
