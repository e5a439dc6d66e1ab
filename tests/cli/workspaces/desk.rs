//! A project, and a model that does what the test last told it to.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex};

use subcontract_testkit::{Answer, Cli, Folder, Output, ScriptedModel, skipped};

pub use crate::shorthand::{assert_has, bash, write};

pub const TIER: &str = "SUBCONTRACT_SANDBOX";

pub struct Desk {
    pub cli: Cli,
    pub model: ScriptedModel,
    pub tier: &'static str,
    answers: Arc<Mutex<VecDeque<Answer>>>,
}

/// Those that this machine has, best first.
pub fn tiers() -> Vec<&'static str> {
    static FOUND: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let cli = crate::bare().unprivileged();
        let works = |tier: &&str| {
            cli.command(["doctor", "--json"]).variable(TIER, tier).run().json()["sandbox"]["tier"] == *tier
        };
        ["mounts", "landlock", "seatbelt", "none"].into_iter().filter(works).collect()
    });
    if cfg!(target_os = "linux") && FOUND.len() < 3 {
        assert!(std::env::var_os("SUBCONTRACT_REQUIRE_TIERS").is_none(), "the only tiers are {:?}", *FOUND);
        skipped(&format!("all tiers but {:?}", *FOUND));
    }
    FOUND.clone()
}

impl Desk {
    /// In the best tier.
    pub fn new() -> Self {
        let answers = Arc::new(Mutex::new(VecDeque::new()));
        let queue = Arc::clone(&answers);
        let model =
            ScriptedModel::new(move |_| queue.lock().unwrap().pop_front().unwrap_or(Answer::text("Done.")));
        Self { cli: crate::cli(&model), model, tier: tiers()[0], answers }
    }

    /// As an unprivileged user.
    pub fn in_each_tier() -> impl Iterator<Item = Self> {
        tiers().into_iter().map(|tier| Self::new().with(Cli::unprivileged).in_tier(tier))
    }

    pub fn in_each_sandbox() -> impl Iterator<Item = Self> {
        Self::in_each_tier().filter(|desk| desk.tier != "none")
    }

    pub fn in_tier(self, tier: &'static str) -> Self {
        eprintln!("in the tier {tier}");
        Self { tier, ..self.with(|cli| cli.variable(TIER, tier)) }
    }

    pub fn with(self, change: impl FnOnce(Cli) -> Cli) -> Self {
        Self { cli: change(self.cli), ..self }
    }

    pub fn project(&self) -> &Folder {
        &self.cli.project
    }

    /// Runs a script in the checkout, as the user, and gives its output.
    #[track_caller]
    pub fn user(&self, script: &str) -> String {
        self.project().program("sh", ["-ec", script]).run().success().stdout.trim_end().to_owned()
    }

    /// The model's next answers. After them it says that it is done.
    pub fn will(&self, answers: impl IntoIterator<Item = Answer>) -> &Cli {
        *self.answers.lock().unwrap() = answers.into_iter().collect();
        &self.cli
    }

    /// The arguments of `run` or `spawn`, with what lets commands run in this tier.
    pub fn arguments<'a>(&self, verb: &'a str, terms: &[&'a str]) -> Vec<&'a str> {
        let unconfined = (self.tier == "none").then_some("--no-sandbox");
        [verb, "--json", "Work"].into_iter().chain(terms.iter().copied()).chain(unconfined).collect()
    }

    #[track_caller]
    pub fn run(&self, terms: &[&str], answers: impl IntoIterator<Item = Answer>) -> Output {
        self.will(answers).run(self.arguments("run", terms))
    }

    /// The id of an agent that has run this script with success.
    #[track_caller]
    pub fn agent(&self, script: &str) -> String {
        let id = self.run(&[], [bash(format!("set -e; {script}"))]).success().id();
        self.assert_last_call_passed();
        id
    }

    /// Continues the agent with this script.
    #[track_caller]
    pub fn go_on(&self, id: &str, script: &str) -> Output {
        let output =
            self.will([bash(format!("set -e; {script}"))]).run(["continue", "--json", id, "More"]).success();
        self.assert_last_call_passed();
        output
    }

    /// What each call of the latest conversation returned.
    pub fn results(&self) -> Vec<String> {
        self.model
            .last_request()
            .results
            .into_iter()
            .map(|result| result.text.trim_end().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn result(&self) -> String {
        self.results().pop().expect("no call was made")
    }

    #[track_caller]
    pub fn assert_last_call_passed(&self) {
        let result = self.model.last_request().results.pop().expect("no call was made");
        assert!(!result.failed, "{}", result.text);
    }

    pub fn status(&self) -> String {
        self.project().git(["status", "--porcelain"])
    }
}
