//! The official clients and the conformance suite, which `.ci/setup/mcp.sh` installs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use subcontract_testkit::skipped;

use super::held_model;
use crate::{bare, cli};

/// The interpreter that the variable names, and the script for it.
fn installed(variable: &str, script: &str) -> Option<(PathBuf, String)> {
    let Some(program) = std::env::var_os(variable) else {
        skipped(&format!("{variable} is not set; .ci/setup/mcp.sh installs what it names"));
        return None;
    };
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mcp-clients").join(script);
    Some((program.into(), script.to_str().unwrap().to_owned()))
}

fn spawns_disconnects_reconnects_and_collects(variable: &str, script: &str) {
    let Some((program, script)) = installed(variable, script) else { return };
    for (mode, revision) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
        let (model, gate) = held_model();
        let cli = cli(&model);
        let client = cli.project.program(&program, [&script, cli.binary.to_str().unwrap(), mode]).start();
        client.wait_for_output("found again");
        gate.open();
        client.wait().success().stdout_has(&format!("{revision}: Found it."));
        assert_eq!(model.request_count(), 1);
    }
}

#[test]
fn the_typescript_client_collects_after_reconnecting() {
    spawns_disconnects_reconnects_and_collects("SUBCONTRACT_MCP_NODE", "reconnect.js");
}

#[test]
fn the_python_client_collects_after_reconnecting() {
    spawns_disconnects_reconnects_and_collects("SUBCONTRACT_MCP_PYTHON", "reconnect.py");
}

#[test]
fn the_conformance_scenarios_that_need_no_fixture_pass() {
    let Some((node, script)) = installed("SUBCONTRACT_MCP_NODE", "conformance.js") else { return };
    let cli = bare();
    let server = cli.start(["serve", "--json", "--listen", "127.0.0.1:0"]);
    let served = server.wait_for_output("}\n").json();
    let arguments = [&script, served["url"].as_str().unwrap(), served["token"].as_str().unwrap()];
    cli.scratch.program(node, arguments).timeout(Duration::from_secs(600)).run().success();
}
