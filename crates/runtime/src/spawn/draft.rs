//! An agent between its terms and the store, and what can still refuse it there.

use subcontract_core::{Contract, Entry, Error, Id, Limits, Result, State};
use subcontract_store::{Identity, Tx};

use super::locks;
use crate::caller::checked_name;
use crate::lineage::Cut;
use crate::resolve::{Resolved, shares_prefix};
use crate::terms::checked_owner;
use crate::worker::Handover;
use crate::{Brief, Caller, prompt};

const RESERVED_NAMES: [&str; 3] = ["parent", "siblings", "council"];

/// An agent that is ready to be stored.
#[derive(Clone)]
pub(crate) struct Draft {
    pub identity: Identity,
    pub contract: Contract,
    pub limits: Limits,
    /// How its journal begins. The last is the assignment.
    pub entries: Vec<Entry>,
}

impl Draft {
    pub(super) fn new(
        caller: &Caller,
        brief: &Brief,
        resolved: Resolved,
        limits: Limits,
        cut: Option<&Cut>,
    ) -> Result<Self> {
        let Resolved { contract, digest, warnings, .. } = resolved;
        let name = brief
            .name
            .as_deref()
            .map(|name| checked_name("agent", &name.trim().replace(' ', "-")))
            .transpose()?;
        if name.as_ref().is_some_and(|name| RESERVED_NAMES.contains(&&*name.to_ascii_lowercase())) {
            return Err(Error::usage(format!(
                "an agent cannot be named any of: {}",
                RESERVED_NAMES.join(", ")
            )));
        }
        let identity = Identity {
            key: brief.key.clone(),
            owner: brief.owner.as_deref().map(checked_owner).transpose()?,
            name,
            forked_from: cut.map(|cut| cut.source),
            fork_position: cut.map_or(0, |cut| cut.position),
            stands_for: cut.and_then(|cut| cut.stands_for),
            ..caller.new_root(Id::random(), brief.title(), &contract, digest)
        };
        let source = cut.map(|cut| &*cut.contract);
        let parts = [
            prompt::background(&contract, source),
            prompt::own_terms(&contract, cut.is_some_and(|cut| cut.is_announced)),
        ];
        let preamble = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n");
        let forked = cut.map(|cut| Entry::Forked {
            from: cut.source,
            keeps_prefix: !cut.has_other_prefix && shares_prefix(&contract, &cut.contract),
        });
        let warned = warnings.into_iter().map(|text| Entry::Warned { text });
        let assigned = Entry::Assigned { preamble, prompt: brief.prompt.clone(), limits };
        Ok(Self {
            identity,
            contract,
            limits,
            entries: forked.into_iter().chain(warned).chain([assigned]).collect(),
        })
    }

    /// The inner error is a refusal, after which nothing has been written.
    pub fn store(self, tx: &Tx, handover: &mut Handover) -> Result<Result<Id>> {
        if let Some(refusal) = self.refusal(tx)? {
            return Ok(Err(refusal));
        }
        let (id, mut state) = (self.identity.id, State::default());
        self.entries.iter().for_each(|entry| state.apply(entry));
        tx.insert_agent(&self.identity, &self.contract, self.limits)?;
        tx.append(id, &self.entries)?;
        tx.set_standing(id, &state.standing())?;
        crate::council::seat_agent(tx, &self.identity, &self.contract)?;
        handover.hand(tx, id).map(|()| Ok(id))
    }

    fn refusal(&self, tx: &Tx) -> Result<Option<Error>> {
        if let Some(source) = self.identity.forked_from
            && let Err(gone) = crate::lineage::check_whole(&tx.agent(source)?)
        {
            return Ok(Some(gone));
        }
        let Some(parent) = self.identity.parent else { return Ok(None) };
        for account in tx.accounts(parent)? {
            if let Some(most) = account.limits.max_agents.filter(|most| account.descendants >= *most) {
                let message = format!("the limit of {most} agents (--max-agents) has been reached");
                return Ok(Some(
                    Error::conflict(message).hint("do the work yourself, or continue an agent that exists"),
                ));
            }
        }
        if let Some(lock) = &self.contract.lock
            && let Some(refusal) = locks::refusal(tx, parent, lock)?
        {
            return Ok(Some(refusal));
        }
        if let Some(name) = &self.identity.name
            && tx.relatives_named(&self.identity, name)?.iter().any(|other| {
                other.parent == Some(parent) && other.name.as_ref() == Some(name) && !other.status.has_ended()
            })
        {
            return Ok(Some(Error::usage(format!("another child that is still at work is named `{name}`"))));
        }
        Ok(None)
    }
}
