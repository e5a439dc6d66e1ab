//! Refusing a child whose lock could never come free. An agent holds its lock while it waits for its children.

use std::collections::BTreeSet;

use subcontract_core::{Error, Id, Result};
use subcontract_store::{Filter, Tx};

use crate::control::UNSETTLED;

/// The locks of an agent and its ancestors, nearest first, with their holders.
fn held_from(tx: &Tx, agent: Id) -> Result<Vec<(String, Id)>> {
    let mut held = Vec::new();
    for holder in tx.ancestry(agent)? {
        held.extend(tx.contract(&tx.agent(holder)?.contract)?.lock.map(|lock| (lock, holder)));
    }
    Ok(held)
}

/// Why a child of `parent` cannot have `lock`, if it cannot.
pub(crate) fn refusal(tx: &Tx, parent: Id, lock: &str) -> Result<Option<Error>> {
    let above = held_from(tx, parent)?;
    if above.is_empty() {
        return Ok(None);
    }
    let mut chains = Vec::new();
    for agent in tx.list(&Filter { statuses: UNSETTLED.to_vec(), ..Filter::default() })? {
        chains.extend(agent.parent.map(|_| held_from(tx, agent.id)).transpose()?);
    }
    // Each of these must come free before `lock` can.
    let (mut awaited, mut unvisited) = (BTreeSet::from([lock]), vec![lock]);
    while let Some(outer) = unvisited.pop() {
        let nested = chains.iter().flat_map(|chain| chain.windows(2)).filter(|pair| pair[1].0 == outer);
        unvisited.extend(nested.map(|pair| &*pair[0].0).filter(|inner| awaited.insert(inner)));
    }
    Ok(above.iter().find(|(held, _)| awaited.contains(&**held)).map(|(held, ancestor)| {
        let chain = if held == lock { String::new() } else { format!("`{lock}` waits for `{held}`, and ") };
        Error::conflict(format!(
            "{chain}the lock `{held}` is held by the ancestor {ancestor}, so the agent would never start"
        ))
        .hint("leave the lock out, or do the work yourself")
    }))
}
