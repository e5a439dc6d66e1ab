//! A scratch home, state folder and repository, and commands that know of nothing else.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::{Output, Stdio};

use serde_json::Value;
use subcontract_core::{Context, Environment, Error, Result};
use subcontract_testkit::Server;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use super::scene;

/// Of the user's variables only these are handed on, so no key and no setting of theirs is used.
const HANDED_ON: [&str; 2] = ["PATH", "SUBCONTRACT_SANDBOX"];
const GIT_CONFIG: &str = "[user]\nname = Demo\nemail = demo@example.com\n[maintenance]\nauto = false\n";

pub struct Stage {
    folder: TempDir,
    binary: PathBuf,
    variables: Vec<(&'static str, String)>,
}

impl Stage {
    pub fn new(environment: &Environment) -> Result<Self> {
        Ok(Self {
            folder: TempDir::with_prefix("subcontract-demo-").or_system(|| "cannot make a scratch folder")?,
            binary: environment.helper.clone(),
            variables: HANDED_ON
                .iter()
                .filter_map(|name| Some((*name, environment.variable(name)?.into())))
                .collect(),
        })
    }

    pub async fn build(&self, server: &Server) -> Result<()> {
        let config = format!(
            "model = 'scripted/demo'\n[providers.scripted]\napi = 'chat'\nbase_url = '{}'\n",
            server.url()
        );
        let files = scene::files().map(|(name, content)| ("project", name, content));
        for (folder, name, content) in
            files.chain([("home", ".gitconfig", GIT_CONFIG), ("state", "config.toml", &config)])
        {
            let folder = self.folder.path().join(folder);
            fs::create_dir_all(&folder)
                .and_then(|()| fs::write(folder.join(name), content))
                .or_system(|| format!("cannot write to {}", folder.display()))?;
        }
        for arguments in [&["init"][..], &["add", "."], &["commit", "--message", "Start"]] {
            let ran =
                self.run("git", arguments).await.map_err(|error| error.hint("install git 2.38 or newer"))?;
            if !ran.status.success() {
                return Err(failure(&format!("git {}", arguments[0]), &ran.stderr));
            }
        }
        Ok(())
    }

    pub fn start(&self, arguments: &[&str]) -> Result<Child> {
        let mut command = self.command(&self.binary, arguments);
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().or_system(|| "cannot start the worker")
    }

    /// What a command of ours prints with `--json`.
    pub async fn json(&self, arguments: &[&str]) -> Result<Value> {
        let ran = self.run(&self.binary, &[arguments, &["--json"]].concat()).await?;
        let printed = serde_json::from_slice(&ran.stdout).ok().filter(|_| ran.status.success());
        printed.ok_or_else(|| {
            failure(&format!("subcontract {}", arguments[0]), &[ran.stderr, ran.stdout].concat())
        })
    }

    pub async fn passes(&self, check: &str) -> Result<bool> {
        Ok(self.run("sh", &["-c", check]).await?.status.success())
    }

    async fn run(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Result<Output> {
        let name = program.as_ref().display().to_string();
        self.command(program, arguments).output().await.or_system(|| format!("cannot run {name}"))
    }

    fn command(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        let (mut command, root) = (Command::new(program), self.folder.path());
        command.args(arguments).current_dir(root.join("project")).stdin(Stdio::null()).kill_on_drop(true);
        command.env_clear().envs(self.variables.iter().cloned()).env("GIT_CONFIG_NOSYSTEM", "1");
        command
            .env("HOME", root.join("home"))
            .env("SUBCONTRACT_HOME", root.join("state"))
            .env("TMPDIR", root);
        command
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // Overlays leave folders that their owner may not enter, and so cannot remove.
        std::process::Command::new("chmod").args(["-R", "u+rwX"]).arg(self.folder.path()).output().ok();
    }
}

pub async fn check_alive(worker: &mut Child) -> Result<()> {
    if worker.try_wait().or_system(|| "cannot watch the worker")?.is_none() {
        return Ok(());
    }
    let mut said = Vec::new();
    if let Some(stderr) = &mut worker.stderr {
        stderr.read_to_end(&mut said).await.ok();
    }
    Err(failure("subcontract workflow run", &said))
}

fn failure(command: &str, said: &[u8]) -> Error {
    Error::system(format!("the demo's `{command}` failed: {}", String::from_utf8_lossy(said).trim()))
}
