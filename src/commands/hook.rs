use std::io::Read;

use subcontract_core::{Environment, Error, Result};
use subcontract_hosts::hook::{Answer, MAX_INPUT_BYTES, answer};
use subcontract_hosts::setup::Host;

use crate::output::{self, Exit};

/// Answer a coding agent's hook, for its own children; `setup` installs it
#[derive(clap::Args)]
pub struct Hook {
    /// claude-code, codex or opencode
    pub host: Host,
}

impl Hook {
    pub async fn run(self, environment: &Environment) -> Result<Exit> {
        if self.host == Host::Gemini {
            return Err(
                Error::usage("there is no hook for gemini").hint("its children can run `context bind`")
            );
        }
        let mut input = Vec::new();
        // What was cut short is judged as malformed. An error here would block the main conversation.
        std::io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut input).ok();
        match answer(self.host, environment, &input).await {
            Answer::Nothing => Ok(Exit::DONE),
            Answer::Json(reply) => output::json(&reply).map(|()| Exit::DONE),
            Answer::Block(reason) => Err(Error::usage(reason)),
        }
    }
}
