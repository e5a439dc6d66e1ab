//! Server-sent events.

use axum::response::sse::Event;
use futures_util::stream::try_unfold;
use subcontract_runtime::{Log, News};

use crate::http::input::{Client, LastEventId, Subject};
use crate::http::output::{Events, Failure, event};

pub async fn follow_log(
    Subject(bounded, id): Subject,
    LastEventId(after): LastEventId,
) -> Result<Events, Failure> {
    let log = bounded.runtime.log(id).await?;
    Ok(Events::new(try_unfold(Some(log), move |log: Option<Log>| {
        let runtime = bounded.runtime.clone();
        async move {
            let Some(mut log) = log else { return Ok(None) };
            let Some(entries) = log.follow().await? else {
                return Ok(Some((vec![event("end", &runtime.summary(id).await?)], None)));
            };
            let new = entries.iter().filter(|entry| Some(entry.position) > after);
            Ok(Some((
                new.map(|entry| event("log", entry).id(entry.position.to_string())).collect(),
                Some(log),
            )))
        }
    })))
}

pub async fn follow_project(
    Client(bounded): Client,
    LastEventId(cursor): LastEventId,
) -> Result<Events, Failure> {
    let feed = bounded.runtime.feed(&bounded.caller, cursor)?;
    Ok(Events::new(try_unfold((feed, cursor), |(mut feed, before)| async move {
        let news = feed.next().await?;
        Ok(Some((events(&news, before), (feed, Some(news.cursor)))))
    })))
}

/// Only the last event moves the id on, so a client that is cut off among them gets them all again.
fn events(news: &News, before: Option<u64>) -> Vec<Event> {
    let agents = news.agents.iter().map(|agent| event("agent", agent));
    let events = Vec::from_iter(agents.chain(news.inbox.iter().map(|inbox| event("inbox", inbox))));
    let ids = std::iter::repeat_n(before, events.len() - 1).chain([Some(news.cursor)]);
    let with_id = |(event, id): (Event, Option<u64>)| match id {
        Some(id) => event.id(id.to_string()),
        None => event,
    };
    events.into_iter().zip(ids).map(with_id).collect()
}
