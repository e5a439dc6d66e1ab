use clap::CommandFactory;
use subcontract_core::Result;

use crate::output::{self, Exit};

/// Print a completion script for a shell
#[derive(clap::Args)]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::CommandLine::command(), "subcontract", &mut script);
        output::bytes(&script).map(|()| Exit::DONE)
    }
}
