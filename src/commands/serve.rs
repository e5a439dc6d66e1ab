use std::net::SocketAddr;
use std::path::PathBuf;

use serde_json::json;
use subcontract_core::{Context, Environment, Error, Result};
use subcontract_runtime::Bounded;
use subcontract_server::http::{Server, Token};
use tokio::net::TcpListener;

use super::mcp::WaitFlag;
use crate::app::{App, Common};
use crate::foreground::Signals;
use crate::output::{self, Exit};
use crate::terms::TermFlags;

const TOKEN_VARIABLE: &str = "SUBCONTRACT_TOKEN";

/// Serve the HTTP API, the web page and MCP
///
/// Clients send SUBCONTRACT_TOKEN, or else a token that is made and printed. The terms are the defaults of
/// the work that they start, and the most that they can ask for.
#[derive(clap::Args)]
pub struct Serve {
    /// HOST:PORT; port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7717")]
    listen: String,
    /// Serve this project too, besides the one that you are in (repeatable)
    #[arg(long, value_name = "DIR")]
    project: Vec<PathBuf>,
    /// Answer to this host name too, besides localhost and IP addresses (repeatable)
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    #[command(flatten)]
    wait: WaitFlag,
    #[command(flatten)]
    terms: TermFlags,
}

impl Serve {
    pub async fn run(self, mut environment: Environment, common: &Common) -> Result<Exit> {
        let given = environment.variable(TOKEN_VARIABLE).map(Token::new).transpose()?;
        // Whoever has the token can approve, so no worker, and thus no agent, is handed it.
        environment.variables.remove(TOKEN_VARIABLE);
        let app = App::open(environment, common)?;
        let projects = projects(&app, &self.project, self.terms).await?;
        let mut signals = Signals::listen()?;
        let listener = TcpListener::bind(&self.listen).await.map_err(|cause| {
            Error::usage(format!("cannot listen on {}: {cause}", self.listen))
                .hint("give --listen HOST:PORT, such as 127.0.0.1:0 for any free port")
        })?;
        let address = listener.local_addr().or_system(|| "cannot tell the address")?;
        let token = given.clone().map_or_else(Token::random, Ok)?;
        announce(&app, address, &token, given.is_some())?;
        let server = Server::new(projects, token, self.allow_host, self.wait.longest());
        tokio::select! {
            served = server.run(listener) => served?,
            () = signals.next() => {}
        }
        tokio::select! {
            finished = async { server.finish().await; app.runtime.finish().await } => finished?,
            () = signals.next() => return Ok(Exit::STOPPED),
        }
        app.runtime.retire();
        Ok(Exit::DONE)
    }
}

async fn projects(app: &App, further: &[PathBuf], terms: TermFlags) -> Result<Vec<Bounded>> {
    let (mut ceiling, session) = (terms.brief()?, app.caller.session());
    // They mean the same paths in every project.
    for path in ceiling.terms.allow_read.iter_mut().chain(&mut ceiling.terms.allow_write) {
        *path = app.caller.folder().join(&*path);
    }
    let mut projects = Vec::<Bounded>::new();
    for folder in [app.caller.folder()].into_iter().chain(further.iter().map(PathBuf::as_path)) {
        let caller = app.runtime.caller(folder, session.as_deref())?.confined();
        let is_twin = |known: &&Bounded| {
            known.caller.shares_project_with(&caller) && known.caller.project() != caller.project()
        };
        if let Some(twin) = projects.iter().find(is_twin) {
            let (one, other) = (twin.caller.project().display(), caller.project().display());
            return Err(Error::usage(format!("{one} and {other} are checkouts of one project"))
                .hint("serve one of them"));
        }
        if projects.iter().all(|known| known.caller.project() != caller.project()) {
            let bounded = Bounded::new(app.runtime.clone(), caller, ceiling.clone())?;
            bounded.check().await?;
            projects.push(bounded);
        }
    }
    Ok(projects)
}

fn announce(app: &App, mut address: SocketAddr, token: &Token, was_given: bool) -> Result<Exit> {
    if !address.ip().is_loopback() {
        output::warn(
            "other machines can reach this address, and nothing is encrypted: put a TLS proxy before it",
        );
    }
    if address.ip().is_unspecified() {
        address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
    }
    // Browsers send a fragment to no server.
    let (url, token) = (format!("http://{address}"), token.as_str());
    let page = format!("{url}/#token={}", token.replace('%', "%25"));
    app.print(&json!({"url": url, "token": token, "page": page}), |_| match was_given {
        true => format!("url    {url}\ntoken  that in {TOKEN_VARIABLE}\npage   {url}/"),
        false => format!("url    {url}\ntoken  {token}\npage   {page}"),
    })
}
