//! The SQL store: journals, claims, the ledger, mail and the inbox. `migrations/` explains the model.

#[macro_use]
mod sql;

mod agents;
mod bells;
mod claims;
mod contexts;
mod councils;
mod deadlocks;
mod inbox;
mod journal;
mod ledger;
mod listing;
mod mail;
mod schema;
mod sessions;
mod store;

pub use agents::{Agent, Identity, Remains};
pub use bells::{Listener, Topic};
pub use claims::Claim;
pub use contexts::{ContextStatus, ContextTerms, Dispatch, HostContext};
pub use councils::{Council, Note, Seat};
pub use inbox::{Answer, Item, ItemKind};
pub use journal::Record;
pub use ledger::{Grouping, Spend};
pub use listing::Filter;
pub use mail::Letter;
pub use sessions::Session;
pub use sql::{Timestamp, Tx};
pub use store::Store;
