//! Making agents: roots for callers, children for agents and runs.

mod draft;
mod locks;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use subcontract_core::budget::Account;
use subcontract_core::{Contract, Entry, Error, ErrorKind, Id, Kind, Limits, Result, Snapshot, Work};
use subcontract_store::{Agent, Identity, Tx};

pub(crate) use self::draft::Draft;
use crate::catalog::Catalog;
use crate::lineage::Cut;
use crate::resolve::{Lineage, RunTools, can_write, resolve};
use crate::worker::Handover;
use crate::{Brief, Caller, Place, Runtime, executor_terms};

/// An agent or a run, as its children need it.
#[derive(Clone)]
pub(crate) struct Parent {
    pub agent: Arc<Identity>,
    pub contract: Arc<Contract>,
    pub task: String,
    pub files: Option<Snapshot>,
    /// From the parent up to the root.
    pub accounts: Vec<Account>,
}

impl Runtime {
    /// Starts an agent and returns at once. With a key that is known, it returns that agent,
    /// and resumes it if it is unfinished.
    pub async fn spawn(&self, caller: &Caller, brief: Brief, place: Place) -> Result<Id> {
        brief.check()?;
        let key_terms = brief.key_terms(&[]);
        match self.take_up_key(caller, &brief, &key_terms, place).await? {
            Some(known) => Ok(known),
            None => self.spawn_root(caller, brief, key_terms, None, place).await,
        }
    }

    pub(crate) async fn spawn_root(
        &self,
        caller: &Caller,
        brief: Brief,
        key_terms: BTreeMap<String, String>,
        cut: Option<Cut>,
        place: Place,
    ) -> Result<Id> {
        let catalog = self.catalog(caller, Vec::new()).await?;
        let mut draft = self.draft_root(&catalog, &brief, cut.as_ref(), None).await?;
        draft.identity.key_terms = brief.key.is_some().then_some(key_terms);
        self.store_root(&catalog, &brief, draft, cut, place).await
    }

    pub(crate) async fn draft_root(
        &self,
        catalog: &Catalog,
        brief: &Brief,
        cut: Option<&Cut>,
        run: Option<&RunTools<'_>>,
    ) -> Result<Draft> {
        let configured = catalog.settings.limits;
        let lineage = Lineage {
            source: cut.map(|cut| &*cut.contract),
            is_leaf: brief.limits.or(configured).max_depth == Some(0),
            unattended: brief.unattended,
            parent: None,
            run,
        };
        let resolved = resolve(catalog, &brief.terms, lineage).await?;
        // A role file can narrow, never widen.
        let of_role = resolved.max_steps.min(configured.or(Limits::DEFAULT).max_steps);
        let limits = brief.limits.or(Limits { max_steps: of_role, ..Limits::default() }).or(configured);
        check_price(&resolved.contract, limits.max_cost.is_some())?;
        executor_terms::check_start(&resolved.contract, brief.limits, cut)?;
        self.check_key(&resolved.contract)?;
        let contract = &resolved.contract;
        if contract.integrate && !catalog.caller.is_git && !contract.authority.in_place {
            return Err(
                Error::usage("--integrate needs a git repository").hint("run `git init`, or use --in-place")
            );
        }
        Draft::new(&catalog.caller, brief, resolved, limits, cut)
    }

    /// Gives the draft its files, and stores it unless another command has used its key meanwhile.
    pub(crate) async fn store_root(
        &self,
        catalog: &Catalog,
        brief: &Brief,
        mut draft: Draft,
        cut: Option<Cut>,
        place: Place,
    ) -> Result<Id> {
        let (id, caller) = (draft.identity.id, catalog.caller.clone());
        self.toolbox.check_place(&draft.contract, place)?;
        let contract = &draft.contract;
        let handover = self.handover_for(place, &catalog.settings, contract, &caller.project).await?;
        let mut first = Vec::from_iter(self.tie_to_machine(contract).map(|tie| Entry::Warned {
            text: format!("it works on this machine and not in the fleet, since {tie}"),
        }));
        let has_files = can_write(contract) || cut.as_ref().is_some_and(|cut| cut.work.base.is_some());
        let mut hold = None;
        if caller.is_git && (has_files || self.travels(contract)) {
            hold = Some(self.hold_off_gc().await?);
            self.workspaces.mirror_link(&contract.project, id)?;
            first.extend(self.first_files(id, contract, cut.as_ref()).await?);
            self.publish(contract, (id, 1), &first, &Work::default()).await?;
        }
        draft.entries.splice(draft.entries.len() - 1..draft.entries.len() - 1, first);
        let key_terms = draft.identity.key_terms.clone().unwrap_or_default();
        let store = move |tx: &Tx, handover: &mut Handover| {
            let Identity { project, session, key, stands_for, .. } = &draft.identity;
            caller.enter_session(tx)?;
            if key
                .as_ref()
                .map(|key| tx.agent_with_key(project, session, key))
                .transpose()?
                .flatten()
                .is_some()
            {
                return Ok(None);
            }
            if let Some(original) = stands_for
                && let Some(holder) = tx.holder(project, session, *original)?
            {
                return Err(crate::lineage::busy(holder.id));
            }
            draft.store(tx, handover)?.map(Some)
        };
        let stored = self.dispatch(handover, store).await?;
        if stored.is_none() && hold.is_some() {
            self.workspaces.discard(catalog.caller.project(), id).await?;
        }
        match stored {
            Some(id) => Ok(id),
            None => {
                let known = self.take_up_key(&catalog.caller, brief, &key_terms, place).await?;
                known.ok_or_else(|| Error::conflict("the agent with this key was deleted meanwhile"))
            }
        }
    }

    async fn first_files(&self, id: Id, contract: &Contract, cut: Option<&Cut>) -> Result<Vec<Entry>> {
        let (project, mut entries) = (&contract.project, Vec::new());
        let work = cut.map(|cut| &cut.work).filter(|_| !contract.authority.in_place);
        if let Some(work) = work
            && let Some((base, files)) = work.base.clone().zip(work.files.clone())
        {
            if work.uncaptured {
                let text = "it lacks the last changes of that step, which no snapshot has".into();
                entries.push(Entry::Warned { text });
            }
            let needs_base = !work.is_integrated() && !contract.authority.read_only;
            let kept = async {
                for snapshot in [&files].into_iter().chain(needs_base.then_some(&base)) {
                    // A claim can be made on what is gone. Claiming first keeps what is found.
                    self.workspaces.keep(project, id, snapshot).await?;
                    if !self.workspaces.has(project, snapshot).await? {
                        return Err(Error::conflict("`gc` has freed them"));
                    }
                }
                Ok(())
            };
            match kept.await {
                Ok(()) if !needs_base => {
                    entries.push(Entry::starting_from(files));
                    return Ok(entries);
                }
                Ok(()) => {
                    let (changes, conflicted) = (work.changes.clone(), work.conflicted);
                    entries.push(Entry::Based { base, files, changes, conflicted });
                    return Ok(entries);
                }
                // A full disk is no reason to start from other files. A remote that lacks them can only fail.
                Err(error)
                    if error.kind != ErrorKind::Conflict && self.workspaces.remote(project).is_none() =>
                {
                    return Err(error);
                }
                Err(error) => entries.push(Entry::Warned {
                    text: format!(
                        "it starts from the present files, since those of that step are gone ({})",
                        error.message
                    ),
                }),
            }
        }
        entries.push(Entry::starting_from(self.workspaces.snapshot(project, id).await?));
        Ok(entries)
    }

    /// The agent that has the brief's key, resumed if it is unfinished.
    pub(crate) async fn take_up_key(
        &self,
        caller: &Caller,
        brief: &Brief,
        terms: &BTreeMap<String, String>,
        place: Place,
    ) -> Result<Option<Id>> {
        let Some(key) = &brief.key else { return Ok(None) };
        let Some(agent) = self.agent_with_key(caller, key).await? else { return Ok(None) };
        let known = agent.key_terms.clone().unwrap_or_default();
        let names = BTreeSet::from_iter(known.keys().chain(terms.keys()));
        let differing = Vec::from_iter(names.into_iter().filter(|name| known.get(*name) != terms.get(*name)));
        if !differing.is_empty() {
            let differing = subcontract_core::text::list(&differing, usize::MAX);
            return Err(Error::conflict(format!(
                "the key `{key}` belongs to {}, which differs in: {differing}",
                agent.id
            ))
            .hint("use another key, or give the same prompt and terms"));
        }
        if !agent.status.has_ended() && !self.is_driven(&agent).await? {
            self.resume_agent(&agent, brief.limits, Vec::new(), place).await?;
        }
        Ok(Some(agent.id))
    }

    pub(crate) async fn agent_with_key(&self, caller: &Caller, key: &str) -> Result<Option<Agent>> {
        let (caller, key) = (caller.clone(), key.to_owned());
        self.store.read(move |tx| tx.agent_with_key(&caller.project, &caller.session, &key)).await
    }

    pub(crate) async fn draft_child(
        &self,
        catalog: &Catalog,
        parent: &Parent,
        brief: &Brief,
        origin: String,
        cut: Option<Cut>,
    ) -> Result<Draft> {
        let levels = parent.accounts.iter().zip(1..);
        let depth_left =
            levels.filter_map(|(account, below)| Some(i64::from(account.limits.max_depth?) - below)).min();
        if depth_left.is_some_and(|left| left < 0) {
            return Err(Error::conflict("the limit on depth (--max-depth) allows no agent below this one")
                .hint("do the work yourself"));
        }
        let lineage = Lineage {
            parent: Some((&parent.contract, &parent.task)),
            source: cut.as_ref().map(|cut| &*cut.contract),
            is_leaf: depth_left == Some(0),
            ..Lineage::default()
        };
        let resolved = resolve(catalog, &brief.terms, lineage).await?;
        check_price(&resolved.contract, has_cost_limit(&parent.accounts))?;
        let asked = executor_terms::asked_above(catalog, &parent.accounts);
        executor_terms::check_start(&resolved.contract, brief.limits.or(asked), cut.as_ref())?;
        self.check_key(&resolved.contract)?;
        let limits = parent
            .limits_for_child(brief.limits.or(Limits { max_steps: resolved.max_steps, ..Limits::default() }));
        let mut draft = Draft::new(&catalog.caller, brief, resolved, limits, cut.as_ref())?;
        let Identity { id, root, depth, owner, .. } = &*parent.agent;
        draft.identity = Identity {
            parent: Some(*id),
            root: *root,
            depth: depth + 1,
            origin: Some(origin),
            owner: owner.clone(),
            ..draft.identity
        };
        if let Some(files) = parent.files.clone() {
            draft.entries.insert(draft.entries.len() - 1, Entry::starting_from(files));
        }
        Ok(draft)
    }
}

impl Caller {
    /// `digest` is the contract's.
    pub(crate) fn new_root(&self, id: Id, title: String, contract: &Contract, digest: String) -> Identity {
        Identity {
            id,
            kind: Kind::Agent,
            project: self.project.clone(),
            session: self.session.clone(),
            parent: None,
            root: id,
            depth: 0,
            origin: None,
            key: None,
            key_terms: None,
            owner: None,
            name: None,
            title,
            role: contract.role.clone(),
            model: contract.model.name(),
            contract: digest,
            forked_from: None,
            fork_position: 0,
            stands_for: None,
        }
    }
}

impl Parent {
    /// The other limits need no cap: a request is judged against every ancestor's account.
    pub fn limits_for_child(&self, asked: Limits) -> Limits {
        let own = self.accounts[0].limits.max_steps;
        Limits { max_steps: asked.max_steps.into_iter().chain(own).min(), ..asked }
    }
}

/// The default limit does not count: it must not refuse a local model.
pub(crate) fn has_cost_limit(accounts: &[Account]) -> bool {
    accounts.iter().any(|account| account.given.max_cost.is_some())
}

pub(crate) fn check_price(contract: &Contract, is_needed: bool) -> Result<()> {
    let model = contract.model.name();
    if is_needed && contract.model.price.is_none() && contract.executor.is_none() {
        return Err(Error::usage(format!("a cost limit cannot be kept, because the price of {model} is unknown")).hint(format!(
            "add `price = {{ input = 0, output = 0 }}` with its USD a million tokens under `[models.\"{model}\"]` in the configuration, or limit tokens instead"
        )));
    }
    Ok(())
}
