use serde_json::Value;
use subcontract_core::{Fate, Result, text};
use subcontract_runtime::{CallSummary, Event, Happening};

use crate::app::App;
use crate::output::{self, Exit};
use crate::render;

const RESULT_BYTES: usize = 2000;

/// Print the transcript
#[derive(clap::Args)]
pub struct Log {
    id: String,
    /// Keep printing while it works
    #[arg(long, short)]
    follow: bool,
    /// Print long tool results and arguments whole, as --json does
    #[arg(long)]
    full: bool,
}

impl Log {
    pub async fn run(self, app: &App) -> Result<Exit> {
        let mut log = app.runtime.log(app.runtime.id(&app.caller, &self.id).await?).await?;
        let most = if self.full { usize::MAX } else { RESULT_BYTES };
        while let Some(events) = if self.follow { log.follow().await? } else { log.read().await? } {
            let line = |event: &Event| match app.json {
                true => serde_json::to_string(event).expect("an event has a JSON form"),
                false => output::printable(&describe(&event.what, most)).into_owned(),
            };
            output::text(&render::lines(&events, line))?;
        }
        Ok(Exit::DONE)
    }
}

/// What was said is indented, so that it cannot pass for one of the log's own lines.
fn section(heading: &str, body: &str) -> String {
    body.lines().fold(heading.to_owned(), |section, line| section + "\n    " + line)
}

fn describe(what: &Happening, most: usize) -> String {
    match what {
        Happening::Forked { from } => format!("forked from {from}"),
        Happening::Prompt { text, context: None } => section("prompt:", text),
        Happening::Prompt { text, context: Some(context) } => {
            section("prompt:", &format!("{context}\n\n{text}"))
        }
        Happening::Message { from, text } => section(&format!("from {from}:"), text),
        Happening::Reply { step, text, calls, usage } => {
            let calls = calls.iter().map(|call| format!("\n{}", describe_call(call, most)));
            section(&format!("step {step} ({}):", render::spend(usage)), text) + &String::from_iter(calls)
        }
        Happening::Result { tool, text, failed, .. } => {
            let outcome = if *failed { "failed" } else { "result" };
            section(&format!("{} {outcome}:", render::brief(tool, 60)), &text::clip(text, most))
        }
        Happening::Said { text } => section("said:", text),
        Happening::Terminal { attach } => section("to watch:", attach),
        Happening::Call(call) => describe_call(call, most),
        Happening::Child { child } => format!("started {child}"),
        Happening::Compacted { text } => section("compacted to:", &text::clip(text, most)),
        Happening::RequestFailed { error } => section("a request failed:", error),
        Happening::Warning { text } => section("warning:", text),
        Happening::Phase { name, status, output } => {
            section(&format!("phase {name} {status}"), output.as_deref().unwrap_or_default())
        }
        Happening::Script { record } => script(record, most),
        Happening::Settled { fate: Fate::Landed } => "integrated".into(),
        Happening::Settled { fate: Fate::Branch(branch) } => format!("committed to the branch {branch}"),
        Happening::Settled { fate: Fate::Merged(parent) } => format!("integrated into {parent}"),
        Happening::Settled { fate: Fate::Discarded } => "discarded".into(),
        Happening::Stopped(outcome) => {
            let reason = outcome.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
            section(&format!("{}{reason}", outcome.status), outcome.error.as_deref().unwrap_or_default())
        }
        Happening::Resumed => "resumed".into(),
    }
}

fn describe_call(call: &CallSummary, most: usize) -> String {
    section(
        &format!("call {}:", render::brief(&call.tool, 60)),
        &text::clip(&call.arguments.to_string(), most),
    )
}

fn script(record: &Value, most: usize) -> String {
    let Some((kind, fields)) = record.as_object().and_then(|record| record.iter().next()) else {
        return record.to_string();
    };
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    // The start of its key ties the lines of a call together.
    let call = format!("call {}", text::head(fields["call"][0].as_str().unwrap_or_default(), 6));
    let (heading, body) = match kind.as_str() {
        "began" => ("the script starts".into(), String::new()),
        "called" => (format!("{call}, {}:", word(&fields["kind"])), word(&fields["label"])),
        "merged" => (format!("{call} merged its edits"), String::new()),
        "ended" | "dropped" => {
            let agent = fields["agent"].as_str().map(|agent| format!(" (agent {agent})")).unwrap_or_default();
            match fields["result"].get("failed") {
                Some(failure) => (format!("{call} failed{agent}:"), word(&failure["message"])),
                None => (
                    format!("{call} ended{agent}"),
                    fields["result"].get("value").map(word).unwrap_or_default(),
                ),
            }
        }
        _ => (format!("{kind}:"), word(fields)),
    };
    section(&heading, &text::clip(&body, most))
}
