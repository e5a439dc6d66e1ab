//! Values as text for people.

use std::time::Duration;

use indicatif::HumanCount;
use serde_json::Value;
use subcontract_core::{Kind, Money, Reason, Result, Status, text};
use subcontract_runtime::{Summary, UsageSummary};

use crate::output;

pub fn lines<T>(items: impl IntoIterator<Item = T>, line: impl FnMut(T) -> String) -> String {
    Vec::from_iter(items.into_iter().map(line)).join("\n")
}

/// Pads every column but the last. The first row is the heading.
pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows = Vec::from_iter([heading.map(str::to_owned)].into_iter().chain(rows));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    lines(&rows, |row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        String::from_iter(cells).trim_end().to_owned()
    })
}

/// The start of the text, on one line.
pub fn brief(text: &str, letters: usize) -> String {
    let line = Vec::from_iter(text::head(text.trim_start(), 8 * letters).split_whitespace()).join(" ");
    match line.char_indices().nth(letters) {
        Some(_) => String::from_iter(line.chars().take(letters - 1)) + "…",
        None => line,
    }
}

pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

pub fn seconds(seconds: f64) -> String {
    match seconds < 60.0 {
        true => format!("{seconds:.1}s"),
        false => humantime::format_duration(Duration::from_secs(seconds as u64)).to_string(),
    }
}

pub fn status(summary: &Summary) -> String {
    summary.reason.map_or(summary.status.to_string(), |reason| format!("{} ({reason})", summary.status))
}

pub fn number(number: Option<u64>) -> String {
    number.map_or("unknown".into(), |number| HumanCount(number).to_string())
}

pub fn cost(usage: &UsageSummary) -> String {
    let about = if usage.estimated { "~" } else { "" };
    usage.cost_usd.map_or("unknown".into(), |usd| format!("{about}{}", Money::from_usd(usd)))
}

pub fn spend(usage: &UsageSummary) -> String {
    let cost = if usage.cost_usd.is_some() { cost(usage) } else { "cost unknown".into() };
    format!("{} tokens, {cost}", number(usage.tokens()))
}

/// A command's, a path's or a pattern's words, for a line about a call.
pub fn call(tool: &str, arguments: &Value) -> String {
    let names = ["command", "pattern", "path", "url", "description", "prompt", "question", "to", "name"];
    let subject = names.iter().find_map(|name| arguments[name].as_str()).unwrap_or_default();
    format!("{tool} {subject}").trim_end().to_owned()
}

/// The output if there is one, else the report.
pub fn result(summary: &Summary) -> String {
    match &summary.output {
        Some(Value::String(text)) if summary.kind == Kind::Run => text.clone(),
        Some(output) => format!("{output:#}"),
        None => summary.report.clone().unwrap_or_default(),
    }
}

/// Calls that failed alike share a line.
pub fn failures(failures: &[Value]) -> Vec<String> {
    let mut groups = Vec::<(&str, Vec<&str>)>::new();
    for failure in failures {
        let label = failure["label"].as_str().unwrap_or("the script");
        let error = failure["error"].as_str().unwrap_or_default();
        match groups.iter_mut().find(|(known, _)| *known == error) {
            Some((_, labels)) => labels.push(label),
            None => groups.push((error, vec![label])),
        }
    }
    groups.iter().map(|(error, labels)| format!("{}: {error}", text::list(labels, 3))).collect()
}

/// The result on stdout; on stderr what became of the work, and what to do next.
pub fn print_outcome(summary: &Summary) -> Result<()> {
    summary.logs.iter().for_each(|line| output::note(line));
    output::text(&result(summary))?;
    summary.warnings.iter().for_each(|warning| output::warn(warning));
    failures(&summary.failures).iter().for_each(|failure| output::warn(failure));
    summary.error.iter().for_each(|error| output::error(error));
    let Summary { id, usage, changes, kept, .. } = summary;
    if summary.kind == Kind::Context {
        output::note(&format!("{id} {}", status(summary)));
        return Ok(());
    }
    output::note(&format!(
        "{id} {}: {}, {}",
        status(summary),
        count(usage.requests, "request"),
        spend(usage)
    ));
    if !changes.is_empty() {
        let fate = if summary.integrated { "integrated" } else { "changed in its workspace" };
        output::note(&format!("{fate}: {}", text::list(changes, 10)));
    }
    if !kept.is_empty() {
        output::note(&format!(
            "not in its changes, but kept (see `subcontract show {id}`): {}",
            text::list(kept, 10)
        ));
    }
    next_step(summary).iter().for_each(|step| output::hint(step));
    Ok(())
}

pub fn next_step(summary: &Summary) -> Option<String> {
    let id = summary.id;
    let raise = |flag: &str| {
        format!(
            "the next request could pass the limit; go on with a higher total: `subcontract resume {id} {flag}`"
        )
    };
    Some(match (summary.status, summary.reason) {
        (_, reason) if summary.needs_new_text => {
            let limit = if reason == Some(Reason::Time) { " --max-time TIME" } else { "" };
            format!(
                "no text is typed twice: see `subcontract log {id}`, then go on with `subcontract continue {id}{limit} TEXT`"
            )
        }
        (Status::Completed, _)
            if summary.changes.is_empty() || summary.integrated || summary.error.is_some() =>
        {
            return None;
        }
        (Status::Completed, _) => {
            format!("look with `subcontract diff {id}`, land with `subcontract integrate {id}`")
        }
        (Status::Paused, Some(Reason::Cost)) => raise("--max-cost USD"),
        (Status::Paused, Some(limit @ (Reason::Tokens | Reason::Requests))) => {
            raise(&format!("--max-{limit} N"))
        }
        (Status::Paused, Some(Reason::Time)) => {
            format!("go on with `subcontract resume {id} --max-time TIME`")
        }
        (Status::Paused | Status::Interrupted | Status::Cancelled, _) => {
            format!("go on with `subcontract resume {id}`")
        }
        (Status::Failed, Some(Reason::Script))
            if summary.failures.is_empty() && summary.usage.requests == 0 =>
        {
            format!(
                "mend the script or its --args, and run it again; `subcontract log {id}` shows how far it got"
            )
        }
        (Status::Failed, Some(Reason::Script)) if summary.failures.is_empty() => {
            format!("after an edit, `subcontract resume {id} --script FILE` reuses the finished calls")
        }
        (Status::Failed, _) if !summary.failures.is_empty() => {
            format!("`subcontract resume {id}` tries the failed calls again, with any higher limits")
        }
        (Status::Failed, _) if summary.kind == Kind::Run => {
            format!(
                "see `subcontract log {id}`; `subcontract resume {id}` tries again, and takes an edited --script"
            )
        }
        (Status::Failed, _) => format!(
            "see `subcontract log {id}`; `subcontract resume {id}` tries again, and `continue` gives it new words"
        ),
        _ if summary.waiting_on.is_some() => "it needs you: see `subcontract inbox`".into(),
        _ => format!("wait with `subcontract wait {id}`"),
    })
}
