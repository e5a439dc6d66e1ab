//! One agent's workspace, of which each part is made when it is first needed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use subcontract_core::{Context, Contract, Error, Id, Result, Snapshot, Tool};
use subcontract_sandbox::{Policy, Shell, Tier};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::access::{Access, Loan};
use crate::folder::path;
use crate::history::side_work;
use crate::kept::Kept;
use crate::pool::Slot;
use crate::repository::{self, Repository};
use crate::tree::{self, Found, Tree};
use crate::written::{name_in, remember};
use crate::{Root, View, Workspaces, disk, land, policy, project, setup};

pub struct Spec {
    pub agent: Id,
    /// Whose temp folder it shares.
    pub root: Id,
    pub contract: Arc<Contract>,
    /// The files that the journal last recorded. `None` if no snapshot was taken.
    pub start: Option<Snapshot>,
}

/// Dropping it ends the agent's processes, and loses nothing.
pub struct Workspace {
    workspaces: Arc<Workspaces>,
    spec: Arc<Spec>,
    state: Arc<Mutex<State>>,
    /// The snapshot whose lock files were last compared. Commands wait here for the set-up command.
    set_up: Mutex<Option<Option<Snapshot>>>,
}

#[derive(Default)]
struct State {
    /// The last snapshot of the agent's files.
    files: Option<Snapshot>,
    has_looked_for_tree: bool,
    was_set_aside: bool,
    tree: Option<Box<Tree>>,
    shared: Option<Arc<Slot>>,
    shell: Option<Arc<Shell>>,
}

type Guard = OwnedMutexGuard<State>;

impl Workspace {
    pub(crate) fn new(workspaces: Arc<Workspaces>, spec: Spec) -> Self {
        let state = State { files: spec.start.clone(), ..State::default() };
        Self {
            workspaces,
            spec: Arc::new(spec),
            state: Arc::new(Mutex::new(state)),
            set_up: Mutex::default(),
        }
    }

    fn project(&self) -> &Path {
        &self.spec.contract.project
    }

    fn owner_folder(&self) -> PathBuf {
        repository::owner_folder(&self.workspaces.environment, self.project(), self.spec.agent)
    }

    /// Whether this machine has anything of the agent's that no snapshot holds.
    pub fn has_been_here(&self) -> bool {
        self.owner_folder().exists()
    }

    fn writes_in_place(&self) -> bool {
        self.spec.contract.authority.in_place && !self.spec.contract.authority.read_only
    }

    async fn tier(&self) -> Result<Tier> {
        if self.spec.contract.authority.no_sandbox { Ok(Tier::None) } else { self.workspaces.tier().await }
    }

    /// The work holds the state, so a dropped future cannot let another call in before it ends.
    async fn change<T: Send + 'static>(
        &self,
        mut state: Guard,
        work: impl FnOnce(&Repository, &Spec, &mut State) -> Result<T> + Send + 'static,
    ) -> Result<(Guard, T)> {
        let spec = self.spec.clone();
        let work =
            move |repository: &Repository| work(repository, &spec, &mut state).map(|done| (state, done));
        self.workspaces.with(self.project(), work).await
    }

    /// The state, with the tree that an earlier process may have left.
    async fn state(&self) -> Result<Guard> {
        let mut state = self.state.clone().lock_owned().await;
        if !state.has_looked_for_tree && tree::may_exist(&self.owner_folder()) {
            let find = |repository: &Repository, spec: &Spec, state: &mut State| {
                match Tree::find(repository, spec.agent)? {
                    Found::Tree(tree) => state.tree = Some(tree),
                    Found::SetAside => state.was_set_aside = !spec.contract.authority.read_only,
                    Found::Nothing => {}
                }
                Ok(())
            };
            state = self.change(state, find).await?.0;
        }
        state.has_looked_for_tree = true;
        Ok(state)
    }

    fn leave_shared(&self, state: &mut State) {
        if state.shared.take().is_some() {
            self.workspaces.shared_copies.release_idle();
        }
    }

    async fn with_tree(&self, mut state: Guard) -> Result<Guard> {
        if state.tree.is_some() {
            return Ok(state);
        }
        if state.files.is_none() && !self.spec.contract.authority.read_only {
            return Err(Error::usage(format!(
                "there is no snapshot of {} to work on",
                self.project().display()
            ))
            .hint("run `git init` there, or allow changes to the folder itself with --in-place"));
        }
        // If nobody else reads the shared copy, it becomes this agent's tree.
        self.leave_shared(&mut state);
        let create = |repository: &Repository, spec: &Spec, state: &mut State| {
            let start = state.files.clone().map_or_else(|| repository.snapshot(&[]), Ok)?;
            repository.obtain(&start)?;
            let (access, read_only) = (Access::new(&spec.contract), spec.contract.authority.read_only);
            state.tree = Some(Box::new(Tree::create(repository, spec.agent, &start, &access, read_only)?));
            Ok(())
        };
        Ok(self.change(state, create).await?.0)
    }

    /// A warm-up. What goes wrong is met again by the call that needs it.
    pub async fn prepare(&self) {
        let _ = self.reading().await;
    }

    /// Its own tree if it has one; else a shared copy of its start; else the checkout.
    pub async fn reading(&self) -> Result<Arc<View>> {
        let mut state = self.state().await?;
        let start =
            state.files.clone().filter(|_| state.tree.is_none() && !self.spec.contract.authority.in_place);
        let Some(start) = start else { return self.own_view(&state).await };
        let (copies, contract) = (&self.workspaces.shared_copies, self.spec.contract.clone());
        let slot =
            state.shared.get_or_insert_with(|| copies.slot(self.project(), &start, &Access::key(&contract)));
        let open = move |repository: &Repository| {
            repository.obtain(&start).and_then(|()| repository.open_shared(&start, &contract))
        };
        let (shared, temp) =
            tokio::join!(slot.0.get_or_try_init(|| self.workspaces.with(self.project(), open)), self.temp());
        let shared = shared?;
        let view = self.view(vec![self.project().to_owned()], shared.copy.files(), &shared.loans, temp?)?;
        shared.lend(&view);
        Ok(view)
    }

    /// Makes the tree on first need. In place, it is the checkout.
    pub async fn writing(&self) -> Result<Arc<View>> {
        let state = self.state().await?;
        let state = if self.writes_in_place() { state } else { self.with_tree(state).await? };
        self.own_view(&state).await
    }

    async fn own_view(&self, state: &State) -> Result<Arc<View>> {
        let (project, temp) = (self.project().to_owned(), self.temp().await?);
        let Some(tree) = &state.tree else {
            return Ok(Arc::new(View { temp: Some(temp), ..View::of_checkout(&project)? }));
        };
        let files = tree.copy.files();
        match &state.shell {
            Some(shell) if shell.tier() == Tier::Mounts => {
                self.view(vec![project.clone()], shell.location(&project), &[], temp)
            }
            _ if tree.layout.is_cloned => self.view(vec![files.clone(), project], files, &[], temp),
            _ => self.view(vec![project], files, &tree.layout.loans, temp),
        }
    }

    fn view(&self, names: Vec<PathBuf>, location: PathBuf, loans: &[Loan], temp: Root) -> Result<Arc<View>> {
        let folders =
            loans.iter().filter(|loan| loan.is_folder()).map(|loan| self.project().join(path(&loan.name)));
        // The user may have removed one since.
        let borrowed = folders.filter_map(|folder| Root::open(vec![folder.clone()], folder).ok()).collect();
        Ok(Arc::new(View {
            project: Root::open(names, location)?,
            temp: Some(temp),
            borrowed,
            is_checkout: false,
        }))
    }

    async fn temp(&self) -> Result<Root> {
        let real = policy::temp_folder(&self.workspaces.environment, self.spec.root);
        disk::make_folder(&real)?;
        // Finding the tier takes a process, which only an agent with a shell has a use for.
        let is_tmp = !self.spec.contract.tools.contains(&Tool::Bash) || self.tier().await? == Tier::Mounts;
        let names = is_tmp.then(|| PathBuf::from("/tmp")).into_iter().chain([real.clone()]);
        Root::open(names.collect(), real)
    }

    /// Makes the tree and the sandbox on first need, and runs the set-up command where it is due.
    pub async fn shell(&self) -> Result<Arc<Shell>> {
        let mut checked = self.set_up.lock().await;
        let mut state = self.state().await?;
        if state.shell.is_none() {
            state = self.start_shell(state, |_| {}).await?;
        }
        let shell = state.shell.clone().expect("it was just started");
        let script = self.spec.contract.workspace.setup.as_ref();
        let files = Some(state.files.clone());
        let Some(script) = script.filter(|_| state.tree.is_some() && *checked != files) else {
            return Ok(shell);
        };
        let due = |repository: &Repository, _: &Spec, state: &mut State| {
            state.tree.as_ref().map_or(Ok(None), |tree| setup::due(tree, repository))
        };
        let due = self.change(state, due).await?.1;
        if due.is_some() {
            let outcome = setup::run(&shell, script).await?;
            // A failure is reported once: the next command may be the one that mends it.
            let record = |_: &Repository, _: &Spec, state: &mut State| {
                let Some(tree) = &mut state.tree else { return Ok(()) };
                tree.layout.set_up_for = due;
                tree.save()
            };
            self.change(self.state().await?, record).await?;
            outcome?;
        }
        *checked = files;
        Ok(shell)
    }

    /// Like `shell`, but a new one under a changed policy. It serves until `quiesce`.
    pub async fn shell_with(&self, change: impl FnOnce(&mut Policy)) -> Result<Arc<Shell>> {
        if self.spec.contract.workspace.setup.is_some() {
            self.shell().await?;
        }
        self.quiesce().await;
        let state = self.start_shell(self.state().await?, change).await?;
        Ok(state.shell.clone().expect("it was just started"))
    }

    /// For what an executor keeps between its starts. It goes when the agent's work does.
    pub fn private_folder(&self) -> PathBuf {
        self.owner_folder().join("executor")
    }

    async fn start_shell(&self, state: Guard, change: impl FnOnce(&mut Policy)) -> Result<Guard> {
        self.workspaces.tier_cap()?;
        let (tier, environment) = (self.tier().await?, self.workspaces.environment.clone());
        // A folder that is not in git may be any size, so it is copied only if nothing else can guard it.
        let is_guarded = || self.spec.contract.authority.read_only && tier != Tier::None;
        let (mut state, mut policy) = if self.writes_in_place()
            || (is_guarded() && !project::is_work_tree(self.project()))
        {
            let spec = self.spec.clone();
            (state, self.workspaces.blocking(move || policy::in_checkout(&environment, &spec, tier)).await?)
        } else {
            let ready = move |repository: &Repository, spec: &Spec, state: &mut State| {
                let tree = state.tree.as_mut().expect("it was just made");
                repository.obtain_head(&tree.layout.start)?;
                policy::in_tree(repository, spec, tree, tier)
            };
            self.change(self.with_tree(state).await?, ready).await?
        };
        change(&mut policy);
        let shell = Shell::start(&self.workspaces.environment.helper, tier, policy).await;
        state.shell = Some(Arc::new(shell.or_system(|| "cannot start the shell")?));
        Ok(state)
    }

    /// The agent's files now, with those in `written` even if they are ignored. `None` if it has no
    /// files of its own.
    pub async fn capture(&self, written: &[String]) -> Result<Option<Snapshot>> {
        let state = self.state().await?;
        let has_own_files = state.files.is_some() && (state.tree.is_some() || self.writes_in_place());
        if !has_own_files || self.spec.contract.authority.read_only {
            return Ok(None);
        }
        let written: Vec<_> = written.iter().filter_map(|name| name_in(self.project(), name)).collect();
        let capture = move |repository: &Repository, spec: &Spec, state: &mut State| {
            let access = Access::new(&spec.contract);
            let written = written.into_iter().filter(|name| !access.hides(name)).collect();
            let snapshot = match &mut state.tree {
                Some(tree) => tree.capture(repository, written)?,
                None => repository.snapshot(&remember(repository, spec.agent, written)?)?,
            };
            repository.claim(spec.agent, &snapshot)?;
            state.files = state.files.take().map(|last| Snapshot { head: last.head, ..snapshot });
            Ok(state.files.clone())
        };
        Ok(self.change(state, capture).await?.1)
    }

    /// Adopts the agent's tree as it is. True if the machine was restarted since: the tree is then
    /// set aside, and what was changed since the start is undone.
    pub async fn recover(&self) -> Result<bool> {
        Ok(std::mem::take(&mut self.state().await?.was_set_aside))
    }

    /// The agent's files become `to`. Harmless twice, also after a kill midway.
    pub async fn advance(&self, from: &Snapshot, to: &Snapshot) -> Result<()> {
        let mut state = self.state().await?;
        self.leave_shared(&mut state);
        let (from, to, in_place) = (from.clone(), to.clone(), self.writes_in_place());
        let advance = move |repository: &Repository, spec: &Spec, state: &mut State| {
            [&from, &to].into_iter().try_for_each(|snapshot| repository.obtain(snapshot))?;
            repository.claim(spec.agent, &to)?;
            if in_place {
                land::land(repository, &from, &to)?;
                let added = repository.changes(&from, &to)?.into_iter().filter(|change| change.old.is_none());
                remember(repository, spec.agent, added.map(|change| change.name).collect())?;
            } else if let Some(tree) = &state.tree {
                tree.advance(repository, &from, &to, &Access::new(&spec.contract))?;
            }
            state.files = Some(to);
            Ok(())
        };
        self.change(state, advance).await.map(drop)
    }

    /// Ends every process of the agent. A later `shell` starts anew.
    pub async fn quiesce(&self) {
        end_shell(&mut *self.state.lock().await).await;
    }

    /// Ends the agent's processes. If it is `done`, the files that it made and no snapshot holds are
    /// moved to its kept folder and named, and its tree is pooled.
    pub async fn close(&self, done: bool) -> Result<Vec<String>> {
        self.quiesce().await;
        let mut state = self.state().await?;
        end_shell(&mut state).await;
        self.leave_shared(&mut state);
        let owner_folder = self.owner_folder();
        let kept = Kept::of(&owner_folder);
        if !done || (state.tree.is_none() && !owner_folder.exists()) {
            return Ok(Vec::new());
        }
        if state.tree.is_none() && !kept.0.exists() {
            return Ok(side_work::names(&owner_folder));
        }
        let close = move |repository: &Repository, _: &Spec, state: &mut State| {
            // If this fails, the next call finds the tree half closed and goes on from there.
            state.has_looked_for_tree = false;
            state.tree.take().map_or(Ok(()), |tree| tree.close(repository))?;
            Ok([kept.names(), side_work::names(&owner_folder)].concat())
        };
        let names = self.change(state, close).await?.1;
        *self.set_up.lock().await = None;
        Ok(names)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let Ok(mut state) = self.state.try_lock() else { return };
        self.leave_shared(&mut state);
        // A shell ends with its last holder, but a background job may be one.
        if let Some(Err(shell)) = state.shell.take().map(Arc::try_unwrap)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move { shell.end().await });
        }
    }
}

async fn end_shell(state: &mut State) {
    if let Some(shell) = &state.shell {
        shell.end().await;
    }
    state.shell = None;
}
