//! One conversation with a server, on either transport and in either generation of the protocol.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, Implementation, ProtocolVersion,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService, ServiceError,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::{Map, Value};
use subcontract_core::{Environment, McpServer, McpTransport, Offer, text};
use tokio::time::timeout;

use super::process::Process;
use super::{HttpClients, offers};

const MESSAGE_BYTES: usize = 16 << 20;
const LIST_PAGES: usize = 100;
const HTTP_CALLS_AT_ONCE: usize = 256;
const COMPLAINT_BYTES: usize = 1500;

type Service = RunningService<RoleClient, ClientConfig>;

pub(super) struct Connection {
    pub server: McpServer,
    pub offers: Vec<Offer>,
    service: Service,
    process: Option<Process>,
    /// It hung or broke: calls in flight may finish, and the next gets a new connection.
    is_retired: AtomicBool,
}

impl Connection {
    pub async fn open(
        server: &McpServer,
        environment: &Environment,
        http: &HttpClients,
    ) -> Result<Self, String> {
        let mut opening = Opening { server, environment, http, process: None };
        let limit = server.startup_timeout;
        let opened = timeout(limit, opening.list()).await;
        let process = opening.process;
        match opened.unwrap_or_else(|_| Err(format!("no answer in {limit:?} (`startup_timeout`)"))) {
            Ok((service, offers)) => {
                Ok(Self { server: server.clone(), offers, service, process, is_retired: false.into() })
            }
            Err(cause) => Err(complaint(server, &format!("did not start: {cause}"), process.as_ref()).await),
        }
    }

    pub fn is_usable(&self) -> bool {
        !self.is_retired.load(Ordering::Relaxed) && !self.service.is_transport_closed()
    }

    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<CallToolResult, String> {
        let (call, limit) =
            (CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments), self.server.timeout);
        let what = match timeout(limit, self.service.call_tool(call)).await {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(ServiceError::McpError(error))) => {
                return Err(complaint(
                    &self.server,
                    &format!("answered with an error: {}", error.message),
                    None,
                )
                .await);
            }
            Ok(Err(ServiceError::TransportClosed)) => "ended before it answered".to_owned(),
            Ok(Err(ServiceError::UnexpectedResponse)) => {
                "answered with something other than a result".to_owned()
            }
            Ok(Err(ServiceError::ResponseTooLarge { .. })) => {
                format!("answered with over {} MiB", MESSAGE_BYTES >> 20)
            }
            Ok(Err(error)) => format!("failed: {}", cause(&error)),
            Err(_) => format!("gave no answer in {limit:?} (`timeout`)"),
        };
        self.is_retired.store(true, Ordering::Relaxed);
        let complaint = complaint(&self.server, &what, self.process.as_ref()).await;
        Err(format!(
            "{complaint}\nThe call may have taken effect: check before you repeat it. The next call connects afresh."
        ))
    }
}

struct Opening<'a> {
    server: &'a McpServer,
    environment: &'a Environment,
    http: &'a HttpClients,
    /// Kept here so that its last words outlive a failure.
    process: Option<Process>,
}

impl Opening<'_> {
    async fn list(&mut self) -> Result<(Service, Vec<Offer>), String> {
        // The older greeting goes first, because some older servers die of a method that they do not know.
        let service = match self.greet(ClientLifecycleMode::Initialize).await? {
            Ok(service) => service,
            Err(refusal)
                if self.process.is_none() || matches!(refusal, ClientInitializeError::JsonRpcError(_)) =>
            {
                let newer =
                    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                self.greet(newer).await?.map_err(|_| greeting_failure(&refusal))?
            }
            Err(error) => return Err(greeting_failure(&error)),
        };
        if service.peer_info().is_some_and(|server| server.capabilities.tools.is_none()) {
            return Ok((service, Vec::new()));
        }
        let tools = service.list_all_tools_with_max_pages(LIST_PAGES).await.map_err(|error| cause(&error))?;
        Ok((service, offers::of(self.server, tools.items)))
    }

    async fn greet(
        &mut self,
        mode: ClientLifecycleMode,
    ) -> Result<Result<Service, ClientInitializeError>, String> {
        let us = Implementation::new("subcontract", env!("CARGO_PKG_VERSION"));
        let mut client = ClientConfig::new(ClientCapabilities::default(), us);
        if mode == ClientLifecycleMode::Initialize {
            client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        }
        match &self.server.transport {
            McpTransport::Stdio { program, arguments, variables } => {
                let (process, output, input) =
                    Process::start(program, arguments, variables, &self.server.project, self.environment)
                        .map_err(|error| format!("cannot run `{program}`: {error}"))?;
                self.process = Some(process);
                let transport =
                    AsyncRwTransport::new_client(output, input).with_max_line_length(MESSAGE_BYTES);
                Ok(client.serve_with_lifecycle(transport, mode).await)
            }
            McpTransport::Http { url, headers } => {
                let header = |(name, value): (&String, &String)| {
                    let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
                    header.ok_or_else(|| {
                        format!("the header `{name}` holds a character that HTTP does not allow")
                    })
                };
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers.iter().map(header).collect::<Result<_, _>>()?)
                    .max_concurrent_requests(HTTP_CALLS_AT_ONCE)
                    .max_sse_event_size(MESSAGE_BYTES)
                    .max_json_response_size(MESSAGE_BYTES);
                let http = (self.http)(&url.parse().map_err(|_| "its `url` is not a URL")?)?;
                Ok(client
                    .serve_with_lifecycle(StreamableHttpClientTransport::with_client(http, config), mode)
                    .await)
            }
        }
    }
}

fn greeting_failure(error: &ClientInitializeError) -> String {
    match error {
        _ if error.is_authorization_required() => {
            "it wants authorization; give it a valid token in `headers`, since OAuth is not supported".into()
        }
        ClientInitializeError::ConnectionClosed(_) => "it ended before it answered".into(),
        ClientInitializeError::TransportError { error, .. } => cause(error),
        error => cause(error),
    }
}

/// The innermost error. The outer ones name Rust types and repeat the URL, which may hold a key.
fn cause(mut error: &(dyn Error + 'static)) -> String {
    use rmcp::transport::streamable_http_client::StreamableHttpError;
    loop {
        error = match (error.downcast_ref::<StreamableHttpError<reqwest::Error>>(), error.source()) {
            (Some(StreamableHttpError::Client(inner)), _) => inner,
            (_, Some(source)) => source,
            _ => return error.to_string(),
        };
    }
}

async fn complaint(server: &McpServer, what: &str, process: Option<&Process>) -> String {
    let what = server.without_secrets(what);
    let mut complaint = format!("the MCP server `{}` {}", server.name, text::head(&what, COMPLAINT_BYTES));
    if let Some(process) = process {
        let words = server.without_secrets(&process.last_words().await);
        if !words.trim().is_empty() {
            complaint = format!("{complaint}; its last words: {}", text::tail(words.trim(), COMPLAINT_BYTES));
        }
    }
    complaint.replace(char::is_control, " ")
}
