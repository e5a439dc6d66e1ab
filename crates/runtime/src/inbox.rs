//! Where a person answers agents.

use schemars::JsonSchema;
use serde::Serialize;
use subcontract_core::{Error, Id, Kind, Result, Status};
use subcontract_store::{Agent, Answer, Item, ItemKind, Topic, Tx};

use crate::caller::{Access, id_prefix, only};
use crate::summary::timestamp;
use crate::{Caller, Runtime};

/// An approval or a question that waits for a person.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct InboxItem {
    pub id: Id,
    pub agent: Id,
    pub role: String,
    pub kind: ItemKind,
    pub text: String,
    pub created_at: String,
}

/// The oldest item with which the agent or a descendant waits for a person.
pub(crate) fn waiting_on(tx: &Tx, agent: &Agent) -> Result<Option<Item>> {
    if agent.status.is_at_rest() {
        return Ok(None);
    }
    for item in tx.open_items(Some(agent.root))?.into_iter().filter(|item| item.addressee.is_none()) {
        if tx.ancestry(item.agent)?.contains(&agent.id) && !tx.agent(item.agent)?.status.is_at_rest() {
            return Ok(Some(item));
        }
    }
    Ok(None)
}

/// A run does nothing but wait for its calls and its checkpoints.
pub(crate) fn only_waits(agent: &Agent) -> bool {
    agent.status == Status::Waiting || agent.kind == Kind::Run && agent.status == Status::Running
}

fn shown(item: Item, asker: &Agent) -> InboxItem {
    let Item { id, agent, kind, text, created_at, .. } = item;
    InboxItem { id, agent, role: asker.role.clone(), kind, text, created_at: timestamp(created_at) }
}

impl Runtime {
    /// What waits for a person, oldest first.
    pub async fn inbox(&self, caller: &Caller) -> Result<Vec<InboxItem>> {
        let caller = caller.clone();
        let list = move |tx: &Tx| {
            let mut items = Vec::new();
            for item in tx.open_items(None)?.into_iter().filter(|item| item.addressee.is_none()) {
                let asker = tx.agent(item.agent)?;
                items.extend(caller.check(tx, &asker, Access::Act).is_ok().then(|| shown(item, &asker)));
            }
            Ok(items)
        };
        self.store.read(list).await
    }

    /// Waits until the agent or a descendant needs a person for something other than `handled`.
    pub async fn next_item(&self, id: Id, handled: Option<Id>) -> Result<InboxItem> {
        let look = move |tx: &Tx| {
            let item = waiting_on(tx, &tx.agent(id)?)?.filter(|item| Some(item.id) != handled);
            item.map(|item| tx.agent(item.agent).map(|asker| shown(item, &asker))).transpose()
        };
        self.store.first(Topic::Status, id, look).await
    }

    /// With `for_tree`, all that the tree asks for of this kind is approved, now and later.
    pub async fn approve(&self, caller: &Caller, item: &str, for_tree: bool) -> Result<InboxItem> {
        self.decide(caller, item, Answer::Approved, for_tree).await
    }

    /// Refuses what the item asks for. The agent is told, and goes on.
    pub async fn deny(&self, caller: &Caller, item: &str) -> Result<InboxItem> {
        self.decide(caller, item, Answer::Denied, false).await
    }

    /// Answers a question. It never resolves an approval.
    pub async fn answer(&self, caller: &Caller, item: &str, text: &str) -> Result<InboxItem> {
        crate::mail::check_text("answer", text)?;
        self.decide(caller, item, Answer::Text(text.to_owned()), false).await
    }

    async fn decide(&self, caller: &Caller, item: &str, answer: Answer, for_tree: bool) -> Result<InboxItem> {
        let (caller, prefix) = (caller.clone(), id_prefix(item)?);
        let decide = move |tx: &Tx| {
            let item = only(tx.items_with_prefix(&prefix)?, "inbox item", &prefix, "inbox")?;
            let (id, asker) = (item.id, tx.agent(item.agent)?);
            caller.check(tx, &asker, Access::Act)?;
            if item.kind == ItemKind::Approval && matches!(answer, Answer::Text(_)) {
                return Err(Error::usage(format!("{id} asks for an approval, which only a person can give"))
                    .hint(format!("run `subcontract approve {id}` or `subcontract deny {id}`")));
            }
            match &item.answer {
                None => tx.answer_item(&item, &answer)?,
                Some(known) if *known == answer => {}
                Some(_) => return Err(Error::conflict(format!("{id} has been answered otherwise already"))),
            }
            if for_tree && !item.subject.is_empty() {
                tx.grant(item.root, &item.subject)?;
                let alike =
                    tx.open_items(Some(item.root))?.into_iter().filter(|other| other.subject == item.subject);
                alike.into_iter().try_for_each(|other| tx.answer_item(&other, &answer))?;
            }
            Ok(shown(item, &asker))
        };
        self.store.write(decide).await
    }
}
