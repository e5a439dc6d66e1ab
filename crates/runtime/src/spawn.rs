//! Making agents: roots for callers, children for agents and runs.

mod locks;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use subcontract_core::budget::Account;
use subcontract_core::{Contract, Entry, Error, Id, Kind, Limits, Result, Snapshot, State, Work};
use subcontract_store::{Agent, Identity, Tx};

use crate::caller::checked_name;
use crate::catalog::Catalog;
use crate::lineage::Cut;
use crate::resolve::{Lineage, Resolved, RunTools, can_write, resolve, shares_prefix};
use crate::terms::checked_owner;
use crate::worker::Handover;
use crate::{Brief, Caller, Place, Runtime, executor_terms, prompt};

const RESERVED_NAMES: [&str; 3] = ["parent", "siblings", "council"];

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

/// An agent that is ready to be stored.
#[derive(Clone)]
pub(crate) struct Draft {
    pub identity: Identity,
    pub contract: Contract,
    pub limits: Limits,
    /// How its journal begins. The last is the assignment.
    pub entries: Vec<Entry>,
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
            let kept = async {
                self.workspaces.keep(project, id, &base).await?;
                self.workspaces.keep(project, id, &files).await
            };
            match kept.await {
                Ok(()) if work.is_integrated() || contract.authority.read_only => {
                    entries.push(Entry::starting_from(files));
                    return Ok(entries);
                }
                Ok(()) => {
                    let (changes, conflicted) = (work.changes.clone(), work.conflicted);
                    entries.push(Entry::Based { base, files, changes, conflicted });
                    return Ok(entries);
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

impl Draft {
    fn new(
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
