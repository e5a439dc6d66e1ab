//! Results that fit a host's output cap, each with the way to what was left out.

use rmcp::model::{CallToolResult, ContentBlock, JsonObject};
use serde_json::{Value, json};
use subcontract_core::{Error, Reason, Result, Status, text};
use subcontract_runtime::{InboxItem, ItemKind, Problem, Summary};

/// A result is sent as text and again as structure. Both together stay under 25,000 tokens.
pub const RESULT_BYTES: usize = 20_000;
/// An agent's fixed fields, and the start of its report.
pub const LEAST_SHARE: usize = 1_500;
/// `more`, `next`, and what holds several agents together.
const FRAME_BYTES: usize = 450;
/// The fields that can be long, and so can be read in pages.
const LONG_FIELDS: [&str; 10] =
    ["report", "output", "error", "asks", "changes", "failures", "warnings", "logs", "kept", "apart"];

/// An agent, with what it asks of a person.
pub struct Seen {
    pub summary: Summary,
    pub item: Option<InboxItem>,
}

/// Some hosts show their model only the text, and some only the structure, so both hold everything.
pub fn structured(value: Value) -> CallToolResult {
    CallToolResult::structured(value)
}

pub fn plain(text: String) -> CallToolResult {
    CallToolResult::success(vec![ContentBlock::text(text)])
}

pub fn failure(error: &Error) -> CallToolResult {
    let message = text::clip(&error.message, RESULT_BYTES / 2).into_owned();
    CallToolResult::structured_error(json!(Problem::from(&Error { message, ..error.clone() })))
}

/// For a call that asked for this work to be done.
pub fn outcome(seen: &Seen) -> CallToolResult {
    let mut result = structured(seen.fitted(RESULT_BYTES));
    result.is_error = Some(matches!(seen.summary.status, Status::Failed | Status::Cancelled));
    result
}

/// `{"agents": […]}`. If there is no room for all, those that are ready come first, and `left_out` names the rest.
pub fn agents(mut all: Vec<Seen>) -> Value {
    let room = RESULT_BYTES - 11 * all.len();
    let shown = all.len().min(room / LEAST_SHARE);
    if shown < all.len() {
        all.sort_by_key(|seen| !(seen.summary.status.is_at_rest() || seen.item.is_some()));
    }
    let left_out = Vec::from_iter(all.split_off(shown).into_iter().map(|seen| seen.summary.id));
    let mut result = json!({"agents": Vec::from_iter(all.iter().map(|seen| seen.fitted(room / shown)))});
    if !left_out.is_empty() {
        result["left_out"] = json!(left_out);
        result["next"] = "`wait` with the ids in left_out gives them".into();
    }
    result
}

impl Seen {
    fn fields(&self) -> JsonObject {
        let Value::Object(mut fields) = json!(self.summary) else { unreachable!("a summary is an object") };
        fields.extend(self.item.as_ref().map(|item| ("asks".into(), item.text.as_str().into())));
        fields
    }

    /// Its object, with long fields shortened; `more` has the offset at which each goes on.
    pub fn fitted(&self, bytes: usize) -> Value {
        let (mut fields, mut more) = (self.fields(), JsonObject::new());
        shorten(&mut fields, &mut more, bytes - FRAME_BYTES);
        self.finished(fields, more)
    }

    /// Its object, with one field from `offset` on: text in its own place, and JSON as text in `page`.
    pub fn paged(&self, field: &str, offset: usize) -> Result<Value> {
        if !LONG_FIELDS.contains(&field) {
            return Err(Error::usage(format!("`field` must be one of: {}", LONG_FIELDS.join(", "))));
        }
        let (mut fields, mut more) = (self.fields(), JsonObject::new());
        let (place, whole) = match fields.get_mut(field).map(Value::take).unwrap_or_default() {
            Value::String(text) => (field, text),
            other => ("page", other.to_string()),
        };
        shorten(&mut fields, &mut more, LEAST_SHARE);
        let start = whole.ceil_char_boundary(offset);
        let page = head_within(&whole[start..], RESULT_BYTES - LEAST_SHARE - 2 * FRAME_BYTES);
        fields.insert(place.into(), page.into());
        if start + page.len() < whole.len() {
            more.insert(field.into(), (start + page.len()).into());
        }
        Ok(self.finished(fields, more))
    }

    fn finished(&self, mut fields: JsonObject, more: JsonObject) -> Value {
        let read_on = (!more.is_empty())
            .then(|| "`wait` with this id, and a field and offset from more, gives the rest".into());
        let next = Vec::from_iter(self.next_step().into_iter().chain(read_on)).join("; ");
        fields.extend((!more.is_empty()).then(|| ("more".into(), more.into())));
        fields.extend((!next.is_empty()).then(|| ("next".into(), next.into())));
        fields.into()
    }

    fn next_step(&self) -> Option<String> {
        let Summary { status, reason, changes, integrated, .. } = &self.summary;
        Some(match (&self.item, status, reason) {
            (Some(InboxItem { id, kind: ItemKind::Approval, .. }), ..) => {
                format!(
                    "only the user can allow this: ask them to run `subcontract approve {id}` or `subcontract deny {id}`, then `wait`"
                )
            }
            (Some(_), ..) => "`answer` the item in waiting_on, then `wait`".into(),
            _ if self.summary.needs_new_text => {
                "no text is typed twice: see `log`, then give `task` new text with `continue_from`".into()
            }
            (_, Status::Completed, _) if changes.is_empty() || *integrated => return None,
            (_, Status::Completed, _) => {
                "its changes are not in the user's files: `diff`, then `integrate` or `discard`".into()
            }
            (_, Status::Paused, Some(Reason::Cost | Reason::Tokens | Reason::Requests | Reason::Time)) => {
                "the result is partial: it met a limit, which `resume` or the user can raise".into()
            }
            (_, Status::Paused | Status::Cancelled, _) => "the result is partial: `resume` goes on".into(),
            (_, Status::Failed, _) => "`log` shows what happened, and `resume` tries again".into(),
            _ => "it has not finished: `wait` gives its result".into(),
        })
    }
}

/// Shares `bytes` out among the long fields: short ones stay whole, and the others get equal parts.
fn shorten(fields: &mut JsonObject, more: &mut JsonObject, bytes: usize) {
    let sized = |name: &'static str| Some((fields.get(name)?.to_string().len(), name));
    let mut long = Vec::from_iter(LONG_FIELDS.into_iter().filter_map(sized));
    let fixed = json!(fields).to_string().len() - long.iter().map(|(size, _)| size).sum::<usize>();
    let mut room = bytes.saturating_sub(fixed);
    long.sort_unstable();
    for (done, (size, name)) in long.iter().enumerate() {
        let share = (room / (long.len() - done)).max("null".len());
        room = room.saturating_sub(share.min(*size));
        if *size <= share {
            continue;
        }
        let value = &mut fields[*name];
        let offset = match value {
            // Part of an output would pass for the whole.
            Value::String(text) if *name != "output" => {
                text.truncate(head_within(text, share).len());
                text.len()
            }
            Value::Array(items) if *name != "output" => {
                items.truncate(fitting(items.iter(), share));
                0
            }
            _ => {
                value.take();
                0
            }
        };
        more.insert((*name).into(), offset.into());
    }
}

/// How many of the first items fit into `bytes` of JSON.
pub fn fitting<T: serde::Serialize>(items: impl Iterator<Item = T>, bytes: usize) -> usize {
    let mut used = 0;
    let fits = |item: &T| {
        used += json!(item).to_string().len() + 1;
        used <= bytes
    };
    items.take_while(fits).count()
}

/// The start of `text` that takes at most `bytes` once it is escaped for JSON.
pub fn head_within(text: &str, bytes: usize) -> &str {
    let mut used = 0;
    let overflows = |letter: char| {
        used += match letter {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..' ' => 6,
            _ => letter.len_utf8(),
        };
        used > bytes
    };
    &text[..text.find(overflows).unwrap_or(text.len())]
}
