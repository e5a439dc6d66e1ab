//! The parts of a request that handlers take. Each refuses bad input with our own kind of error.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request, State};
use axum::http::request::Parts;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use subcontract_core::{Context, Error, Id, text};
use subcontract_runtime::Bounded;

use super::Site;
use super::api::{Expected, Input};
use super::output::Failure;
use super::site::Whose;

/// The query's parameters.
pub struct Asked<T>(pub T);

/// JSON, whatever its Content-Type says. An empty body is `{}`.
pub struct Body<T>(pub T);

/// The one name in the path.
pub struct Named(pub String);

/// The caller that the query's `project` and `session` make.
pub struct Client(pub Bounded);

/// The agent or run that the path names, and the caller in its project.
pub struct Subject(pub Bounded, pub Id);

pub struct LastEventId(pub Option<u64>);

impl<T: DeserializeOwned> FromRequestParts<Arc<Site>> for Asked<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<Site>) -> Result<Self, Failure> {
        let Query(asked) = Query::try_from_uri(&parts.uri).map_err(|error| refusal(&error.body_text()))?;
        Ok(Self(asked))
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<Site>> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, site: &Arc<Site>) -> Result<Self, Failure> {
        let expected = request.extensions().get::<Arc<Expected>>().cloned().expect("the route gives it");
        let bytes = Bytes::from_request(request, site).await.or_usage(|| "cannot read the body")?;
        let body = match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii() {
            [] => json!({}),
            bytes => serde_json::from_slice::<Value>(bytes).or_usage(|| "the body is not JSON")?,
        };
        expected.check_body(&body)?;
        Ok(Self(T::deserialize(body).map_err(|error| refusal(&format!("the body is wrong: {error}")))?))
    }
}

impl FromRequestParts<Arc<Site>> for Named {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, Failure> {
        let Path(name) = Path::from_request_parts(parts, site).await.or_usage(|| "bad path")?;
        Ok(Self(name))
    }
}

impl FromRequestParts<Arc<Site>> for Client {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, Failure> {
        let Asked(whose) = Asked::from_request_parts(parts, site).await?;
        site.caller(&whose).map(Self)
    }
}

impl FromRequestParts<Arc<Site>> for Subject {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, Failure> {
        let Asked(whose) = Asked::from_request_parts(parts, site).await?;
        let Named(id) = Named::from_request_parts(parts, site).await?;
        site.find(&whose, &id).await.map(|(bounded, id)| Self(bounded, id))
    }
}

impl FromRequestParts<Arc<Site>> for LastEventId {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<Site>) -> Result<Self, Failure> {
        let Some(given) = parts.headers.get("last-event-id").filter(|given| !given.is_empty()) else {
            return Ok(Self(None));
        };
        let id = given.to_str().ok().and_then(|id| id.trim().parse().ok());
        Ok(Self(Some(id.ok_or_else(|| refusal("Last-Event-ID is not the id of an event"))?)))
    }
}

fn refusal(cause: &str) -> Error {
    Error::usage(text::clip(cause, 500)).hint("/openapi.json describes what each path takes")
}

impl<T: JsonSchema> Input for Asked<T> {
    fn describe(expected: &mut Expected) {
        expected.query::<T>();
    }
}

impl<T: JsonSchema> Input for Body<T> {
    fn describe(expected: &mut Expected) {
        expected.body::<T>();
    }
}

impl Input for Client {
    fn describe(expected: &mut Expected) {
        expected.query::<Whose>();
    }
}

impl Input for Subject {
    fn describe(expected: &mut Expected) {
        expected.query::<Whose>();
    }
}

impl Input for LastEventId {
    fn describe(expected: &mut Expected) {
        let about = "The `id` of the last event that was received: the stream goes on from there";
        let schema = json!({"type": "integer", "minimum": 0, "description": about});
        expected.parameter("header", "Last-Event-ID", schema, false);
    }
}

impl Input for Named {
    fn describe(_: &mut Expected) {}
}

impl Input for State<Arc<Site>> {
    fn describe(_: &mut Expected) {}
}
