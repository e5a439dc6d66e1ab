//! Each command runs under `sandbox-exec`. Orphans cannot be adopted, so they are found by process group.

use std::ffi::OsStr;
use std::fs::File;
use std::process::Command;

use rustix::process::Pid;

use super::Entered;
use crate::wire::Setup;
use crate::{Result, Tier, seatbelt};

pub const TIERS: &[Tier] = &[Tier::Seatbelt];
pub const ADOPTS_ORPHANS: bool = false;

pub fn kernel_gaps(_: Tier) -> Vec<&'static str> {
    Vec::new()
}

pub fn adopt_orphans() -> Result<()> {
    Ok(())
}

pub fn children() -> Vec<Pid> {
    Vec::new()
}

pub fn prepare(_: &Setup) -> Result<Vec<File>> {
    Ok(Vec::new())
}

pub struct Confinement;

impl Confinement {
    pub fn enter(_: &Setup) -> Result<(Self, Entered)> {
        Ok((Self, Entered::default()))
    }

    pub fn narrow(&self, setup: &Setup, network: bool) -> Result<impl Fn(&OsStr) -> Command> {
        Ok(move |program: &OsStr| {
            if setup.tier == Tier::None {
                return Command::new(program);
            }
            let mut launcher = Command::new("/usr/bin/sandbox-exec");
            launcher.args(seatbelt::arguments(&setup.policy, network)).arg(program);
            launcher
        })
    }
}
