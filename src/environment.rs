//! What this process knows of its machine.

use std::collections::BTreeMap;
use std::path::PathBuf;

use etcetera::BaseStrategy;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use subcontract_core::{Context, Environment, Error, Result, arm_crash_point};
use tokio::signal::unix::{SignalKind, signal};

/// macOS refuses an unlimited number.
const MOST_OPEN_FILES: u64 = if cfg!(target_os = "macos") { 10_240 } else { 1 << 20 };

pub fn read() -> Result<Environment> {
    let variables: BTreeMap<_, _> = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .collect();
    let platform = etcetera::choose_base_strategy().or_usage(|| "cannot find your home folder; set HOME")?;
    let mut environment = Environment {
        variables,
        home: platform.home_dir().to_owned(),
        config_folder: platform.config_dir().join("subcontract"),
        state_folder: platform.state_dir().unwrap_or_else(|| platform.data_dir()).join("subcontract"),
        helper: std::env::current_exe().or_system(|| "cannot find this program's own file")?,
    };
    if let Some(home) = environment.variable("SUBCONTRACT_HOME") {
        let home = std::path::absolute(home).or_usage(|| "cannot use SUBCONTRACT_HOME")?;
        (environment.config_folder, environment.state_folder) = (home.clone(), home);
    }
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
