//! Turns a plan into an HTTP response, with the faults that its answer asks for.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::Response;
use hyper::body::Frame;

use super::answer::{Delivery, Ending};
use super::provider::{InFlight, Plan};
use super::wire::{Events, Wire};
use super::{Api, Gate};

/// Between the events of an endless stream.
const BEAT: Duration = Duration::from_millis(10);

pub(super) type Body = UnsyncBoxBody<Bytes, io::Error>;
type Chunks = BoxStream<'static, io::Result<String>>;

/// An error closes the connection.
pub(super) fn response(api: Api, plan: Plan, in_flight: InFlight) -> io::Result<Response<Body>> {
    let Plan { answer, events, .. } = plan;
    let wire = api.wire();
    let (status, content_type, body) = match answer.delivery {
        Delivery::HangUp => return Err(io::ErrorKind::ConnectionAborted.into()),
        Delivery::Raw { status: 200, body } => (200, "text/event-stream", whole(body)),
        Delivery::Raw { status, body } => (status, "text/plain", whole(body)),
        Delivery::Error(problem) => {
            let (status, body) = wire.error(&problem);
            (status, "application/json", whole(body.to_string()))
        }
        Delivery::Stream(ending) => {
            let chunks = chunks(wire, events, ending, answer.midway_gate, in_flight);
            (
                200,
                "text/event-stream",
                StreamBody::new(chunks.map_ok(|text| Frame::data(text.into()))).boxed_unsync(),
            )
        }
    };
    let mut response = Response::builder().status(status);
    if !answer.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
        response = response.header("content-type", content_type);
    }
    let response =
        answer.headers.iter().fold(response, |response, (name, value)| response.header(name, value));
    response.body(body).map_err(io::Error::other)
}

pub(super) fn whole(text: String) -> Body {
    Full::new(Bytes::from(text)).map_err(|never| match never {}).boxed_unsync()
}

fn chunks(
    wire: &'static dyn Wire,
    events: Events,
    ending: Ending,
    gate: Option<Gate>,
    in_flight: InFlight,
) -> Chunks {
    let (opening, rest) = events.split();
    let ending = async move {
        if let Some(gate) = gate {
            gate.pass().await;
        }
        // Where the stream ends, `in_flight` goes first: the client's next request must not seem to overlap.
        match ending {
            Ending::Complete => once(rest),
            Ending::EndOfBody => stream::empty().boxed(),
            Ending::Error(problem) => once(wire.error_event(&problem)),
            Ending::Pings => endless(wire.ping(), in_flight),
            Ending::Whitespace => endless(wire.whitespace(), in_flight),
            Ending::Stall => std::future::pending().await,
            Ending::Drop => {
                // The server sends what it has buffered only when the body makes it wait.
                tokio::time::sleep(BEAT).await;
                stream::iter([Err(io::ErrorKind::ConnectionAborted.into())]).boxed()
            }
        }
    };
    once(opening).chain(ending.flatten_stream()).boxed()
}

fn once(text: String) -> Chunks {
    stream::iter([Ok(text)]).boxed()
}

fn endless(event: String, in_flight: InFlight) -> Chunks {
    let beat = |state: (String, InFlight)| async {
        tokio::time::sleep(BEAT).await;
        Some((Ok(state.0.clone()), state))
    };
    stream::unfold((event, in_flight), beat).boxed()
}
