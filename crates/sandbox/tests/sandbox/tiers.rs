use std::path::Path;

use subcontract_sandbox::{Policy, Shell, Tier, probe};

use crate::fixture::{ALL, block_on, helper, in_tiers, run};

#[test]
fn a_cap_is_given_as_the_reason_and_the_probe_leaves_nothing() {
    in_tiers(ALL, async |fixture| {
        let found = probe(helper(), &fixture.path("scratch"), fixture.tier).await;
        let better = ALL.iter().filter(|tier| **tier > fixture.tier);
        let reasons: Vec<_> =
            better.map(|tier| (*tier, format!("the sandbox is capped at {}", fixture.tier))).collect();
        assert_eq!((found.tier, found.passed_over), (fixture.tier, reasons));
        assert_eq!(std::fs::read_dir(fixture.path("scratch")).into_iter().flatten().count(), 0);
    });
}

#[test]
fn a_program_that_is_no_helper_proves_no_tier() {
    let scratch = tempfile::tempdir().unwrap();
    let found = block_on(probe(Path::new("/bin/true"), scratch.path(), Tier::Mounts));
    assert_eq!((found.tier, found.passed_over.len()), (Tier::None, 2));
    assert!(
        found.passed_over.iter().all(|(_, reason)| reason.contains("/bin/true as its helper")),
        "{found:?}"
    );
}

#[test]
fn a_tier_that_is_missing_is_refused_not_replaced() {
    in_tiers(&[Tier::Landlock], async |fixture| {
        let policy = Policy { landlock_limit: Some(2), ..fixture.policy.clone() };
        for (tier, reason) in [(Tier::Landlock, "Linux 6.2"), (Tier::Seatbelt, "no seatbelt sandbox")] {
            let error = Shell::start(helper(), tier, policy.clone()).await.unwrap_err();
            assert!(error.to_string().contains(reason), "{error}");
        }
    });
}

#[test]
fn the_helper_program_serves() {
    let folder = tempfile::tempdir().unwrap();
    let policy = Policy { tree: folder.path().into(), temp: folder.path().into(), ..Policy::default() };
    block_on(async {
        let shell =
            Shell::start(Path::new(env!("CARGO_BIN_EXE_subcontract-helper")), Tier::None, policy).await;
        assert_eq!(run(&shell.unwrap(), "echo hi").await, "hi\n");
    });
}

#[test]
fn a_tier_is_read_as_people_write_it() {
    assert_eq!(" Landlock\r\n".parse(), Ok(Tier::Landlock));
    assert!(
        "docker".parse::<Tier>().unwrap_err().to_string().contains("use mounts, landlock, seatbelt or none")
    );
}
