//! What handlers give: JSON, a patch, a stream of events, or a failure.

use std::convert::Infallible;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};
use subcontract_core::{Error, ErrorKind, Result};
use subcontract_runtime::{Problem, ProblemKind};

use super::api::Output;

pub type Reply<T> = Result<Json<T>, Failure>;

pub struct Failure(pub StatusCode, pub Error);

/// Exactly the bytes that `git apply` takes.
pub struct Patch(pub Vec<u8>);

pub struct Events(BoxStream<'static, Event>);

impl Failure {
    /// For the look-up of what a path names.
    pub fn not_found(error: Error) -> Self {
        if error.kind == ErrorKind::Usage { Self(StatusCode::NOT_FOUND, error) } else { error.into() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match Problem::from(&error).error_kind {
            ProblemKind::Usage => StatusCode::BAD_REQUEST,
            ProblemKind::Conflict | ProblemKind::Check => StatusCode::CONFLICT,
            ProblemKind::System => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error)
    }
}

impl Events {
    /// An error is sent as the event `problem`. The stream must end after one.
    pub fn new(batches: impl Stream<Item = Result<Vec<Event>>> + Send + 'static) -> Self {
        let events = batches.flat_map(|batch| {
            stream::iter(batch.unwrap_or_else(|error| vec![event("problem", &Problem::from(&error))]))
        });
        Self(events.boxed())
    }
}

pub fn event(name: &str, data: &impl Serialize) -> Event {
    Event::default().event(name).json_data(data).expect("what is shown has a JSON form")
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(Problem::from(&self.1))).into_response()
    }
}

impl IntoResponse for Patch {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "text/x-diff")], self.0).into_response()
    }
}

impl IntoResponse for Events {
    fn into_response(self) -> Response {
        Sse::new(self.0.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::new()).into_response()
    }
}

impl<T: JsonSchema> Output for Json<T> {
    fn describe(schemas: &mut SchemaGenerator) -> Value {
        json!({"application/json": {"schema": schemas.subschema_for::<T>()}})
    }
}

impl Output for Patch {
    fn describe(_: &mut SchemaGenerator) -> Value {
        json!({"text/x-diff": {}})
    }
}

impl Output for Events {
    fn describe(_: &mut SchemaGenerator) -> Value {
        json!({"text/event-stream": {}})
    }
}
