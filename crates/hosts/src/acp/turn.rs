//! Translates one turn's messages into the runtime's updates.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{
    ContentBlock, MessageId, NoticeSeverity, PermissionOptionKind, PromptResponse, RequestPermissionOutcome,
    RequestPermissionRequest, RequestPermissionResponse, SelectedPermissionOutcome, SessionUpdate,
    StopReason, ToolCall, ToolCallContent, ToolCallId, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use serde_json::json;
use subcontract_core::{Error, Money, Observation, Result, Stop, Tool, Usage};
use subcontract_runtime::executor::{Permission, TurnEnd, Update};
use tokio::sync::{mpsc, oneshot};

use super::connection::Incoming;
use super::quirks;

const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub(super) struct Turn {
    updates: mpsc::Sender<Update>,
    /// What it has said since its last call.
    message: String,
    /// A change of it begins a new paragraph.
    message_id: Option<MessageId>,
    /// What it said before that, which is its report if it says no more.
    last_message: String,
    /// Those that have not finished, and whether the runtime has been told of each.
    calls: HashMap<ToolCallId, (ToolCall, bool)>,
}

impl Turn {
    pub fn new(updates: mpsc::Sender<Update>) -> Self {
        Self {
            updates,
            message: String::new(),
            message_id: None,
            last_message: String::new(),
            calls: HashMap::new(),
        }
    }

    async fn send(&self, update: Update) {
        // A driver that has stopped listening is ending the program.
        self.updates.send(update).await.ok();
    }

    /// `cost` is what the session has cost so far.
    pub async fn take(&mut self, incoming: Incoming, cost: &mut Money) {
        let update = match incoming {
            Incoming::Update(update) => *update,
            Incoming::Permission(request, responder) => {
                responder.respond(RequestPermissionResponse::new(self.decide(*request).await)).ok();
                return;
            }
        };
        match update {
            SessionUpdate::AgentMessageChunk(chunk) if self.message.len() < MAX_MESSAGE_BYTES => {
                let earlier = chunk
                    .message_id
                    .and_then(|id| self.message_id.replace(id.clone()).filter(|old| *old != id));
                if earlier.is_some() && !self.message.is_empty() {
                    self.message.push_str("\n\n");
                }
                self.message.push_str(words(&chunk.content));
            }
            SessionUpdate::ToolCall(call) => self.note_call(call.into(), false).await,
            SessionUpdate::ToolCallUpdate(update) => self.note_call(update, false).await,
            SessionUpdate::Plan(plan) => {
                let steps = plan.entries.iter().map(|step| {
                    format!("- {} ({})", step.content, json!(step.status).as_str().unwrap_or_default())
                });
                let text = format!("Plan:\n{}", Vec::from_iter(steps).join("\n"));
                self.send(Update::Observed(Observation::Said { text })).await;
            }
            SessionUpdate::Notice(notice) if notice.severity != NoticeSeverity::Info => {
                self.send(Update::Warning(notice.title)).await;
            }
            SessionUpdate::UsageUpdate(usage) => {
                let Some(total) = usage.cost.filter(|total| total.currency.eq_ignore_ascii_case("USD"))
                else {
                    return;
                };
                let total = Money::from_usd(total.amount);
                // A total that has fallen has been counted anew since the program's start.
                let more = Money(total.0.checked_sub(std::mem::replace(cost, total).0).unwrap_or(total.0));
                self.send(Update::Spent(Usage { cost: Some(more), ..Usage::default() })).await;
            }
            _ => {}
        }
    }

    /// A call is first named and then filled in, so it is reported once it has its arguments or runs.
    async fn note_call(&mut self, update: ToolCallUpdate, is_due: bool) {
        let id = update.tool_call_id;
        let (mut call, mut is_reported) =
            self.calls.remove(&id).unwrap_or_else(|| (ToolCall::new(id.clone(), ""), false));
        call.update(update.fields);
        let has_arguments = call.raw_input.as_ref().is_some_and(|input| *input != json!({}));
        let tool = json!(call.kind).as_str().unwrap_or("other").to_owned();
        if !is_reported && (is_due || has_arguments || call.status != ToolCallStatus::Pending) {
            self.flush().await;
            let arguments = json!({"description": call.title, "input": call.raw_input});
            self.send(Update::Observed(Observation::Called {
                id: id.to_string(),
                tool: tool.clone(),
                arguments,
            }))
            .await;
            is_reported = true;
        }
        if !matches!(call.status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            self.calls.insert(id, (call, is_reported));
            return;
        }
        let (text, failed) = (result_of(&call), call.status == ToolCallStatus::Failed);
        self.send(Update::Observed(Observation::Finished { id: id.to_string(), tool, text, failed })).await;
    }

    async fn decide(&mut self, request: RequestPermissionRequest) -> RequestPermissionOutcome {
        let id = request.tool_call.tool_call_id.clone();
        self.note_call(request.tool_call, true).await;
        let mut decision = Ok(false);
        if let Some((call, _)) = self.calls.get(&id) {
            let (mut permission, (answer, decided)) = (permission(call), oneshot::channel());
            permission.tool.take_if(|_| quirks::is_mcp_call(request.meta.as_ref()));
            self.send(Update::Permission(permission, answer)).await;
            decision = decided.await;
        }
        // "Always" would let the next one by unasked, so it is never chosen.
        let wanted = match decision {
            Ok(true) => PermissionOptionKind::AllowOnce,
            Ok(false) => PermissionOptionKind::RejectOnce,
            Err(_) => return RequestPermissionOutcome::Cancelled,
        };
        let option = request.options.into_iter().find(|option| option.kind == wanted);
        option.map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id))
        })
    }

    pub async fn flush(&mut self) {
        let text = std::mem::take(&mut self.message);
        if !text.trim().is_empty() {
            self.last_message.clone_from(&text);
            self.send(Update::Observed(Observation::Said { text })).await;
        }
    }

    pub async fn end(mut self, response: PromptResponse) -> Result<TurnEnd> {
        let stop = match response.stop_reason {
            StopReason::EndTurn => Some(Stop::End),
            StopReason::MaxTokens => Some(Stop::Length),
            StopReason::MaxTurnRequests => Some(Stop::Pause),
            StopReason::Refusal => Some(Stop::Refusal),
            _ => None,
        };
        if stop.is_none() {
            self.flush().await;
        }
        // Programs differ on whether input holds cached tokens and output holds thoughts; the total holds all.
        let usage = response.usage.map(|used| {
            let (cached, cache_write) = (used.cached_read_tokens, used.cached_write_tokens);
            let most_input = used
                .input_tokens
                .saturating_add(cached.unwrap_or(0))
                .saturating_add(cache_write.unwrap_or(0));
            let input =
                used.total_tokens.saturating_sub(used.output_tokens).clamp(used.input_tokens, most_input);
            let output = used.total_tokens.saturating_sub(input).max(used.output_tokens);
            Usage { input: Some(input), output: Some(output), cached, cache_write, ..Usage::default() }
        });
        if let Some(failure) = quirks::failure(response.meta.as_ref()) {
            self.flush().await;
            self.send(Update::Spent(usage.unwrap_or_default())).await;
            return Err(Error::system(format!("the program's turn failed: {failure}")));
        }
        let text = if self.message.trim().is_empty() { self.last_message } else { self.message };
        Ok(TurnEnd { stop, text, usage: usage.unwrap_or_default() })
    }
}

fn words(content: &ContentBlock) -> &str {
    match content {
        ContentBlock::Text(text) => &text.text,
        _ => "",
    }
}

fn result_of(call: &ToolCall) -> String {
    let parts = call.content.iter().filter_map(|part| match part {
        ToolCallContent::Content(content) => Some(words(&content.content).to_owned()),
        ToolCallContent::Diff(diff) => Some(format!("Changed {}.", diff.path.display())),
        _ => None,
    });
    let raw =
        || call.raw_output.as_ref().map(|raw| raw.as_str().map_or_else(|| raw.to_string(), str::to_owned));
    Some(Vec::from_iter(parts).join("\n")).filter(|text| !text.is_empty()).or_else(raw).unwrap_or_default()
}

fn permission(call: &ToolCall) -> Permission {
    let tool = match call.kind {
        ToolKind::Read | ToolKind::Think => Some(Tool::Read),
        ToolKind::Search => Some(Tool::Grep),
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move => Some(Tool::Edit),
        ToolKind::Execute => Some(Tool::Bash),
        ToolKind::Fetch => Some(Tool::Fetch),
        _ => None,
    };
    let diffs = call.content.iter().filter_map(|part| match part {
        ToolCallContent::Diff(diff) => Some(diff.path.clone()),
        _ => None,
    });
    let paths = call.locations.iter().map(|location| location.path.clone()).chain(diffs).collect();
    let input = call.raw_input.as_ref().map(|input| format!(" {input}")).unwrap_or_default();
    Permission { tool, paths, text: format!("{}{input}", call.title) }
}
