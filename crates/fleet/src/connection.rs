//! The client's side: reaching Temporal, and giving it wake-ups.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use subcontract_core::{Context, Environment, Error, Result};
use subcontract_model::root_cause;
use subcontract_runtime::fleet::{Dispatcher, Fleet, Wakeup};
use temporalio_client::errors::WorkflowStartError;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::IntoRequest;
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, RetryOptions, TlsOptions, Url, WorkflowStartOptions,
};
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;
use tokio::sync::OnceCell;

use crate::workflow::{Order, Wake};

const PATIENCE: Duration = Duration::from_secs(10);

/// It connects at first need, so that looking at agents works without Temporal.
#[derive(Clone)]
pub struct Temporal {
    url: Url,
    pub(crate) fleet: Fleet,
    api_key: Option<String>,
    client: OnceCell<Client>,
}

impl Temporal {
    /// With `https://` it uses TLS.
    pub fn new(fleet: Fleet, environment: &Environment) -> Result<Self> {
        let address = if fleet.temporal.contains("://") {
            fleet.temporal.clone()
        } else {
            format!("http://{}", fleet.temporal)
        };
        let url = address.parse().or_usage(|| format!("`{address}` is not an address of Temporal"))?;
        let api_key = environment.variable("TEMPORAL_API_KEY").map(str::to_owned);
        Ok(Self { url, fleet, api_key, client: OnceCell::new() })
    }

    pub(crate) async fn client(&self) -> Result<Client> {
        let connect = || async {
            let options = ConnectionOptions::new(self.url.clone())
                .identity(format!("subcontract-{}", std::process::id()))
                .maybe_tls_options((self.url.scheme() == "https").then(TlsOptions::default))
                .maybe_api_key(self.api_key.clone())
                .retry_options(RetryOptions::builder().max_retries(3).build());
            let connection = self.ask(Connection::connect(options.build())).await?;
            Client::new(connection, ClientOptions::new(&self.fleet.namespace).build())
                .or_usage(|| "cannot use Temporal")
        };
        self.client.get_or_try_init(connect).await.cloned()
    }

    async fn ask<T, E: std::error::Error>(&self, call: impl Future<Output = Result<T, E>>) -> Result<T> {
        let cause = match tokio::time::timeout(PATIENCE, call).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => root_cause(&error),
            Err(_) => "it does not answer".to_owned(),
        };
        Err(Error::system(format!("cannot reach Temporal at {}: {cause}", self.url))
            .hint("check that it is running, and its address and namespace"))
    }
}

impl Dispatcher for Temporal {
    fn check(&self) -> BoxFuture<'_, Result<()>> {
        let request =
            DescribeNamespaceRequest { namespace: self.fleet.namespace.clone(), ..Default::default() };
        async { self.ask(self.client().await?.describe_namespace(request.into_request())).await.map(drop) }
            .boxed()
    }

    fn heartbeat(&self) -> Duration {
        self.fleet.heartbeat
    }

    fn wake(&self, Wakeup { agent, ticket, queue, .. }: Wakeup) -> BoxFuture<'_, Result<bool>> {
        let options = WorkflowStartOptions::new(queue, format!("subcontract-{agent}-{ticket}")).build();
        let order = Order { agent, ticket, heartbeat: self.fleet.heartbeat };
        let start = async move {
            let client = self.client().await?;
            let start = client.start_workflow(Wake::run, order, options).map(|started| match started {
                Ok(_) => Ok(true),
                Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(false),
                Err(error) => Err(error),
            });
            self.ask(start).await
        };
        start.boxed()
    }
}
