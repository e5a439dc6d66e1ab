//! Approvals and questions: the agent waits on an inbox item.

use serde::Deserialize;
use subcontract_core::{Approvals, Id, Kind, Result, Tool, ToolResult, text};
use subcontract_store::{Answer, Item, ItemKind, Topic};

use super::Driver;
use super::calls::{Allowed, arguments};

const MAX_ITEM_BYTES: usize = 32 << 10;

impl Driver {
    /// `None` on a halt. The item stays open, and is found again by `origin`.
    pub(super) async fn approval(
        &mut self,
        origin: &str,
        subject: &str,
        text: String,
    ) -> Result<Option<Answer>> {
        // What a person approves, they must be able to read whole.
        if self.contract.authority.approvals == Approvals::Deny || text.len() > MAX_ITEM_BYTES {
            return Ok(Some(Answer::Denied));
        }
        self.await_answer(Item {
            subject: subject.into(),
            ..Item::new(&self.agent, origin, ItemKind::Approval, text)
        })
        .await
    }

    pub(super) async fn ask(&mut self, call: &Allowed) -> Result<Option<ToolResult>> {
        #[derive(Deserialize)]
        struct Arguments {
            question: String,
        }
        let Arguments { question } = arguments!(call);
        let addressee = self.parent_who_can_answer().await?;
        let unanswered = "Nobody can answer. Decide for yourself, and say in your report what you assumed.";
        if addressee.is_none() && self.contract.authority.approvals == Approvals::Deny {
            return Ok(Some(ToolResult::denied(unanswered)));
        }
        let question = text::clip(&question, MAX_ITEM_BYTES).into_owned();
        let answer = self
            .await_answer(Item {
                addressee,
                ..Item::new(&self.agent, &call.id, ItemKind::Question, question)
            })
            .await?;
        Ok(answer.map(|answer| match answer {
            Answer::Text(text) => ToolResult::ok(text),
            Answer::Approved => ToolResult::ok("Yes."),
            Answer::Denied => ToolResult::failed(unanswered),
        }))
    }

    async fn parent_who_can_answer(&self) -> Result<Option<Id>> {
        let Some(parent) = self.agent.parent else { return Ok(None) };
        let parent = self.runtime.store.read(move |tx| tx.agent(parent)).await?;
        let can_answer = parent.kind == Kind::Agent
            && !parent.status.is_at_rest()
            && self.runtime.contract(&parent).await?.tools.contains(&Tool::Send);
        Ok(can_answer.then_some(parent.id))
    }

    async fn await_answer(&mut self, item: Item) -> Result<Option<Answer>> {
        let reason = item.kind.reason();
        let (store, asker, origin) = (self.runtime.store.clone(), self.agent.clone(), item.origin.clone());
        // Whoever sees the item must also see that the agent waits.
        self.journal.set_status(subcontract_core::Status::Waiting, Some(reason), None);
        let open = move |commit: &mut super::journal::Commit| {
            match commit.item_with_origin(item.agent, &item.origin)? {
                Some(known) if known.answer.is_some() || known.addressee == item.addressee => {
                    return Ok(known.answer);
                }
                // It was resumed without the parent that it had asked.
                Some(known) => commit.withdraw_item(known.id)?,
                None if commit.is_granted(item.root, &item.subject)? => return Ok(Some(Answer::Approved)),
                None => {}
            }
            if let Some(parent) = item.addressee {
                if commit.agent(parent)?.status.is_at_rest() {
                    return Ok(Some(Answer::Denied));
                }
                let question = format!("{}\n\nIt waits for your answer: give it with `send`.", item.text);
                commit.post(parent, &super::talk::letter(&asker, "child", Some("request"), &question))?;
            }
            commit.insert_item(&item).map(|()| None)
        };
        let (agent, mut answer) = (self.agent.id, self.commit_with(open).await?);
        if answer.is_none() {
            answer = self.wait_for(reason, None, answer_of(store, agent, origin)).await?;
        }
        self.release_slot();
        if self.control.halt.is_none() {
            self.take_slot().await?;
        }
        Ok(answer.filter(|_| self.control.halt.is_none()))
    }
}

pub(super) async fn answer_of(store: subcontract_store::Store, agent: Id, origin: String) -> Result<Answer> {
    let look = move |tx: &subcontract_store::Tx| {
        Ok(tx.item_with_origin(agent, &origin)?.map_or(Some(Answer::Denied), |item| item.answer))
    };
    store.first(Topic::Control, agent, look).await
}
