use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use subcontract_sandbox::{Command, Exit, Process, Shell};
use tokio::io::AsyncReadExt;

use crate::fixture::{ALL, CONFINED, Fixture, block_on, helper, in_tiers, run, succeeds, this_test};

/// Four ways to outlive a command. All hold one lock, which is free only when they are all gone.
const ESCAPE: &str = "exec 9> lock; flock 9
    sleep 300 & nohup sleep 300 > /dev/null & setsid sleep 300 & ( (setsid sleep 300 &) & ); echo started";

async fn escape(shell: &Shell, then: &str) -> Process {
    let mut process = shell.spawn(Command::script(&format!("{ESCAPE}; {then}"))).await.unwrap();
    let mut said = [0; 8];
    process.stdout.as_mut().unwrap().read_exact(&mut said).await.unwrap();
    assert_eq!(&said, b"started\n");
    process
}

fn lock(fixture: &Fixture) -> File {
    File::open(fixture.path("state/tree/lock")).unwrap()
}

fn has_survivors(fixture: &Fixture) -> bool {
    matches!(lock(fixture).try_lock_shared(), Err(TryLockError::WouldBlock))
}

fn wait_until_none_survives(fixture: &Fixture) {
    let (lock, (freed, is_freed)) = (lock(fixture), std::sync::mpsc::channel());
    std::thread::spawn(move || freed.send(lock.lock_shared()));
    is_freed.recv_timeout(Duration::from_secs(60)).expect("a process survived").unwrap();
}

#[test]
fn jobs_outlive_their_command_but_not_the_shell() {
    in_tiers(ALL, async |fixture| {
        let shell = fixture.start().await;
        assert_eq!(escape(&shell, ":").await.wait().await, Exit::Code(0));
        let mut running = shell.spawn(Command::script("sleep 300")).await.unwrap();
        assert!(has_survivors(&fixture));
        shell.end().await;
        assert!(!has_survivors(&fixture));
        assert_eq!(running.wait().await, Exit::Lost);
        shell.end().await;
        assert!(shell.spawn(Command::script(":")).await.is_err());
    });
}

#[test]
fn killing_a_command_ends_its_descendants_and_no_others() {
    in_tiers(ALL, async |fixture| {
        let shell = fixture.start().await;
        let mut other = shell.spawn(Command::script("sleep 300")).await.unwrap();
        let mut process = escape(&shell, "trap '' TERM; wait").await;
        process.kill().await;
        assert!(!has_survivors(&fixture));
        run(&shell, &format!("kill -- -{}", other.id)).await;
        assert_eq!((process.wait().await, other.wait().await), (Exit::Signal(9), Exit::Signal(15)));
    });
}

#[test]
fn dropping_a_running_command_or_the_shell_ends_every_descendant() {
    in_tiers(ALL, async |fixture| {
        let shell = fixture.start().await;
        drop(escape(&shell, "wait").await);
        wait_until_none_survives(&fixture);
        escape(&shell, ":").await.wait().await;
        drop(shell);
        wait_until_none_survives(&fixture);
    });
}

#[test]
fn every_descendant_ends_when_our_process_is_killed() {
    if let (Ok(tier), Ok(folder)) = (std::env::var("VICTIM_TIER"), std::env::var("VICTIM_FOLDER")) {
        return block_on(async {
            let policy = Fixture::policy_in(Path::new(&folder));
            let shell = Shell::start(helper(), tier.parse().unwrap(), policy).await.unwrap();
            let mut process = escape(&shell, "wait").await;
            std::io::stderr().write_all(b"started\n").unwrap();
            process.wait().await;
        });
    }
    in_tiers(ALL, async |fixture| {
        let mut victim = this_test();
        victim.env("VICTIM_TIER", fixture.tier.to_string()).env("VICTIM_FOLDER", fixture.path(""));
        let mut victim = victim.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        assert_eq!(BufReader::new(victim.stderr.take().unwrap()).lines().next().unwrap().unwrap(), "started");
        assert!(has_survivors(&fixture));
        victim.kill().unwrap();
        victim.wait().unwrap();
        wait_until_none_survives(&fixture);
    });
}

#[test]
fn a_command_that_kills_its_supervisor_and_the_server_neither_escapes_nor_breaks_the_shell() {
    in_tiers(ALL, async |fixture| {
        let shell = fixture.start().await;
        let kill = "read -r _ _ _ server _ < /proc/$PPID/stat; kill -9 $server $PPID; wait";
        assert_eq!(escape(&shell, kill).await.wait().await, Exit::Lost);
        assert_eq!(run(&shell, "echo alive").await, "alive\n");
        shell.end().await;
        assert!(!has_survivors(&fixture));
    });
}

#[test]
fn the_shell_outlives_the_thread_that_started_it() {
    in_tiers(ALL, async |fixture| {
        let runtime = tokio::runtime::Handle::current();
        let (tier, policy) = (fixture.tier, fixture.policy.clone());
        let thread = std::thread::spawn(move || runtime.block_on(Shell::start(helper(), tier, policy)));
        let shell = tokio::task::spawn_blocking(|| thread.join()).await.unwrap().unwrap().unwrap();
        assert_eq!(run(&shell, "echo alive").await, "alive\n");
    });
}

#[test]
fn a_process_outside_cannot_be_read_or_signalled() {
    in_tiers(CONFINED, async |fixture| {
        let mut outsider = std::process::Command::new("/bin/cat");
        let mut outsider = outsider.env_clear().env("KEY", "dummy").stdin(Stdio::piped()).spawn().unwrap();
        let shell = fixture.start().await;
        assert!(!succeeds(&shell, &format!("grep -q dummy /proc/{}/environ", outsider.id())).await);
        if !fixture.admits("can signal your processes") {
            assert!(!succeeds(&shell, &format!("kill -0 {}", outsider.id())).await);
        }
        assert!(!succeeds(&shell, "readlink /proc/$PPID/fd/0").await);
        assert!(outsider.wait().unwrap().success());
    });
}
