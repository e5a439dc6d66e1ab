//! `fetch`: a public page as text.
//!
//! An address in a URL is checked before each request. A name is checked in the client's own
//! resolver, so the addresses that were checked are the ones that it connects to.

mod address;
mod page;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;
use std::time::Duration;
use std::{fmt, iter};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Client, Response, Url, redirect};
use serde::Deserialize;
use subcontract_core::{ToolResult, text};

use crate::arguments;
use crate::files::{Attempt, answer, room};

const BODY_BYTES: usize = 5 << 20;
const URL_BYTES: usize = 8192;
const SHOWN_URL_BYTES: usize = 200;
const REDIRECTS: usize = 10;
const TIMEOUT: Duration = Duration::from_secs(30);

static PUBLIC: LazyLock<Attempt<Fetcher>> = LazyLock::new(|| Fetcher::new(Gate(address::is_public)));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    url: String,
    /// Bytes of the text to pass over.
    offset: Option<usize>,
}

/// The caller checks that the agent may use the network.
pub async fn fetch(json: &str, output_limit: usize) -> ToolResult {
    match &*PUBLIC {
        Ok(fetcher) => answer(fetcher.fetch(json, room(output_limit)).await),
        Err(failure) => failure.clone(),
    }
}

struct Fetcher {
    client: Client,
    gate: Gate,
}

impl Fetcher {
    fn new(gate: Gate) -> Attempt<Self> {
        // It fails only where a provider is installed already.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange; it is the provider that we build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder()
            .user_agent(concat!("subcontract/", env!("CARGO_PKG_VERSION")))
            .dns_resolver(gate)
            // A proxy would resolve names itself, past the gate.
            .no_proxy()
            .redirect(redirect::Policy::none())
            .pool_max_idle_per_host(0)
            .build();
        let client = client.map_err(|error| failure("any page", &error))?;
        Ok(Self { client, gate })
    }

    async fn fetch(&self, json: &str, room: usize) -> Attempt {
        let Arguments { url, offset } = arguments(json)?;
        let download = tokio::time::timeout(TIMEOUT, self.download(&url)).await;
        let (content_type, body) =
            download.map_err(|_| cannot(&url, format!("it took over {} s", TIMEOUT.as_secs())))??;
        let render = move || page::part(&page::to_text(&content_type, &body)?, offset.unwrap_or(0), room);
        let part = tokio::task::spawn_blocking(render).await.map_err(|error| cannot(&url, error))?;
        part.map(ToolResult::ok).map_err(|cause| cannot(&url, cause))
    }

    async fn download(&self, url: &str) -> Attempt<(String, Vec<u8>)> {
        let mut response = self.follow(url).await?;
        if !response.status().is_success() {
            return Err(cannot(url, format!("the server answered {}", response.status())));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| failure(url, &error.without_url()))? {
            if body.len() + chunk.len() > BODY_BYTES {
                return Err(cannot(url, format!("it is over this tool's limit of {BODY_BYTES} bytes")));
            }
            body.extend(&chunk);
        }
        let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        Ok((content_type.unwrap_or_default().into(), body))
    }

    async fn follow(&self, start: &str) -> Attempt<Response> {
        let mut url = self.gate.admit(None, start)?;
        for _ in 0..=REDIRECTS {
            let request = self.client.get(url.clone()).header(ACCEPT, "text/markdown, text/html, */*;q=0.8");
            let response =
                request.send().await.map_err(|error| failure(url.as_str(), &error.without_url()))?;
            match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
                Some(next) => url = self.gate.admit(Some(&url), &String::from_utf8_lossy(next.as_bytes()))?,
                None => return Ok(response),
            }
        }
        Err(cannot(start, format!("it redirects more than {REDIRECTS} times")))
    }
}

/// Says which addresses may be contacted.
#[derive(Clone, Copy)]
struct Gate(fn(IpAddr) -> bool);

impl Gate {
    /// The URL that `link` leads to, from the page that redirected to it.
    fn admit(self, from: Option<&Url>, link: &str) -> Attempt<Url> {
        let url = Url::options().base_url(from).parse(link).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https") && link.len() <= URL_BYTES);
        let url = url.ok_or_else(|| {
            cannot(link, format!("give an http:// or https:// URL within {URL_BYTES} bytes"))
        })?;
        // The parser has turned every spelling of an address, such as 0x7f.1, into the usual one.
        match url.host_str().unwrap_or_default().trim_matches(['[', ']']).parse() {
            Ok(address) if !self.0(address) => Err(failure(url.as_str(), &Closed)),
            _ => Ok(url),
        }
    }

    fn admit_all(self, addresses: Vec<SocketAddr>) -> Result<Addrs, Closed> {
        match addresses.iter().all(|address| self.0(address.ip())) {
            true => Ok(Box::new(addresses.into_iter())),
            false => Err(Closed),
        }
    }
}

impl Resolve for Gate {
    fn resolve(&self, name: Name) -> Resolving {
        let gate = *self;
        Box::pin(
            async move { Ok(gate.admit_all(tokio::net::lookup_host((name.as_str(), 0)).await?.collect())?) },
        )
    }
}

#[derive(Debug)]
struct Closed;

impl fmt::Display for Closed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("its address is local or private, and fetch reads only public pages")
    }
}

impl Error for Closed {}

/// The innermost cause is the one that says what happened.
fn failure(url: &str, error: &(dyn Error + 'static)) -> ToolResult {
    let cause = iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    ToolResult { denied: cause.is::<Closed>(), ..cannot(url, cause) }
}

fn cannot(url: &str, cause: impl fmt::Display) -> ToolResult {
    ToolResult::failed(format!("Cannot fetch {}: {cause}.", text::head(url, SHOWN_URL_BYTES)))
}
