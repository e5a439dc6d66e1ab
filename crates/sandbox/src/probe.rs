//! Finds the best tier that works on this machine, by trying it.

use std::fs;
use std::path::Path;

use crate::error::Context;
use crate::holder::platform::TIERS;
use crate::policy::make_folder;
use crate::{Command, Error, Overlay, Policy, Result, Shell, Tier};

/// Uses only what is built into the shell. The outcomes are checked from outside. The files stay empty,
/// since a shell names a full disk when it cannot make a file, but not when it cannot fill one.
const TRIAL: &str = r#"true > written; true > layer/written; true > "$1/written"
read -r secret < "$1/hidden/key"; echo "$secret""#;

#[derive(Clone, Debug)]
pub struct Probe {
    pub tier: Tier,
    /// Why each better tier is not used.
    pub passed_over: Vec<(Tier, String)>,
}

/// The best tier, up to `cap`, that sets itself up whole and denies a write and a read.
/// It works in `scratch`, which should be on the filesystem that will hold the overlays.
pub async fn probe(helper: &Path, scratch: &Path, cap: Tier) -> Probe {
    let mut passed_over = Vec::new();
    for &tier in TIERS {
        let proof = match tier > cap {
            true => Err(Error(format!("the sandbox is capped at {cap}"))),
            false => prove(helper, scratch, tier).await,
        };
        match proof {
            Ok(()) => return Probe { tier, passed_over },
            Err(reason) => passed_over.push((tier, reason.0)),
        }
    }
    Probe { tier: Tier::None, passed_over }
}

async fn prove(helper: &Path, scratch: &Path, tier: Tier) -> Result<()> {
    make_folder(scratch)?;
    let in_scratch = format!("make a folder in {}", scratch.display());
    let folder = tempfile::tempdir_in(scratch.canonicalize().cannot(&in_scratch)?).cannot(&in_scratch)?;
    let at = |name: &str| folder.path().join(name);
    for name in ["tree/layer", "checkout", "lower", "outside/hidden"] {
        make_folder(&at(name))?;
    }
    fs::write(at("outside/hidden/key"), "key\n").cannot(&in_scratch)?;
    let overlay =
        Overlay { lower: at("lower"), upper: at("upper"), work: at("work"), at: at("checkout/layer") };
    let policy = Policy {
        tree: at("tree"),
        mount_at: Some(at("checkout")),
        temp: at("temp"),
        overlays: vec![overlay],
        hidden: vec![at("outside/hidden")],
        allow_read: vec![at("outside")],
        ..Policy::default()
    };
    let shell = Shell::start(helper, tier, policy).await?;
    let arguments = ["-c".into(), TRIAL.into(), "sh".into(), at("outside")];
    let output = shell.output(Command::new("/bin/sh", arguments), b"").await;
    shell.end().await;

    let output = output?;
    let layer = if tier == Tier::Mounts { "upper/written" } else { "tree/layer/written" };
    if !output.exit.success() || !at("tree/written").exists() || !at(layer).exists() {
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Error(format!("a command could not write to its workspace ({}): {}", output.exit, said.trim())))
    } else if at("outside/written").exists() {
        Err(Error("a write outside the workspace was not denied".into()))
    } else if output.stdout != b"\n" {
        Err(Error("a hidden file could be read".into()))
    } else {
        Ok(())
    }
}
