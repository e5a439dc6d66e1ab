//! The MCP client: one connection a server and project, made at first need and shared.

mod connection;
mod offers;
mod process;
mod result;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use serde_json::{Map, Value};
use subcontract_core::{Environment, McpServer, Offer, ToolResult};

use self::connection::Connection;

type HttpClients = dyn Fn(&reqwest::Url) -> Result<reqwest::Client, String> + Send + Sync;

/// The servers of one process. They end when this is dropped, or the process dies.
pub struct Servers {
    environment: Arc<Environment>,
    http: Box<HttpClients>,
    slots: Mutex<HashMap<(PathBuf, String), Slot>>,
}

/// The last attempt to connect, and when it ended.
type Slot = Arc<tokio::sync::Mutex<Option<(Result<Arc<Connection>, String>, Instant)>>>;

/// A server that is ready for calls.
pub struct Server(Arc<Connection>);

impl Servers {
    /// `http` gives the client for a URL. It must follow no redirect, which would carry headers elsewhere.
    pub fn new(
        environment: Arc<Environment>,
        http: impl Fn(&reqwest::Url) -> Result<reqwest::Client, String> + Send + Sync + 'static,
    ) -> Self {
        Self { environment, http: Box::new(http), slots: Mutex::default() }
    }

    /// Starts the server unless it runs. The error says why that failed, and holds no secret.
    pub async fn connect(&self, server: &McpServer) -> Result<Server, String> {
        let (asked, key) = (Instant::now(), (server.project.clone(), server.name.clone()));
        let slot =
            Arc::clone(self.slots.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default());
        let mut last = slot.lock().await;
        match &*last {
            Some((Ok(known), _)) if known.server == *server && known.is_usable() => {
                return Ok(Server(Arc::clone(known)));
            }
            // Those who queued behind a failing start do not each sit through another.
            Some((Err(failure), ended)) if *ended > asked => return Err(failure.clone()),
            _ => *last = None,
        }
        let opened = Box::pin(Connection::open(server, &self.environment, &*self.http)).await.map(Arc::new);
        *last = Some((opened.clone(), Instant::now()));
        opened.map(Server)
    }
}

impl Server {
    /// Its tools by name, as it listed them when it started.
    pub fn offers(&self) -> &[Offer] {
        &self.0.offers
    }

    /// Sends the call once, and again only if the server asks for that.
    /// Dropping the future tells the server to cancel it.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> ToolResult {
        match self.0.call(tool, arguments).await {
            Ok(answer) => result::convert(&self.0.server, answer),
            Err(failure) => ToolResult::failed(failure),
        }
    }
}
