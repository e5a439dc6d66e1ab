use std::future::pending;
use std::path::Path;

use subcontract_sandbox::{Policy, Shell, Tier, probe};
use subcontract_tools::bash::{self, Bash, COMMAND_LIMIT, LOG_LIMIT, MAX_TIMEOUT_S, Ran};

subcontract_sandbox::become_helper_if_asked!();

const LIMIT: usize = 3000;
/// Starts a process that leaves its group, and holds a pipe open as long as it lives.
const ESCAPE: &str = "mkfifo alive; (set -m; sleep 300 > alive &); exec 3< alive; echo started";

/// Runs a test in every tier that this machine has.
async fn in_each_tier(test: impl AsyncFn(&Shell)) {
    let helper = std::env::current_exe().unwrap();
    let strong: &[Tier] =
        if cfg!(target_os = "linux") { &[Tier::Mounts, Tier::Landlock] } else { &[Tier::Seatbelt] };
    for &tier in strong.iter().chain(&[Tier::None]) {
        let folder = tempfile::tempdir().unwrap();
        let (tree, temp) = (folder.path().join("tree"), folder.path().join("temp"));
        if probe(&helper, &tree, tier).await.tier != tier {
            std::io::Write::write_all(
                &mut std::io::stderr(),
                format!("skipped: no {tier} tier\n").as_bytes(),
            )
            .unwrap();
            continue;
        }
        std::fs::create_dir_all(&tree).unwrap();
        let variables = [("PATH".into(), "/usr/bin:/bin".into())].into();
        let shell =
            Shell::start(&helper, tier, Policy { tree, temp, variables, ..Policy::default() }).await.unwrap();
        println!("tier {tier}");
        test(&shell).await;
        shell.end().await;
    }
}

fn command(text: &str) -> Bash {
    Bash { command: text.into(), ..Bash::default() }
}

async fn call(shell: &Shell, bash: Bash) -> Ran {
    bash::run(shell, &bash, LIMIT, pending()).await
}

async fn text(shell: &Shell, script: &str) -> String {
    call(shell, command(script)).await.result.text
}

fn log_named_in(text: &str) -> &str {
    text.split([' ', ']']).find(|word| word.ends_with(".log")).unwrap_or_else(|| panic!("no log in {text}"))
}

async fn wait_for_line(shell: &Shell, log: &str, line: &str) {
    let script = format!("until grep -qxF '{line}' {log}; do sleep 0.01; done");
    assert!(call(shell, Bash { timeout_s: Some(60), ..command(&script) }).await.passed, "no {line} in {log}");
}

/// A pipe without a writer reads as ended, where one with a writer has nothing yet.
fn has_survivor(shell: &Shell) -> bool {
    use rustix::fs::{Mode, OFlags};
    let pipe = rustix::fs::open(shell.location(&shell.tree().join("alive")), OFlags::NONBLOCK, Mode::empty());
    rustix::io::read(pipe.unwrap(), &mut [0; 1]) != Ok(0)
}

#[tokio::test]
async fn exits_and_signals_are_told_apart() {
    in_each_tier(async |shell| {
        for (script, expected, exit_code) in [
            ("echo out; echo error >&2; echo out", "out\nerror\nout\n", Some(0)),
            ("cat", "[exit code 0]", Some(0)),
            ("printf partial; exit 137", "partial\n[exit code 137]", Some(137)),
            ("kill -9 $$", "[killed by signal 9]", None),
        ] {
            let ran = call(shell, command(script)).await;
            assert_eq!((&*ran.result.text, ran.exit_code), (expected, exit_code));
            assert_eq!((ran.passed, ran.result.failed), (exit_code == Some(0), exit_code != Some(0)));
        }
    })
    .await;
}

#[tokio::test]
async fn a_timeout_stops_a_flood() {
    in_each_tier(async |shell| {
        let ran = call(shell, Bash { timeout_s: Some(1), ..command("trap '' TERM; yes") }).await;
        assert!(ran.result.text.contains("[timed out after 1 s, and was killed"), "{}", ran.result.text);
        assert!(ran.result.failed && ran.exit_code.is_none() && ran.result.text.len() < LIMIT + 400);
    })
    .await;
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux finds a process that left its group")]
async fn a_cancel_keeps_the_output_and_kills_every_descendant() {
    in_each_tier(async |shell| {
        let cancel = async {
            wait_for_line(shell, "ready", "").await;
            assert!(has_survivor(shell));
        };
        let ran =
            bash::run(shell, &command(&format!("{ESCAPE}; echo > ready; cat <&3")), LIMIT, cancel).await;
        assert_eq!((&*ran.result.text, ran.passed), ("started\n[cancelled, and killed]", false));
        assert!(!has_survivor(shell));

        let ran = bash::run(shell, &command(": > marker"), LIMIT, async {}).await;
        assert_eq!(ran.result.text, "[cancelled]");
        assert!(!call(shell, command("test -e marker")).await.passed);
    })
    .await;
}

#[tokio::test]
async fn long_output_shows_both_ends_and_the_rest_can_be_read() {
    in_each_tier(async |shell| {
        let shown = text(shell, "seq 100000").await;
        assert!(
            shown.starts_with("1\n2\n") && shown.ends_with("99999\n100000\n") && shown.len() < LIMIT + 300
        );
        assert!(call(shell, command(&format!("seq 100000 | cmp - {}", log_named_in(&shown)))).await.passed);

        let shown = text(shell, &format!("head -c {} /dev/zero; echo last", 2 * LOG_LIMIT)).await;
        assert!(shown.contains("the first 8 MiB") && shown.ends_with("last\n"));
        let log = shell.location(Path::new(log_named_in(&shown)));
        assert_eq!(log.metadata().unwrap().len(), LOG_LIMIT as u64);

        let binary = text(shell, &format!(r"printf '\377%.0s' $(seq {LIMIT})")).await;
        assert!(binary.len() < LIMIT + 300);
        assert_eq!(text(shell, &format!("printf 'x%.0s' $(seq {LIMIT})")).await, "x".repeat(LIMIT));
    })
    .await;
}

#[tokio::test]
async fn it_returns_while_a_leftover_process_holds_the_output() {
    in_each_tier(async |shell| {
        let ran = call(shell, command("mkfifo go; (cat go; sleep 300) & echo hi")).await;
        assert!(
            ran.passed && ran.result.text.starts_with("hi\n[Some processes still run"),
            "{}",
            ran.result.text
        );
        text(shell, "echo later > go").await;
        wait_for_line(shell, log_named_in(&ran.result.text), "later").await;
    })
    .await;
}

#[tokio::test]
async fn a_flood_in_the_background_is_bounded() {
    in_each_tier(async |shell| {
        let ran = call(shell, command("yes & echo hi")).await;
        assert!(ran.passed && ran.result.text.len() < LIMIT + 600);
        let log = log_named_in(ran.result.text.lines().last().unwrap());
        wait_for_line(shell, log, "[earlier output was dropped]").await;
        for file in std::fs::read_dir(shell.real_temp()).unwrap() {
            assert!(file.unwrap().metadata().unwrap().len() <= LOG_LIMIT as u64);
        }
    })
    .await;
}

#[tokio::test]
async fn a_background_job_has_a_log_and_stops_as_it_says() {
    in_each_tier(async |shell| {
        let ran = call(shell, Bash { background: true, ..command("echo up; sleep 300; :") }).await;
        assert!(!ran.result.failed && !ran.passed);
        let (log, stop) = (log_named_in(&ran.result.text), ran.result.text.split('`').nth(1).unwrap());
        wait_for_line(shell, log, "up").await;
        assert!(call(shell, command(stop)).await.passed);
        wait_for_line(shell, log, "[killed by signal 15]").await;
    })
    .await;
}

#[tokio::test]
async fn a_background_job_keeps_a_timeout_that_it_was_given() {
    in_each_tier(async |shell| {
        let ran = call(shell, Bash { background: true, timeout_s: Some(1), ..command("sleep 300") }).await;
        wait_for_line(shell, log_named_in(&ran.result.text), "[timed out after 1 s, and was killed]").await;
    })
    .await;
}

#[tokio::test]
async fn a_log_never_follows_a_symlink_that_a_command_left() {
    in_each_tier(async |shell| {
        let target = tempfile::NamedTempFile::new().unwrap();
        let first = text(shell, "seq 10000").await;
        let (stem, number) = log_named_in(&first).trim_end_matches(".log").rsplit_once('-').unwrap();
        let plant =
            format!("for n in $(seq 50); do ln -s {:?} {stem}-$(({number} + n)).log; done", target.path());
        assert!(call(shell, command(&plant)).await.passed);
        assert!(text(shell, "seq 10000").await.contains("all of it is in"));
        assert_eq!(target.as_file().metadata().unwrap().len(), 0);
    })
    .await;
}

#[tokio::test]
async fn the_network_is_given_to_one_call() {
    in_each_tier(async |shell| {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let connect = command(&format!(": < /dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port()));
        assert!(call(shell, Bash { network: true, ..connect.clone() }).await.passed);
        assert_eq!(call(shell, connect).await.passed, shell.tier() == Tier::None);
    })
    .await;
}

#[tokio::test]
async fn bad_arguments_are_refused_with_what_to_do() {
    in_each_tier(async |shell| {
        for (bash, expected) in [
            (command(" "), "is empty"),
            (command("echo \0"), "NUL"),
            (command(&"#".repeat(COMMAND_LIMIT + 1)), "Write it to a file"),
            (Bash { timeout_s: Some(0), ..command(":") }, "in seconds"),
            (Bash { timeout_s: Some(MAX_TIMEOUT_S + 1), ..command(":") }, "in seconds"),
        ] {
            let result = call(shell, bash).await.result;
            assert!(result.failed && result.text.contains(expected), "{}", result.text);
        }
        assert!(call(shell, command(&"#".repeat(COMMAND_LIMIT))).await.passed);
    })
    .await;
}
