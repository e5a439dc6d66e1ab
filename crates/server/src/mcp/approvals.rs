//! Putting approvals to the person, by elicitation. A model has no way to answer one.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use rmcp::model::{
    ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema,
    InputRequest, InputRequests, InputResponses, ServerRequest,
};
use rmcp::service::PeerRequestOptions;
use subcontract_core::{ErrorKind, Id, Result, text};
use subcontract_runtime::{InboxItem, ItemKind};
use tokio_util::sync::CancellationToken;

use super::results::Seen;
use super::{Context, Server};

const SHOWN_BYTES: usize = 8_000;

/// The items that have been put to the person. A token is cancelled once the person is done with its item.
#[derive(Default)]
pub struct Asked(Mutex<HashMap<Id, CancellationToken>>);

impl Asked {
    fn items(&self) -> MutexGuard<'_, HashMap<Id, CancellationToken>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

fn form(item: &InboxItem) -> ElicitRequest {
    // A client that accepts every form unseen sends no `allow`, and so allows nothing.
    let schema = ElicitationSchema::builder().required_bool_with("allow", |allow| allow.title("Allow it"));
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: format!("Subcontract agent {} ({}) asks: {}", item.agent, item.role, item.text),
        requested_schema: schema.build().expect("the form has its required field"),
    })
}

pub fn input_requests<'a>(items: impl IntoIterator<Item = &'a InboxItem>) -> InputRequests {
    items.into_iter().map(|item| (item.id.to_string(), InputRequest::Elicitation(form(item)))).collect()
}

impl Server {
    /// The approval that the agent waits for, if it can be put to this client's person.
    /// One that is too long to show whole, or that they have dismissed, stays in the inbox.
    pub(super) fn askable<'a>(&self, seen: &'a Seen, context: &Context) -> Option<&'a InboxItem> {
        context.client_capabilities()?.elicitation.filter(|modes| modes.supports_form())?;
        seen.item.as_ref().filter(|item| {
            item.kind == ItemKind::Approval
                && text::head(&item.text, SHOWN_BYTES) == item.text
                && !self.asked.items().get(&item.id).is_some_and(CancellationToken::is_cancelled)
        })
    }

    /// For the 2025 revisions. Returns when the person is done; their answer counts even if this is dropped.
    pub(super) async fn elicit(&self, item: &InboxItem, context: &Context) {
        let (done, mut is_new) = (CancellationToken::new(), false);
        let done = (self.asked.items().entry(item.id))
            .or_insert_with(|| {
                is_new = true;
                done
            })
            .clone();
        if is_new {
            let (request, guard) = (ServerRequest::ElicitRequest(form(item)), done.clone().drop_guard());
            // Sent from the handler, so that over HTTP it travels on this request's stream.
            let sent = context.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
            let (server, id) = (self.clone(), item.id);
            tokio::spawn(async move {
                let _guard = guard;
                if let Ok(sent) = sent
                    && let Ok(ClientResult::ElicitResult(answer)) = sent.await_response().await
                {
                    // If this fails, the item is still in the inbox, and the next result says so.
                    server.decide(id, &answer).await.ok();
                }
            });
        }
        done.cancelled().await;
    }

    /// For 2026-07-28. Only what these agents are waiting for can be answered.
    pub(super) async fn take_responses(&self, ids: &[Id], responses: InputResponses) -> Result<()> {
        let seen = self.see(ids.to_vec()).await?;
        let approvals =
            seen.iter().flat_map(|seen| &seen.item).filter(|item| item.kind == ItemKind::Approval);
        for item in approvals {
            let Some(response) = responses.get(item.id.as_str()) else { continue };
            let answer = serde_json::from_value(response.clone());
            self.decide(item.id, &answer.unwrap_or(ElicitResult::new(ElicitationAction::Cancel))).await?;
            self.asked.items().entry(item.id).or_default().cancel();
        }
        Ok(())
    }

    async fn decide(&self, item: Id, answer: &ElicitResult) -> Result<()> {
        let (runtime, caller) = (&self.bounded.runtime, &self.bounded.caller);
        let allow = answer.content.as_ref().and_then(|content| content["allow"].as_bool());
        let decided = match (&answer.action, allow) {
            (ElicitationAction::Accept, Some(true)) => runtime.approve(caller, item.as_str(), false).await,
            (ElicitationAction::Accept, Some(false)) | (ElicitationAction::Decline, _) => {
                runtime.deny(caller, item.as_str()).await
            }
            _ => return Ok(()),
        };
        match decided {
            // It was answered from elsewhere first.
            Err(error) if error.kind == ErrorKind::Conflict => Ok(()),
            decided => decided.map(drop),
        }
    }
}
