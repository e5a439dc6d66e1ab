use std::fs;
use std::os::unix::fs::{MetadataExt, chown};

use subcontract_sandbox::{Bind, Overlay, Shell, Tier};

use crate::fixture::{Fixture, helper, in_tiers, run, succeeds};

const MOUNTS: &[Tier] = &[Tier::Mounts];

/// Its upper folder has a name that mount options could not hold.
fn overlay(fixture: &Fixture, folder: &str) -> Overlay {
    let (upper, work) = (fixture.path("state/up,per: \\"), fixture.path("state/work"));
    Overlay { lower: fixture.path(folder), upper, work, at: fixture.path(folder) }
}

#[test]
fn the_tree_stands_in_for_the_checkout() {
    in_tiers(MOUNTS, async |mut fixture| {
        fixture.write("checkout/file", "user");
        fixture.write("checkout/.env", "secret");
        fixture.write("state/tree/file", "agent");
        fixture.policy.allow_read.push(fixture.path("checkout"));
        let shell = fixture.start().await;
        assert_eq!(shell.tree(), fixture.path("checkout"));
        assert_eq!(run(&shell, "ls -A; cat file; printf new > $HERE/checkout/file").await, "file\nagent");
        assert_eq!(fixture.read("checkout/file") + &fixture.read("state/tree/file"), "usernew");
        assert_eq!(fs::read_to_string(shell.location(&fixture.path("checkout/file"))).unwrap(), "new");
    });
}

#[test]
fn a_checkout_in_the_hosts_temp_folder_is_mounted_and_the_rest_is_not_seen() {
    in_tiers(MOUNTS, async |mut fixture| {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        fixture.policy = Fixture::policy_in(folder.path());
        fs::write(folder.path().join("state/tree/file"), "agent").unwrap();
        assert_eq!(run(&fixture.start().await, "ls $HERE; cat $HERE/checkout/file").await, "checkout\nagent");
    });
}

#[test]
fn an_overlay_takes_the_writes_and_keeps_them_for_the_next_shell() {
    in_tiers(MOUNTS, async |mut fixture| {
        fixture.write("checkout/modules/changed", "user");
        fixture.write("checkout/modules/removed", "user");
        fixture.policy.hidden.push(fixture.write("checkout/modules/token", "secret"));
        fixture.policy.overlays.push(overlay(&fixture, "checkout/modules"));
        let first = fixture.start().await;
        run(&first, "printf ' agent' >> modules/changed; rm modules/removed").await;
        // Dropped, not ended: the next one must wait for it to let go.
        drop(first);
        let second = fixture.start().await;
        assert_eq!(run(&second, "cat modules/*").await, "user agent");
        second.end().await;
        assert_eq!(
            fixture.read("checkout/modules/changed") + &fixture.read("checkout/modules/removed"),
            "useruser"
        );
        fs::remove_dir_all(fixture.path("state")).unwrap();
    });
}

#[test]
fn an_overlay_on_the_whole_checkout_throws_writes_away() {
    in_tiers(MOUNTS, async |mut fixture| {
        let file = fixture.write("checkout/file", "user");
        // As in a container, where root works in a checkout that is not its own.
        if rustix::process::geteuid().is_root() {
            chown(&file, Some(1234), Some(1234)).unwrap();
        }
        (fixture.policy.tree, fixture.policy.read_only) = (fixture.path("checkout"), true);
        fixture.policy.overlays.push(overlay(&fixture, "checkout"));
        assert_eq!(run(&fixture.start().await, "printf agent > file; cat file").await, "agent");
        assert_eq!(fixture.read("checkout/file"), "user");
    });
}

#[test]
fn binds_appear_in_the_tree_and_in_hidden_folders() {
    in_tiers(MOUNTS, async |mut fixture| {
        let source = fixture.write("checkout/objects/file", "object ");
        fixture.policy.binds = vec![
            Bind {
                source: fixture.path("checkout/objects"),
                at: fixture.path("state/side"),
                writable: false,
            },
            Bind { source, at: fixture.path("checkout/new/file"), writable: false },
            Bind { source: fixture.path("outside"), at: fixture.path("state/out"), writable: true },
        ];
        let shell = fixture.start().await;
        let script = "echo > $HERE/state/out/new; cat $HERE/state/side/file new/file; ls $HERE/state";
        assert_eq!(run(&shell, script).await, "object object out\nside\n");
        assert!(!succeeds(&shell, "echo > $HERE/state/side/file || echo > new/file").await);
        assert_eq!(fixture.read("outside/new"), "\n");
    });
}

#[test]
fn the_mounts_alone_keep_files_and_their_modes() {
    in_tiers(MOUNTS, async |mut fixture| {
        fixture.policy.landlock_limit = Some(0);
        let file = fixture.write("outside/file", "mine");
        let before = file.metadata().unwrap();
        let shell = fixture.start().await;
        for change in ["chmod 0", "touch -d 2001-01-01", "truncate -s 0", "rm"] {
            assert!(!succeeds(&shell, &format!("{change} $HERE/outside/file")).await, "{change}");
        }
        let after = file.metadata().unwrap();
        assert_eq!((after.mode(), after.mtime(), after.len()), (before.mode(), before.mtime(), 4));
        assert_eq!(
            run(&shell, "find /dev -type b; grep -c ' /proc ro,[^-]*- proc none' /proc/self/mountinfo").await,
            "1\n"
        );
    });
}

#[test]
fn a_policy_that_cannot_be_met_is_refused_with_its_cause() {
    in_tiers(MOUNTS, async |mut fixture| {
        let refusal = async |fixture: &Fixture| {
            Shell::start(helper(), fixture.tier, fixture.policy.clone()).await.unwrap_err().to_string()
        };
        fixture.policy.overlays.push(overlay(&fixture, "absent"));
        assert!(refusal(&fixture).await.contains("absent: No such file"));
        fixture.policy.allow_write.push("/tmp".into());
        assert_eq!(refusal(&fixture).await, "the sandbox has its own /tmp: use a folder inside it");
        fixture.policy.host_ports = (1..=65).collect();
        assert!(refusal(&fixture).await.contains("at most 64 ports"));
    });
}
