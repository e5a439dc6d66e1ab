//! What a sandbox costs to start, and what it adds to a command: `cargo bench -p subcontract-sandbox`.

use std::path::Path;
use std::time::{Duration, Instant};

use subcontract_sandbox::{Command, Overlay, Policy, Shell, Tier, allowed_variables, credentials, probe};

/// The median and the 95th percentile.
async fn measure(name: &str, runs: usize, action: impl AsyncFn()) {
    let mut times: Vec<Duration> = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        action().await;
        times.push(start.elapsed());
    }
    times.sort();
    println!("{name:32} median {:>9.2?}   p95 {:>9.2?}", times[runs / 2], times[runs * 95 / 100]);
}

#[tokio::main]
async fn main() {
    let helper = Path::new(env!("CARGO_BIN_EXE_subcontract-helper"));
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let at = |name: &str| folder.path().join(name);
    for name in ["state/tree", "checkout/modules", "home/.ssh"] {
        std::fs::create_dir_all(at(name)).unwrap();
    }
    for number in 0..100 {
        std::fs::write(at(&format!("home/{number}")), "").unwrap();
    }
    let modules = at("checkout/modules");
    let policy = Policy {
        tree: at("state/tree"),
        mount_at: Some(at("checkout")),
        temp: at("state/temp"),
        overlays: vec![Overlay {
            lower: modules.clone(),
            upper: at("state/upper"),
            work: at("state/work"),
            at: modules,
        }],
        hidden: [credentials(&at("home"), &[].into()), vec![at("state")]].concat(),
        variables: allowed_variables(&[("PATH".into(), "/usr/bin:/bin".into())].into(), &[]),
        ..Policy::default()
    };

    measure("bare command", 300, async || {
        let mut bare = tokio::process::Command::new("/bin/bash");
        assert!(bare.args(["-c", "true"]).env_clear().output().await.unwrap().status.success());
    })
    .await;
    for tier in [Tier::Mounts, Tier::Landlock, Tier::Seatbelt, Tier::None] {
        if probe(helper, &at("state"), tier).await.tier != tier {
            println!("{tier}: skipped");
            continue;
        }
        let start = async || Shell::start(helper, tier, policy.clone()).await.unwrap();
        measure(&format!("{tier}: probe"), 20, async || drop(probe(helper, &at("state"), tier).await)).await;
        measure(&format!("{tier}: start and end"), 20, async || start().await.end().await).await;
        let shell = start().await;
        measure(&format!("{tier}: command"), 300, async || {
            assert!(shell.output(Command::script("true"), b"").await.unwrap().exit.success());
        })
        .await;
        shell.end().await;
    }
}
