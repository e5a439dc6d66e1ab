//! Real coding agents run only where nothing but loopback can be reached.

use std::path::PathBuf;
use std::process::Command;

use subcontract_testkit::skipped;

const ISOLATED: &str = "SUBCONTRACT_TEST_IS_ISOLATED";

/// Runs the calling test again in a network namespace of its own. Only there does it return the
/// `node_modules` of the folder that `variable` names.
pub fn isolated(variable: &str) -> Option<PathBuf> {
    let Some(folder) = std::env::var_os(variable) else {
        skipped(&format!("{variable} does not name a folder in which the coding agents are installed"));
        return None;
    };
    if std::env::var_os(ISOLATED).is_some() {
        return Some(PathBuf::from(folder).join("node_modules"));
    }
    let mut again = Command::new("unshare");
    again
        .args(["--net", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"])
        .arg(std::env::current_exe().unwrap());
    again.args(["--exact", std::thread::current().name().unwrap()]).env_clear();
    again.env("PATH", std::env::var_os("PATH").unwrap()).env(variable, folder).env(ISOLATED, "1");
    let output = again.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
    None
}
