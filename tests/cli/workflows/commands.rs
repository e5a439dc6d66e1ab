//! `exec()`.

use subcontract_testkit::{eventually, json, skipped};

use super::lab::{Lab, lists};

#[test]
fn a_command_sees_the_runs_files_and_only_a_successful_one_keeps_its_edits() {
    let lab = Lab::new(
        "await agent('write a one');
         return [await exec('cat a; echo 1 > b'), await exec('echo no >&2; echo 1 > c; exit 3'), await exec('ls')]",
    );
    let expected = json!([
        {"ok": true, "exitCode": 0, "output": "one\n"},
        {"ok": false, "exitCode": 3, "output": "no\n"},
        {"ok": true, "exitCode": 0, "output": "README.md\na\nb\n"},
    ]);
    lab.run(&["--no-sandbox"])
        .success()
        .json_has("/output", expected)
        .json_has("/changes", json!(["a", "b"]));
    assert!(!lab.cli.project.has("b"));
}

#[test]
fn a_command_is_confined_and_gets_no_key() {
    let lab = Lab::new(
        "await agent('bash echo handed > $TMPDIR/note');
         return (await exec(`echo > ${args}; cat $TMPDIR/note; echo key=$SCRIPTED_KEY.`)).output",
    );
    if lab.cli.run(["doctor", "--json"]).json()["sandbox"]["tier"] == "none" {
        return skipped("this machine has no sandbox");
    }
    let outside = json!(lab.cli.home.join("escaped")).to_string();
    lab.run(&["--args", &outside]).success().stdout_has("key=.").stdout_has("handed");
    assert!(!lab.cli.home.has("escaped"));
}

#[test]
fn a_command_is_refused_without_a_sandbox_or_without_bash() {
    let lab = Lab::new("await exec('true')").with(|cli| cli.variable("SUBCONTRACT_SANDBOX", "none"));
    lab.run(&[]).exits(1).stdout_has("needs a sandbox");
    Lab::new("await exec('true')")
        .run(&["--deny-tools", "bash"])
        .exits(1)
        .stdout_has("needs the tool `bash`");
}

#[test]
fn a_command_that_runs_out_of_time_is_a_failure() {
    let lab = Lab::new("return (await exec('sleep 600', {timeoutMs: 1})).exitCode");
    lab.run(&["--no-sandbox"])
        .exits(1)
        .json_has("/output", json!(null))
        .json_has("/failures/0/label", "sleep 600");
}

#[test]
fn a_command_cut_off_by_a_kill_is_not_run_again_until_the_user_has_been_told_and_asks() {
    let script = "return (await exec(`cd ${args}; echo ran >> tally; test -f quick || sleep 600`)).ok";
    let lab = Lab::new(script);
    let scratch = lab.cli.scratch.write("tally", "");
    let flags = ["--no-sandbox", "--args", &json!(scratch.path).to_string()];
    let run = lab.start(&flags);
    eventually("the command has started", || !scratch.read("tally").is_empty());
    run.kill();
    scratch.write("quick", "");
    let told = lab.resume(&[]).exits(1).json_has("/output", false).json();
    assert!(
        lists(&told["failures"], "outcome is unknown") && lists(&told["failures"], "runs it again"),
        "{told}"
    );
    lab.run(&flags).exits(1);
    lab.resume_edited(&format!("log('edited'); {script}")).exits(1);
    assert_eq!(scratch.read("tally"), "ran\n");
    lab.resume(&[]).success().json_has("/output", true);
    lab.resume(&[]).success();
    assert_eq!(scratch.read("tally"), "ran\nran\n");
}

#[test]
fn cancelling_a_run_ends_its_command() {
    let lab = Lab::new("await exec(`echo $$ > ${args}/started; sleep 600`)");
    let scratch = &lab.cli.scratch;
    lab.run(&["--detach", "--no-sandbox", "--args", &json!(scratch.path).to_string()]).success();
    eventually("the command has started", || scratch.has("started"));
    lab.on_run("cancel", &[]).run().success();
    lab.show().json_has("/status", "cancelled");
}

#[test]
fn commands_count_against_the_limit_on_time() {
    let lab = Lab::new("for (;;) await exec('true')");
    lab.run(&["--no-sandbox", "--max-time", "1ms"])
        .exits(3)
        .json_has("/reason", "time")
        .json_has("/failures", json!([]));
}

#[test]
fn commands_start_in_the_users_folder_and_keep_to_the_scope_in_every_tier() {
    for tier in ["mounts", "landlock"] {
        let lab =
            Lab::new("await exec('mv old new; echo > ../outside'); return (await exec('cat new')).output")
                .with(|cli| cli.variable("SUBCONTRACT_SANDBOX", tier).unprivileged());
        if lab.cli.run(["doctor", "--json"]).json()["sandbox"]["tier"] != tier {
            skipped(&format!("this machine lacks the tier {tier}"));
            continue;
        }
        lab.cli.project.write("inner/old", "moved\n").commit("Add");
        let run = lab
            .cli
            .command(["workflow", "run", "../../flow.js", "--json", "--scope", "inner/"])
            .in_folder("inner");
        run.run()
            .success()
            .json_has("/output", "moved\n")
            .json_has("/changes", json!(["inner/new", "inner/old"]));
    }
}
