//! Gives an agent a tool that runs in this program.

mod support;

use std::sync::{Arc, Mutex};

use subcontract_runtime::{
    Brief, CustomTool, Place, Result, Runtime, Status, Terms, ToolResult, helper_main_if_asked, json,
};
use subcontract_testkit::Answer;

fn main() -> Result<()> {
    helper_main_if_asked();
    run()
}

#[tokio::main]
async fn run() -> Result<()> {
    let call = Answer::call("custom__file_ticket", json!({"title": "The README is bare"}));
    let scratch = support::Scratch::new([call, Answer::text("I filed one ticket.")]);

    let tickets = Arc::new(Mutex::new(Vec::new()));
    let tracker = Arc::clone(&tickets);
    let schema =
        json!({"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]});
    let file_ticket = CustomTool::new("file_ticket", "Files a ticket in our tracker", schema, move |call| {
        let tracker = Arc::clone(&tracker);
        async move {
            let mut tickets = tracker.lock().expect("nothing panics while it holds the lock");
            tickets.push(call.arguments["title"].clone());
            ToolResult::ok(format!("That is ticket {}.", tickets.len()))
        }
    })?;
    let runtime = Runtime::with_tools(scratch.environment()?, [file_ticket])?;

    let terms = Terms { tools: Some(vec!["read".into(), "custom__file_ticket".into()]), ..Terms::default() };
    let brief = Brief { terms, ..Brief::new("File a ticket for each fault in the docs") };
    // No worker has the tool's code, so this process drives the agent.
    let id = runtime.spawn(&scratch.caller()?, brief, Place::Here).await?;
    let summary = runtime.join(id).await?;

    println!("{id} {}: {}", summary.status, summary.report.unwrap_or_default());
    assert_eq!(summary.status, Status::Completed);
    assert_eq!(*tickets.lock().expect("the tool did not panic"), ["The README is bare"]);
    runtime.finish().await
}
