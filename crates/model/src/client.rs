//! One attempt at one request.

use std::convert::Infallible;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use reqwest::{Body, RequestBuilder, Response, Url};
use subcontract_core::{Api, Environment, Failure, FailureClass, Reply, Usage};
use tokio::time::timeout;

use crate::transport::{Transport, root_cause};
use crate::{History, failure, stream};

/// As much of an error's body as is read.
pub(crate) const ERROR_BYTES: usize = 64 * 1024;

#[derive(Debug)]
pub struct Attempt {
    pub outcome: Result<Reply, Failure>,
    /// What the provider reported, and its cost where that is known.
    pub usage: Usage,
    /// Whether the provider may charge for it. If so, what `usage` lacks has to be estimated.
    pub billed: bool,
}

impl Attempt {
    pub(crate) fn failed(failure: Failure, billed: bool) -> Self {
        Self { outcome: Err(failure), usage: Usage::default(), billed }
    }
}

/// Holds the connections. Make one a process.
pub struct Client {
    transport: Transport,
}

impl Client {
    pub fn new(environment: &Environment) -> Self {
        Self { transport: Transport::new(environment) }
    }

    /// The pool for another kind of server at this URL: it honours proxy settings and follows no redirect.
    pub fn http(&self, url: &reqwest::Url) -> Result<reqwest::Client, String> {
        self.transport.pool(url).cloned().map_err(Clone::clone)
    }

    /// Never retries. Dropping the future closes the connection.
    pub async fn send(
        &self,
        history: &History,
        key: Option<&str>,
        max_output: u64,
        on_first_event: impl FnOnce() + Send,
    ) -> Attempt {
        let key = key.map(str::trim).filter(|key| !key.is_empty());
        // Boxed, so that an agent which is not sending does not hold the room for it.
        let mut attempt = match Box::pin(self.open(history, key, max_output)).await {
            Ok(response) => Box::pin(stream::read(response, history, max_output, on_first_event)).await,
            Err(attempt) => *attempt,
        };
        let price = history.model().price.as_ref();
        attempt.usage.cost = attempt.usage.cost.or_else(|| price?.cost(&attempt.usage));
        attempt.outcome = attempt.outcome.map_err(|failure| failure::cleaned(failure, key));
        attempt
    }

    async fn open(
        &self,
        history: &History,
        key: Option<&str>,
        max_output: u64,
    ) -> Result<Response, Box<Attempt>> {
        let idle = history.model().endpoint.idle_timeout;
        let url = url(history).map_err(|failure| Attempt::failed(failure, false))?;
        let place = format!("{}{}", url.origin().ascii_serialization(), url.path());
        let request =
            self.request(url, history, key, max_output).map_err(|failure| Attempt::failed(failure, false))?;
        let sent = timeout(idle, request.send()).await;
        if let Ok(Ok(response)) = &sent {
            self.transport.observe(response);
        }
        let (failure, billed) = match sent {
            Ok(Ok(response)) if response.status().is_success() => return Ok(response),
            Ok(Ok(response)) => (refusal(response, idle).await, false),
            Ok(Err(error)) if error.is_connect() => {
                let cause = root_cause(&error);
                let hint = match cause.contains("certificate") {
                    true => {
                        "check `base_url`, and add a private authority to the system's or to SSL_CERT_FILE"
                    }
                    false => "check the network, that the server runs, and `base_url`",
                };
                let message = format!("cannot reach {place}: {cause}; {hint}");
                (failure::new(FailureClass::Unreachable, message), false)
            }
            Ok(Err(error)) => {
                let message = format!("the connection to {place} broke: {}", root_cause(&error));
                (failure::new(FailureClass::Retry, message), true)
            }
            Err(_) => (stream::silence(idle), true),
        };
        Err(Attempt::failed(failure, billed).into())
    }

    fn request(
        &self,
        url: Url,
        history: &History,
        key: Option<&str>,
        max_output: u64,
    ) -> Result<RequestBuilder, Failure> {
        let endpoint = &history.model().endpoint;
        let pool = self.transport.pool(&url).map_err(|message| failure::new(FailureClass::Fatal, message))?;
        let slices = history.body(max_output);
        let mut request = pool
            .post(url)
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .header(ACCEPT, HeaderValue::from_static("text/event-stream"))
            .header(CONTENT_LENGTH, slices.iter().map(|slice| slice.len()).sum::<usize>())
            .body(Body::wrap_stream(futures_util::stream::iter(slices.into_iter().map(Ok::<_, Infallible>))));
        let (name, scheme) = if endpoint.api == Api::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
            ("x-api-key", "")
        } else {
            ("authorization", "Bearer ")
        };
        let Some(key) = key else { return Ok(request) };
        let mut value = HeaderValue::try_from(format!("{scheme}{key}")).map_err(|_| {
            let variable = endpoint.key_env.as_deref().unwrap_or("the key");
            failure::new(FailureClass::Auth, format!("{variable} holds a control character; set it again"))
        })?;
        value.set_sensitive(true);
        Ok(request.header(name, value))
    }
}

fn url(history: &History) -> Result<Url, Failure> {
    let endpoint = &history.model().endpoint;
    let joined = Url::parse(&endpoint.base_url).ok().and_then(|mut url| {
        url.path_segments_mut().ok()?.pop_if_empty().extend(history.wire().path());
        matches!(url.scheme(), "http" | "https").then_some(url)
    });
    joined.ok_or_else(|| {
        let message =
            format!("`base_url` of the provider {} must be an http or https URL", endpoint.provider);
        failure::new(FailureClass::Fatal, message)
    })
}

async fn refusal(mut response: Response, idle: Duration) -> Failure {
    let mut body = Vec::new();
    // The status says enough if the body stalls or breaks.
    let _ = timeout(idle, async {
        while body.len() < ERROR_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    })
    .await;
    failure::of_response(response.status(), response.headers(), &String::from_utf8_lossy(&body))
}
