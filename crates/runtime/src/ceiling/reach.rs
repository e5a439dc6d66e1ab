//! What a caller under a ceiling may do with work that exists, whoever started it.

use std::path::Path;

use subcontract_core::{Approvals, Authority, Contract, Error, Id, Limits, Result, Tool, text};
use subcontract_store::{Agent, Filter, Tx};

use super::{Bounded, Bounds, beyond, excess, followed, is_under};
use crate::Terms;
use crate::caller::Access;
use crate::lineage::busy;
use crate::resolve::{Lineage, authority, loosening};

impl Bounded {
    /// The newest `most` of the caller's roots that are not at rest.
    pub async fn at_work(&self, most: u64) -> Result<Vec<Id>> {
        let (statuses, limit) = (crate::control::UNSETTLED.to_vec(), Some(most));
        let filter = Filter { roots_only: true, statuses, limit, ..self.caller.filter() };
        self.runtime.store.read(move |tx| Ok(tx.list(&filter)?.iter().map(|root| root.id).collect())).await
    }

    /// An agent that the caller may steer: whoever does that has its authority.
    pub(super) async fn reach(&self, id: &str, access: Access) -> Result<Agent> {
        let agent = self.find(id, access).await?;
        match self.wider_term(&agent, &self.bounds().await?).await? {
            Some(term) => Err(wider(agent.id, &term)),
            None => Ok(agent),
        }
    }

    /// An agent whose changes the caller may land or drop. That lends it none of the agent's authority,
    /// so it is enough that the ceiling lets it make the same changes.
    pub(super) async fn reach_changes(&self, id: &str) -> Result<Agent> {
        let (agent, bounds) = (self.find(id, Access::Act).await?, self.bounds().await?);
        let Some(term) = self.wider_term(&agent, &bounds).await? else { return Ok(agent) };
        if !agent.status.is_at_rest() {
            return Err(busy(agent.id));
        }
        let (work, Authority { tools, read_only, scope, .. }) = (&agent.standing.work, &bounds.authority);
        if *read_only || ![Tool::Edit, Tool::Write, Tool::Bash].iter().any(|tool| tools.contains(tool)) {
            return Err(wider(agent.id, &term));
        }
        let mut paths = work.changes.iter().chain(&work.kept);
        match paths.find(|path| !scope.allows(Path::new(path))) {
            Some(path) => Err(wider(agent.id, &format!("it changed {}", text::head(path, 500)))),
            None if work.uncaptured && !scope.is_whole_project() => Err(wider(agent.id, &term)),
            None => Ok(agent),
        }
    }

    /// Refuses unless the agent, once it has the limits `asked`, is held within the ceiling's.
    pub(super) async fn check_spending(&self, agent: &Agent, asked: Limits) -> Result<()> {
        let (id, root, bounds) = (agent.id, agent.root, self.bounds().await?);
        let read = move |tx: &Tx| Ok((tx.agent(root)?.kind, tx.account(root)?.limits));
        let (kind, of_root) = self.runtime.store.read(read).await?;
        let most = self.most(&bounds, kind);
        if let Some(name) = excess(asked, most, false) {
            return Err(beyond(&format!("this {name}")));
        }
        let binding = if self.can_approve { self.ceiling.limits } else { most };
        match excess(if id == root { asked.or(of_root) } else { of_root }, binding, true) {
            Some(name) => Err(Error::conflict(format!("{root} has a higher {name} than this server allows"))
                .hint("give it a lower one, or act on it with the `subcontract` command")),
            None => Ok(()),
        }
    }

    async fn find(&self, id: &str, access: Access) -> Result<Agent> {
        let agent = self.runtime.find(&self.caller, id, access).await?;
        let Some(top) = &self.ceiling.owner else { return Ok(agent) };
        let root = agent.root;
        let root = self.runtime.store.read(move |tx| tx.agent(root)).await?;
        if !is_under(root.owner.as_deref(), top) {
            return Err(Error::conflict(format!("{} does not belong to the owner {top}", agent.id)));
        }
        Ok(agent)
    }

    /// The root's terms count, since what a child reports steers its ancestors.
    async fn wider_term(&self, agent: &Agent, bounds: &Bounds) -> Result<Option<String>> {
        let root = agent.root;
        let root = self.runtime.store.read(move |tx| tx.agent(root)).await?;
        let (contract, mut terms) = (self.runtime.contract(&root).await?, bounds.terms.clone());
        if self.can_approve {
            // Approving a command gives it the network, and integrating changes the user's files.
            terms.network |= bounds.authority.approvals == Approvals::Ask;
            terms.in_place |= terms.check.is_none() && terms.scope.is_empty();
        }
        let most = authority(&bounds.catalog, &terms, None, Lineage::default())?;
        let executor = contract.executor.as_ref().filter(|own| bounds.allow_executor(&own.name).is_err());
        Ok(match executor {
            Some(executor) => Some(format!("--executor {}", executor.name)),
            None => first_excess(&contract, &most, &terms).map(str::to_owned),
        })
    }
}

fn first_excess(contract: &Contract, most: &Authority, terms: &Terms) -> Option<&'static str> {
    let own = &contract.authority;
    let has_check = |check: &String| {
        contract.check.as_ref().is_some_and(|own| own == check || own.starts_with(&followed(check)))
    };
    let excesses = [
        ("it may write", most.read_only && !own.read_only),
        ("its scope", !own.read_only && !own.scope.lies_within(&most.scope)),
        ("its tools", !own.tools.is_subset(&most.tools) || !own.outside.lies_within(&most.outside)),
        ("--approvals ask", own.approvals == Approvals::Ask && most.approvals == Approvals::Deny),
        (
            "--integrate, without this server's check",
            contract.integrate && !terms.check.iter().all(has_check),
        ),
    ];
    loosening(own, most)
        .or_else(|| excesses.into_iter().find_map(|(term, is_wider)| is_wider.then_some(term)))
}

fn wider(agent: Id, term: &str) -> Error {
    Error::conflict(format!("{agent} was started under wider terms than this server's: {term}"))
        .hint("a person can act on it with the `subcontract` command, or start the server with those terms")
}
