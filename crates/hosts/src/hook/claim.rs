//! Whether a conversation was given a context, as against merely mentioning one.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use subcontract_core::{Context, Environment, Result, text};
use subcontract_runtime::{CONTEXT_LABEL, Caller, ContextStatus, HOST_KEY_LABEL, MAX_PROMPT_BYTES, Runtime};

use super::payload::{self, CONTEXT_FIELD, Event, Payload};
use super::{guard, shell};
use crate::setup::Host;

/// Claude Code writes a transcript about every 100 ms, so a very quick model can be ahead of it.
/// A transcript that is not there by then is not coming.
const TRANSCRIPT_IS_LOST: Duration = Duration::from_secs(10);
const TRANSCRIPT_PAUSE: Duration = Duration::from_millis(10);
const TRANSCRIPT_TRIES: u32 = 200;
const RECORDS: &str = "children";
/// A host can take a conversation up again, and its child must still be refused then.
const RECORD_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Claim {
    /// As given: it may be no id at all.
    pub context: String,
    pub host_key: Option<String>,
    pub child: String,
    pub native_id: String,
    /// It is a child's child, held to the same contract.
    pub is_inherited: bool,
}

/// A context's id, and a host key.
type Given = (String, Option<String>);

pub fn find(host: Host, environment: &Environment, payload: &Payload) -> Result<Option<Claim>> {
    let (session, agent) = (payload.text("session_id").unwrap_or_default(), payload.text("agent_id"));
    let top = format!("{}:{session}", host.name());
    let child = agent.map_or(top.clone(), |agent| format!("{top}:{agent}"));
    let claim = |(context, host_key): Given, child: &str, is_inherited| {
        let native_id = agent.unwrap_or(session).to_owned();
        Claim { context, host_key, child: child.to_owned(), native_id, is_inherited }
    };
    if agent.is_some()
        && let Some(given) = recall(&record(environment, &top))?
    {
        return Ok(Some(claim(given, &top, true)));
    }
    let record = record(environment, &child);
    let known = recall(&record)?;
    let key = environment.variable("SUBCONTRACT_HOST_KEY").map(str::to_owned);
    let named = environment.variable("SUBCONTRACT_CONTEXT").or(payload.text(CONTEXT_FIELD));
    let prompted = payload.text("prompt").filter(|_| payload.event == Some(Event::UserPromptSubmit));
    let prompted = prompted.filter(|prompt| {
        // A person may paste the lines, for the main conversation to hand on.
        agent.is_some()
            || prompt.trim_start().starts_with(CONTEXT_LABEL) && (known.is_some() || !is_under_way(payload))
    });
    let given = (named.map(|id| (id.to_owned(), key)))
        .or_else(|| in_lines(prompted?))
        .or_else(|| known.clone())
        .or_else(|| in_lines(&first_prompt(host, payload)?))
        .or_else(|| agent.and_then(|_| in_bind_command(payload)));
    let Some(given) = given else {
        // Not recorded: whose words these are is unknown.
        return Ok(in_lines(&payload.wreck).map(|given| claim(given, &child, false)));
    };
    let is_outside = environment.variable("SUBCONTRACT_AGENT").is_none();
    if is_outside && !session.is_empty() && known.as_ref() != Some(&given) {
        remember(&record, &given).or_system(|| format!("cannot write {}", record.display()))?;
    } else if known.is_some() {
        // For `forget_children`, which is only housekeeping.
        File::open(&record).and_then(|file| file.set_modified(SystemTime::now())).ok();
    }
    Ok(Some(claim(given, &child, false)))
}

/// Not in the store, so that a child is known for one also when its id is bad or the store is broken.
fn record(environment: &Environment, child: &str) -> PathBuf {
    environment.state_folder.join(RECORDS).join(text::digest(child))
}

/// Removes the records of children whose context is closed, and that have long been silent. Without its record a
/// child is not guarded, and a context that this store lacks may be open in another.
pub async fn forget_children(runtime: &Runtime, caller: &Caller) -> Result<()> {
    let records = fs::read_dir(runtime.environment().state_folder.join(RECORDS));
    for record in records.into_iter().flatten().flatten().map(|entry| entry.path()) {
        let silence =
            record.metadata().and_then(|record| record.modified()).ok().and_then(|at| at.elapsed().ok());
        if silence.is_none_or(|silence| silence < RECORD_LIFE) {
            continue;
        }
        let Ok(Some((context, _))) = recall(&record) else { continue };
        let is_over = match runtime.contexts().status(caller, &context).await {
            Ok(context) => context.status == ContextStatus::Closed,
            // `gc` leaves only the row of a context that has ended.
            Err(_) => runtime.id(caller, &context).await.is_ok(),
        };
        if is_over {
            fs::remove_file(&record).or_system(|| format!("cannot remove {}", record.display()))?;
        }
    }
    Ok(())
}

fn recall(record: &Path) -> Result<Option<Given>> {
    let read = || {
        let cannot_read = || format!("cannot read {}", record.display());
        serde_json::from_slice(&fs::read(record).or_system(cannot_read)?).or_system(cannot_read)
    };
    record.exists().then(read).transpose()
}

fn remember(record: &Path, given: &Given) -> std::io::Result<()> {
    let folder = record.parent().expect("a record is in a folder");
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(&serde_json::to_vec(given)?)?;
    new.persist(record).map(drop).map_err(|error| error.error)
}

fn in_lines(prompt: &str) -> Option<Given> {
    let value = |label: &str| {
        let rest = prompt.lines().find_map(|line| undecorated(line).strip_prefix(label))?;
        let is_end = |letter: char| letter.is_whitespace() || "`*\"'<".contains(letter);
        Some(text::head(rest.split(is_end).find(|word| !word.is_empty()).unwrap_or_default(), 512).to_owned())
    };
    Some((value(CONTEXT_LABEL)?, value(HOST_KEY_LABEL)))
}

/// A model may hand the lines on as a quotation, a list, code or an element.
fn undecorated(line: &str) -> &str {
    let line = line.trim_start_matches(|letter: char| letter.is_whitespace() || ">-*`\"'".contains(letter));
    line.strip_prefix('<').and_then(|tag| tag.split_once('>')).map_or(line, |(_, rest)| rest.trim_start())
}

/// The last resort, where the host does not let us see a child's prompt.
fn in_bind_command(payload: &Payload) -> Option<Given> {
    shell::commands(&guard::script(payload)?).iter().find_map(|command| {
        match (command.program(), &guard::our_operands(command.arguments())[..]) {
            ("subcontract", ["context", "bind", id, key]) => Some((id.to_string(), Some(key.to_string()))),
            _ => None,
        }
    })
}

fn head_of(path: &Path) -> Option<impl BufRead> {
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    Some(BufReader::new(file.take(2 * MAX_PROMPT_BYTES as u64)))
}

/// Whether the conversation has had a reply.
fn is_under_way(payload: &Payload) -> bool {
    let transcript = payload.text("transcript_path").and_then(|path| head_of(Path::new(path)));
    let mut lines = transcript.into_iter().flat_map(BufRead::lines).map_while(Result::ok);
    payload.fields["under_way"] == true || lines.any(|line| line.contains(r#""role":"assistant""#))
}

/// Claude Code shows a child's prompt to no hook of that child, but it opens the child's transcript.
fn first_prompt(host: Host, payload: &Payload) -> Option<String> {
    let name = format!("agent-{}.jsonl", payload.text("agent_id").filter(|_| host == Host::ClaudeCode)?);
    let beside =
        || Some(Path::new(payload.text("transcript_path")?).with_extension("").join("subagents").join(name));
    let path = payload.text("agent_transcript_path").map(PathBuf::from).or_else(beside)?;
    let started = path.with_extension("meta.json").metadata().and_then(|meta| meta.modified());
    let is_young = started.is_ok_and(|time| time.elapsed().unwrap_or_default() < TRANSCRIPT_IS_LOST);
    let is_coming = payload.event == Some(Event::PreToolUse) && is_young;
    let first_line = || {
        let mut line = String::new();
        head_of(&path)?.read_line(&mut line).ok()?;
        payload::parse(&line)
    };
    let mut first = first_line();
    for _ in 0..TRANSCRIPT_TRIES {
        if first.is_some() || !is_coming {
            break;
        }
        std::thread::sleep(TRANSCRIPT_PAUSE);
        first = first_line();
    }
    let content = &first?["message"]["content"];
    let blocks = content.as_array().into_iter().flatten().map(|block| &block["text"]);
    Some(Vec::from_iter(blocks.chain([content]).filter_map(|text| text.as_str())).join("\n"))
}
