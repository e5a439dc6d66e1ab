//! Follows an agent's events as they are committed.

mod support;

use subcontract_runtime::{Brief, Happening, Place, Result, Runtime, helper_main_if_asked, json};
use subcontract_testkit::Answer;

fn main() -> Result<()> {
    helper_main_if_asked();
    run()
}

#[tokio::main]
async fn run() -> Result<()> {
    let read = Answer::call("read", json!({"path": "README.md"}));
    let scratch = support::Scratch::new([read, Answer::text("It is called Project.")]);
    let runtime = Runtime::open(scratch.environment()?)?;
    let id = runtime.spawn(&scratch.caller()?, Brief::new("What is this called?"), Place::Here).await?;

    // A log starts at the first event, however late it is opened, and ends when the agent is at rest.
    let (mut log, mut lines) = (runtime.log(id).await?, Vec::new());
    while let Some(events) = log.follow().await? {
        for event in events {
            let line = match event.what {
                Happening::Reply { text, calls, .. } if calls.is_empty() => format!("said: {text}"),
                Happening::Result { tool, .. } => format!("called {tool}"),
                Happening::Stopped(outcome) => outcome.status.to_string(),
                _ => continue,
            };
            println!("{} {line}", event.at);
            lines.push(line);
        }
    }
    assert_eq!(lines, ["called read", "said: It is called Project.", "completed"]);
    runtime.finish().await
}
