//! The listener, its threads, and what can be asked of it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::HeaderValue;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Response};
use hyper_util::rt::TokioIo;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{self, Runtime};

use super::provider::{InFlight, Provider};
use super::request::Record;
use super::stream::{self, Body};
use super::{Answer, Api, Request, Usage, lock};

/// Anthropic's limit.
const MAX_BODY_BYTES: usize = 32 << 20;
const BACKLOG: u32 = 16_384;
/// Scripts run on these, so that one that blocks holds up no other request.
const SCRIPT_THREADS: usize = 64;

/// Speaks all three APIs on one loopback port, until it is dropped.
pub struct Server {
    address: SocketAddr,
    provider: Arc<Provider>,
    runtime: Option<Runtime>,
}

impl Server {
    pub fn start(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let address = socket.local_addr()?;
        let provider = Arc::new(Provider { script: Mutex::new(Arc::new(script)), books: Mutex::default() });
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .max_blocking_threads(SCRIPT_THREADS)
            .thread_name("scripted-model")
            .enable_all()
            .build()?;
        let handle = runtime.handle().clone();
        let server = Self { address, provider: provider.clone(), runtime: Some(runtime) };
        let _entered = handle.enter();
        handle.spawn(accept(socket.listen(BACKLOG)?, provider));
        Ok(server)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A provider's `base_url`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    pub fn set_script(&self, script: impl Fn(&Request) -> Answer + Send + Sync + 'static) {
        *lock(&self.provider.script) = Arc::new(script);
    }

    pub fn request_count(&self) -> usize {
        lock(&self.provider.books).records.len()
    }

    /// In the order of their arrival, refused ones included.
    pub fn requests(&self) -> Vec<Request> {
        (0..self.request_count()).filter_map(|number| self.find_request(number)).collect()
    }

    pub fn find_request(&self, number: usize) -> Option<Request> {
        let record = lock(&self.provider.books).records.get(number)?.clone();
        Some(Request::read(number, record))
    }

    /// How many requests sent a conversation that had been sent before.
    pub fn repeats(&self) -> usize {
        lock(&self.provider.books).records.iter().filter(|record| record.attempt > 0).count()
    }

    /// Every request that got past the HTTP status counts, also if it was abandoned.
    pub fn billed(&self) -> Usage {
        lock(&self.provider.books).records.iter().map(|record| record.billed).sum()
    }

    /// Requests that are neither answered nor abandoned.
    pub fn in_flight(&self) -> usize {
        lock(&self.provider.books).in_flight
    }

    pub fn peak_in_flight(&self) -> usize {
        lock(&self.provider.books).peak_in_flight
    }

    /// Takes out what a provider would have refused, and the script's own panics.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.provider.books).violations)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // A plain drop would panic inside another runtime, and wait for scripts that block.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn accept(listener: TcpListener, provider: Arc<Provider>) {
    loop {
        let Ok((connection, _)) = listener.accept().await else {
            // Most likely out of files. The limit is raised no sooner, as the processes under test inherit it.
            let maximum = getrlimit(Resource::Nofile).maximum;
            setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        connection.set_nodelay(true).ok();
        let provider = provider.clone();
        let service = service_fn(move |request| respond(provider.clone(), request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(connection), service));
    }
}

async fn respond(provider: Arc<Provider>, request: hyper::Request<Incoming>) -> io::Result<Response<Body>> {
    let Some(api) = Api::at(request.uri().path()) else {
        let response = Response::builder().status(404).body(stream::whole("no such API".to_owned()));
        return response.map_err(io::Error::other);
    };
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(io::Error::other)?.to_bytes();
    let in_flight = InFlight::begin(&provider);
    // Copies, since the originals would keep the connection's whole read buffers alive.
    let (headers, body) = (copy(&head.headers), Bytes::copy_from_slice(&body));
    let record = Record { api, headers, body, arrived: Instant::now(), attempt: 0, billed: Usage::default() };
    let planner = provider.clone();
    let plan = tokio::task::spawn_blocking(move || planner.plan(record)).await?;
    if let Some(gate) = &plan.answer.gate {
        gate.pass().await;
    }
    if let Some(latency) = plan.answer.latency {
        tokio::time::sleep(latency).await;
    }
    if let Some(access) = &plan.cache {
        lock(&provider.books).cache.write(access);
    }
    stream::response(api, plan, in_flight)
}

fn copy(headers: &HeaderMap) -> HeaderMap {
    let copy_value = |value: &HeaderValue| HeaderValue::from_bytes(value.as_bytes()).ok();
    headers.iter().filter_map(|(name, value)| Some((name.clone(), copy_value(value)?))).collect()
}
