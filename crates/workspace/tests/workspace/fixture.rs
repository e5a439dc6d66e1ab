//! A user's home, state folder and checkout, all in one temp folder.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use subcontract_core::{
    Api, Approvals, Authority, Contract, Endpoint, Environment, Id, Model, Result, Snapshot, Tool,
};
use subcontract_workspace::{Merge, Spec, Tier, Workspace, Workspaces};

pub fn id() -> Id {
    Id::from_random(fastrand::u64(..))
}

pub fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) {
    let file = folder.join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, content).unwrap();
}

pub fn set_mode(file: &Path, mode: u32) {
    fs::set_permissions(file, fs::Permissions::from_mode(mode)).unwrap();
}

/// Everything below `folder`, with its permissions and bytes.
pub fn contents(folder: &Path) -> BTreeMap<String, (u32, String)> {
    let entry = |entry: walkdir::DirEntry| {
        let link = entry.path().read_link().map(|target| target.display().to_string().into_bytes());
        let bytes = link.or_else(|_| fs::read(entry.path())).unwrap_or_default();
        let name = entry.path().strip_prefix(folder).unwrap().display().to_string();
        (name, (entry.metadata().unwrap().permissions().mode(), bytes.escape_ascii().to_string()))
    };
    walkdir::WalkDir::new(folder).min_depth(1).into_iter().map(Result::unwrap).map(entry).collect()
}

pub struct Fixture {
    pub root: PathBuf,
    pub project: PathBuf,
    pub environment: Environment,
    pub workspaces: Arc<Workspaces>,
    _folder: Option<tempfile::TempDir>,
}

impl Fixture {
    pub fn at(root: &Path) -> Self {
        let home = root.join("home");
        let variables = [("PATH", std::env::var("PATH").unwrap()), ("HOME", home.display().to_string())];
        let environment = Environment {
            variables: variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            home,
            config_folder: root.join("config"),
            state_folder: root.join("state"),
            helper: std::env::current_exe().unwrap(),
        };
        let workspaces = Workspaces::new(Arc::new(environment.clone()));
        Self { root: root.to_owned(), project: root.join("project"), environment, workspaces, _folder: None }
    }

    /// A checkout that `script` sets up, in a repository with no commit yet.
    pub fn unborn(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let fixture = Self::at(&folder.path().canonicalize().unwrap());
        let settings = "[user]\nname = User\nemail = user@example.com\n[init]\ndefaultBranch = main\n\
                        [protocol \"file\"]\nallow = always\n[maintenance]\nauto = false\n";
        write(&fixture.environment.home, ".gitconfig", settings);
        fs::create_dir(&fixture.project).unwrap();
        fixture.user(&format!("git init -q --template=\n{script}"));
        Self { _folder: Some(folder), ..fixture }
    }

    /// What `script` makes is committed, with `a` (the lines 1 to 9) and `b`.
    pub fn new(script: &str) -> Self {
        Self::unborn(&format!("seq 9 > a; echo b > b\n{script}\ngit add -A; git commit -qm first"))
    }

    /// One for each tier that this machine has.
    pub async fn in_each_tier(script: &str) -> Vec<Self> {
        let mut fixtures = Vec::new();
        for tier in [Tier::Mounts, Tier::Landlock, Tier::Seatbelt, Tier::None] {
            let mut fixture = Self::new(script);
            fixture.set_variable("SUBCONTRACT_SANDBOX", &tier.to_string());
            if fixture.workspaces.tier().await.unwrap() == tier {
                fixtures.push(fixture);
            } else {
                eprintln!("skipped in the {tier} tier, which this machine lacks");
            }
        }
        fixtures
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.environment.variables.insert(name.into(), value.into());
        self.restart();
    }

    /// As another process would find things.
    pub fn restart(&mut self) {
        self.workspaces = Workspaces::new(Arc::new(self.environment.clone()));
    }

    pub fn sh(&self, folder: &Path, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(folder).env_clear().envs(&self.environment.variables);
        let output = command.env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// Runs in the checkout.
    pub fn user(&self, script: &str) -> String {
        self.sh(&self.project, script)
    }

    pub fn contract(&self) -> Contract {
        let endpoint = Endpoint {
            provider: "local".into(),
            api: Api::Chat,
            base_url: "http://127.0.0.1:9".into(),
            key_env: Some("LOCAL_KEY".into()),
            idle_timeout: Duration::from_secs(1),
            max_completion_tokens: false,
        };
        let model: Model =
            serde_json::from_value(serde_json::json!({ "endpoint": endpoint, "id": "m" })).unwrap();
        let authority = Authority {
            is_served: false,
            outside: Default::default(),
            tools: [Tool::Bash].into(),
            read_only: false,
            scope: Default::default(),
            in_place: false,
            network: false,
            no_sandbox: false,
            allow_read: Vec::new(),
            allow_write: Vec::new(),
            approvals: Approvals::Deny,
        };
        Contract {
            outside: Vec::new(),
            role: "general".into(),
            system: String::new(),
            definitions: Vec::new(),
            tools: authority.tools.clone(),
            model,
            authority,
            schema: None,
            check: None,
            integrate: false,
            lock: None,
            team: Default::default(),
            executor: None,
            project: self.project.clone(),
            folder: PathBuf::new(),
            workspace: Default::default(),
        }
    }

    pub async fn snapshot(&self) -> Snapshot {
        self.workspaces.snapshot(&self.project, id()).await.unwrap()
    }

    pub fn workspace(&self, agent: Id, contract: Contract, start: Option<&Snapshot>) -> Workspace {
        self.workspaces.workspace(Spec {
            agent,
            root: agent,
            contract: Arc::new(contract),
            start: start.cloned(),
        })
    }

    pub async fn agent(&self) -> Agent {
        self.agent_with(|_| {}).await
    }

    pub async fn agent_with(&self, change: impl FnOnce(&mut Contract)) -> Agent {
        let (id, mut contract) = (id(), self.contract());
        change(&mut contract);
        let base = self.workspaces.snapshot(&self.project, id).await.unwrap();
        Agent { id, workspace: self.workspace(id, contract, Some(&base)), base }
    }

    /// Changes the agent's tree as its file tools would, and captures it.
    pub async fn edit(&self, agent: &Agent, script: &str) -> Snapshot {
        self.sh(&agent.tree().await, script);
        agent.capture().await
    }

    pub async fn changes(&self, from: &Snapshot, to: &Snapshot) -> Vec<String> {
        self.workspaces.changes(&self.project, from, to).await.unwrap()
    }

    pub async fn merge(&self, agent: &Agent, files: &Snapshot) -> (Snapshot, Merge) {
        let ours = self.snapshot().await;
        let merge = self.workspaces.merge(&self.project, agent.id, &agent.base, &ours, files).await.unwrap();
        (ours, merge)
    }

    pub async fn integrate(&self, agent: &Agent, files: &Snapshot) -> Result<()> {
        let _lock = self.workspaces.lock_checkout(&self.project).await?;
        let (ours, Merge::Clean(merged)) = self.merge(agent, files).await else { panic!("a conflict") };
        self.workspaces.land(&self.project, &ours, &merged).await
    }
}

pub struct Agent {
    pub id: Id,
    pub base: Snapshot,
    pub workspace: Workspace,
}

impl Agent {
    pub async fn tree(&self) -> PathBuf {
        self.workspace.writing().await.unwrap().project.location.clone()
    }

    pub async fn capture(&self) -> Snapshot {
        self.workspace.capture(&[]).await.unwrap().unwrap()
    }

    /// Runs in the agent's shell, and must succeed.
    pub async fn run(&self, script: &str) -> String {
        let shell = self.workspace.shell().await.unwrap();
        let command = subcontract_sandbox::Command::script(&format!("set -e\n{script}"));
        let output = shell.output(command, b"").await.unwrap();
        let said = String::from_utf8_lossy(&output.stdout).trim_end().to_owned();
        assert!(output.exit.success(), "in {}: {script}: {said}", shell.tier());
        said
    }
}
