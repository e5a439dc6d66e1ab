//! Giving an agent a further assignment.

mod fork;

use std::sync::Arc;

use subcontract_config::Settings;
use subcontract_core::{
    Contract, Entry, Error, Id, Kind, Limits, Result, Snapshot, State, Status, Work, text,
};
use subcontract_store::{Agent, Claim, Record, Remains, Tx};
use subcontract_workspace::Merge;

pub(crate) use self::fork::Cut;
use self::fork::work_at;
use crate::caller::Access;
use crate::resolve::{Lineage, can_write, resolve};
use crate::spawn::{Parent, check_price, has_cost_limit};
use crate::worker::Handover;
use crate::{Brief, Caller, Place, Runtime, Terms};

/// A further assignment that is ready to be stored.
#[derive(Clone)]
pub(crate) struct Further {
    project: String,
    claim: Claim,
    length: u64,
    entries: Vec<Entry>,
    state: State,
    contract: Arc<Contract>,
    _hold: Arc<std::fs::File>,
}

pub(crate) fn fold(records: &[Record]) -> State {
    let mut state = State::default();
    records.iter().for_each(|record| state.apply(&record.entry));
    state
}

pub(crate) fn busy(agent: Id) -> Error {
    Error::conflict(format!("{agent} is still at work")).hint(format!(
        "`subcontract wait {agent}` waits for it, and restarts it if it was interrupted; `send` steers it"
    ))
}

pub(crate) fn check_whole(agent: &Agent) -> Result<()> {
    match agent.remains {
        Remains::Whole => Ok(()),
        _ => Err(Error::conflict(format!("the transcript of {} has been removed", agent.id))
            .hint("start a new agent")),
    }
}

fn check_conversation(agent: &Agent) -> Result<()> {
    crate::contexts::refuse(agent)?;
    if agent.kind == Kind::Run {
        return Err(Error::usage(format!("{} is a workflow run, and has no conversation", agent.id))
            .hint("`resume` goes on with a run"));
    }
    check_whole(agent)
}

impl Runtime {
    /// Gives an agent that is at rest a further assignment. For an ancestor session's agent, that
    /// goes to the caller's own fork of it, whose id is returned.
    pub async fn continue_agent(&self, caller: &Caller, id: &str, brief: Brief, place: Place) -> Result<Id> {
        brief.check()?;
        let named = self.find(caller, id, Access::Fork).await?;
        let session = caller.clone();
        let (agent, branch_point) =
            self.store.read(move |tx| crate::sessions::nearest_holder(tx, &session, named)).await?;
        check_conversation(&agent)?;
        let Some(position) = branch_point else {
            let further = self.further_assignment(agent, &brief, None).await?;
            return self.store_further(caller, further, place).await;
        };
        let (id, contract) = (agent.id, self.contract(&agent).await?);
        let terms = self.check_same_terms(&agent, &contract, &brief.terms).await?;
        let mut work = work_at(&self.store.read(move |tx| tx.records(id, 0..u64::MAX)).await?, position);
        if !work.is_pending() {
            work = Work::default();
        }
        let stands_for = Some(agent.stands_for.unwrap_or(id));
        let cut = Cut { stands_for, is_announced: false, ..Cut::new(&agent, &contract, position, work) };
        let limits = brief.limits.or(self.store.read(move |tx| tx.account(id)).await?.given);
        let brief = Brief { terms, limits, key: None, ..brief };
        self.spawn_root(caller, brief, Default::default(), Some(cut), place).await
    }

    pub(crate) async fn store_further(&self, caller: &Caller, further: Further, place: Place) -> Result<Id> {
        let (caller, contract) = (caller.clone(), &further.contract);
        self.toolbox.check_place(contract, place)?;
        let settings = Settings::load(&self.environment, &contract.project)?;
        let handover = self.handover_for(place, &settings, contract, &further.project).await?;
        let store = move |tx: &Tx, handover: &mut Handover| {
            caller.enter_session(tx).and_then(|()| further.store(tx, handover)?)
        };
        self.dispatch(handover, store).await
    }

    /// Returns the terms under which a fork has the very same contract.
    async fn check_same_terms(
        &self,
        agent: &Agent,
        contract: &Arc<Contract>,
        asked: &Terms,
    ) -> Result<Terms> {
        let terms = Terms {
            in_place: asked.in_place || contract.authority.in_place,
            integrate: asked.integrate || contract.integrate,
            approvals: asked.approvals.or(Some(contract.authority.approvals)),
            council: asked.council.clone().or(contract.team.council.clone()),
            ..asked.clone()
        };
        let given = Vec::from_iter(asked.given().into_iter().map(|(name, _)| name));
        if !given.is_empty() {
            let catalog = self.catalog_of(agent, contract, Vec::new()).await?;
            let resolved =
                resolve(&catalog, &terms, Lineage { source: Some(contract), ..Lineage::default() }).await;
            if !resolved.is_ok_and(|resolved| resolved.contract == **contract) {
                return Err(Error::conflict(format!(
                    "the contract of {} is frozen, and these terms differ from it: {}",
                    agent.id,
                    given.join(", ")
                ))
                .hint(format!("`subcontract fork {}` starts from its history under other terms", agent.id)));
            }
        }
        Ok(terms)
    }

    /// With a parent, the agent's pending work is checked against the parent's files for conflicts.
    pub(crate) async fn further_assignment(
        &self,
        agent: Agent,
        brief: &Brief,
        parent: Option<&Parent>,
    ) -> Result<Further> {
        let (id, contract) = (agent.id, self.contract(&agent).await?);
        self.check_same_terms(&agent, &contract, &brief.terms).await?;
        let mut further = self.prepare_further(&agent, contract).await?;
        let (contract, work) = (Arc::clone(&further.contract), further.state.work.clone());
        let accounts = self.store.read(move |tx| tx.accounts(id)).await?;
        check_price(&contract, brief.limits.max_cost.is_some() || has_cost_limit(&accounts))?;
        let mut preamble = String::new();
        if let Some(present) = parent.and_then(|parent| parent.files.as_ref()).filter(|_| work.is_pending()) {
            let (base, files) = self.offered(id, &contract, &work).await?;
            if let Merge::Conflict { files, marked } =
                self.workspaces.merge(&contract.project, id, &base, present, &files).await?
            {
                preamble = self.hand_back(&mut further, present.clone(), marked, &files).await?;
            }
        } else if let Some(files) = self.fresh_files(&agent, &contract, parent).await? {
            if work.files.is_some_and(|old| old.tree != files.tree) {
                preamble = "Your files have been brought up to date with the project's.".into();
            }
            further.push(Entry::starting_from(files));
        }
        let limits = brief.limits.or(Limits { max_steps: accounts[0].limits.max_steps, ..Limits::default() });
        let limits = parent.map_or(limits, |parent| parent.limits_for_child(limits));
        further.push(Entry::Assigned { preamble, prompt: brief.prompt.clone(), limits });
        self.with_files_published(further).await
    }

    /// An assignment to resolve the conflicts that `marked` holds.
    pub(crate) async fn resolution(
        &self,
        agent: &Agent,
        present: Snapshot,
        marked: Snapshot,
        paths: &[String],
    ) -> Result<Further> {
        let (id, mut further) = (agent.id, self.prepare_further(agent, self.contract(agent).await?).await?);
        let (mut preamble, mut prompt) =
            (String::new(), self.hand_back(&mut further, present, marked, paths).await?);
        // A prompt would be typed at a terminal program, and these words are not the caller's.
        if further.contract.executor.as_ref().is_some_and(|executor| executor.is_terminal()) {
            std::mem::swap(&mut preamble, &mut prompt);
        }
        let max_steps = self.store.read(move |tx| tx.account(id)).await?.limits.max_steps;
        further.push(Entry::Assigned { preamble, prompt, limits: Limits { max_steps, ..Limits::default() } });
        self.with_files_published(further).await
    }

    async fn with_files_published(&self, further: Further) -> Result<Further> {
        self.check_files_are_here(further.claim.agent, &further.contract, &further.state.work).await?;
        let owner = (further.claim.agent, further.claim.epoch + 1);
        self.publish(&further.contract, owner, &further.entries, &Work::default()).await.map(|()| further)
    }

    async fn prepare_further(&self, agent: &Agent, contract: Arc<Contract>) -> Result<Further> {
        check_conversation(agent)?;
        if !agent.status.is_at_rest() {
            return Err(busy(agent.id));
        }
        self.check_key(&contract)?;
        let (id, length, hold) = (agent.id, agent.length, self.hold_off_gc().await?);
        let state = fold(&self.store.read(move |tx| tx.records(id, 0..length)).await?);
        let abandoned = state.abandoned_calls();
        let (project, claim, entries) = (agent.project.clone(), agent.claim(), Vec::new());
        let mut further = Further { project, claim, length, entries, state, contract, _hold: Arc::new(hold) };
        abandoned.into_iter().for_each(|entry| further.push(entry));
        Ok(further)
    }

    /// Moves the agent onto `present`, with its conflicts marked. Returns what to tell it.
    async fn hand_back(
        &self,
        further: &mut Further,
        present: Snapshot,
        marked: Snapshot,
        paths: &[String],
    ) -> Result<String> {
        let changes = self.workspaces.changes(&further.contract.project, &present, &marked).await?;
        further.push(Entry::Based { base: present, files: marked, changes, conflicted: true });
        Ok(format!(
            "The project has changed since you started. Your files now hold both its changes and yours, which conflict in: {}. \
             Resolve each conflict so that both intents are kept, and remove the conflict markers.",
            text::list(paths, 50)
        ))
    }

    /// The files from which an agent goes on if it has no work of its own to keep.
    pub(crate) async fn fresh_files(
        &self,
        agent: &Agent,
        contract: &Contract,
        parent: Option<&Parent>,
    ) -> Result<Option<Snapshot>> {
        let work = &agent.standing.work;
        let has_snapshots = work.base.is_some() || work.fate.is_some() && can_write(contract);
        if !has_snapshots || work.is_pending() || contract.authority.in_place && !work.changes.is_empty() {
            return Ok(None);
        }
        if work.is_integrated() {
            self.workspaces.forget_commits(&contract.project, agent.id).await?;
        }
        let inherited = match (parent, agent.parent) {
            (Some(parent), _) => parent.files.clone(),
            (None, Some(parent)) => {
                let work = self.store.read(move |tx| tx.agent(parent)).await?.standing.work;
                work.is_pending().then_some(work.files).flatten()
            }
            (None, None) => None,
        };
        match inherited {
            Some(files) => {
                self.workspaces.keep(&contract.project, agent.id, &files).await.map(|()| Some(files))
            }
            None => self.workspaces.snapshot(&contract.project, agent.id).await.map(Some),
        }
    }
}

impl Further {
    fn push(&mut self, entry: Entry) {
        self.state.apply(&entry);
        self.entries.push(entry);
    }

    /// The inner error is a refusal, after which nothing has been written.
    pub fn store(self, tx: &Tx, handover: &mut Handover) -> Result<Result<Id>> {
        let agent = tx.agent(self.claim.agent)?;
        if (agent.claim(), agent.length) != (self.claim, self.length) {
            return Ok(Err(busy(agent.id)));
        }
        // Those that paused with it belong to its last assignment: resuming this one must not wake them.
        let paused_with_it =
            |below: &Agent| below.status == Status::Paused && below.halted_by == Some(agent.id);
        for below in tx.subtree(agent.id)?.into_iter().filter(paused_with_it) {
            tx.lift_halt(below.id)?;
        }
        tx.lift_halt(agent.id)?;
        tx.set_crashes(agent.id, 0)?;
        tx.withdraw_items(agent.id)?;
        tx.append(agent.id, &self.entries)?;
        tx.set_standing(agent.id, &self.state.standing())?;
        crate::council::seat_agent(tx, &agent, &self.contract)?;
        handover.hand(tx, agent.id).map(|()| Ok(agent.id))
    }
}
