//! The MCP server: thirteen tools, translated onto the runtime under a ceiling.

mod approvals;
mod arguments;
mod attend;
mod calls;
mod catalog;
mod pages;
mod results;
mod slow;
mod tasks;

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CancelTaskParams, GetTaskParams, GetTaskResult, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, UpdateTaskParams,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use subcontract_core::{Context as _, Error, ErrorKind, Result};
use subcontract_runtime::{Bounded, MAX_PROMPT_BYTES};
use tokio::io::{AsyncRead, AsyncWrite};

/// Clients give up after 60 seconds. The rest is for reading the result from a busy store.
pub const LONGEST_WAIT: Duration = Duration::from_secs(45);

type Context = RequestContext<RoleServer>;

/// Clones share everything. All that must outlast the process is in the store.
#[derive(Clone)]
pub struct Server {
    bounded: Bounded,
    max_wait: Duration,
    asked: Arc<approvals::Asked>,
    slow: Arc<slow::Jobs>,
    pages: Arc<pages::Pages>,
}

/// MCP over streamable HTTP. Whoever mounts it checks the token, the Host and the Origin.
pub fn service(server: Server) -> StreamableHttpService<Server, LocalSessionManager> {
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_max_request_body_bytes(2 * MAX_PROMPT_BYTES);
    StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config)
}

/// Serves one client until it closes `input`, and what it began has been seen through.
pub async fn serve(
    server: Server,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<()> {
    let running = match rmcp::serve_server(server.clone(), (input, output)).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        running => running.or_usage(|| "the MCP client did not open the connection properly")?,
    };
    running.waiting().await.or_system(|| "the MCP connection failed")?;
    server.finish().await;
    Ok(())
}

impl Server {
    /// No call waits for longer than `max_wait`.
    pub fn new(mut bounded: Bounded, max_wait: Duration) -> Self {
        bounded.caller = bounded.caller.confined();
        Self { bounded, max_wait, asked: Arc::default(), slow: Arc::default(), pages: Arc::default() }
    }

    /// Returns once every change that a call began has been seen through.
    pub(crate) async fn finish(&self) {
        self.slow.finish().await;
    }
}

/// For methods that have no result in which to put an error.
fn protocol_error(error: Error) -> ErrorData {
    match error.kind {
        ErrorKind::Usage | ErrorKind::Conflict => ErrorData::invalid_params(error.to_string(), None),
        _ => ErrorData::internal_error(error.to_string(), None),
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
            .with_server_info(Implementation::new("subcontract", env!("CARGO_PKG_VERSION")))
            .with_instructions(catalog::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.and_then(|page| page.cursor).is_some_and(|cursor| !cursor.is_empty()) {
            return Err(ErrorData::invalid_params("all tools come in one page, which takes no cursor", None));
        }
        let (bounded, seconds) = (self.bounded.clone(), self.max_wait.as_secs());
        let tools = tokio::task::spawn_blocking(move || catalog::tools(&bounded, seconds)).await;
        tools
            .or_system(|| "cannot list the tools")
            .map(ListToolsResult::with_all_items)
            .map_err(protocol_error)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let digest = calls::digest(&request);
        let retried =
            request.request_state.as_deref().map(|state| attend::Awaited::from_state(state, &digest));
        let retried = retried.transpose().map_err(protocol_error)?;
        // A request that is cancelled only stops waiting: its agents work on.
        let response = tokio::select! {
            response = self.call(request, digest, retried, &context) => response,
            () = context.ct.cancelled() => return Err(ErrorData::internal_error("the request was cancelled", None)),
        };
        response.transpose().map_or_else(
            || Err(ErrorData::invalid_params("there is no such tool; `tools/list` names them", None)),
            |response| Ok(response.unwrap_or_else(|error| results::failure(&error).into())),
        )
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Result<GetTaskResult, ErrorData> {
        self.task_state(&request.task_id, &context).await.map(GetTaskResult::new).map_err(protocol_error)
    }

    async fn update_task(&self, request: UpdateTaskParams, _: Context) -> Result<(), ErrorData> {
        self.answer_task(&request.task_id, request.input_responses).await.map_err(protocol_error)
    }

    async fn cancel_task(&self, request: CancelTaskParams, _: Context) -> Result<(), ErrorData> {
        self.stop_task(&request.task_id).await.map_err(protocol_error)
    }
}
