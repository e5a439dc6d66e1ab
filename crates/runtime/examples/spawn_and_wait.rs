//! Hands a task to a detached worker, and waits for its report.

mod support;

use subcontract_runtime::{Brief, Limits, Place, Result, Runtime, Status, Terms, helper_main_if_asked, json};
use subcontract_testkit::Answer;

fn main() -> Result<()> {
    // The worker and the sandbox are this program, started again.
    helper_main_if_asked();
    run()
}

#[tokio::main]
async fn run() -> Result<()> {
    let write = Answer::call("write", json!({"path": "NOTES.md", "content": "Notes\n"}));
    let scratch = support::Scratch::new([write, Answer::text("I wrote NOTES.md.")]);
    let (runtime, caller) = (Runtime::open(scratch.environment()?)?, scratch.caller()?);

    let brief = Brief {
        terms: Terms { scope: vec!["*.md".into()], ..Terms::default() },
        limits: Limits { max_steps: Some(10), ..Limits::default() },
        // With a key, a program that is started again finds this agent and makes no second.
        key: Some("notes".into()),
        ..Brief::new("Start a file of notes")
    };
    let id = runtime.spawn(&caller, brief, Place::Detached).await?;
    let summary = runtime.join(id).await?;

    println!("{id} {}: {}", summary.status, summary.report.unwrap_or_default());
    assert_eq!(summary.status, Status::Completed);
    assert_eq!(summary.changes, ["NOTES.md"]);
    Ok(())
}
