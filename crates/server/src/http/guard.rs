//! Who is let in: the Host and Origin checks, the token, and the cap on bodies.

use std::io::Read;
use std::net::IpAddr;
use std::sync::Arc;

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subcontract_core::{Context, Error, Result, text};

use super::Site;
use super::output::Failure;

/// The longest prompt or `args` fits, with its escapes.
const MAX_BODY_BYTES: usize = 16 << 20;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn random() -> Result<Self> {
        let mut bytes = [0; 32];
        std::fs::File::open("/dev/urandom")
            .and_then(|mut source| source.read_exact(&mut bytes))
            .or_system(|| "cannot make a token")?;
        Ok(Self(text::digest(bytes)[..40].to_owned()))
    }

    pub fn new(text: &str) -> Result<Self> {
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::usage("the token has characters that cannot be sent in a header")
                .hint("use ASCII letters, digits and punctuation, with no spaces"));
        }
        Ok(Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Digests are compared, so that the time it takes tells nothing of the token.
    fn is_in(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        given.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && text::digest(token.trim()) == text::digest(&self.0)
        })
    }
}

/// Keeps out the pages of other sites, also those whose name has been pointed at this address.
pub async fn admit_site(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let mut response = match check_site(&site.hosts, request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error) => Failure(StatusCode::FORBIDDEN, error).into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn check_site(allowed: &[String], headers: &HeaderMap) -> Result<()> {
    let is_allowed = |name: &str| allowed.iter().any(|allowed| allowed.trim().eq_ignore_ascii_case(name));
    let is_ours = |name: &str| {
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || is_allowed(name)
    };
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(host) = host.filter(|host| is_ours(host.host())) else {
        return Err(Error::usage("the Host header does not name this server")
            .hint("use localhost or an IP address, or start the server with --allow-host NAME"));
    };
    let Some(origin) = headers.get(header::ORIGIN) else { return Ok(()) };
    let origin = Uri::try_from(origin.as_bytes()).ok().filter(|origin| origin.scheme().is_some());
    match origin.as_ref().and_then(Uri::authority) {
        Some(origin) if *origin == host || is_allowed(origin.host()) => Ok(()),
        _ => Err(Error::usage("pages of other sites may not use this server")),
    }
}

/// Asks for the token, and only then reads the body.
pub async fn admit_holder(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    if !site.token.is_in(request.headers()) {
        let error = Error::usage("the token is missing or wrong")
            .hint("send `Authorization: Bearer TOKEN`, with the token that `serve` printed or was given");
        return ([(header::WWW_AUTHENTICATE, "Bearer")], Failure(StatusCode::UNAUTHORIZED, error))
            .into_response();
    }
    let (parts, body) = request.into_parts();
    if body.size_hint().lower() <= MAX_BODY_BYTES as u64
        && let Ok(bytes) = axum::body::to_bytes(body, MAX_BODY_BYTES).await
    {
        return next.run(Request::from_parts(parts, bytes.into())).await;
    }
    let error = Error::usage(format!("the body is larger than {} MiB, or was cut off", MAX_BODY_BYTES >> 20));
    Failure(StatusCode::PAYLOAD_TOO_LARGE, error).into_response()
}
