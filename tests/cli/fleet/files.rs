//! Snapshots on their way through the git remote, without Temporal.

use subcontract_testkit::{Answer, Gate, ScriptedModel, json};

use super::{Team, WRITTEN, writer};

#[test]
fn a_new_runner_resumes_a_preempted_one_with_its_edits() {
    let Some(team) = Team::new() else { return };
    let gate = Gate::new();
    let held = gate.clone();
    let model = ScriptedModel::new(move |request| match (request.step, request.attempt, request.number) {
        (2, _, 2) => writer(request).held(&held),
        _ => writer(request),
    });
    let job = ["run", "--json", "--key", "job", "--integrate", "Write a"];
    let first = team.machine(&model);
    let run = first.start(job);
    gate.wait_for(1);
    run.kill();
    drop(first);
    let second = team.machine(&model);
    let report = second.run(job).success().json_has("/integrated", true).json()["report"].to_string();
    assert!(report.contains("written") && report.contains("appended"), "{report}");
    assert_eq!(second.project.read("a.txt"), WRITTEN);
    assert_eq!(Vec::from_iter(model.requests().iter().map(|request| request.step)), [0, 1, 2, 2, 3]);
    assert!(model.last_request().mentions(&format!("folder is {}/", second.project.path.display())));
}

#[test]
fn a_tree_that_was_left_behind_does_not_undo_later_work() {
    let Some(team) = Team::new() else { return };
    let model = ScriptedModel::new(writer);
    let (here, there) = (team.machine(&model), team.machine(&model));
    let id = here.run(["run", "--json", "--max-steps", "1", "Write a"]).exits(3).id();
    there.run(["resume", &id]).exits(3);
    here.run(["resume", &id, "--max-steps", "5"]).success().stdout_has("appended");
    there.run(["diff", &id]).stdout_has("+written\n+appended\n");
    there.run(["integrate", &id]).success();
    assert_eq!(there.project.read("a.txt"), WRITTEN);
    assert!(!here.project.has("a.txt"));
}

#[test]
fn a_step_sends_only_what_it_changed_and_gc_takes_it_back() {
    let Some(team) = Team::new() else { return };
    team.remote.git(["config", "receive.unpackLimit", "1"]);
    let model = ScriptedModel::new(writer);
    let cli = team.machine(&model);
    let noise = Vec::from_iter((0..1 << 20).map(|_| fastrand::u8(..)));
    cli.project.write("noise.bin", noise).write(".env", "TOKEN=not-for-the-remote\n");
    let refs_before = cli.project.git(["for-each-ref"]);
    let id = cli.run(["run", "--json", "Write a"]).success().id();
    cli.project.write("later.txt", "Later.\n");
    let other = cli.run(["run", "--json", "Write b"]).success().id();
    let packs = std::fs::read_dir(team.remote.join("objects/pack")).unwrap();
    assert!(packs.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 3 << 19);
    assert!(!team.remote.git(["rev-list", "--all", "--objects"]).contains(".env"));
    assert_eq!(cli.project.git(["for-each-ref"]), refs_before);

    cli.run(["integrate", &id]).success();
    cli.run(["gc"]).success();
    assert!(
        !team.refs().is_empty() && team.refs().iter().all(|name| name.contains(&other)),
        "{:?}",
        team.refs()
    );
    team.machine(&model).run(["diff", &other]).stdout_has("+appended");
    cli.run(["discard", &other]).success();
    cli.run(["gc"]).success();
    assert_eq!(team.refs(), [""; 0]);
}

#[test]
fn an_unreachable_remote_is_an_error_before_anything_starts() {
    let Some(team) = Team::new() else { return };
    let model = ScriptedModel::new(writer);
    let cli = team.machine(&model);
    cli.project.git([
        "remote",
        "set-url",
        "fleet",
        &format!("http://me:hunter2@127.0.0.1:{}/x.git", super::services::free_port()),
    ]);
    cli.run(["run", "Write a"])
        .exits(1)
        .stderr_has("cannot reach the remote http://127.0.0.1")
        .lacks("hunter2");
    assert_eq!((model.request_count(), team.postgres.count("SELECT count(*) FROM agents")), (0, 0));
}

#[test]
fn work_in_place_is_not_resumed_where_its_changes_are_not() {
    let Some(team) = Team::new() else { return };
    let write = Answer::call("write", json!({"path": "a.txt", "content": "written\n"}));
    let model = ScriptedModel::steps([write, Answer::text("Done.")]);
    let (here, there) = (team.machine(&model), team.machine(&model));
    let id = here.run(["run", "--json", "--in-place", "--max-steps", "1", "Write."]).exits(3).id();
    there.run(["resume", &id]).exits(2).stderr_has("are on another machine");
    there.run(["continue", &id, "More."]).exits(2).stderr_has("are on another machine");
    here.run(["resume", "--json", "--max-steps", "5", &id]).success().json_has("/changes", json!(["a.txt"]));
    assert_eq!(model.request_count(), 2);
}

#[test]
fn a_shallow_clone_can_use_a_remote_that_lacks_its_history() {
    let Some(team) = Team::new() else { return };
    let model = ScriptedModel::new(writer);
    let cli = team.machine(&model);
    cli.project.write("second.txt", "2").commit("Second");
    cli.project.write("third.txt", "3").commit("Third");
    cli.scratch.git([
        "clone",
        "--quiet",
        "--depth=1",
        &format!("file://{}", cli.project.path.display()),
        "shallow",
    ]);
    let shallow = cli.scratch.folder("shallow");
    shallow.git(["remote", "add", "fleet", team.remote.path.to_str().unwrap()]);
    let id = cli.command(["run", "--json", "Write a"]).in_folder(&shallow.path).run().success().id();
    team.machine(&model).run(["diff", &id]).stdout_has("+appended");
}

#[test]
fn a_push_that_is_refused_fails_the_agent_and_keeps_its_earlier_edits() {
    let Some(team) = Team::new() else { return };
    team.remote.git(["config", "receive.maxInputSize", "20000"]);
    let model = ScriptedModel::steps([
        Answer::call("write", json!({"path": "small.txt", "content": "Small."})),
        Answer::call("bash", json!({"command": "head -c 100000 /dev/urandom > large.bin"})),
    ]);
    let failed =
        team.machine(&model).run(["run", "--json", "Write."]).exits(1).stdout_has("refuses the files");
    failed.json_has("/changes", json!(["small.txt"])).json_has("/usage/requests", 2);
}

#[test]
fn a_short_outage_of_the_remote_loses_no_commands_result() {
    let Some(team) = Team::new() else { return };
    let cli = team.machine(&ScriptedModel::new(writer));
    // It lets the base and HEAD through, and then is away for more tries than one push makes.
    let ssh = "#!/bin/sh\necho >> \"$0.tries\"\ntries=$(wc -l < \"$0.tries\")\n\
               [ $tries -gt 2 ] && [ $tries -le 6 ] && exit 255\nexec git $(echo \"$2\" | sed \"s/^git-//; s/'//g\")";
    cli.scratch.write("ssh", ssh).program("chmod", ["+x", "ssh"]).run().success();
    cli.project.git(["remote", "set-url", "fleet", &format!("localhost:{}", team.remote.path.display())]);
    cli.project.write(
        "one.js",
        "export const meta = {name: 'one', description: 'One'}; await exec('echo 1 > one.txt')",
    );
    let run =
        cli.command(["workflow", "run", "--json", "one.js"]).variable("GIT_SSH", cli.scratch.join("ssh"));
    run.variable("GIT_SSH_VARIANT", "simple").run().success().json_has("/changes", json!(["one.txt"]));
    assert!(cli.scratch.read("ssh.tries").len() > 6);
}
