//! Connection pools, made at first use.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use reqwest::header::SERVER;
use reqwest::{NoProxy, Proxy, Response, Url, redirect};
use subcontract_core::Environment;

use crate::lock;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

struct ProxySetting {
    variable: &'static str,
    url: String,
}

#[derive(Default)]
struct Route {
    tls: bool,
    proxy: Option<ProxySetting>,
    /// By whether connections are used again.
    pools: [OnceLock<Result<reqwest::Client, String>>; 2],
}

pub(crate) struct Transport {
    /// By whether the host is this machine, then by whether the URL is `https`.
    routes: [[Route; 2]; 2],
    no_proxy: String,
    /// URLs whose server hangs up after every stream.
    single_use: Mutex<BTreeSet<Url>>,
}

impl Transport {
    pub(crate) fn new(environment: &Environment) -> Self {
        let first = |names: &[&'static str]| {
            let mut names = names.iter();
            names.find_map(|&variable| {
                Some(ProxySetting { variable, url: environment.variable(variable)?.into() })
            })
        };
        let route = |tls, names: &[&'static str]| Route { tls, proxy: first(names), ..Route::default() };
        let no_proxy = environment.variable("no_proxy").or(environment.variable("NO_PROXY"));
        Self {
            routes: [
                [
                    route(false, &["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]),
                    route(true, &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
                ],
                [route(false, &[]), route(true, &[])],
            ],
            no_proxy: no_proxy.unwrap_or_default().into(),
            single_use: Mutex::default(),
        }
    }

    /// llama.cpp offers to keep a connection and closes it a moment later, under the next request.
    pub(crate) fn observe(&self, response: &Response) {
        if response.headers().get(SERVER).is_some_and(|server| server == "llama.cpp") {
            lock(&self.single_use).insert(response.url().clone());
        }
    }

    pub(crate) fn pool(&self, url: &Url) -> Result<&reqwest::Client, &String> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let route = &self.routes[usize::from(local)][usize::from(url.scheme() == "https")];
        let reuse = !lock(&self.single_use).contains(url);
        route.pools[usize::from(reuse)].get_or_init(|| self.build(route, reuse)).as_ref()
    }

    fn build(&self, route: &Route, reuse: bool) -> Result<reqwest::Client, String> {
        // An error means that the embedding program has chosen a provider already.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("subcontract/", env!("CARGO_PKG_VERSION")))
            // A redirect would carry the key to another host.
            .redirect(redirect::Policy::none())
            // HTTP/2 would queue a large fan-out behind one connection's limit on streams.
            .http1_only()
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_max_idle_per_host(if reuse { usize::MAX } else { 0 })
            .no_proxy();
        if let Some(ProxySetting { variable, url }) = &route.proxy {
            // The value stays out of the message: it may hold a password.
            let proxy = Proxy::all(url)
                .map_err(|_| format!("{variable} is not a proxy's URL; correct or unset it"))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&self.no_proxy)));
        }
        if !route.tls && !route.proxy.as_ref().is_some_and(|proxy| proxy.url.starts_with("https:")) {
            // Reading the system's certificates takes longer than all the rest of a start.
            builder = builder.tls_certs_only([]);
        }
        builder.build().map_err(|error| format!("cannot set up TLS: {}", root_cause(&error)))
    }
}

/// The outer errors only repeat the URL.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
