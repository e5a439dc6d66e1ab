//! A SQLite store that is full, damaged or too new.

use rusqlite::Connection;
use subcontract_testkit::{Answer, Api, Cli, Output, ScriptedModel, json, skipped};

use super::{newest, read};

fn cli(model: &ScriptedModel) -> Cli {
    crate::cli(model).local_store()
}

pub(super) fn open(cli: &Cli) -> Connection {
    Connection::open(cli.state.join("store.db")).unwrap()
}

/// Its second answer is larger than the room that the tests leave.
fn wordy() -> ScriptedModel {
    ScriptedModel::steps([read("README.md"), super::unbounded(&"word ".repeat(400_000))])
}

#[test]
fn a_write_that_fails_stops_the_run_and_is_not_paid_for_again() {
    let model = wordy();
    let cli = cli(&model).api(Api::Chat);
    let script = r#"ulimit -f 1500; exec "$0" run Look --read-only --json"#;
    let output = cli.project.program("sh", ["-c", script, cli.binary.to_str().unwrap()]).run();
    output.exits(1).stderr_has("disk").stderr_has("subcontract resume").json_has("/error_kind", "system");
    assert_eq!((model.request_count(), &newest(&cli)["status"]), (2, &"interrupted".into()));

    assert_eq!(cli.run(["resume"]).success().stdout.len(), 2_000_001);
    assert_eq!(model.request_count(), 3);
}

#[test]
fn wait_restarts_a_worker_whose_store_failed_only_once() {
    let model = wordy();
    let cli = cli(&model).api(Api::Chat);
    let script = r#"ulimit -f 1500; "$0" wait "$("$0" spawn Look --read-only)""#;
    let output = cli.project.program("sh", ["-c", script, cli.binary.to_str().unwrap()]).run();
    output.exits(1).stderr_has("is interrupted, because").stderr_has("disk");
    assert_eq!((model.request_count(), &newest(&cli)["status"]), (3, &"interrupted".into()));
}

#[test]
fn an_agent_whose_row_cannot_be_decoded_is_named_and_hides_no_other() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    for column in ["kind", "status", "reason", "halt", "awaits", "key_terms", "steps", "standing", "remains"]
    {
        let cli = cli(&model);
        let [good, bad] = [(); 2].map(|()| cli.run(["run", "Go", "--read-only", "--json"]).success().id());
        open(&cli).execute(&format!("UPDATE agents SET {column} = '{{torn' WHERE id = ?1"), [&bad]).unwrap();
        let listed = cli.run(["list", "--json"]).success().json_has("/1/id", good).json_has("/0/id", &*bad);
        listed.stdout_has(&format!("part of the record of {bad} cannot be read"));
    }
}

/// Runs a script, in which `$0` is the binary, with a disk of 1.5 MB at this folder of the scratch folder.
fn with_small_disk(cli: &Cli, folder: &str, script: &str) -> Option<Output> {
    let run = |script: &str| {
        let script = format!("mount -t tmpfs -o size=1500k small ../{folder} && {script}");
        cli.project.program("unshare", ["-rm", "sh", "-c", &script, cli.binary.to_str().unwrap()]).run()
    };
    cli.scratch.folder(folder);
    if !cfg!(target_os = "linux") || run("true").code != Some(0) {
        skipped("a small disk cannot be mounted here");
        return None;
    }
    Some(run(script).success())
}

#[test]
fn a_snapshot_that_does_not_fit_interrupts_its_agent_and_does_not_fail_it() {
    let fill = Answer::call("bash", json!({"command": "head -c 900000 /dev/urandom > big"}));
    let model = ScriptedModel::steps([fill, Answer::text("Done.")]);
    let cli = cli(&model);
    let script = r#""$0" run Fill --no-sandbox; "$0" list --json >&2
        mount --options-mode ignore -o remount,size=50m ../state/workspaces; "$0" resume --json"#;
    let Some(output) = with_small_disk(&cli, "state/workspaces", script) else { return };
    output.stderr_has("free some space").stderr_has("\"interrupted\"").json_has("/0/changes", json!(["big"]));
    assert_eq!(model.request_count(), 2);
}

#[test]
fn a_full_disk_does_not_pass_for_a_machine_without_a_sandbox() {
    let model =
        ScriptedModel::steps([Answer::call("bash", json!({"command": "true"})), Answer::text("Done.")]);
    let cli = cli(&model);
    let script =
        r#"cat /dev/zero > ../state/workspaces/probe/filler 2> /dev/null; "$0" run Go; echo "exit $?""#;
    let Some(output) = with_small_disk(&cli, "state/workspaces/probe", script) else { return };
    output.stdout_has("exit 1").stderr_has("free some space");
    assert_eq!((model.request_count(), &newest(&cli)["status"]), (1, &"interrupted".into()));
}

#[test]
fn a_full_disk_is_named_and_the_work_goes_on_once_there_is_room() {
    let model = wordy();
    let cli = cli(&model).api(Api::Chat);
    let script = r#"cp ../state/config.toml ../small; export SUBCONTRACT_HOME=../small
        "$0" run Look --read-only; echo "exit $?"
        mount --options-mode ignore -o remount,size=50m ../small; "$0" resume | wc -c"#;
    let Some(output) = with_small_disk(&cli, "small", script) else { return };
    let output = output.stderr_has("the disk is full");
    assert_eq!((output.stdout.as_str(), model.request_count()), ("exit 1\n2000001\n", 3));
}

#[test]
fn a_damaged_store_is_named_and_left_as_it_is() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    cli.run(["run", "Go"]).success();
    open(&cli).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let whole = cli.state.read_bytes("store.db");
    let overwritten_from = |start: usize| [&whole[..start], &vec![0x5a; whole.len() - start]].concat();
    for damaged in [overwritten_from(0), overwritten_from(4096), whole[..whole.len() / 2].to_vec()] {
        cli.state.write("store.db", &damaged);
        for command in [&["list"][..], &["run", "Go"], &["resume"]] {
            cli.run(command).exits(1).stderr_has("the store is damaged").stderr_has("move store.db aside");
        }
        cli.run(["doctor"]).stdout_has("the store is damaged");
        assert!(cli.state.read_bytes("store.db") == damaged);
    }
    assert_eq!(model.request_count(), 1);
}

#[test]
fn a_store_from_a_newer_version_is_refused_and_left_as_it_is() {
    let model = ScriptedModel::steps([Answer::text("Done.")]);
    let cli = cli(&model);
    cli.run(["run", "Go"]).success();
    open(&cli).execute_batch("PRAGMA user_version = 99").unwrap();
    let before = cli.state.read_bytes("store.db");
    for command in [&["list"][..], &["run", "Go"]] {
        cli.run(command).exits(2).stderr_has("newer version").stderr_has("upgrade");
    }
    assert!(cli.state.read_bytes("store.db") == before);
}

#[test]
fn a_state_folder_that_cannot_be_made_is_named() {
    let cli = crate::bare().local_store();
    let home = cli.project.join("README.md/state");
    cli.command(["list"]).variable("SUBCONTRACT_HOME", home).run().exits(1).stderr_has("README.md/state");
}

#[test]
fn any_one_record_that_cannot_be_decoded_is_named_and_skipped() {
    for position in 0.. {
        let look = || read("README.md").without_reasoning();
        let model = ScriptedModel::in_order([look(), look(), Answer::quota(), Answer::text("Done.")]);
        let cli = cli(&model);
        let id = cli.run(["run", "Look", "--read-only", "--json"]).exits(3).id();
        if open(&cli).execute("UPDATE entries SET body = '{\"torn' WHERE position = ?1", [position]) == Ok(0)
        {
            return assert!(position > 8);
        }
        let name = format!("record {position} of {id}");
        cli.run(["log", &id]).success().stdout_has(&name);
        if position == 0 {
            // The brief is gone, so there is nothing to resume: a new one is needed.
            cli.run(["resume", &id]).exits(1).stderr_has(&name).stderr_has("continue");
            cli.run(["continue", &id, "Look"]).success();
        } else {
            cli.run(["resume", &id]).success().stdout_has("Done.").stderr_has(&name);
        }
    }
}
