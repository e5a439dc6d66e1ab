//! The HTTP API, with the web page and MCP beside it.

mod api;
mod fields;
mod guard;
mod input;
mod monitoring;
mod output;
mod routes;
mod site;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use subcontract_core::{Context, Error, Result, text};
use subcontract_runtime::Bounded;
use tokio::net::TcpListener;

pub use guard::Token;
use output::Failure;
use site::Site;

pub struct Server {
    site: Arc<Site>,
    mcp: crate::mcp::Server,
}

impl Server {
    /// Requests that name no project go to the first. `hosts` are the names, besides `localhost`
    /// and IP addresses, by which the server may be reached. `max_wait` is for MCP's calls.
    pub fn new(projects: Vec<Bounded>, token: Token, hosts: Vec<String>, max_wait: Duration) -> Self {
        assert!(!projects.is_empty(), "a server has a project");
        // MCP's caller is a model, which gets no more than the terms.
        let mcp = crate::mcp::Server::new(projects[0].clone(), max_wait);
        let projects = projects.into_iter().map(Bounded::for_approver).collect();
        Self { site: Arc::new(Site { projects, token, hosts, changing: Arc::default() }), mcp }
    }

    /// Serves until it is dropped.
    pub async fn run(&self, listener: TcpListener) -> Result<()> {
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
        axum::serve(listener, self.router()).await.or_system(|| "cannot accept connections")
    }

    /// Returns once no request is changing anything. Call it before exiting.
    pub async fn finish(&self) {
        drop(self.site.changing.write().await);
        self.mcp.finish().await;
    }

    fn router(&self) -> Router {
        let (api, description) = routes::all().finish();
        let private = api
            .route("/openapi.json", get(async move || axum::Json(description)))
            .route("/metrics", get(monitoring::metrics))
            .nest_service("/mcp", crate::mcp::service(self.mcp.clone()))
            .fallback(no_such_path)
            .method_not_allowed_fallback(no_such_method)
            .layer(axum::extract::DefaultBodyLimit::disable())
            .layer(from_fn_with_state(Arc::clone(&self.site), guard::admit_holder));
        crate::web::router()
            .route("/health", get(monitoring::health))
            .merge(private)
            .layer(from_fn_with_state(Arc::clone(&self.site), guard::admit_site))
            .with_state(Arc::clone(&self.site))
    }
}

async fn no_such_path(uri: Uri) -> Failure {
    let error = Error::usage(format!("there is nothing at {}", text::head(uri.path(), 200)));
    Failure(StatusCode::NOT_FOUND, error.hint("/openapi.json lists the paths"))
}

async fn no_such_method(method: Method) -> Failure {
    let error = Error::usage(format!("this path does not take {method}"));
    Failure(StatusCode::METHOD_NOT_ALLOWED, error.hint("see the Allow header"))
}
