use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::Duration;

use subcontract_testkit::*;

fn shell() -> Cli {
    Cli::new(std::fs::canonicalize("/bin/sh").unwrap())
}

/// A process that alone holds a worker's lock.
fn worker(cli: &Cli, id: &str) -> Child {
    let path = format!("workers/{id}.lock");
    let file = File::open(cli.state.write(&path, "").join(&path)).unwrap();
    file.lock().unwrap();
    let child = Command::new("sleep").arg("600").stdin(file).spawn().unwrap();
    cli.state.write(path, child.id().to_string());
    child
}

#[test]
fn a_command_gets_only_the_scratch_world() {
    let cli = Cli::new("env").variable("EXTRA", "1");
    let output = cli.command([""; 0]).crash_at("commit", 2).without_variable("TMPDIR").run().success();
    let mut names = Vec::from_iter(output.stdout.lines().map(|line| line.split('=').next().unwrap()));
    names.sort();
    assert_eq!(
        names,
        ["EXTRA", "GIT_CONFIG_NOSYSTEM", "HOME", "PATH", "SUBCONTRACT_CRASH_AT", "SUBCONTRACT_HOME"]
    );
    output.stdout_has("=commit:2\n").stdout_has(&format!("\nHOME={}\n", cli.home.path.display()));
    let scratch = cli.scratch.path.clone();
    drop(cli);
    assert!(!scratch.exists());
}

#[test]
fn settings_are_merged_into_the_configuration() {
    let model = ScriptedModel::steps([]);
    let cli = shell().model(&model).api(Api::Chat).context(4096).config("limits.max_cost = 5").unpriced();
    let expected = format!(
        "model = 'scripted/model'\nlimits.max_cost = 5\nmodels.'scripted/model'.context = 4096\n\
         providers.scripted = {{ api = 'chat', base_url = '{}', key_env = 'SCRIPTED_KEY' }}",
        model.url()
    );
    assert_eq!(cli.state.read("config.toml").parse::<toml::Table>(), expected.parse());
}

#[test]
fn a_command_reads_stdin_and_gives_json() {
    let output = shell().command(["-c", "cat; echo oops >&2; exit 3"]).stdin(r#"{"id": "a7k3"}"#).run();
    assert_eq!(output.exits(3).stderr_has("oops").json_has("/id", "a7k3").id(), "a7k3");
}

#[test]
#[should_panic = "exit status: 1\n--- stdout\nout\n\n--- stderr\nerr"]
fn a_failed_assertion_shows_everything() {
    shell().run(["-c", "echo out; echo err >&2; exit 1"]).success();
}

#[test]
#[should_panic = "waited in vain"]
fn a_command_that_hangs_fails_its_test() {
    shell().command(["-c", "exec sleep 600"]).timeout(Duration::from_millis(20)).run();
}

#[test]
fn a_background_command_takes_signals() {
    let cli = shell();
    let [first, second] = [(); 2].map(|()| cli.start(["-c", "echo ready; exec sleep 600"]));
    first.wait_for_output("ready");
    assert!(!first.has_exited());
    first.signal(Signal::TERM);
    first.wait().exits(143);
    assert!(second.kill().crashed());
}

#[test]
fn only_live_workers_are_listed_and_they_end_with_the_runner() {
    let cli = shell();
    cli.state.write("workers/dead.lock", std::process::id().to_string());
    let mut first = worker(&cli, "first");
    assert_eq!(cli.workers(), [Worker { id: "first".into(), pid: first.id() }]);
    cli.kill_workers();
    assert_eq!((cli.workers(), first.wait().unwrap().signal()), (Vec::new(), Some(9)));
    let mut second = worker(&cli, "second");
    drop(cli);
    assert_eq!(second.wait().unwrap().signal(), Some(9));
}

#[test]
fn an_unprivileged_user_owns_the_project_and_can_run_the_binary() {
    let cli = shell().unprivileged();
    cli.project.write("deep/er/file", "one\n").commit("Add a file");
    assert_ne!(
        cli.run(["-c", "echo two >> deep/er/file && touch deep/new ~/new && id -u"]).success().id(),
        "0"
    );
    assert_eq!(cli.project.git(["status", "--short"]), " M deep/er/file\n?? deep/new");
    assert_eq!(cli.scratch.files_with("one\ntwo"), [cli.project.join("deep/er/file")]);
}
