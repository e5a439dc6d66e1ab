//! Approvals and questions.

use serde::{Deserialize, Serialize};
use subcontract_core::{Id, Reason, Result, named_enum};

use crate::sql::{FromRow, Json, Parameters, Row, Timestamp, Tx};
use crate::{Identity, Topic};

named_enum! {
    pub enum ItemKind: "kind of item" {
        Approval = "approval",
        Question = "question",
    }
}
text_columns!(ItemKind => name);

impl ItemKind {
    pub fn reason(self) -> Reason {
        match self {
            Self::Approval => Reason::Approval,
            Self::Question => Reason::Question,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Approved,
    Denied,
    Text(String),
}

#[derive(Clone, Debug)]
pub struct Item {
    pub id: Id,
    pub agent: Id,
    pub root: Id,
    /// The call that asks.
    pub origin: String,
    pub kind: ItemKind,
    /// What an approval for the whole tree covers; empty if there can be none.
    pub subject: String,
    /// The parent; `None` for a person.
    pub addressee: Option<Id>,
    pub text: String,
    pub created_at: Timestamp,
    pub answer: Option<Answer>,
}

impl Item {
    /// For a person, and for this one occasion.
    pub fn new(asker: &Identity, origin: &str, kind: ItemKind, text: String) -> Self {
        Self {
            id: Id::random(),
            agent: asker.id,
            root: asker.root,
            origin: origin.to_owned(),
            kind,
            subject: String::new(),
            addressee: None,
            text,
            created_at: Timestamp::now(),
            answer: None,
        }
    }
}

impl FromRow for Item {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            agent: row.take()?,
            root: row.take()?,
            origin: row.take()?,
            kind: row.take()?,
            subject: row.take()?,
            addressee: row.take()?,
            text: row.take()?,
            created_at: row.take()?,
            answer: row.optional_json()?,
        })
    }
}

impl Tx<'_> {
    fn items_where(&self, condition: &str, parameters: Parameters) -> Result<Vec<Item>> {
        let columns = "id, agent, root, origin, kind, subject, addressee, text, created_at, answer";
        self.all(&format!("SELECT {columns} FROM inbox WHERE {condition} ORDER BY created_at"), parameters)
    }

    pub fn insert_item(&self, item: &Item) -> Result<()> {
        let Item { id, agent, root, origin, kind, subject, addressee, text, created_at, .. } = item;
        self.execute(
            "INSERT INTO inbox VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, NULL)",
            &[id, agent, root, origin, kind, subject, addressee, text, created_at],
        )?;
        self.ring_above(item)
    }

    pub fn answer_item(&self, item: &Item, answer: &Answer) -> Result<()> {
        self.execute("UPDATE inbox SET answer = ?2 WHERE id = ?1", &[&item.id, &Json(answer)])?;
        self.ring(Topic::Control, item.agent);
        self.ring_above(item)
    }

    /// A child that the user resumed by itself may still be at work when its parent comes to rest.
    pub(crate) fn decline_questions_to(&self, parent: Id) -> Result<()> {
        let condition =
            "answer IS NULL AND root = (SELECT root FROM agents WHERE id = ?1) AND addressee = ?1";
        for item in self.items_where(condition, &[&parent])? {
            let asker = self.agent(item.agent)?;
            if asker.halt.is_none() && !asker.status.is_at_rest() {
                self.answer_item(&item, &Answer::Denied)?;
            }
        }
        Ok(())
    }

    fn ring_above(&self, item: &Item) -> Result<()> {
        self.ancestry(item.agent)?.into_iter().for_each(|agent| self.ring(Topic::Status, agent));
        Ok(())
    }

    pub fn withdraw_item(&self, item: Id) -> Result<()> {
        self.execute("DELETE FROM inbox WHERE id = ?1", &[&item])
    }

    /// For an agent whose open calls were abandoned.
    pub fn withdraw_items(&self, agent: Id) -> Result<()> {
        self.execute("DELETE FROM inbox WHERE agent = ?1 AND answer IS NULL", &[&agent])
    }

    pub fn item_with_origin(&self, agent: Id, origin: &str) -> Result<Option<Item>> {
        Ok(self.items_where("agent = ?1 AND origin = ?2", &[&agent, &origin])?.pop())
    }

    pub fn items_with_prefix(&self, prefix: &str) -> Result<Vec<Item>> {
        self.items_where("id >= ?1 AND id < ?2", &[&prefix, &format!("{prefix}~")])
    }

    /// Of one tree, or of all. Oldest first.
    pub fn open_items(&self, root: Option<Id>) -> Result<Vec<Item>> {
        match root {
            Some(root) => self.items_where("answer IS NULL AND root = ?1", &[&root]),
            None => self.items_where("answer IS NULL", &[]),
        }
    }

    pub fn grant(&self, root: Id, subject: &str) -> Result<()> {
        self.execute("INSERT INTO grants VALUES (?1, ?2) ON CONFLICT DO NOTHING", &[&root, &subject])
    }

    pub fn is_granted(&self, root: Id, subject: &str) -> Result<bool> {
        self.one("SELECT count(*) FROM grants WHERE root = ?1 AND subject = ?2", &[&root, &subject])
    }
}
