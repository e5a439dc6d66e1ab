//! What lets the examples run with no key: a scripted model, a scratch project and a scratch home.

use subcontract_runtime::{Caller, Environment, Result};
use subcontract_testkit::{Answer, Cli, ScriptedModel};

pub struct Scratch {
    folders: Cli,
    _model: ScriptedModel,
}

impl Scratch {
    /// The model gives these answers, one a step. The project holds a `README.md`.
    pub fn new(answers: impl IntoIterator<Item = Answer>) -> Self {
        let model = ScriptedModel::steps(answers);
        Self { folders: Cli::new(own_file()).model(&model), _model: model }
    }

    /// A real program says `Environment::new(std::env::vars_os(), std::env::current_exe()?)`.
    pub fn environment(&self) -> Result<Environment> {
        Environment::new(self.folders.variables(), own_file())
    }

    pub fn caller(&self) -> Result<Caller> {
        Caller::new(&self.folders.project.join("."), None)
    }
}

fn own_file() -> std::path::PathBuf {
    std::env::current_exe().expect("a running program has a file")
}
