//! The command line: the only place that prints or reads the environment.

mod app;
mod commands;
mod environment;
mod fleet;
mod foreground;
mod output;
mod progress;
mod prompting;
mod render;
mod screen;
mod terms;

use std::process::ExitCode;

use clap::Parser;
use subcontract_core::{Context, Error};

use crate::commands::CommandLine;

fn main() -> ExitCode {
    subcontract_sandbox::helper_main_if_asked();
    let line = match CommandLine::of_hook().map_or_else(CommandLine::try_parse, Ok) {
        Ok(line) => line,
        Err(error) => return refuse(&error),
    };
    let json = line.common.json;
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = executor.or_system(|| "cannot start").and_then(|executor| {
        let result = executor.block_on(line.run());
        // A read of the terminal, or a wait for a lock, may never return.
        executor.shutdown_background();
        result
    });
    ExitCode::from(result.unwrap_or_else(|error| output::fail(&error, json)).0)
}

/// Clap prints help and the version by this path too.
fn refuse(error: &clap::Error) -> ExitCode {
    if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        return ExitCode::from(output::fail(&Error::usage(cause).hint("see --help"), true).0);
    }
    error.print().ok();
    ExitCode::from(error.exit_code() as u8)
}
