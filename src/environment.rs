//! What this process knows of its machine.

use std::path::PathBuf;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use subcontract_core::{Context, Environment, Error, Result, arm_crash_point};
use tokio::signal::unix::{SignalKind, signal};

/// macOS refuses an unlimited number.
const MOST_OPEN_FILES: u64 = if cfg!(target_os = "macos") { 10_240 } else { 1 << 20 };

pub fn read() -> Result<Environment> {
    let helper = std::env::current_exe().or_system(|| "cannot find this program's own file")?;
    // Without `HOME`, this is the account's own.
    let home = std::env::home_dir().map(|home| ("HOME".into(), home.into_os_string()));
    let environment = Environment::new(std::env::vars_os().chain(home), helper)?;
    if let Some(point) = environment.variable("SUBCONTRACT_CRASH_AT") {
        let parsed = point.rsplit_once(':').and_then(|(prefix, nth)| Some((prefix, nth.parse().ok()?)));
        let (prefix, nth) = parsed.ok_or_else(|| Error::usage("SUBCONTRACT_CRASH_AT is not PREFIX:N"))?;
        arm_crash_point(prefix, nth);
    }
    // A write past `ulimit -f` must fail with an error, and not kill us without a word.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw())));
    // Each request in flight is a socket.
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(MOST_OPEN_FILES);
    if current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).ok();
    }
    Ok(environment)
}

pub fn folder() -> Result<PathBuf> {
    std::env::current_dir().or_usage(|| "cannot use the current folder")
}
