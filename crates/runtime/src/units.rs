//! Amounts as people write them, in flags and in JSON alike.

use std::time::Duration;

use subcontract_core::{Error, Result};

/// Such as `30s` or `1h 30m`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let parsed = seconds.or_else(|| humantime::parse_duration(text.trim()).ok());
    parsed.ok_or_else(|| Error::usage("give a time such as 30s, 10m or 2h"))
}
