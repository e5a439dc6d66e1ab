use std::collections::BTreeMap;

use subcontract_sandbox::{Command, Exit, allowed_variables};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::fixture::{ALL, CONFINED, in_tiers, run};

#[test]
fn streams_and_outcomes_are_kept_apart() {
    in_tiers(ALL, async |fixture| {
        let shell = fixture.start().await;
        let input = vec![b'x'; 1 << 20];
        let command = Command::new("sh", ["-c", "cat; echo said > /dev/stderr; exit 3"]);
        let output = shell.output(command, &input).await.unwrap();
        assert_eq!((output.exit, &output.stderr[..]), (Exit::Code(3), &b"said\n"[..]));
        assert!(output.stdout == input);
        assert_eq!(shell.output(Command::script("kill -TERM $$"), b"").await.unwrap().exit, Exit::Signal(15));
        assert_eq!(run(&shell, "cat; yes | head -n 1").await, "y\n");
    });
}

#[test]
fn a_long_lived_program_converses_while_other_commands_run() {
    in_tiers(ALL, async |fixture| {
        let shell = fixture.start().await;
        let mut cat = shell.spawn(Command { stdin: true, ..Command::new("cat", ["-"]) }).await.unwrap();
        let mut answers = BufReader::new(cat.stdout.take().unwrap()).lines();
        for word in ["one", "two"] {
            let line = run(&shell, &format!("echo {word}")).await;
            cat.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
            assert_eq!(answers.next_line().await.unwrap().unwrap(), word);
        }
        cat.stdin = None;
        assert_eq!(cat.wait().await, Exit::Code(0));
    });
}

#[test]
fn commands_get_only_the_policys_variables_and_no_stray_handles() {
    in_tiers(ALL, async |mut fixture| {
        let inherited =
            rustix::io::dup(std::fs::File::open(fixture.write("outside/open", "")).unwrap()).unwrap();
        fixture.write("state/tree/sub/file", "");
        fixture.policy.folder = "sub".into();
        let shell = fixture.start().await;
        drop(inherited);
        let command =
            Command { variables: [("EXTRA".into(), "1".into())].into(), ..Command::new("env", ["--"]) };
        let listed = String::from_utf8(shell.output(command, b"").await.unwrap().stdout).unwrap();
        let mut names: Vec<_> = listed.lines().map(|line| line.split_once('=').unwrap().0).collect();
        names.retain(|name| *name != "TAR_OPTIONS");
        assert_eq!(names, ["EXTRA", "HERE", "PATH", "PWD", "TMPDIR"]);
        assert_eq!(run(&shell, "pwd").await.trim(), shell.tree().join("sub").to_str().unwrap());
        // The last is the listing's own.
        assert_eq!(run(&shell, "ls /proc/self/fd").await, "0\n1\n2\n3\n");
    });
}

#[test]
fn what_cannot_start_is_named_and_the_shell_lives_on() {
    in_tiers(ALL, async |mut fixture| {
        fixture.policy.variables.insert("PATH".into(), "/nowhere".into());
        let shell = fixture.start().await;
        let error = shell.spawn(Command::new("absent", ["x"])).await.unwrap_err();
        assert!(error.to_string().starts_with("cannot run absent: No such file"), "{error}");
        let error =
            shell.spawn(Command { folder: Some("gone".into()), ..Command::script(":") }).await.unwrap_err();
        assert!(error.to_string().contains("gone: No such file"), "{error}");
        assert_eq!(run(&shell, "echo $0").await, "/bin/sh\n");
    });
}

#[test]
fn commands_have_no_power_over_the_system() {
    in_tiers(CONFINED, async |fixture| {
        let status = run(&fixture.start().await, "cat /proc/self/status").await;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
        let over_files = 0b1011;
        assert_eq!(u64::from_str_radix(field("CapPrm:"), 16).unwrap() & !over_files, 0);
        assert_eq!((field("NoNewPrivs:"), field("Seccomp:")), ("1", "2"));
    });
}

#[test]
fn the_allow_list_lets_no_key_through() {
    let all = [
        ("PATH", "/bin"),
        ("ANTHROPIC_API_KEY", "dummy"),
        ("CARGO_REGISTRY_TOKEN", "dummy"),
        ("SSH_AUTH_SOCK", "/socket"),
        ("HTTP_PROXY", "http://proxy.invalid"),
        ("HTTPS_PROXY", "http://user:dummy@proxy.invalid"),
        ("DATABASE_URL", "postgres://user:dummy@localhost"),
    ];
    let all = BTreeMap::from(all.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let allowed = allowed_variables(&all, &[" DATABASE_URL".into(), "UNSET".into()]);
    assert_eq!(allowed.keys().collect::<Vec<_>>(), ["DATABASE_URL", "HTTP_PROXY", "PATH"]);
}
