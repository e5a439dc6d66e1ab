//! The SQL store: journals, claims, the ledger, mail and the inbox. `migrations/` explains the model.

#[macro_use]
mod sql;

mod agents;
mod bells;
mod claims;
mod contexts;
mod copy;
mod councils;
mod database;
mod deadlocks;
mod inbox;
mod journal;
mod ledger;
mod listing;
mod locks;
mod mail;
mod placements;
mod postgres;
mod sessions;
mod sqlite;
mod store;
mod totals;
mod transaction;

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
pub use placements::{Wakeup, fleet};
pub use sessions::Session;
pub use sql::{Timestamp, Tx};
pub use store::Store;
pub use totals::Totals;
