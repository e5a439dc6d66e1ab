//! A host in memory that counts what it is asked to do.
//!
//! An agent acts on its prompt: `write FILE TEXT` appends to a file, `read FILE` reports one, and any
//! other prompt is reported back. Commands act alike, and `false` exits with 1.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::future::pending;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;
use subcontract_core::{
    Entry, Environment, Error, Id, Outcome, Reason, Result, Snapshot, Status, Usage, text,
};
use subcontract_script::*;
use tokio::sync::watch;

pub type Files = BTreeMap<String, String>;
pub const TOKENS: u64 = 10;

#[derive(Default)]
pub struct World {
    state: Mutex<State>,
    commits: watch::Sender<()>,
}

#[derive(Default)]
pub struct State {
    pub journal: Vec<Entry>,
    /// Every agent that was started, which is what costs money.
    pub started: Vec<AgentCall>,
    pub commands: Vec<String>,
    pub questions: Vec<String>,
    pub resolutions: usize,
    pub merges: usize,
    pub appends: usize,
    pub ends: HashMap<String, AgentEnd>,

    /// Agents fail whose prompt holds one of these.
    pub failing: Vec<&'static str>,
    /// Agents and commands never end whose prompt holds one of these.
    pub stalled: Vec<&'static str>,
    /// Each of these prompts ends only when those before it are recorded.
    pub order: Vec<&'static str>,
    /// The source of latencies.
    pub chance: Option<fastrand::Rng>,
    /// Gives the output of a call with a schema.
    pub output: Option<fn(&AgentCall) -> Value>,
    pub answers: Vec<Answer>,
    /// The process dies in the append that reaches this many records; `true` if that one is stored.
    pub kill_at: Option<(usize, bool)>,
    /// The run is halted once it has recorded this many ends.
    pub halt_after: Option<usize>,

    recorded: Vec<Option<Id>>,
    trees: HashMap<String, Files>,
}

impl State {
    fn snapshot(&mut self, files: Files) -> Snapshot {
        let tree = text::digest(format!("{files:?}"));
        self.trees.insert(tree.clone(), files);
        Snapshot { commit: tree.clone(), tree, head: None }
    }

    fn act(&mut self, prompt: &str, start: Option<&Snapshot>) -> (String, Option<Snapshot>) {
        let mut files = start.map(|start| self.trees[&start.tree].clone()).unwrap_or_default();
        let report = match prompt.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["write", file, text] => {
                files.entry(file.into()).or_default().push_str(text);
                format!("wrote {file}")
            }
            ["read", file, ..] => files.get(file).cloned().unwrap_or("nothing".into()),
            _ => prompt.to_uppercase(),
        };
        (report, start.map(|_| self.snapshot(files)))
    }

    fn is_recorded(&self, prompt: &str) -> bool {
        let ends = self
            .started
            .iter()
            .filter(|call| call.prompt == prompt)
            .filter_map(|call| self.ends.get(&call.key));
        ends.into_iter().any(|end| self.recorded.contains(&Some(end.agent)))
    }
}

pub fn environment(home: &Path) -> Environment {
    let (config_folder, state_folder) = (home.join("config"), home.join("state"));
    Environment {
        variables: BTreeMap::new(),
        home: home.into(),
        config_folder,
        state_folder,
        helper: "".into(),
    }
}

pub fn run_of(source: &str) -> Run {
    let nowhere = Path::new("/nonexistent");
    let script = Script::parse("flow.js", None, source).unwrap();
    Run::new(script, nowhere.into(), Library::new(&environment(nowhere), nowhere, nowhere))
}

/// What the script returns in a new world, where it must complete.
pub async fn output_of(source: &str) -> Value {
    completed(World::new().run(source).await)
}

#[track_caller]
pub fn completed(ending: Ending) -> Value {
    assert_eq!(ending.outcome, Some(Outcome::COMPLETED));
    ending.output.unwrap_or_default()
}

#[track_caller]
pub fn error_of(ending: &Ending, reason: Reason) -> String {
    let outcome = ending.outcome.clone().unwrap();
    assert_eq!((outcome.status, outcome.reason), (Status::Failed, Some(reason)), "{outcome:?}");
    outcome.error.unwrap()
}

impl World {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn records(&self) -> Vec<Record> {
        self.state().journal.iter().filter_map(|entry| Record::from_entry(entry).unwrap()).collect()
    }

    pub async fn pass(self: &Arc<Self>, run: Run) -> Result<Ending> {
        let base = Some(self.state().snapshot(Files::new()));
        // Spawned, since the runtime needs the future to be `Send`.
        tokio::spawn(subcontract_script::run(self.clone(), Run { base, ..run }, self.records()))
            .await
            .unwrap()
    }

    pub async fn run(self: &Arc<Self>, source: &str) -> Ending {
        self.pass(run_of(source)).await.unwrap()
    }

    /// Resumes a run that had ended. Gives the prompts of the agents that this started, sorted.
    pub async fn resume(self: &Arc<Self>, source: &str) -> (Ending, Vec<String>) {
        let before = self.state().started.len();
        let ending = self.pass(Run { retry_failures: true, ..run_of(source) }).await.unwrap();
        let mut prompts = self.prompts().split_off(before);
        prompts.sort();
        (ending, prompts)
    }

    pub fn prompts(&self) -> Vec<String> {
        self.state().started.iter().map(|call| call.prompt.clone()).collect()
    }

    pub fn files(&self, ending: &Ending) -> Value {
        let files = ending.progress.head.as_ref().map(|head| self.state().trees[&head.tree].clone());
        serde_json::to_value(files.unwrap_or_default()).unwrap()
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        self.commits.subscribe().wait_for(|()| holds(&self.state())).await.unwrap();
    }

    async fn work_on(&self, prompt: &str) {
        if self.state().stalled.iter().any(|part| prompt.contains(part)) {
            pending::<()>().await;
        }
        let place = self.state().order.iter().position(|ordered| *ordered == prompt);
        if let Some(place) = place {
            self.until(|state| state.order.iter().take(place).all(|earlier| state.is_recorded(earlier)))
                .await;
        }
        let latency = self.state().chance.as_mut().map_or(0, |chance| chance.u32(..300));
        for _ in 0..latency {
            tokio::task::yield_now().await;
        }
    }
}

impl Host for World {
    async fn append(&self, records: Vec<Record>) -> Result<()> {
        let mut state = self.state();
        let length = state.journal.len() + records.len();
        let kill = state.kill_at.take_if(|(at, _)| *at <= length);
        if kill.is_none_or(|(_, stored)| stored) {
            state.appends += 1;
            state.journal.extend(records.iter().map(Record::to_entry));
            for record in records {
                if let Record::Ended(end) = record {
                    state.recorded.push(end.agent);
                }
            }
        }
        drop(state);
        self.commits.send_replace(());
        if kill.is_some() { Err(Error::system("killed")) } else { Ok(()) }
    }

    async fn agent(&self, call: AgentCall) -> Result<AgentEnd> {
        if call.terms.role.as_deref() == Some("unknown") {
            return Err(Error::usage("no role is named `unknown`"));
        }
        {
            let mut state = self.state();
            if !state.ends.contains_key(&call.key) {
                state.started.push(call.clone());
                let agent = format!("{:08}", state.started.len()).parse().unwrap();
                let (text, files) = state.act(&call.prompt, call.files.as_ref());
                let output = call.terms.schema.as_ref().map(|_| state.output.unwrap()(&call));
                let result = match state.failing.iter().any(|part| call.prompt.contains(part)) {
                    true => Err(CallError { reason: Some(Reason::Provider), message: "HTTP 500".into() }),
                    false => Ok(Report { text, output }),
                };
                let edits = call.files.clone().zip(files).map(|(base, files)| Edits { base, files });
                let usage = Usage { input: Some(1000), output: Some(TOKENS), ..Usage::default() };
                state.ends.insert(call.key.clone(), AgentEnd { agent, result, usage, edits });
            }
        }
        self.work_on(&call.prompt).await;
        Ok(self.state().ends[&call.key].clone())
    }

    async fn resolve(&self, conflict: Conflict) -> Result<AgentEnd> {
        let end = {
            let mut state = self.state();
            state.resolutions += 1;
            let end = state.ends.values_mut().find(|end| end.agent == conflict.agent).unwrap();
            end.edits = Some(Edits { base: conflict.head, files: conflict.marked });
            end.clone()
        };
        self.work_on("resolve").await;
        Ok(end)
    }

    async fn reports(&self, agents: &[Id]) -> Result<Vec<Option<Report>>> {
        let state = self.state();
        let ends: HashMap<Id, &AgentEnd> = state.ends.values().map(|end| (end.agent, end)).collect();
        Ok(agents.iter().map(|agent| ends.get(agent)?.result.clone().ok()).collect())
    }

    /// The marked files keep both sides, which is how `resolve` leaves them.
    async fn merge(&self, head: &Snapshot, edits: &Edits) -> Result<Merge> {
        let mut state = self.state();
        state.merges += 1;
        let [mut merged, base, theirs] =
            [head, &edits.base, &edits.files].map(|files| state.trees[&files.tree].clone());
        let mut paths = BTreeSet::new();
        for (path, text) in theirs.iter().filter(|(path, text)| base.get(*path) != Some(text)) {
            if merged.get(path) != base.get(path) {
                paths.insert(path.clone());
            }
            merged.entry(path.clone()).or_default().push_str(&text[base.get(path).map_or(0, String::len)..]);
        }
        let merged = state.snapshot(merged);
        Ok(match paths.is_empty() {
            true => Merge::Clean(merged),
            false => Merge::Conflict { paths: paths.into_iter().collect(), marked: merged },
        })
    }

    async fn command(&self, call: CommandCall) -> Result<CommandEnd> {
        self.state().commands.push(call.command.clone());
        self.work_on(&call.command).await;
        let (output, files) = self.state().act(&call.command, call.files.as_ref());
        Ok(CommandEnd { result: Ok(call.command.ends_with("false").into()), output, files })
    }

    async fn ask(&self, question: Question) -> Result<Answer> {
        let mut state = self.state();
        state.questions.push(question.text);
        Ok(if state.answers.is_empty() { Answer::Nobody } else { state.answers.remove(0) })
    }

    async fn halted(&self) {
        self.until(|state| state.halt_after.is_some_and(|ends| state.recorded.len() >= ends)).await;
    }
}
